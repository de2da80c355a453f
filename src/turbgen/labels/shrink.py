"""Shrinks boxes, points and masks with the scene, about the middle of a frame of ``shape``."""

import msgspec
import numpy as np

from turbgen.labels.follow import DECIMALS, decoded_mask, encoded_mask
from turbgen.labels.label import Label


def shrink_points(xy_px: np.ndarray, scale: float, shape: tuple[int, ...]) -> np.ndarray:
    """Any array whose values are x and y in turn, so boxes as corners too."""
    middle = np.array([shape[1], shape[0]]) / 2
    points = np.asarray(xy_px, np.float64)
    return (middle + scale * (points.reshape(-1, 2) - middle)).reshape(points.shape)


def shrink_mask(mask: np.ndarray, scale: float) -> np.ndarray:
    """An (H, W) or (H, W, C) mask, from the nearest pixel. The margin is 0."""
    out = np.zeros_like(mask)
    (rows, from_rows), (columns, from_columns) = (_nearest(n, scale) for n in mask.shape[:2])
    out[np.ix_(rows, columns)] = mask[np.ix_(from_rows, from_columns)]
    return out


def shrink_labels(labels: list[Label], scale: float, shape: tuple[int, ...]) -> list[Label]:
    """None is lost, however small it becomes."""
    return [_shrink_label(label, scale, shape) for label in labels]


def _nearest(size: int, scale: float) -> tuple[np.ndarray, np.ndarray]:
    sources = np.floor((np.arange(size) + 0.5 - size / 2) / scale + size / 2).astype(np.intp)
    inside = np.flatnonzero((sources >= 0) & (sources < size))
    return inside, sources[inside]


def _shrink_label(label: Label, scale: float, shape: tuple[int, ...]) -> Label:
    def shrunken(values: object) -> list[float]:
        return shrink_points(np.asarray(values), scale, shape).round(DECIMALS).ravel().tolist()

    x, y = shrunken(label.bbox[:2])
    w, h = (max(round(side * scale, DECIMALS), 10.0**-DECIMALS) for side in label.bbox[2:])
    area = float(f"{label.area * scale * scale:.6g}")
    moved = msgspec.structs.replace(label, bbox=(x, y, w, h), area=area)
    if isinstance(label.segmentation, dict):
        mask = shrink_mask(decoded_mask(label.segmentation), scale)
        if not mask.any():
            mask[min(int(y + h / 2), len(mask) - 1), min(int(x + w / 2), mask.shape[1] - 1)] = 1
        moved.segmentation, moved.area = encoded_mask(mask)
    elif label.segmentation:
        moved.segmentation = [shrunken(polygon) for polygon in label.segmentation]
    if label.keypoints:
        triples = np.array(label.keypoints, np.float64).reshape(-1, 3)
        labelled = triples[:, 2] > 0
        triples[labelled, :2] = np.reshape(shrunken(triples[labelled, :2]), (-1, 2))
        moved.keypoints = triples.ravel().tolist()
    return moved
