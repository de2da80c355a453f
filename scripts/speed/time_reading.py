"""Reading each format at 1,000 and 100,000 frames, of 32x32 pixels with five boxes each.

The system may drop part of a large source from its cache before it is read. So each is read again,
and each row says how much came from the disk.
"""

import json
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from timing import Row

from turbgen.sources.source import Source

COUNTS, BOXES = (1_000, 100_000), 5
MOST_TIMES = 125
PIXELS = np.zeros((32, 32), np.uint8)
EDGES = "<xmin>3</xmin><ymin>3</ymin><xmax>10</xmax><ymax>10</ymax>"
OBJECT = f"<object><name>car</name><bndbox>{EDGES}</bndbox></object>"
XML = f"<annotation>{OBJECT * BOXES}</annotation>"


def write_sources(root: Path, count: int) -> dict[str, Path]:
    for folder in ("frames", "yolo/labels", "voc/Annotations", "mot/gt", "coco"):
        (root / folder).mkdir(parents=True)
    for link in ("yolo/images", "voc/JPEGImages", "mot/img1", "coco/images"):
        (root / link).symlink_to(root / "frames")
    png, numbers = cv2.imencode(".png", PIXELS)[1].tobytes(), range(1, count + 1)
    for n in numbers:
        (root / f"frames/{n}.png").write_bytes(png)
        (root / f"yolo/labels/{n}.txt").write_text("0 0.5 0.5 0.25 0.25\n" * BOXES)
        (root / f"voc/Annotations/{n}.xml").write_text(XML)
    boxes = [(n, track) for n in numbers for track in range(1, BOXES + 1)]
    (root / "mot/gt/gt.txt").write_text("".join(f"{n},{t},3,3,8,8,1,1,1\n" for n, t in boxes))
    coco = {
        "images": [{"id": n, "file_name": f"{n}.png", "width": 32, "height": 32} for n in numbers],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [2, 2, 8, 8]} for n, _ in boxes],
    }
    (root / "coco/annotations.json").write_text(json.dumps(coco))
    with av.open(root / "video.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=30)
        stream.width, stream.height, stream.pix_fmt = 32, 32, "gray"
        for _ in numbers:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(PIXELS, format="gray")))
        container.mux(stream.encode())
    return {name: root / name for name in ("coco", "yolo", "voc", "mot", "frames", "video.mkv")}


def seconds_to_read(source: Path, count: int) -> float:
    source.touch()  # Or a video's count would be remembered.
    start = time.process_time()
    assert len(Source(source).read("test").frames) == count
    return time.process_time() - start


def disk_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock * 512 / 1e6


def rows(_: list[Path], __: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (write_sources(Path(scratch, str(count)), count) for count in COUNTS)
        # So that both sizes come from the system's cache.
        for file in Path(scratch).glob("*/**/*.*"):
            file.read_bytes()
        for name in few:
            short = float(np.median([seconds_to_read(few[name], COUNTS[0]) for _ in range(7)]))
            baseline = f"{COUNTS[0]:,} frames {short:.2g} s"
            for verb in ("Reading", "Reading again"):
                before_mb = disk_mb()
                long = seconds_to_read(many[name], COUNTS[1])
                took = f"{long:.2g} s, {disk_mb() - before_mb:.0f} MB from disk"
                label = f"{verb} {name}, {COUNTS[1]:,} frames"
                yield Row(label, took, baseline, long / short, "×", most=MOST_TIMES)
