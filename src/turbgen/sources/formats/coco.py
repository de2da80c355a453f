"""COCO files as tools really write them, and the folders that they come in."""

import os
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from turbgen.errors import TurbgenError, some_of
from turbgen.files import stays_inside
from turbgen.labels.label import class_key
from turbgen.sources.dataset import THIRD_READING
from turbgen.sources.formats.folders import split_named, subfolders
from turbgen.sources.json_files import decode_json, read_json_bytes
from turbgen.sources.listing import Annotation, Category, ListedImage, Listing, Location, Splits


class _Layout(NamedTuple):
    """A folder for each split, with a file of this name in it."""

    annotations: str
    folders: dict[str, str]
    flir: str | None = None


_LAYOUTS = (
    _Layout(
        "coco.json", {"train": "images_thermal_train", "val": "images_thermal_val"}, "FLIR ADAS v2"
    ),
    _Layout("thermal_annotations.json", {"train": "train", "val": "val"}, "FLIR ADAS v1.3"),
    _Layout("_annotations.coco.json", {"train": "train", "val": "valid", "test": "test"}),
)
_OTHER_FLIR_FOLDERS = ("video", "images_rgb_")
_UPLOAD = re.compile(r"images/\d+/([^/]+)")
"""Label Studio puts its project's number in a name, and not in the folders that it exports."""


class _Image(ListedImage):
    file_name: Any = None
    filename: str | None = None  # HIT-UAV's spelling.
    im_name: str | None = None  # KAIST's.


class _Images(msgspec.Struct):
    images: list[_Image]


class _Categories(msgspec.Struct):
    categories: list[Category]


class _Coco(_Images):
    categories: list[Category]
    annotations: list[Annotation] | None = None
    annotation: list[Annotation] | None = None  # HIT-UAV's spelling.
    info: Any = None
    licenses: Any = None


@dataclass(frozen=True, kw_only=True)
class CocoFile(Location):
    is_flat: bool = False
    """Label Studio puts every image in images/, but often names it by a path on its server."""
    family: tuple[Path, ...] = ()
    """The files of all the dataset's splits, the training split's first."""

    def read(self, *, labels: bool = True) -> Listing:
        path = self.annotations
        coco = decode_json(read_json_bytes(path), _Coco if labels else _Images, path, "a COCO file")
        images = [self._named(image) for image in coco.images]
        if not isinstance(coco, _Coco):
            return Listing(images=images, categories=[], annotations=[], label_files=[str(path)])
        if coco.annotations is None and coco.annotation is None:
            raise TurbgenError(
                f'{path}: it has no "annotations" key. Name the file that holds the boxes.'
            )
        description = coco.info.get("description") if isinstance(coco.info, dict) else None
        return Listing(
            images=images,
            categories=self._as_in_every_split(coco.categories),
            annotations=coco.annotations or coco.annotation or [],
            label_files=[str(path)],
            title=" ".join(str(description or "").split()),
            licenses=coco.licenses if isinstance(coco.licenses, list) else [],
        )

    def _as_in_every_split(self, own: list[Category]) -> list[Category]:
        """The classes of all splits in one order, so that their sets number them alike."""
        if not self.family:
            return own
        shared: dict[str, Category] = {}
        for path in self.family:
            with suppress(OSError, TurbgenError):  # It is reported if its frames are wanted.
                for each in _real(own if path == self.annotations else _categories_in(path)):
                    shared.setdefault(class_key(each.name), each)
        places = {name: place for place, name in enumerate(shared)}
        real = _real(own)
        names = {class_key(each.name) for each in real}
        lacking = [
            msgspec.structs.replace(each, id=f"elsewhere/{name}")
            for name, each in shared.items()
            if name not in names
        ]
        dummies = [each for each in own if each.is_dummy and each not in real]
        return dummies + sorted(real + lacking, key=lambda c: places.get(class_key(c.name), 0))

    def _named(self, image: _Image) -> ListedImage:
        image.file_name = str(image.file_name or image.filename or "")
        if image.im_name and not image.file_name:
            # KAIST names a pair of frames, with no suffix. Its labels fit both.
            video, stem = posixpath.split(image.im_name)
            names = [
                posixpath.join(video, band, stem + suffix)
                for band in ("", "lwir", "visible")
                for suffix in ("", ".png", ".jpg")
            ]
            found = (n for n in names if stays_inside(n) and (self.images / n).is_file())
            image.file_name, image.video_id = next(found, image.im_name), video or None
        elif self.is_flat and not self._holds(image.file_name):
            base = image.file_name.replace("\\", "/").rpartition("/")[2]
            image.file_name = f"images/{base}" if base else ""
        elif (upload := _UPLOAD.fullmatch(image.file_name.replace("\\", "/"))) and not self._holds(
            upload[0]
        ):
            found = (name for name in (f"images/{upload[1]}", upload[1]) if self._holds(name))
            image.file_name = next(found, image.file_name)
        return image

    def _holds(self, file_name: str) -> bool:
        name = posixpath.normpath(file_name)
        return stays_inside(name) and os.path.isfile(self.images / name)  # noqa: PTH113


def _categories_in(path: Path) -> list[Category]:
    return decode_json(read_json_bytes(path), _Categories, path, "a COCO file").categories


def _real(categories: list[Category]) -> list[Category]:
    """Converters from VOC give every class the supercategory that marks Roboflow's dummy."""
    is_converted = all(each.supercategory == "none" for each in categories)
    return [each for each in categories if is_converted or not each.is_dummy]


def _as_family(files: dict[str, CocoFile]) -> Splits:
    family = tuple(at.annotations for at in files.values())
    return Splits.of({split: replace(at, family=family) for split, at in files.items()})


def find(path: Path, reading: int) -> Splits | None:
    if path.is_file():
        return _from_file(path, reading) if path.suffix.lower() == ".json" else None
    for layout in _LAYOUTS:
        if (path / layout.annotations).is_file():
            return _from_split_folder(path, _as_spelt(path.resolve().parent, layout, reading))
    for layout in _LAYOUTS:
        if (splits := _in_folders(path, _as_spelt(path, layout, reading))).present:
            return splits
    # A set of turbgen's, and Label Studio's export, whose names start with images/.
    for name, images in (("annotations.json", path / "images"), ("result.json", path)):
        if (path / name).is_file() and (path / "images").is_dir():
            at = CocoFile(annotations=path / name, images=images, is_flat=images == path)
            return Splits.unsplit(at)
    return _instances_tree(path)


def _from_file(path: Path, reading: int) -> Splits:
    """The file alone, with the images where its layout has them."""
    tree = _instances_files(path.absolute().parent.parent).values()
    beside = (
        find(path.parent, reading) if path.name in ("annotations.json", "result.json") else None
    )
    known = (*tree, *(beside.present if beside else ()))
    own = (at for at in known if at.annotations.samefile(path))
    return Splits.unsplit(next(own, CocoFile(annotations=path, images=path.parent)))


def _as_spelt(root: Path, layout: _Layout, reading: int) -> _Layout:
    """With the folders as they are named under ``root``, such as val for valid."""
    folders = dict(layout.folders)
    for folder in subfolders(root) if reading >= THIRD_READING and not layout.flir else []:
        split = split_named(folder.name)
        if split and not (root / folders[split] / layout.annotations).is_file():
            folders[split] = folder.name
    return layout._replace(folders=folders)


def _in_folders(root: Path, layout: _Layout) -> Splits:
    files = {
        split: CocoFile(
            annotations=root / name / layout.annotations, images=root / name, flir=layout.flir
        )
        for split, name in layout.folders.items()
    }
    return Splits.of(files) if layout.flir else _as_family(files)


def _from_split_folder(folder: Path, layout: _Layout) -> Splits:
    real = folder.resolve()
    # Never train on the test split, or test on the training split: look beside it.
    if real.name in layout.folders.values():
        splits = _in_folders(real.parent, layout)
        return replace(splits, test=None) if real.name == layout.folders["val"] else splits
    return Splits.unsplit(
        CocoFile(
            annotations=folder / layout.annotations,
            images=real if folder.name in ("", "..") else folder,
            flir=layout.flir if real.name.startswith(_OTHER_FLIR_FOLDERS) else None,
        )
    )


def _instances_files(root: Path) -> dict[str, CocoFile]:
    """COCO's own and CVAT's: annotations/instances_NAME.json, beside NAME/ or images/NAME/."""
    files = {}
    for path in sorted(root.glob("annotations/instances_*.json")):
        name = path.stem.removeprefix("instances_")
        folders = (root / name, root / "images" / name, root / "images")
        images = next((folder for folder in folders if folder.is_dir()), root)
        files[name] = CocoFile(annotations=path, images=images)
    return files


def _instances_tree(root: Path) -> Splits | None:
    files = _instances_files(root)
    by_split = {
        split: [at for name, at in files.items() if name.lower().startswith(split)]
        for split in ("train", "val", "test")
    }
    if len(files) == 1 and not any(by_split.values()):
        return Splits.unsplit(files.popitem()[1])
    splits = {split: found[0] for split, found in by_split.items() if found}
    if len(splits) < len(files):
        raise TurbgenError(
            f"{root / 'annotations'} holds {some_of(list(files))}, which are not one train, val "
            "and test split. Name one file with --annotations FILE --images DIR."
        )
    return _as_family(splits)
