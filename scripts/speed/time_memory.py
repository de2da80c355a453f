"""A worker's peak memory, for frames of every shape."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from timing import Row, cost_of, read_frames

SIMULATORS = {
    "geometric": ("--sim", "geometric"),
    "P2S, Table 3": ("--sim", "p2s"),
    "P2S, long-range MWIR": ("--preset", "long-range-mwir"),
    "P2S, long-range LWIR": ("--preset", "long-range-lwir"),
    "Zernike, long-range MWIR": ("--sim", "zernike", "--preset", "long-range-mwir"),
}
# Width, height, channels, frames, and the most megabytes.
SHAPES = {
    "640×512": (640, 512, 1, 16, 400),
    "4K": (3840, 2160, 1, 2, 700),
    "9000×64": (9000, 64, 1, 2, 500),
    "24 megapixels, colour": (6000, 4000, 3, 1, 4000),
}


def rows(files: list[Path], scratch: Path) -> Iterator[Row]:
    frame, source, out = read_frames(files), scratch / "shapes", scratch / "shapes-out"
    for shape, (width, height, channels, count, most) in SHAPES.items():
        source.mkdir()
        for number in range(count):
            image = np.dstack([frame(number + channel) for channel in range(channels)])
            cv2.imwrite(str(source / f"{number}.png"), cv2.resize(image, (width, height)))
        for name, options in SIMULATORS.items():
            cost = cost_of("make-test", *options, "--source", source, "--out", out, "--jobs", 1)
            shutil.rmtree(out)
            took = f"{cost.cpu_s:.1f} s for {count}"
            yield Row(
                f"Memory of a worker, {shape}, {name}", took, "", cost.peak_mb, " MB", most=most
            )
        shutil.rmtree(source)
