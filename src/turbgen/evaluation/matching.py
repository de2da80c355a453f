"""Match detections to boxes by COCO's rules, at every IoU threshold and object size at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pycocotools.mask import iou

from turbgen.evaluation.detections import Detections
from turbgen.evaluation.labels import Labels

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
# Areas in px² of all, small, medium and large objects. Both ends count, as in pycocotools.
AREA_RANGES = np.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])
MAX_DETECTIONS = 100
IGNORED, FALSE, TRUE = 0, 1, 2


@dataclass(frozen=True, kw_only=True)
class ClassMatches:
    """One class's detections over a whole set, most confident first.

    Attributes
    ----------
    frame : (detections,)
    outcome : (sizes, thresholds, detections), each IGNORED, FALSE or TRUE
    boxes : (sizes, frames), how many boxes there are to find
    """

    frame: NDArray[np.intp]
    outcome: NDArray[np.int8]
    boxes: NDArray[np.intp]


Matches = dict[str, ClassMatches]


def match(labels: Labels, detections: Detections, scale: float = 1.0) -> Matches:
    """Matches by class name. In frames shrunk by ``scale``, objects keep the size they had."""
    return {
        name: _match_class(labels, detections, index, scale)
        for index, name in enumerate(labels.categories.values())
    }


def _match_class(
    labels: Labels, detections: Detections, category: int, scale: float
) -> ClassMatches:
    frames = len(labels.images)
    kept = _best_of_each_frame(detections, category)
    frame, box = detections.frame[kept], detections.box[kept]
    truth = np.flatnonzero(labels.category == category)
    truth = truth[np.argsort(labels.frame[truth], kind="stable")]
    counted = _in_range(labels.area[truth] / scale**2) & ~labels.crowd[truth]

    unmatched = np.where(_in_range(box[:, 2] * box[:, 3] / scale**2), FALSE, IGNORED).astype(
        np.int8
    )
    outcome = np.repeat(unmatched[:, None], len(IOU_THRESHOLDS), axis=1)
    detection_edges = np.searchsorted(frame, np.arange(frames + 1))
    truth_edges = np.searchsorted(labels.frame[truth], np.arange(frames + 1))
    for index in np.intersect1d(frame, labels.frame[truth]):
        found = slice(*detection_edges[index : index + 2])
        wanted = slice(*truth_edges[index : index + 2])
        crowd = labels.crowd[truth[wanted]]
        # A region forgives whatever lies inside it. A difficult object must be found by its IoU.
        region = crowd & ~labels.difficult[truth[wanted]]
        overlap = iou(box[found], labels.box[truth[wanted]], region.astype(np.uint8))
        _match_frame(np.asarray(overlap), counted[:, wanted], crowd, outcome[..., found])

    ranked = np.argsort(-detections.score[kept], kind="stable")
    boxes = [np.bincount(labels.frame[truth[row]], minlength=frames) for row in counted]
    return ClassMatches(frame=frame[ranked], outcome=outcome[..., ranked], boxes=np.array(boxes))


def _best_of_each_frame(detections: Detections, category: int) -> NDArray[np.intp]:
    """Indices of the detections that count, by frame and then by falling score."""
    chosen = np.flatnonzero(detections.category == category)
    chosen = chosen[np.lexsort((-detections.score[chosen], detections.frame[chosen]))]
    frame = detections.frame[chosen]
    rank = np.arange(len(chosen)) - np.searchsorted(frame, frame)
    return chosen[rank < MAX_DETECTIONS]


def _in_range(area: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (area >= AREA_RANGES[:, :1]) & (area <= AREA_RANGES[:, 1:])


def _match_frame(
    overlap: NDArray[np.float64],
    counted: NDArray[np.bool_],
    crowd: NDArray[np.bool_],
    outcome: NDArray[np.int8],
) -> None:
    """Give each detection in turn its best free box, and write the result into ``outcome``.

    A box that counts beats one that does not, however well that overlaps. Crowds stay free.
    """
    boxes = len(crowd)
    free = np.ones((*outcome.shape[:2], boxes), bool)
    for detection in np.flatnonzero(overlap.max(axis=1) >= IOU_THRESHOLDS[0]):
        near = free & (overlap[detection] >= IOU_THRESHOLDS[:, None])
        preferred = near & counted[:, None]
        is_true = preferred.any(axis=2)
        candidates = np.where(is_true[..., None], preferred, near)
        # Of equal overlaps pycocotools takes the last.
        best = boxes - 1 - (candidates * overlap[detection])[..., ::-1].argmax(axis=2)
        size, threshold = np.nonzero(near.any(axis=2))
        taken = best[size, threshold]
        free[size, threshold, taken] = crowd[taken]
        outcome[size, threshold, detection] = np.where(is_true[size, threshold], TRUE, IGNORED)
