"""From a detector and a set to COCO results."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from turbgen.detectors.coco_set import CocoSet
from turbgen.errors import TurbgenError
from turbgen.labels.label import class_key
from turbgen.sources.images import read_image

# AP integrates over the whole precision-recall curve, so nearly every detection is kept.
LOWEST_SCORE = 0.001
MOST_DETECTIONS = 300


@dataclass(frozen=True)
class FoundBoxes:
    boxes: np.ndarray  # (N, 4): x1, y1, x2, y2 in the frame's own pixels
    scores: np.ndarray
    labels: np.ndarray  # indices into the detector's classes


class Predictor(Protocol):
    classes: list[str]

    def __call__(self, file: Path) -> FoundBoxes:
        """The framework reads the file itself, with its own depth and channels."""


def predict_set(
    detector: Predictor, coco_set: CocoSet, after_frame: Callable[[], None] = lambda: None
) -> list[dict[str, Any]]:
    """Detect in every frame. Classes are matched by name, and those the set lacks are dropped."""
    category_ids = _category_id_of_label(detector.classes, coco_set)
    results = []
    for frame in tqdm(coco_set.frames, desc=coco_set.folder.name, unit="frame", disable=None):
        try:
            found = detector(frame.path)
        except Exception:  # Each framework has its own for a bad file, which this one names.
            read_image(frame.path)
            raise
        boxes = found.boxes.astype(float).clip(0, [frame.width, frame.height] * 2)
        boxes[:, 2:] -= boxes[:, :2]
        results += [
            {
                "image_id": frame.id,
                "category_id": category_ids[label],
                "bbox": box,
                "score": round(score, 6),
            }
            for box, score, label in zip(
                boxes.round(2).tolist(), found.scores.tolist(), found.labels.tolist(), strict=True
            )
            if label in category_ids
        ]
        after_frame()
    return results


def _category_id_of_label(classes: list[str], coco_set: CocoSet) -> dict[int, int]:
    wanted = {class_key(name): id_ for name, id_ in coco_set.category_ids.items()}
    known = [class_key(name) for name in classes]
    if missing := [name for name in coco_set.classes if class_key(name) not in known]:
        raise TurbgenError(
            f"{coco_set.folder} has classes that the detector does not know: {', '.join(missing)}. "
            f"It knows {', '.join(classes)}. Render the set with --classes from that list."
        )
    return {label: wanted[name] for label, name in enumerate(known) if name in wanted}
