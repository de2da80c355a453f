"""Read a COCO results file, and check it against the set that it claims to describe."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError, some_of
from turbgen.evaluation.labels import Labels

MAX_FILE_BYTES = 2**30
BOXES_FOR_A_PATTERN = 10
SHAPE = 'a list of {"image_id", "category_id", "bbox": [x, y, width, height], "score"}'


class _Detection(msgspec.Struct, gc=False):
    image_id: int | float | str
    category_id: int | float | str
    bbox: tuple[float, float, float, float]
    score: float
    file_name: str | None = None


@dataclass(frozen=True, kw_only=True)
class Detections:
    """In the file's order. ``frame`` and ``category`` index those of the ``Labels``."""

    frame: NDArray[np.intp]
    category: NDArray[np.intp]
    box: NDArray[np.float64]
    score: NDArray[np.float64]


def read_detections(path: Path, labels: Labels) -> Detections:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TurbgenError(
            f"{path} is larger than 1 GiB. Keep the best 100 detections for each frame and class: "
            "AP counts no more."
        )
    try:
        results = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise TurbgenError(f"{path} is not JSON ({error}). It must hold {SHAPE}.") from error
    try:
        detections = detections_from_results(results, labels)
        _refuse_other_conventions(detections, labels)
    except TurbgenError as error:
        raise TurbgenError(f"{path}: {error}") from error
    return detections


def _refuse_other_conventions(found: Detections, labels: Labels) -> None:
    """Such boxes are valid numbers, and would score near 0."""
    if len(found.box) < BOXES_FOR_A_PATTERN:
        return
    corner, size = found.box[:, :2], found.box[:, 2:]
    if 0 < np.abs(found.box).max() < 2 and size.all():
        raise TurbgenError("every bbox is under 2 px. Give pixels, not fractions of the frame.")
    # Large objects near the top left look like corners too, but then the labels do.
    labels_do = np.sum((labels.box[:, 2:] >= labels.box[:, :2]).all(axis=1))
    if (size > corner).all() and corner.any() and 2 * labels_do < len(labels.box):
        frames = np.array([(image["width"], image["height"]) for image in labels.images])
        if (corner + size > frames[found.frame] + 1).any():
            raise TurbgenError("every bbox looks like two corners. Give [x, y, width, height].")


def detections_from_results(results: Any, labels: Labels) -> Detections:
    try:
        entries = msgspec.convert(results, list[_Detection], strict=False)
    except msgspec.ValidationError as error:
        raise TurbgenError(f"{error}. The file must hold {SHAPE}.") from error
    box = np.array([entry.bbox for entry in entries], float).reshape(-1, 4)
    score = np.array([entry.score for entry in entries], float)
    sound = np.isfinite(box).all(axis=1) & np.isfinite(score) & (box[:, 2:] >= 0).all(axis=1)
    if not sound.all():
        first = int(np.argmin(sound))
        raise TurbgenError(
            f"detection {first} has bbox {box[first].tolist()} and score {score[first]}. Numbers "
            "must be finite, and a bbox is [x, y, width, height] with no negative size."
        )
    classes = ", ".join(f"{key} = {name}" for key, name in labels.categories.items())
    return Detections(
        frame=_frames(entries, labels),
        category=_indices(
            [entry.category_id for entry in entries],
            list(labels.categories),
            "category id",
            f"The set's categories are {classes}.",
        ),
        box=box,
        score=score,
    )


def _frames(entries: list[_Detection], labels: Labels) -> NDArray[np.intp]:
    """ultralytics writes each file's stem as its id, which may well be the id of another frame."""
    stems = [_stem(image.get("file_name", "")) for image in labels.images]
    names = [entry.file_name for entry in entries]
    if any(names):
        if not all(names):
            raise TurbgenError("only some detections have a file_name. Give it to all, or to none.")
        stem_of = {name: _stem(name) for name in set(names) if name}
        remedy = "Predict on the set's own images, or leave file_name out to match by image_id."
        return _indices([stem_of[name or ""] for name in names], stems, "file_name", remedy)
    given = [entry.image_id for entry in entries]
    ids = [image["id"] for image in labels.images]
    if not set(given) <= {*ids, *map(str, ids)} and set(given) <= set(stems):
        return _indices(given, stems, "image id", "")
    remedy = 'Use the "id" of each image in the set\'s annotations.json, or add its "file_name".'
    return _indices(given, ids, "image id", remedy)


def _stem(file_name: str) -> str:
    """A set's frame has its source's stem. The path may come from any system."""
    return PureWindowsPath(file_name).stem


def _indices(ids: Sequence[Any], known: Sequence[Any], kind: str, remedy: str) -> NDArray[np.intp]:
    # 7, 7.0 and "7" are one id: tensors give the second, and spreadsheets the third.
    index_of = {form: index for index, key in enumerate(known) for form in (key, str(key))}
    unknown = [key for key in dict.fromkeys(ids) if key not in index_of]
    if unknown:
        listed = some_of([repr(key) for key in unknown], 10)
        raise TurbgenError(f"the set has no {kind} {listed}. {remedy}")
    return np.array([index_of[key] for key in ids], np.intp)
