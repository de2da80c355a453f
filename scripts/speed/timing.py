"""Frames to time, the clock, and a row of results."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from turbgen.demo.source import write_demo_source
from turbgen.sources.source import Source

FRAMES = 16
TURBGEN = (sys.executable, "-m", "turbgen")
# The child reports its own peak: Linux would count this process's memory in its ru_maxrss.
_MEASURED = """
import atexit
from turbgen.cli import main
atexit.register(lambda: print(open("/proc/self/status").read()))
main()
"""


@dataclass(frozen=True)
class Row:
    name: str
    ours: str
    baseline: str
    figure: float
    unit: str
    least: float | None = None
    most: float | None = None

    @property
    def missed(self) -> bool:
        return not (self.least or 0) <= self.figure <= (self.most or np.inf)

    def __str__(self) -> str:
        target = f"≥ {self.least:g}" if self.least else f"≤ {self.most:g}" if self.most else ""
        figure = f"{self.figure:,.0f}" if self.figure >= 100 else f"{self.figure:.3g}"
        cells = self.name, self.ours, self.baseline, figure + self.unit, target
        return f"| {' | '.join(cells)}{', MISSED' if self.missed else ''} |"


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f} ms" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def cpu_seconds(*calls: Callable[[int], object], rounds: int) -> list[float]:
    """Median CPU time of each call. They take turns, so a busy spell slows all alike."""
    times = np.empty((rounds + 1, len(calls)))
    for turn in range(rounds + 1):
        for number, call in enumerate(calls):
            start = time.process_time()
            call(turn)
            times[turn, number] = time.process_time() - start
    return np.median(times[1:], axis=0).tolist()


def run(*command: object, **variables: str) -> tuple[float, str]:
    """Wall seconds and standard output."""
    start = time.perf_counter()
    done = subprocess.run(
        [*map(str, command)], env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{done.args} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def cost_of(*arguments: object) -> Cost:
    """Of one turbgen command. With one job, its process does a worker's part and the parent's."""
    before = os.times()
    status = run(sys.executable, "-c", _MEASURED, *arguments)[1]
    peak_kb = int(status.rpartition("VmHWM:")[2].split()[0])
    return Cost(sum(os.times()[2:4]) - sum(before[2:4]), peak_kb / 1000)


def jpeg_frames(source: Path | None, scratch: Path) -> list[Path]:
    root = source or write_demo_source(
        scratch / "scenes", train_videos=2, test_videos=4, frames_per_video=FRAMES // 4
    )
    dataset = Source(root).read("test")
    chosen = dataset.frames[:: max(1, len(dataset.frames) // FRAMES)][:FRAMES]
    files = [Path(dataset.images, frame.pixel_file) for frame in chosen]
    copies = [scratch / f"{number}.jpg" for number in range(len(files))]
    for file, copy in zip(files, copies, strict=True):
        if file.suffix == ".jpg":
            copy.write_bytes(file.read_bytes())
        else:
            cv2.imwrite(str(copy), cv2.imread(str(file), cv2.IMREAD_GRAYSCALE))
    return copies


def read_frames(files: list[Path]) -> Callable[[int], np.ndarray]:
    images = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    return lambda turn: images[turn % len(images)]


def repeated_source(files: list[Path], folder: Path, count: int) -> Path:
    """A FLIR layout whose train split links ``count`` names to ``files``."""
    split = folder / "images_thermal_train"
    (split / "data").mkdir(parents=True)
    height, width = read_frames(files[:1])(0).shape
    images, annotations = [], []
    for number in range(count):
        name = f"data/video-{number % 20}-frame-{number:06d}-x.jpg"
        (split / name).hardlink_to(files[number % len(files)])
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        annotations += [
            {"image_id": number, "category_id": 1 + box % 2, "bbox": [50 * box, 240, 20, 30]}
            for box in range(10)
        ]
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "car"}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (split / "coco.json").write_text(json.dumps(coco))
    return folder
