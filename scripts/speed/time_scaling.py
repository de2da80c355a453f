"""The set commands at 10,000 and 100,000 small frames, each with one worker.

The cost of the same command on one frame, its start-up, is taken off. The floor for a re-run and
for `verify` is reading and hashing the same files in a plain loop.
"""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from timing import Cost, Row, cost_of, ms

COUNTS, SIDE_PX, BOXES_PER_FRAME = (10_000, 100_000), 64, 3
MOST_TIMES_HASHING = 2.0
MOST_GROWTH_PER_FRAME = 1.15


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


def hashing_s(*folders: Path) -> float:
    paths = [path for folder in folders for path in folder.rglob("*.*")]
    start = time.process_time()
    for path in paths:
        hashlib.sha256(path.read_bytes()).hexdigest()
    return time.process_time() - start


def measure(frames: int) -> tuple[dict[str, Cost], dict[str, float]]:
    """Each command's cost, and the floors."""
    with tempfile.TemporaryDirectory() as scratch:
        source, out, archive = (Path(scratch, name) for name in ("source", "out", "sets.tar"))
        made = out / "test-geometric"
        write_source(source, frames, SIDE_PX)
        make = "make-test", "--sim", "geometric", "--source", source, "--out", out, "--jobs", 1
        costs = {"make-test": cost_of(*make), "make-test again": cost_of(*make)}
        floors = {"make-test again": hashing_s(source, made)}
        costs["verify"], floors["verify"] = cost_of("verify", made), hashing_s(made)
        costs["pack"] = cost_of("pack", made, "-o", archive)
        shutil.rmtree(made)
        costs["unpack"] = cost_of("unpack", archive, "--out", out)
    return costs, floors


def rows(_: list[Path], __: Path) -> Iterator[Row]:
    measure(1)  # Fills the compiler's cache.
    start_up, frame_s = measure(1)[0], []
    for count in COUNTS:
        costs, floors = measure(count)
        for command, cost in costs.items():
            idle, name = start_up[command], f"{command}, {count:,} frames"
            work_s = cost.cpu_s - idle.cpu_s
            took = f"{idle.cpu_s:.1f} + {work_s:.1f} s, {cost.peak_mb:.0f} MB"
            if floor_s := floors.get(command):
                baseline = f"hashing {floor_s:.1f} s"
                yield Row(name, took, baseline, work_s / floor_s, "×", most=MOST_TIMES_HASHING)
            else:
                yield Row(name, took, "", 1e6 * work_s / count, " µs a frame")
        frame_s.append((costs["make-test"].cpu_s - start_up["make-test"].cpu_s) / count)
    few, many = frame_s
    name = f"make-test, each frame of {COUNTS[1]:,}"
    yield Row(
        name, ms(many), f"of {COUNTS[0]:,} {ms(few)}", many / few, "×", most=MOST_GROWTH_PER_FRAME
    )
