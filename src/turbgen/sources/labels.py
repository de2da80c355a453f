"""Turns a frame's annotations, as the source has them, into labels that any trainer accepts."""

import math
from dataclasses import dataclass, field
from typing import Any

import msgspec

from turbgen.errors import TurbgenError
from turbgen.labels.label import OVERHANG, Label
from turbgen.sources.classes import Classes
from turbgen.sources.dataset import FIRST_READING
from turbgen.sources.listing import NO_MASK, Annotation, Id, Number, id_key

Box = tuple[float, float, float, float]
Mask = list[list[float]] | dict[str, Any]


class _RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: list[int] | str


_decode_mask = msgspec.json.Decoder(
    list[list[Number] | Number] | _RunLengths | None, strict=False
).decode


@dataclass
class Cleaned:
    labels: list[Label] = field(default_factory=list)
    clipped: int = 0
    dropped: int = 0
    """For having no area inside the frame."""
    left_out: int = 0
    """For their class."""

    @property
    def repeated(self) -> int:
        return len(self.labels) - len(
            {(each.category_id, each.iscrowd, each.track_id, each.bbox) for each in self.labels}
        )


@dataclass
class LabelRules:
    classes: Classes
    masks: bool
    reading: int
    is_amodal: bool = False
    used_later_rule: bool = False
    """Whether any label came out otherwise than by the first reading."""

    def clean(self, annotations: list[Annotation], width: int, height: int) -> Cleaned:
        cleaned, new_ids = Cleaned(), self.classes.new_ids
        for annotation in annotations:
            is_region = annotation.category_id in self.classes.ignored
            if not is_region and annotation.category_id not in new_ids:
                cleaned.left_out += 1
                continue
            label = self._label(annotation, new_ids.get(annotation.category_id, 0), width, height)
            stated = label.bbox
            if not _clip(label, width, height):
                cleaned.dropped += 1
                continue
            cleaned.clipped += label.bbox != stated
            if self.is_amodal and label.bbox != stated:
                label.extra_info = (label.extra_info or {}) | {OVERHANG: _overhang(stated, label)}
            if is_region:  # COCO can only ignore a region class by class.
                self.used_later_rule = True
                cleaned.labels += [
                    msgspec.structs.replace(label, category_id=category["id"], iscrowd=1)
                    for category in self.classes.categories
                ]
            else:
                cleaned.labels.append(label)
        return cleaned

    def _label(self, annotation: Annotation, category_id: int, width: int, height: int) -> Label:
        box: Any = annotation.bbox
        if box and len(box) != 4:
            turned = ", but may be a turned box, whose angle's unit is unknown" * (len(box) == 5)
            raise _bad(annotation, "bbox", f"it is not x, y, width and height{turned}")
        # The first reading dropped such a box before it looked at anything else.
        is_empty = box and self.reading == FIRST_READING and _is_outside(box, width, height)
        mask = _mask(annotation, width, height) if self.masks and not is_empty else None
        box = box or _box_of(mask, annotation)
        label = Label(
            category_id=category_id,
            bbox=box,
            area=annotation.area if annotation.area and annotation.area > 0 else box[2] * box[3],
            iscrowd=1 if annotation.iscrowd else 0,
            segmentation=mask,
            extra_info=annotation.extra_info or None,
        )
        if annotation.keypoints and not is_empty:
            if len(annotation.keypoints) % 3:
                raise _bad(annotation, "keypoints", "they are not triples of x, y and visibility")
            label.keypoints = annotation.keypoints
            label.num_keypoints = sum(visible > 0 for visible in annotation.keypoints[2::3])
        if self.reading > FIRST_READING:
            before = label.bbox, label.area, label.iscrowd, None
            _mend(label, annotation)
            self.used_later_rule |= before != (
                label.bbox,
                label.area,
                label.iscrowd,
                label.track_id,
            )
        return label


def _mend(label: Label, annotation: Annotation) -> None:
    """The rules that the first reading lacks."""
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}
    x, y, w, h = label.bbox
    if w < 0 or h < 0:  # Drawn from the far corner.
        x, y, w, h = label.bbox = min(x, x + w), min(y, y + h), abs(w), abs(h)
    # An area is that of the object's mask, so it may be well under the box's.
    least = 1 if label.segmentation else max(1, w * h / 100)
    if not least < label.area <= 1.05 * (w + 1) * (h + 1):
        label.area = w * h
    if _is_set(annotation.ignore) or _is_set(attributes.get("ignore")):
        label.iscrowd = 1
    # CVAT turns a box about its centre.
    if isinstance(degrees := attributes.get("rotation"), int | float) and degrees % 180:
        cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
        wide, high = w * cos + h * sin, w * sin + h * cos
        turned = x + (w - wide) / 2, y + (h - high) / 2, wide, high
        x, y, w, h = (round(value, 3) for value in turned)
        label.bbox = x, y, w, h
    track = attributes.get("track_id") if annotation.track_id is None else annotation.track_id
    if isinstance(track, Id) and track != -1 and not isinstance(key := id_key(track), float):
        label.track_id = key


def _is_set(flag: object) -> bool:
    return flag is not None and flag in (1, "1", "true", "True")


def _is_outside(box: Box, width: int, height: int) -> bool:
    x, y, w, h = box
    return min(x + w, width) <= max(x, 0) or min(y + h, height) <= max(y, 0)


def _clip(label: Label, width: int, height: int) -> bool:
    """Cut the box to the frame. False if nothing is left of it."""
    x, y, w, h = label.bbox
    if _is_outside(label.bbox, width, height):
        return False
    # Two decimals that add up to the frame's edge may pass it by a rounding error.
    if not (x >= 0 and y >= 0 and x + w <= width + 1e-6 and y + h <= height + 1e-6):
        left, top = max(x, 0.0), max(y, 0.0)
        right, bottom = min(x + w, float(width)), min(y + h, float(height))
        label.bbox = left, top, round(right - left, 6), round(bottom - top, 6)
        label.area = round(label.area * label.bbox[2] * label.bbox[3] / (w * h), 6)
    return label.bbox[2] > 0 and label.bbox[3] > 0


def _overhang(stated: Box, clipped: Label) -> list[float]:
    (x, y, w, h), (left, top, wide, high) = stated, clipped.bbox
    sides = left - x, top - y, x + w - left - wide, y + h - top - high
    return [round(side / size, 9) + 0.0 for side, size in zip(sides, (wide, high) * 2, strict=True)]


def _box_of(mask: Mask | None, annotation: Annotation) -> Box:
    if mask is None:
        raise _bad(annotation, "bbox", "it is missing, and there is no mask to take it from")
    if isinstance(mask, dict):
        from pycocotools import mask as coco_mask

        is_list = isinstance(mask["counts"], list)
        encoded = coco_mask.frPyObjects(mask, *mask["size"]) if is_list else mask
        x, y, w, h = coco_mask.toBbox(encoded).tolist()
        return x, y, w, h
    xs, ys = ([value for polygon in mask for value in polygon[axis::2]] for axis in (0, 1))
    return min(xs), min(ys), round(max(xs) - min(xs), 6), round(max(ys) - min(ys), 6)


def _mask(annotation: Annotation, width: int, height: int) -> Mask | None:
    if annotation.segmentation is NO_MASK:
        return None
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
    x, y, w, h = annotation.bbox or (0, 0, 0, 0)
    flir_bow_tie = [[x, y, x + w, y, x, y + h, x + w, y + h]]
    return polygons if polygons and polygons != flir_bow_tie else None


def _bad(annotation: Annotation, key: str, cause: str) -> TurbgenError:
    return TurbgenError(
        f'an annotation of image {annotation.image_id} has a bad "{key}": {cause}. '
        "Mend or remove it."
    )
