"""No command ignores an option: each changes what comes out, or is refused."""

import json
import re
import shutil

import click
import cv2
import numpy as np
import pytest
from evaluation.blob_scenes import BLOB_ADAPTER, PROFILE, turbgen, write_source
from tiny_sources import fail, snapshot, succeed, write_image

from turbgen import Geometric
from turbgen.cli import COMMANDS, main

# These say how the work is done. Each has tests of its own.
HOW = {"--jobs", "--scheduler", "--python", "--parallel", "--plugin", "--overwrite", "--allow-cpu"}
HOW |= {"--copy"}
_PAIRS = """
--preset=long-range-lwir --recipe=blur.json --gamma=70 --d-over-r0=1.5 --cn2=3e-14 --r0-m=0.07
--cn2-profile=1e-14,3e-14 --strength=0.5 --strength-range=1,2 --sigma-d-px=3 --sigma-b-px=2
--aperture-m=0.1 --wavelength-m=5e-6 --range-m=2500 --focal-length-m=0.5 --pixel-pitch-m=2e-5
--outer-scale-m=3 --grid-px=5 --p2s-model=w.pt --fps=12 --wind-m-s=5 --wind-direction-deg=30
--exposure-s=0.001 --correlation-time-s=1 --source-range-m=700 --source-m-per-px=0.01
--extinction-per-km=0.3 --source-haze-m=10 --noise-grey=30 --netd-k=0.1 --grey-per-k=300
--fixed-pattern-grey=9 --column-grey=9 --sharpen=2 --jpeg-quality=5 --stage=blur --sim=blur
--source=other --annotations=other/images_thermal_val/coco.json --images=other --name=named
--out=elsewhere --runs=elsewhere --sets=elsewhere --classes=car --limit=1 --test-share=0.4
--split-seed=3 --split-by=frame --depth=16 --seed=5 --boxes=keep --frames=3 --panel-px=300 --zoom=2
--centre=9,9 --level=20 --share=0.9 --model=missing.pt --steps=3 --batch=3 --epochs=1
--profile=missing --on=validation --detectors=missing --arms=blur --tests=gamma50 --seeds=4
--test-set=sets/test-clean --adapter=missing.py --weights=w.pt --start-steps=2 --format=voc
--val=sets/train-clean --test=sets/val-clean --train-videos=3 --test-videos=2 --start=1
--frames-per-video=2 --region=0,0,128,128 --output=elsewhere
"""
VALUES = dict(pair.split("=") for pair in _PAIRS.split())
MODEL = f"--model {BLOB_ADAPTER},w.pt --source source --jobs 1"
CAMERA = "--preset long-range-mwir --sim p2s --fps 30 --source-range-m 500"
STARTS = [
    "describe --json --sim geometric",
    f"describe --json {CAMERA}",
    "describe --json --recipe camera.json",
    "describe --json --preset recommended",
    "make-train --source source --sim geometric --jobs 1",
    "make-test --source source --sim geometric --jobs 1",
    "make-test --source source --sim geometric --jobs 1 --test-share 0.3",
    "reproduce sets/test-clean --source source --jobs 1",
    "apply source/images_thermal_val/data --out out",
    "apply source/images_thermal_val/data --out out --recipe video.json",
    "preview clip/0.png --sim geometric",
    "export sets/test-clean --out out",
    "score sets/test-clean found.json",
    "pack sets/test-clean --output out.tar",
    "unpack sets.tar",
    "verify sets/test-clean",
    *(
        pytest.param(start, marks=pytest.mark.slow)
        for start in (
            f"sweep {MODEL} --gamma 50 --frames 1",
            f"harden {MODEL} --gamma 50 --steps 2 --out h.pt",
            "benchmark --profile tiny.toml --source source --jobs 1",
            "report swept",
            "calibrate clip --fps 25 --sim geometric --out fit.json",
            "demo --train-videos 2 --test-videos 1 --frames-per-video 1 --jobs 1 --source-only",
        )
    ),
]
# A run takes half a minute, or PyTorch. Their simulators' options are those of `describe`.
TOO_SLOW = {"validate", "fit-p2s"}


def options_of(name):
    command = main.get_command(click.Context(main), name)
    return [option for option in command.params if isinstance(option, click.Option)]


def flag_of(option):
    return max(option.opts, key=len)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, videos in {"source": 5, "other": 4}.items():
        write_source(folder / name, videos)
    (folder / "adapters").mkdir()
    shutil.copy(BLOB_ADAPTER, folder / "adapters/blob.py")
    rng = np.random.default_rng(0)
    view = cv2.GaussianBlur(rng.normal(120, 150, (160, 160)), (0, 0), 2).astype(np.uint8)
    for number, frame in enumerate(Geometric(fps=25).film([view] * 40, rng)):
        write_image(folder / f"clip/{number}.png", frame.image)
    texts = {
        "tiny.toml": PROFILE.replace('"keep"', '"follow"').replace("steps = 4", "epochs = 2"),
        "w.pt": json.dumps({"threshold": 100}),
        "found.json": "[]",
        "blur.json": json.dumps({"name": "blur"}),
        "video.json": json.dumps({"name": "geometric", "fps": 30}),
        "camera.json": succeed("describe", "--json", *CAMERA.split(), "--noise-grey", 2),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in ("make-train", "make-test"):
            succeed(command, "--sim", "clean", "--source", "source", "--out", "sets")
        succeed("pack", "sets/test-clean", "-o", "sets.tar")
        succeed("sweep", *MODEL.split(), "--gamma", 50, "--out", "swept", "--frames", 0)
    return folder


@pytest.mark.parametrize("start", STARTS)
def test_each_option_changes_the_outcome_or_is_refused(start, inputs, tmp_path, monkeypatch):
    def outcome(words):
        shutil.rmtree(here := tmp_path / "here", ignore_errors=True)
        monkeypatch.chdir(shutil.copytree(inputs, here))
        done = turbgen(*words)
        written = {
            k: v for k, v in snapshot(here).items() if not k.endswith((".pdf", ".svg", "log.txt"))
        }
        return done.exit_code, re.sub(r"in [\d.]+ s", "", done.stdout), written

    usual = outcome(words := start.split())
    assert usual[0] == 0, usual[1]
    assert usual == outcome(words)
    ignored = []
    for option in options_of(words[0]):
        if (flag := flag_of(option)) in HOW or (option.is_flag and flag in words):
            continue
        rest = [w for n, w in enumerate(words) if flag not in (w, words[n - 1])]
        if option.is_flag:
            tries = [[each] for each in (flag, *option.secondary_opts)]
        else:
            tries = [[flag, *(VALUES[flag].split(",") if option.nargs > 1 else [VALUES[flag]])]]
        if all(outcome([*rest, *each]) == usual for each in tries):
            ignored.append(flag)
    # It lets a source's own splits share videos, which these do not.
    waivers = ["--split-by"] * (words[0] == "make-test" and "--test-share" not in words)
    assert ignored == waivers


def test_every_command_is_tried():
    starts = (getattr(start, "values", [start])[0] for start in STARTS)
    assert {start.split()[0] for start in starts} | TOO_SLOW == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_second_value_is_refused_where_it_would_replace_the_first(name):
    for option in options_of(name):
        if not option.multiple:
            words = [flag_of(option), *["1"] * (0 if option.is_flag else option.nargs)]
            assert "is given 2 times" in fail(name, *words, *words)
