"""COCO's average precision, with frames counted once or as often as a resample draws them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from turbgen.evaluation.detections import read_detections
from turbgen.evaluation.labels import read_labels
from turbgen.evaluation.matching import (
    AREA_RANGES,
    FALSE,
    IOU_THRESHOLDS,
    TRUE,
    ClassMatches,
    Matches,
    match,
)

METRICS = ("AP", "AP50", "AP75", "AP_S", "AP_M", "AP_L")
RECALLS = np.linspace(0, 1, 101)
VALUES_AT_ONCE = 2**17  # Resamples are taken in groups that fit the cache.


def match_file(folder: Path, predictions: Path) -> Matches:
    """Match a COCO results file against the set in ``folder``."""
    labels = read_labels(folder)
    return match(labels, read_detections(predictions, labels))


def score(matches: Matches) -> dict[str, Any]:
    """The six ``METRICS`` as fractions, and the same under ``per_class`` for each class.

    A metric is None where the set has no box to find, and pycocotools prints -1.
    """
    tables = {}
    for name, one_class in matches.items():
        one_unit = np.zeros(one_class.boxes.shape[1], np.intp)
        tables[name] = np.array(
            [
                average_precision(one_class, size, one_unit, np.ones((1, 1)))[0]
                for size in range(len(AREA_RANGES))
            ]
        )
    return {
        **_summary(np.array(list(tables.values()))),
        "per_class": {name: _summary(table[None]) for name, table in tables.items()},
    }


def _summary(table: NDArray[np.float64]) -> dict[str, float | None]:
    """From AP by class, size and threshold."""
    parts = table[:, 0], table[:, 0, 0], table[:, 0, 5], table[:, 1], table[:, 2], table[:, 3]
    return {
        metric: None if np.isnan(part).all() else float(np.nanmean(part))
        for metric, part in zip(METRICS, parts, strict=True)
    }


def average_precision(
    matches: ClassMatches, size: int, unit_of_frame: NDArray[np.intp], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """AP of one class, shaped (resamples, thresholds); NaN where a resample has no box.

    Frames belong to units, such as videos. ``weights``, shaped (resamples, units), says how
    many copies of each unit a resample holds.
    """
    units = weights.shape[1]
    boxes = weights @ np.bincount(unit_of_frame, matches.boxes[size], units)
    scored = np.flatnonzero(boxes)
    unit = unit_of_frame[matches.frame]
    result = np.full((len(weights), len(IOU_THRESHOLDS)), np.nan)
    for threshold, outcome in enumerate(matches.outcome[size]):
        # Precision peaks only at true detections, so false ones are merely counted between them.
        true, false = np.flatnonzero(outcome == TRUE), np.flatnonzero(outcome == FALSE)
        false_before = sparse.csr_array(
            (np.ones(len(false)), (np.searchsorted(true, false), unit[false])),
            shape=(len(true) + 1, units),
        )[:-1]
        for rows in np.array_split(scored, 1 + len(scored) * len(true) // VALUES_AT_ONCE):
            hits = weights[rows].take(unit[true], axis=1).cumsum(axis=1)
            misses = (false_before @ weights[rows].T).T.cumsum(axis=1)
            result[rows, threshold] = _area_under_curve(hits, misses, boxes[rows, None])
    return result


def _area_under_curve(
    hits: NDArray[np.float64], misses: NDArray[np.float64], boxes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each row, the mean over ``RECALLS`` of the best precision at that recall or beyond."""
    precision = hits / (hits + misses + np.spacing(1))
    best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    recalls_reached = np.searchsorted(RECALLS, hits / boxes, side="right")
    return (best * np.diff(recalls_reached, prepend=0)).sum(axis=1) / len(RECALLS)
