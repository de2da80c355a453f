"""The whole tool from a wheel, in a new environment and an empty folder."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from shutil import copy, copytree, ignore_patterns

import pytest
from doc_examples import ROOT, python_example

pytestmark = pytest.mark.install

# The manual's example, made brief and kept off the network.
BRIEFLY = """
import os, ultralytics.data.utils
from ultralytics import YOLO
ultralytics.data.utils.check_font = lambda font: None
train, small = YOLO.train, dict(epochs=1, imgsz=128, plots=False, amp=False, project=os.getcwd())
YOLO.train = lambda model, **options: train(model, **options | small)
"""


@pytest.fixture
def package(tmp_path):
    """What pip is to install: a wheel of this checkout, unless TURBGEN_INSTALL_FROM is a URL."""
    if url := os.environ.get("TURBGEN_INSTALL_FROM"):
        return url
    checkout = tmp_path / "checkout"
    copytree(ROOT / "src", checkout / "src", ignore=ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        copy(ROOT / name, checkout)
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*pip, checkout], check=True)
    return next(tmp_path.glob("turbgen-*.whl")).as_uri()


def test_the_core_plans_the_study_and_the_extras_train(package, tmp_path):
    venv, folder = tmp_path / "venv", tmp_path / "empty"
    folder.mkdir()
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment.pop("ULTRALYTICS_SAFE_LOAD")
    (tmp_path / "libGL.so.1").touch()  # as on a machine with no display, it cannot be loaded
    environment["LD_LIBRARY_PATH"] = str(tmp_path)

    def run(program, *arguments, check=True):
        command = [venv / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout + done.stderr

    run("pip", "install", "--no-compile", f"turbgen @ {package}")
    plan = run("turbgen", "benchmark", "--profile", "paper", "--plan")
    assert all(name in plan for name in ("rtmdet", "dino", "yolov8", "steps"))
    assert "'turbgen[torch]'" in run("python", "-m", "turbgen.detectors", "gpus", check=False)

    # The frameworks take 6 GB, so they are borrowed. pip still checks each requirement.
    (site,) = venv.glob("lib/*/site-packages")
    (site / "frameworks.pth").write_text(sysconfig.get_path("purelib"))
    extras = f"turbgen[ultralytics,mmdet,huggingface] @ {package}"
    printed = run("pip", "install", "--only-binary=:all:", extras)
    added = re.findall(r"(\S+)-\d\S*", re.search("Successfully installed(.*)", printed)[1])
    # A new environment comes with a setuptools of its own, which may be too old for torch.
    assert set(added) <= {"opencv-python", "setuptools", "turbgen"}
    origin = run("python", "-c", "import turbgen; print(turbgen.__file__)")
    assert Path(origin.strip()).is_relative_to(site)

    # opencv-python has now broken OpenCV. Either command line must say how to mend it.
    demo = "demo", "--train-videos=3", "--test-videos=1", "--frames-per-video=2", "--jobs=1"
    message = run("turbgen", *demo, check=False)
    other = run("python", "-m", "turbgen.detectors", "dino", "--help", check=False)
    assert other.startswith("Error: OpenCV's desktop build")
    run(*shlex.split(re.fullmatch(r"Error: .* Run: (.*)\n", message)[1]))
    run("turbgen", *demo)

    small = "--source=demo/source", "--steps=2", "--arms=clean", "--tests=clean", "--jobs=1"
    run("turbgen", "benchmark", "--out=smoke", *small)
    assert len(list(folder.glob("smoke/**/checkpoint.pt"))) == 3
    assert list(folder.glob("smoke/**/*.html"))

    run("turbgen", "export", "demo/train-clean", "demo/val-clean", "--out=yolo")
    example = python_example("docs/augment.md", "ultralytics")
    run("python", "-c", BRIEFLY + example)
    assert list(folder.rglob("best.pt"))
