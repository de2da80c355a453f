"""The package as users get it, away from the checkout."""

import subprocess
import sys
import zipfile
from importlib.metadata import requires
from pathlib import Path
from shutil import copy, copytree, ignore_patterns

import pytest

ROOT = Path(__file__).parents[1]


def test_the_core_needs_neither_torch_nor_a_display():
    core = [line for line in requires("turbgen") if "extra ==" not in line]
    assert not [line for line in core if "torch" in line]
    assert [line.split(">")[0] for line in core if "opencv" in line] == ["opencv-python-headless"]


def test_help_loads_no_numerical_library():
    code = "from turbgen.cli import main; main(['--help'], standalone_mode=False)"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "click" in loaded
    assert "numpy" not in loaded


@pytest.mark.slow
def test_a_wheel_runs_the_demo_from_another_folder(tmp_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    copytree(ROOT / "src", checkout / "src", ignore=ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        copy(ROOT / name, checkout)
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*pip, checkout], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("turbgen-*.whl"))) as wheel:
        wheel.extractall(site)

    # `-m` puts the working folder first on the path, ahead of the editable install.
    small = ["--train-videos", "2", "--test-videos", "1", "--frames-per-video", "1", "--jobs", "1"]
    subprocess.run([sys.executable, "-m", "turbgen", "demo", *small], cwd=site, check=True)

    assert list((site / "turbgen" / "optics" / "__pycache__").glob("warp*"))
    assert len(list(site.glob("demo/*/manifest.json"))) == 10
