import pytest
from frameworks.adapter_kit import painted_sets


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    return painted_sets(tmp_path_factory.mktemp("painted") / "it's a folder")
