"""Turns a frame's annotations, as the source has them, into labels that any trainer accepts."""

from typing import Annotated, Any

import msgspec

from turbgen.errors import TurbgenError
from turbgen.labels.label import Label

Id = int | float | str
# The bounds keep out "inf" and "nan", which numbers written as text may be.
Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]

_NO_MASK = msgspec.Raw(b"null")


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[Number, Number, Number, Number]
    area: Number | None = None
    iscrowd: bool | None = None
    # Masks are most of a large file, so they are decoded a frame at a time.
    segmentation: msgspec.Raw = _NO_MASK
    keypoints: list[Number] | None = None
    extra_info: Any = None


class _RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: list[int] | str


_decode_mask = msgspec.json.Decoder(
    list[list[Number] | Number] | _RunLengths | None, strict=False
).decode


def id_key(value: Id) -> Id:
    """7, 7.0 and "7" are one id. "007" is another."""
    if isinstance(value, str):
        is_number = value.isascii() and value.isdigit() and len(value) < 19
        return int(value) if is_number and str(int(value)) == value else value
    return int(value) if value == int(value) else value


def clean_labels(
    annotations: list[Annotation], class_ids: dict[Id, int], width: int, height: int, *, masks: bool
) -> tuple[list[Label], int, int]:
    """The labels, then how many boxes were clipped to the frame and how many dropped as empty."""
    labels, clipped = [], 0
    for annotation in annotations:
        box = x, y, w, h = annotation.bbox
        area = annotation.area if annotation.area and annotation.area > 0 else w * h
        if not (w > 0 and h > 0):
            continue
        # Two decimals that add up to the frame's edge may pass it by a rounding error.
        if not (x >= 0 and y >= 0 and x + w <= width + 1e-6 and y + h <= height + 1e-6):
            left, top = max(x, 0.0), max(y, 0.0)
            right, bottom = min(x + w, float(width)), min(y + h, float(height))
            box = left, top, round(right - left, 6), round(bottom - top, 6)
            if not (box[2] > 0 and box[3] > 0):
                continue
            area = round(area * box[2] * box[3] / (w * h), 6)
            clipped += 1
        label = Label(
            category_id=class_ids[annotation.category_id],
            bbox=box,
            area=area,
            iscrowd=1 if annotation.iscrowd else 0,
            extra_info=annotation.extra_info or None,
        )
        if masks:
            label.segmentation = _mask(annotation, width, height)
        if annotation.keypoints:
            if len(annotation.keypoints) % 3:
                raise _bad(annotation, "keypoints", "they are not triples of x, y and visibility")
            label.keypoints = annotation.keypoints
            label.num_keypoints = sum(visible > 0 for visible in annotation.keypoints[2::3])
        labels.append(label)
    return labels, clipped, len(annotations) - len(labels)


def _mask(
    annotation: Annotation, width: int, height: int
) -> list[list[float]] | dict[str, Any] | None:
    try:
        mask = _decode_mask(annotation.segmentation)
    except msgspec.DecodeError as error:
        raise _bad(annotation, "segmentation", str(error)) from error
    if isinstance(mask, _RunLengths):
        if mask.size != (height, width):
            raise _bad(annotation, "segmentation", f"its size is not [{height}, {width}]")
        if isinstance(mask.counts, list) and (
            sum(mask.counts) != height * width or min(mask.counts) < 0
        ):
            raise _bad(annotation, "segmentation", "its counts do not fill the frame")
        return {"counts": mask.counts, "size": [height, width]}
    if not mask:
        return None
    # Some tools write a single polygon without the outer list.
    flat = [value for value in mask if isinstance(value, float)]
    polygons = [part for part in (*mask, flat) if isinstance(part, list) and len(part) >= 6]
    if any(len(polygon) % 2 for polygon in polygons):
        raise _bad(annotation, "segmentation", "a polygon has an x without a y")
    x, y, w, h = annotation.bbox
    flir_bow_tie = [[x, y, x + w, y, x, y + h, x + w, y + h]]
    return polygons if polygons and polygons != flir_bow_tie else None


def _bad(annotation: Annotation, key: str, cause: str) -> TurbgenError:
    return TurbgenError(
        f'an annotation of image {annotation.image_id} has a bad "{key}": {cause}. '
        "Mend or remove it."
    )
