import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_threads_and_instruction_sets_change_no_pixel():
    script = Path(__file__).parents[2] / "scripts" / "same_pixels.py"
    command = [sys.executable, script, "--this-environment"]

    run = subprocess.run(command, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    assert len(re.findall(r"\b(\d\d) of \1 equal", run.stdout)) >= 2
