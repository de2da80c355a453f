"""Time and memory of the set commands at 10,000 and 100,000 small frames.

    python scripts/scaling.py [--frames 10000,100000] [--side 64]

Each command runs as its own process with one worker, on Linux. Times are CPU seconds, and the cost
of the same command on a set of one frame is shown apart, as start-up. The floor for a re-run and
for `verify` is reading and hashing the same files in a plain loop. Exits with 1 on a missed target.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import cv2
import numpy as np

BOXES_PER_FRAME = 3
MOST_TIMES_HASHING = 2.0
MOST_GROWTH_PER_FRAME = 1.3

# The child reports its own peak: Linux would count this process's memory in its ru_maxrss.
MEASURED = """
import atexit, sys
from pathlib import Path
from turbgen.cli import main
report = Path(sys.argv.pop(1))
atexit.register(lambda: report.write_text(Path("/proc/self/status").read_text()))
main()
"""


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def write_source(folder: Path, frames: int, side: int) -> None:
    (folder / "data").mkdir(parents=True)
    rng = np.random.default_rng(0)
    images, annotations = [], []
    for index in range(frames):
        name = f"data/video-{index // 100:05d}-frame-{index:06d}-x.jpg"
        cv2.imwrite(str(folder / name), rng.integers(0, 256, (side, side), np.uint8))
        images.append({"id": index, "file_name": name, "width": side, "height": side})
        for box in rng.integers(1, side // 2, (BOXES_PER_FRAME, 4)).tolist():
            ids = {"id": len(annotations) + 1, "image_id": index, "category_id": 1 + box[0] % 2}
            annotations.append(ids | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "car"}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(coco))


def run(folder: Path, *arguments: object) -> Cost:
    before = os.times()
    command = [sys.executable, "-c", MEASURED, "status", *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = os.times()
    peak_kb = int((folder / "status").read_text().partition("VmHWM:")[2].split()[0])
    return Cost(sum(after[2:4]) - sum(before[2:4]), peak_kb / 1000)


def hashing_s(*folders: Path) -> float:
    paths = [path for folder in folders for path in folder.rglob("*.*")]
    start = time.process_time()
    for path in paths:
        hashlib.sha256(path.read_bytes()).hexdigest()
    return time.process_time() - start


def measure(frames: int, side: int) -> tuple[dict[str, Cost], dict[str, float], float]:
    """Each command's cost, the floors, and the megabytes of JSON that the set and source hold."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        source, made = root / "source", root / "out" / "test-geometric"
        write_source(source, frames, side)
        make = "make-test", "--sim", "geometric", "--source", source, "--out", "out", "--jobs", 1
        costs = {"make": run(root, *make), "re-run": run(root, *make)}
        floors = {"re-run": hashing_s(source, made)}
        costs["verify"], floors["verify"] = run(root, "verify", made), hashing_s(made)
        json_mb = sum(path.stat().st_size for path in [source / "coco.json", *made.glob("*.json")])
        costs["pack"] = run(root, "pack", made, "-o", "sets.tar")
        shutil.rmtree(made)
        costs["unpack"] = run(root, "unpack", "sets.tar", "--out", "out")
    return costs, floors, json_mb / 1e6


@click.command(help=__doc__)
@click.option("--frames", default="10000,100000", help="Sizes of set, smallest first.")
@click.option("--side", default=64, help="Of the square frames, in pixels.")
def main(frames: str, side: int) -> None:
    measure(1, side)  # Fills the compiler's cache.
    start_up = measure(1, side)[0]
    print("| Frames | Command | Start-up, s | Then, s | µs a frame | × hashing | Peak, MB |")
    print("|---|---|---|---|---|---|---|")
    misses, first_us = [], {}
    for count in map(int, frames.split(",")):
        costs, floors, json_mb = measure(count, side)
        for name, cost in costs.items():
            idle, work_s = start_up[name], cost.cpu_s - start_up[name].cpu_s
            frame_us = 1e6 * work_s / count
            ratio = f"{work_s / floors[name]:.2f}" if name in floors else ""
            memory = f"{idle.peak_mb:.0f} + {cost.peak_mb - idle.peak_mb:.0f}"
            print(
                f"| {count:,} | {name} | {idle.cpu_s:.1f} | {work_s:.1f} | {frame_us:.0f} | "
                f"{ratio} | {memory} |"
            )
            if name in floors and work_s > MOST_TIMES_HASHING * floors[name]:
                misses.append(f"{name} costs {ratio} times hashing at {count:,} frames")
            if name == "make" and frame_us > MOST_GROWTH_PER_FRAME * first_us.setdefault(
                name, frame_us
            ):
                misses.append(f"{name} grows faster than the number of frames")
        print(f"| {count:,} | (JSON on disk) | | | | | {json_mb:.0f} |", flush=True)
    if misses:
        raise click.ClickException("; ".join(misses))


if __name__ == "__main__":
    main()
