"""Sets in YOLO's layout: images, one label file a frame, and ``data.yaml``."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from turbgen.sets.export.contents import Contents, Export, Folders, Member
from turbgen.sets.export.staging import write_export


class YoloExport(Export):
    @property
    def data_yaml(self) -> Path:
        return self.path


def export_yolo(
    out: Path, *, train: Folders = (), val: Folders = (), test: Folders = (), copy: bool = True
) -> YoloExport:
    files = Contents.of("yolo", train, val, test)
    files.note_lost_shapes()
    for member in files.members:
        _add_set(files, member)
    splits = {
        role: [f"{member.name}/images" for member in files.members if role in member.roles]
        for role in ("train", "val", "test")
    }
    # Test frames stand in for `val` only when nothing can be trained, and so selected, on them.
    if not train and not val:
        splits["val"] = splits["test"]
    if train and not val:
        files.notes.append("data.yaml has no val entry. To train from it, add val-clean.")
    files.texts["data.yaml"] = _data_yaml(splits, list(files.categories.values()))
    return YoloExport(**vars(write_export(out, files, copy=copy, entry="data.yaml")))


def _add_set(files: Contents, member: Member) -> None:
    class_of = {category_id: index for index, category_id in enumerate(files.categories)}
    for image, annotations in member.set.frames():
        file_name = PurePosixPath(image["file_name"])
        lines = [
            f"{class_of[annotation['category_id']]} {box}\n"
            for annotation in annotations
            if not annotation.get("iscrowd") and (box := _yolo_box(annotation["bbox"], image))
        ]
        files.boxes += len(lines)
        files.boxes_left_out += len(annotations) - len(lines)
        files.images[f"{member.name}/images/{file_name}"] = member.set.path_of(image)
        files.texts[f"{member.name}/labels/{file_name.with_suffix('.txt')}"] = "".join(lines)


def _yolo_box(bbox: Sequence[float], image: dict[str, Any]) -> str | None:
    """Centre and size as fractions, clipped: one number above 1 makes trainers drop the frame."""
    x, y, width, height = bbox
    left, right = max(x / image["width"], 0), min((x + width) / image["width"], 1)
    top, bottom = max(y / image["height"], 0), min((y + height) / image["height"], 1)
    if right <= left or bottom <= top:
        return None
    (centre_x, wide), (centre_y, high) = _centred(left, right), _centred(top, bottom)
    return " ".join(f"{millionths / 1e6:.6f}" for millionths in (centre_x, centre_y, wide, high))


def _centred(low: float, high: float) -> tuple[int, int]:
    """Centre and size in millionths. Both edges lie inside, with room for a reader's rounding."""
    centre = min(max(round((low + high) * 5e5), 2), 999_998)
    return centre, max(min(round((high - low) * 1e6), 2 * min(centre, 10**6 - centre) - 1), 1)


def _data_yaml(splits: dict[str, list[str]], names: list[str]) -> str:
    fields = {role: folders or None for role, folders in splits.items()}
    # In ASCII with escapes: ultralytics strips characters that it does not expect.
    return yaml.safe_dump({**fields, "nc": len(names), "names": names}, sort_keys=False)
