"""Sets in YOLO's layout: linked images, one label file a frame, and ``data.yaml``.

Every folder of an export is its own, and only single PNG files are linked, so the caches that a
trainer leaves beside images and labels land in the export.
"""

import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from turbgen.errors import TurbgenError
from turbgen.files import is_clutter, sha256_of
from turbgen.sets.layout import ANNOTATIONS, IMAGES, MANIFEST
from turbgen.sets.overlap import refuse_shared_frames
from turbgen.sets.reader import read_set

RECORD = "export.json"
TRAINER_CACHES = {".cache", ".npy"}


@dataclass(frozen=True, kw_only=True)
class Export:
    data_yaml: Path
    frames: int
    boxes: int
    boxes_left_out: int


@dataclass
class _Files:
    """An export's contents by relative path, gathered before anything is written."""

    images: dict[str, Path] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    boxes: int = 0
    boxes_left_out: int = 0


def export_yolo(
    out: Path,
    *,
    train: Sequence[Path] = (),
    val: Sequence[Path] = (),
    test: Sequence[Path] = (),
    copy: bool = False,
) -> Export:
    """Write the sets under ``out``, which must be new, empty or an earlier, unedited export."""
    roles = {"train": train, "val": val, "test": test}
    refuse_shared_frames(train, [*val, *test])
    for parent in (out.resolve(), *out.resolve().parents):
        if (parent / MANIFEST).exists() and (parent / ANNOTATIONS).exists():
            raise TurbgenError(f"{out} is inside the set {parent}. Choose an --out beside it.")
    names = _folder_names([*train, *val, *test])
    files = _Files()
    categories: dict[int, str] | None = None
    for folder, name in names.items():
        coco = read_set(folder, check_frames=True).coco
        own = dict(sorted((entry["id"], entry["name"]) for entry in coco["categories"]))
        if categories not in (None, own):
            raise TurbgenError(
                f"{folder} has the classes {own}, but the sets before it have {categories}. "
                "Export them apart, or render them with the same --classes."
            )
        categories = own
        _add_set(files, folder, name, coco, list(own))
    if categories is None:
        raise TurbgenError("There is nothing to export. Name at least one set.")

    splits = {
        role: list(dict.fromkeys(f"{names[Path(folder).resolve()]}/images" for folder in folders))
        for role, folders in roles.items()
    }
    # Test frames stand in for `val` only when nothing can be trained, and so selected, on them.
    if not train and not val:
        splits["val"] = splits["test"]
    files.texts["data.yaml"] = _data_yaml(splits, list(categories.values()))
    _write(out, files, list(categories), copy)
    return Export(
        data_yaml=out / "data.yaml",
        frames=len(files.images),
        boxes=files.boxes,
        boxes_left_out=files.boxes_left_out,
    )


def _folder_names(folders: Sequence[Path]) -> dict[Path, str]:
    """A subfolder name for each set: its own, numbered where two sets share one."""
    names: dict[Path, str] = {}
    for folder in dict.fromkeys(Path(folder).resolve() for folder in folders):
        name, number = folder.name, 1
        while name in (*names.values(), RECORD, "data.yaml"):
            number += 1
            name = f"{folder.name}-{number}"
        names[folder] = name
    return names


def _add_set(
    files: _Files, folder: Path, name: str, coco: dict[str, Any], category_ids: list[int]
) -> None:
    annotations = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    class_of = {category_id: index for index, category_id in enumerate(category_ids)}
    for image in coco["images"]:
        file_name = PurePosixPath(image["file_name"])
        source = folder / IMAGES / file_name
        lines = [
            f"{class_of[annotation['category_id']]} {box}\n"
            for annotation in annotations[image["id"]]
            if not annotation.get("iscrowd") and (box := _yolo_box(annotation["bbox"], image))
        ]
        files.boxes += len(lines)
        files.boxes_left_out += len(annotations[image["id"]]) - len(lines)
        files.images[f"{name}/images/{file_name}"] = source
        files.texts[f"{name}/labels/{file_name.with_suffix('.txt')}"] = "".join(lines)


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


def _write(out: Path, files: _Files, category_ids: list[int], copy: bool) -> None:
    _refuse_foreign_files(out)
    record = {
        "format": "yolo",
        "category_ids": category_ids,
        "files": dict.fromkeys(files.images)
        | {name: sha256_of(text.encode()) for name, text in files.texts.items()},
    }
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".exporting-", dir=out) as scratch:
        staged = Path(scratch)
        for parent in {(staged / name).parent for name in (*files.images, *files.texts)}:
            parent.mkdir(parents=True, exist_ok=True)
        for name, source in files.images.items():
            (shutil.copyfile if copy else _link_or_copy)(source, staged / name)
        for name, text in {**files.texts, RECORD: json.dumps(record)}.items():
            (staged / name).write_bytes(text.encode())

        # In this order, an interrupted export has no data.yaml and only files its record lists.
        (out / "data.yaml").unlink(missing_ok=True)
        for old in out.iterdir():
            if old.is_dir() and old != out / staged.name and not is_clutter(old.name):
                shutil.rmtree(old)
        (staged / RECORD).replace(out / RECORD)
        for new in sorted(staged.iterdir(), key=lambda path: path.is_file()):
            new.replace(out / new.name)


def _refuse_foreign_files(out: Path) -> None:
    try:
        listed = dict(json.loads((out / RECORD).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        listed = {}
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        if (path.is_dir() and not path.is_symlink()) or name.startswith(".exporting-"):
            continue
        if any(map(is_clutter, name.split("/"))):
            continue
        if name in listed:
            ours = listed[name] is None or listed[name] == sha256_of(path.read_bytes())
        else:
            is_cache = path.suffix in TRAINER_CACHES and _beside_our_files(name, listed)
            ours = is_cache or (name == RECORD and bool(listed))
        if not ours:
            raise TurbgenError(
                f"{path} was not written by `turbgen export`, or was edited since. "
                "Move it away, or choose another --out."
            )


def _beside_our_files(name: str, listed: dict[str, str | None]) -> bool:
    path = PurePosixPath(name)
    return path.name == "labels.cache" or str(path.with_suffix(".png")) in listed


def _link_or_copy(source: Path, target: Path) -> None:
    """A hard link where possible: it has no path back into the set, and moves with the export."""
    for link in (target.hardlink_to, target.symlink_to):
        try:
            return link(source.resolve())
        except OSError:
            continue
    shutil.copyfile(source, target)
