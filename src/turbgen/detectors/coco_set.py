"""A rendered set as the adapters see it: frames, boxes and classes."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from turbgen.sets import reader
from turbgen.sets.manifest import Manifest, read_manifest


@dataclass(frozen=True)
class LabelledFrame:
    """One image file with its boxes, shaped (N, 4) as x1, y1, x2, y2 in its own pixels."""

    id: int
    path: Path
    height: int
    width: int
    boxes: np.ndarray
    names: list[str]


@dataclass(frozen=True)
class CocoSet:
    folder: Path
    frames: list[LabelledFrame]
    category_ids: dict[str, int]  # by class name, in order of id
    manifest: Manifest

    @property
    def classes(self) -> list[str]:
        return list(self.category_ids)


def read_set(folder: Path) -> CocoSet:
    """Read a finished set. Crowd regions are left out and boxes are clipped to their frame."""
    coco = reader.read_set(folder).coco
    names = {c["id"]: c["name"] for c in sorted(coco["categories"], key=lambda c: c["id"])}
    by_image = defaultdict(list)
    for annotation in coco["annotations"]:
        if not annotation.get("iscrowd"):
            by_image[annotation["image_id"]].append(annotation)
    frames = [
        _frame(folder, image, by_image[image["id"]], names)
        for image in sorted(coco["images"], key=lambda image: image["file_name"])
    ]
    return CocoSet(
        folder, frames, {name: id_ for id_, name in names.items()}, read_manifest(folder)
    )


def _frame(
    folder: Path, image: dict[str, Any], annotations: list[dict[str, Any]], names: dict[int, str]
) -> LabelledFrame:
    height, width = image["height"], image["width"]
    boxes = np.array([a["bbox"] for a in annotations], dtype=np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    boxes = boxes.clip(0, np.array([width, height] * 2, np.float32))
    kept = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 0
    return LabelledFrame(
        id=image["id"],
        path=folder.absolute() / "images" / image["file_name"],
        height=height,
        width=width,
        boxes=boxes[kept],
        names=[names[a["category_id"]] for a, keep in zip(annotations, kept, strict=True) if keep],
    )
