"""Moves boxes, points and masks with the content of a frame.

``shift_px`` is shaped (2, H, W): down, then right. It is indexed by output pixel or, if
``by_source``, by source pixel. Coordinates are COCO's: x then y, with pixel ``i`` covering
``i`` to ``i + 1``.
"""

import math
import warnings
from typing import Any

import msgspec
import numpy as np

from turbgen.errors import TurbgenError
from turbgen.labels.label import Label

DECIMALS = 2
_MASK_SMOOTHING_PX = 2.0


def follow_boxes(boxes_xyxy: np.ndarray, shift_px: np.ndarray) -> np.ndarray:
    """Move each edge of (N, 4) boxes by the mean shift across it, along its length.

    Boxes stay inside the frame, and none shrinks below a pixel, so none is lost.
    """
    down, right = shift_px
    moved = np.array(boxes_xyxy, dtype=np.float64).reshape(-1, 4)
    for box in moved:
        x0, y0, x1, y1 = box.tolist()
        box[0::2] = _follow_edges(right[_span(y0, y1, right.shape[0])], x0, x1)
        box[1::2] = _follow_edges(down.T[_span(x0, x1, down.shape[1])], y0, y1)
    return moved


def follow_points(
    points_xy: np.ndarray, shift_px: np.ndarray, by_source: bool = False
) -> np.ndarray:
    """Where the content at (N, 2) points p ends up, inside the frame.

    That is p + shift(p) if ``by_source``, or else the q with q = p + shift(q).
    """
    points = np.array(points_xy, dtype=np.float64).reshape(-1, 2)
    height, width = shift_px.shape[1:]

    def shift_at(at: np.ndarray) -> np.ndarray:
        columns, rows = np.floor(at).clip(0, (width - 1, height - 1)).astype(np.intp).T
        return shift_px[::-1, rows, columns].T

    moved = points
    for _ in range(1 if by_source else 3):
        moved = points + shift_at(moved)
    return moved.clip(0, (width, height))


def follow_mask(mask: np.ndarray, shift_px: np.ndarray, by_source: bool = False) -> np.ndarray:
    """Warp an (H, W) or (H, W, C) mask as the frame was warped, taking the nearest pixel."""
    if by_source:
        shift_px = _arrivals(shift_px)
    height, width = shift_px.shape[1:]
    rows = np.rint(np.arange(height)[:, None] - shift_px[0]).clip(0, height - 1)
    columns = np.rint(np.arange(width) - shift_px[1]).clip(0, width - 1)
    return mask[rows.astype(np.intp), columns.astype(np.intp)]


def follow_labels(
    labels: list[Label], shift_px: np.ndarray, by_source: bool = False
) -> list[Label]:
    """Labels after the shift. They are rounded, so that every machine writes the same digits."""
    return [_follow_label(label, shift_px, by_source) for label in labels]


def _arrivals(shift_px: np.ndarray) -> np.ndarray:
    """The mean shift of the light that lands around each pixel. Pixel by pixel, it tears masks."""
    # Imported here because they load Numba, which `verify` and `pack` have no use for.
    from turbgen.optics.separable import gaussian_blur
    from turbgen.optics.tilt import tilt

    shift_px = np.ascontiguousarray(shift_px, np.float32)
    landed = tilt(np.concatenate([shift_px, np.ones_like(shift_px[:1])]), shift_px)
    *sums, light = (gaussian_blur(plane, _MASK_SMOOTHING_PX) for plane in landed)
    return np.stack(sums) / np.maximum(light, 1e-12)


def _follow_label(label: Label, shift_px: np.ndarray, by_source: bool) -> Label:
    x, y, w, h = label.bbox
    corners = follow_boxes(np.array([x, y, x + w, y + h]), shift_px)[0].tolist()
    x0, y0, x1, y1 = (round(value, DECIMALS) for value in corners)
    least = 10.0**-DECIMALS
    bbox = x0, y0, max(round(x1 - x0, DECIMALS), least), max(round(y1 - y0, DECIMALS), least)
    area = round(label.area * bbox[2] * bbox[3] / (w * h), 2 * DECIMALS)
    moved = msgspec.structs.replace(label, bbox=bbox, area=area)
    if isinstance(label.segmentation, dict):
        mask = follow_mask(decoded_mask(label.segmentation), shift_px, by_source)
        moved.segmentation, moved.area = encoded_mask(mask)
    elif label.segmentation:
        moved.segmentation = [
            follow_points(np.array(polygon), shift_px, by_source).round(DECIMALS).ravel().tolist()
            for polygon in label.segmentation
        ]
    if label.keypoints:
        triples = np.array(label.keypoints).reshape(-1, 3)
        labelled = triples[:, 2] > 0
        triples[labelled, :2] = follow_points(triples[labelled, :2], shift_px, by_source).round(
            DECIMALS
        )
        moved.keypoints = triples.ravel().tolist()
    return moved


def decoded_mask(rle: dict[str, Any]) -> np.ndarray:
    from pycocotools import mask as coco_mask

    height, width = rle["size"]
    if isinstance(rle["counts"], list):
        rle = coco_mask.frPyObjects(rle, height, width)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Its array protocol predates NumPy 2.
        try:
            return coco_mask.decode(rle)
        except ValueError as error:
            raise TurbgenError("one of its labels has a damaged run-length mask") from error


def encoded_mask(mask: np.ndarray) -> tuple[dict[str, Any], float]:
    """Its run lengths, and its area."""
    from pycocotools import mask as coco_mask

    counts = coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
    return {"counts": counts, "size": list(mask.shape)}, float(np.count_nonzero(mask))


def _span(low: float, high: float, size: int) -> slice:
    start = min(max(math.floor(low), 0), size - 1)
    return slice(start, max(math.ceil(high), start + 1))


def _follow_edges(strip: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """Move two opposite edges. ``strip`` has one row for each pixel along them."""
    size = strip.shape[1]
    least = min(max(high - low, 0.0), 1.0)

    def follow(edge: float) -> float:
        # An edge lies between two columns of pixels.
        beside = strip[:, _span(edge - 0.5, edge + 0.5, size)]
        return min(max(edge + math.fsum(beside.ravel().tolist()) / beside.size, 0.0), size)

    low, high = follow(low), follow(high)
    if high - low < least:
        low = min(max((low + high - least) / 2, 0.0), size - least)
        high = low + least
    return low, high
