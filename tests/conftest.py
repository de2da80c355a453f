import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real thermal frames, which cannot be kept in the repository."""
    folder = os.environ.get("TURBGEN_TEST_DATA")
    if not folder:
        pytest.skip("TURBGEN_TEST_DATA does not name the folder of real frames")
    return Path(folder).resolve()
