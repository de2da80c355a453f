"""A set's boxes as arrays, with frames and classes in pycocotools' order: by id."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turbgen.labels.label import DIFFICULT
from turbgen.sets.reader import read_set


@dataclass(frozen=True, kw_only=True)
class Labels:
    """``frame`` and ``category`` index ``images`` and ``categories``; boxes are x, y, w, h."""

    images: list[dict[str, Any]]
    categories: dict[int, str]
    frame: NDArray[np.intp]
    category: NDArray[np.intp]
    box: NDArray[np.float64]
    area: NDArray[np.float64]
    crowd: NDArray[np.bool_]
    difficult: NDArray[np.bool_]
    """Which of the crowds are one ignored object."""


def read_labels(folder: Path) -> Labels:
    return labels_from_coco(read_set(folder).coco)


def labels_from_coco(coco: dict[str, Any]) -> Labels:
    images = sorted(coco["images"], key=lambda image: image["id"])
    categories = dict(sorted((entry["id"], entry["name"]) for entry in coco["categories"]))
    frame_of = {image["id"]: index for index, image in enumerate(images)}
    category_of = {category_id: index for index, category_id in enumerate(categories)}
    boxes = coco["annotations"]
    return Labels(
        images=images,
        categories=categories,
        frame=np.array([frame_of[box["image_id"]] for box in boxes], np.intp),
        category=np.array([category_of[box["category_id"]] for box in boxes], np.intp),
        box=np.array([box["bbox"] for box in boxes], float).reshape(-1, 4),
        area=np.array([box["area"] for box in boxes], float),
        crowd=np.array([box.get("iscrowd", 0) for box in boxes], bool),
        difficult=np.array([_is_difficult(box.get("extra_info")) for box in boxes], bool),
    )


def _is_difficult(extra_info: object) -> bool:
    return isinstance(extra_info, dict) and extra_info.get(DIFFICULT) is True
