"""Whole commands: a frame from file to file, workers, memory and start-up."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from timing import TURBGEN, Row, cpu_seconds, ms, repeated_source, run

from turbgen import Geometric
from turbgen.sets.plan import plan_train
from turbgen.sets.render import render_sets
from turbgen.sets.render.png import encode_png
from turbgen.sources.source import Source

PARALLEL_FRAMES = 10_742  # FLIR's train split
FIRST_FRAME = """
import sys, numpy, turbgen
from turbgen.optics.cameras import TABLE_3
simulator = getattr(turbgen, sys.argv[1])(TABLE_3)
simulator(numpy.zeros((512, 640), "u1"), numpy.random.default_rng(0))
"""


def frame_rows(files: list[Path], source: Path, out: Path) -> Iterator[Row]:
    def plans(turn: int, name: str) -> list:
        return plan_train(Source(source), out / f"{name}{turn}", [Geometric(gamma=100)])

    count = len(plans(0, "")[-1].dataset.frames)

    def floor(encode: Callable[[np.ndarray], bytes]) -> Callable[[int], None]:
        def every_frame(_: int) -> None:
            for number in range(count):
                data = files[number % len(files)].read_bytes()
                image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
                hashlib.sha256(image).digest()
                hashlib.sha256(encode(image)).digest()

        return every_frame

    ours, with_clean, opencv, own = (
        seconds / count
        for seconds in cpu_seconds(
            lambda turn: render_sets(plans(turn, "turbulent")[-1:], jobs=1),
            lambda turn: render_sets(plans(turn, "both")[::2], jobs=1),
            floor(lambda image: cv2.imencode(".png", image)[1]),
            floor(encode_png),
            rounds=5,
        )
    )
    name, baseline = "A frame of train-gamma100", f"decode, encode, hash {ms(opencv)}"
    yield Row(name, ms(ours), baseline, ours / opencv, "×", most=1.5)
    yield Row(name, ms(ours), f"the same with turbgen's encoder {ms(own)}", ours / own, "×")
    yield Row(f"{name} and of train-clean", ms(with_clean), baseline, with_clean / opencv, "×")


def rows(files: list[Path], scratch: Path) -> Iterator[Row]:
    small, out = repeated_source(files, scratch / "small", 100), scratch / "out"
    yield from frame_rows(files, small, out)

    large = repeated_source(files, scratch / "large", PARALLEL_FRAMES)
    seconds = []
    for jobs in (1, 2):
        shutil.rmtree(out)
        options = "--gamma", 100, "--source", large, "--out", out, "--jobs", jobs
        seconds.append(run(*TURBGEN, "make-train", *options)[0])
    one, two = seconds
    name = f"Two workers, make-train on {PARALLEL_FRAMES:,} frames"
    yield Row(name, f"{two:.1f} s", f"one worker {one:.1f} s", one / two, "× faster", 1.8)

    for kind in ("Zernike", "P2S"):
        empty = str(scratch / f"cache-{kind}")
        cold, warm = (
            run(sys.executable, "-c", FIRST_FRAME, kind, NUMBA_CACHE_DIR=empty)[0] for _ in range(2)
        )
        name = f"{kind}, launch to first frame with nothing cached"
        yield Row(name, "", f"cached {warm:.1f} s", cold, " s", most=5)

    help_s = float(np.median([run(*TURBGEN, "--help")[0] for _ in range(7)]))
    yield Row("turbgen --help", "", "", help_s, " s", most=0.3)
