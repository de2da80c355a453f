import pytest
import torch
from frameworks.adapter_kit import painted_sets


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="There is no GPU"))


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    return painted_sets(tmp_path_factory.mktemp("painted") / "it's a folder")
