"""The resampled AP of one predictions file, whole or in parts.

The resampling is seeded and depends on the frames alone, which is what pairs the files.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turbgen.evaluation.bootstrap import mean_over_classes, resampled_ap, resampling_from_images
from turbgen.evaluation.detections import read_detections
from turbgen.evaluation.labels import read_labels
from turbgen.evaluation.matching import match

Resampled = NDArray[np.float64]
SIZES = ("small", "medium", "large")


class Part(NamedTuple):
    """Some of the objects. ``kind`` is all, class or size."""

    kind: str
    name: str


WHOLE = Part("all", "all")


def resampled_whole(folder: Path, predictions: Path, scale: float) -> dict[Part, Resampled]:
    labels = read_labels(folder)
    matches = match(labels, read_detections(predictions, labels))
    return {WHOLE: resampled_ap(matches, resampling_from_images(labels.images))}


def resampled_parts(folder: Path, predictions: Path, scale: float) -> dict[Part, Resampled]:
    """Also of each class and size that the set has. Sizes are those before a range's ``scale``."""
    labels = read_labels(folder)
    matches = match(labels, read_detections(predictions, labels), scale)
    matches = {name: one for name, one in matches.items() if one.boxes[0].any()}
    resampling = resampling_from_images(labels.images)
    classes = {
        Part("class", name): resampled_ap({name: one}, resampling) for name, one in matches.items()
    }
    sizes = {
        Part("size", name): resampled_ap(matches, resampling, size)
        for size, name in enumerate(SIZES, 1)
        if any(one.boxes[size].any() for one in matches.values())
    }
    return {WHOLE: mean_over_classes(list(classes.values()))} | classes | sizes
