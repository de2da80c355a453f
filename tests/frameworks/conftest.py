import pytest
import torch
from frameworks.adapter_kit import painted_sets


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test with the parameter "cuda" is a CUDA test too."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(isinstance(value, str) and value == "cuda" for value in parameters):
            item.add_marker("cuda")
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="There is no GPU"))


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    return painted_sets(tmp_path_factory.mktemp("painted") / "it's a folder")
