import pytest
from tiny_sources import succeed, write_flir


@pytest.fixture
def source(tmp_path):
    return write_flir(tmp_path / "source")


@pytest.fixture
def command(source, tmp_path):
    """The arguments that make the set of ``made``."""
    return "make-test", "--sim", "geometric", "--source", source, "--out", tmp_path / "out"


@pytest.fixture
def made(command, tmp_path):
    succeed(*command)
    return tmp_path / "out" / "test-geometric"
