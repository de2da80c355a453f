"""Runs the tutorial's own commands, as a newcomer would after the install."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from doc_examples import ROOT


@pytest.mark.slow
@pytest.mark.tutorial
def test_the_tutorial_finds_a_failure_point_and_moves_it_out(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    install, *blocks = re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert install.startswith("pip install")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for block in blocks:
        done = subprocess.run(
            ["bash", "-ec", block], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        print(block, done.stderr, done.stdout, sep="\n")
        assert done.returncode == 0
    assert "best.pt: predicting" not in done.stderr

    sweep = json.loads((tmp_path / "runs/sweep-source/report/sweep.json").read_bytes())
    assert sweep["curves"][0]["air"] == "Clean" and sweep["curves"][0]["AP"] > 0.25
    calm, turbulent = sweep["failures"][:2]
    assert 1000 < turbulent["range_m"] < calm["range_m"] < 4000
    assert sweep["shifts"][-1]["low"] > 0
    record = json.loads((tmp_path / "hardened.pt.json").read_bytes())
    assert "is better under turbulence" in record["verdict"]
