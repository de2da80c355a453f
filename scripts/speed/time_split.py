"""Splitting a source, at its usual size and at ten times its frames, or its boxes and classes."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from timing import Row

from turbgen.sources.dataset_rules import read_dataset
from turbgen.sources.listing import Annotation, Category, ListedImage, Listing, Location
from turbgen.sources.splits import SplitRule, split_dataset

FRAMES, BOXES, CLASSES, CLIP_FRAMES = 2_000, 10_000, 80, 10
MOST_TIMES = 12.5


def seconds_to_split(folder: Path, frames: int, boxes: int, classes: int, named: bool) -> float:
    """``named`` videos get no files, so only their labels take time. Few classes are common."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    for number in range(0 if named else frames):
        if number % CLIP_FRAMES == 0:
            scene = cv2.resize(rng.integers(0, 256, (12, 14), np.uint8), (64 + CLIP_FRAMES, 64))
        cv2.imwrite(str(folder / f"{number}.png"), scene[:, number % CLIP_FRAMES :][:, :64])
    kinds = (classes * rng.random(boxes) ** 4).astype(int).tolist()
    places = rng.integers(frames, size=boxes).tolist()

    class Listed(Location):
        def read(self, *, labels: bool = True) -> Listing:
            videos = [f"v{n // CLIP_FRAMES}" if named else None for n in range(frames)]
            return Listing(
                images=[ListedImage(n, f"{n}.png", 64, 64, each) for n, each in enumerate(videos)],
                categories=[Category(n, f"class {n}") for n in range(classes)],
                annotations=[
                    Annotation(*at, (1, 1, 4, 4)) for at in zip(places, kinds, strict=True)
                ],
            )

    dataset = read_dataset(Listed(annotations=folder, images=folder))
    start = time.process_time()
    split_dataset(dataset, SplitRule(test_share=0.2))
    return time.process_time() - start


def rows(_: list[Path], scratch: Path) -> Iterator[Row]:
    seconds_to_split(scratch / "imports", 100, 100, 2, False)
    for name, named, larger in (
        ("frames and boxes, by their pixels", False, (10 * FRAMES, 10 * BOXES, CLASSES)),
        ("boxes and classes", True, (FRAMES, 10 * BOXES, 10 * CLASSES)),
    ):
        short = seconds_to_split(scratch / f"usual {name}", FRAMES, BOXES, CLASSES, named)
        long = seconds_to_split(scratch / name, *larger, named)
        took, baseline = f"{long:.2g} s", f"{FRAMES:,} frames, {CLASSES} classes {short:.2g} s"
        yield Row(
            f"Splitting ten times the {name}", took, baseline, long / short, "×", most=MOST_TIMES
        )
