"""Pascal VOC datasets: an XML file for each image."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.labels.label import class_key
from turbgen.sources.dataset import THIRD_READING
from turbgen.sources.formats.folders import (
    IMAGE_SUFFIXES,
    MAX_LIST_BYTES,
    as_splits,
    bad_line,
    files_in,
    read_class_names,
    read_lines,
    seen_from,
    split_folders,
    split_lists,
    split_named,
    subfolders,
    with_shared_classes,
)
from turbgen.sources.formats.voc_xml import VocFile
from turbgen.sources.listing import Category, ListedImage, Listing, Location, Splits

_LABEL_FOLDERS = ("annotations", "annotation", "xml", "xmls", "labels")
_IMAGE_FOLDERS = ("jpegimages", "infrared", "ir", "thermal", "images")
_LISTS = {
    "train": ("ImageSets/Main/train.txt", "ImageSets/Main/trainval.txt", "align_train.txt"),
    "val": ("ImageSets/Main/val.txt", "align_validation.txt"),
    "test": ("ImageSets/Main/test.txt",),
}
_NAME_FILES = ("labels.txt", "classes.txt", "label_list.txt")


@dataclass(frozen=True, kw_only=True)
class VocSplit(Location):
    """``annotations`` is the folder of XML files, or the file that lists the split's frames."""

    xml_folder: Path
    is_shared: bool = False
    """Whether the folder holds other splits' files too."""
    names: tuple[str, ...] = ()

    def read(self, *, labels: bool = True) -> Listing:
        listing = Listing(images=[], categories=[], annotations=[], kind="a Pascal VOC dataset")
        for file_name, xml_name in self._pairs(listing.notes).items():
            image = ListedImage(id=file_name, file_name=file_name)
            listing.images.append(image)
            if "/" in f"{file_name}{xml_name}":
                listing.reading = THIRD_READING
            if xml_name:
                listing.label_files.append(f"{self.xml_folder}/{xml_name}")
            if labels and xml_name:
                file = VocFile.read(self.xml_folder / xml_name)
                image.width, image.height = file.size
                file.add_to(listing, image.id, self.reading)
        names = [*map(class_key, self.names), *(str(a.category_id) for a in listing.annotations)]
        listing.categories = [Category(name, name) for name in dict.fromkeys(names)]
        return listing

    def _pairs(self, notes: list[str]) -> dict[str, str | None]:
        """Each image's XML file. <filename> is often wrong, so it is only a last resort."""
        deep = self.reading >= THIRD_READING
        images = files_in(self.images, IMAGE_SUFFIXES, deep)
        xmls = files_in(self.xml_folder, ".xml", deep)
        if self.annotations != self.xml_folder:
            return self._listed_pairs(images, xmls, notes)
        pairs: dict[str, str | None] = {images[s]: name for s, name in xmls.items() if s in images}
        # Not those of subfolders, which may be any XML at all.
        strays = [name for stem, name in xmls.items() if stem not in images and "/" not in name]
        for name in [] if self.is_shared else strays:
            stated = VocFile.read(self.xml_folder / name).image_name
            if image := images.get(stated) or images.get(stated.rpartition(".")[0]):
                pairs.setdefault(image, name)
        return pairs

    def _listed_pairs(
        self, images: dict[str, str], xmls: dict[str, str], notes: list[str]
    ) -> dict[str, str | None]:
        pairs = {}
        for number, line in read_lines(self.annotations, MAX_LIST_BYTES, "a list of images"):
            if (stem := _stem_listed(line, images)) is None:
                raise bad_line(self.annotations, number, f"{self.images} has no {line[-80:]!r}")
            pairs[images[stem]] = xmls.get(stem)
        if bare := [name for name, xml in pairs.items() if not xml]:
            count = counted(len(bare), "listed image")
            notes.append(f"took {count} with no XML file to hold no objects: {some_of(bare, 3)}.")
        return pairs


def _stem_listed(line: str, stems: dict[str, str]) -> str | None:
    """The longest ending of a listed path that is a file's, with or without its suffix."""
    parts = line.replace("\\", "/").split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((s for end in endings for s in (end, end.rpartition(".")[0]) if s in stems), None)


def find(path: Path, reading: int) -> Splits | None:
    if not path.is_dir():
        return None
    path = Path(os.path.abspath(path))  # noqa: PTH100
    # A folder within a dataset: JPEGImages, valid, or LLVIP's visible/test.
    is_split = split_named(path.name) is not None
    for root in path.parents[
        : 2 if is_split else path.name.lower() in (*_IMAGE_FOLDERS, "visible")
    ]:
        named = _splits_at(root, reading, root / path.relative_to(root).parts[0])
        if any(at.images.is_relative_to(path) for at in named.values()):
            return seen_from(path, _finished(named, root, reading))
    named = _splits_at(path, reading)
    return _finished(named, path, reading) if named else None


def _finished(named: dict[str, VocSplit], root: Path, reading: int) -> Splits:
    names = read_class_names(*(root / name for name in _NAME_FILES)) or ()
    splits = as_splits({s: replace(at, names=names, reading=reading) for s, at in named.items()})
    return with_shared_classes(splits, names)


def _splits_at(root: Path, reading: int, images: Path | None = None) -> dict[str, VocSplit]:
    xmls, deep = _folder(root, _LABEL_FOLDERS), reading >= THIRD_READING
    if xmls and files_in(xmls, ".xml", deep):
        if images is None or images == xmls or split_named(images.name):
            images = _folder(root, _IMAGE_FOLDERS) or root
        if (named := _with_one_xml_folder(root, xmls, images, deep)) or files_in(xmls, ".xml"):
            return named
    by_split = split_folders(root).items()
    if own := {split: at for split, folder in by_split if (at := _split_in(folder, deep))}:
        return own
    # Not deep, or the folder above a dataset would be taken for one.
    whole = _split_in(root, deep=False)
    return {"train": whole, "test": whole} if whole else {}


def _with_one_xml_folder(root: Path, xmls: Path, images: Path, deep: bool) -> dict[str, VocSplit]:
    whole = VocSplit(annotations=xmls, images=images, xml_folder=xmls)
    if by_split := split_folders(images):
        own = split_folders(xmls) if deep else {}
        return {
            split: VocSplit(annotations=own[split], images=at, xml_folder=own[split])
            if split in own
            else replace(whole, images=at, is_shared=True)
            for split, at in by_split.items()
            if split in own or files_in(xmls, ".xml")
        }
    if not files_in(images, IMAGE_SUFFIXES, deep):
        return {}
    lists = {}
    for split, names in _LISTS.items():
        paths = (root / name for name in names)
        if path := next((path for path in paths if path.is_file() and path.stat().st_size), None):
            lists[split] = path
    if deep:
        places = (root / "ImageSets/Main", *(() if lists else (root / "ImageSets", root)))
        spelt = next(filter(None, map(split_lists, places)), {})
        if list(spelt) == ["train"] and spelt["train"].parent == root:
            spelt = {}  # Darknet's list of every frame splits nothing.
        lists |= {s: p for s, p in spelt.items() if s not in lists or lists[s].stem == "trainval"}
    if "train" in lists and "val" in lists and lists["train"].stem == "trainval":
        raise TurbgenError(f"{lists['train']} includes {lists['val']}. Add a train.txt beside it.")
    if "test" in lists and "val" in lists:  # Challenges keep their test labels back.
        lines = read_lines(lists["test"], MAX_LIST_BYTES, "a list of images")
        labelled = files_in(xmls, ".xml", deep)
        if not any(
            Path(s).stem in labelled or s in labelled or (deep and _stem_listed(s, labelled))
            for _, s in lines
        ):
            del lists["test"]
    listed = {split: replace(whole, annotations=path) for split, path in lists.items()}
    return listed or {"train": whole, "test": whole}


def _split_in(folder: Path, deep: bool) -> VocSplit | None:
    """Side by side as labelImg and Roboflow have them, or in two folders."""
    # DroneVehicle's infrared frames are in trainimgr/, with trainlabelr/.
    xmls = _folder(folder, (*_LABEL_FOLDERS, f"{folder.name}labelr".lower())) or folder
    images = _folder(folder, (*_IMAGE_FOLDERS, f"{folder.name}imgr".lower())) or folder
    for xml_folder, image_folder in ((folder, folder), (xmls, images), (images, images)):
        stems = files_in(xml_folder, ".xml", deep and xml_folder != folder).keys()
        if stems and not stems.isdisjoint(files_in(image_folder, IMAGE_SUFFIXES, deep)):
            return VocSplit(annotations=xml_folder, images=image_folder, xml_folder=xml_folder)
    return None


def _folder(root: Path, names: tuple[str, ...]) -> Path | None:
    present = {folder.name.lower(): folder for folder in subfolders(root)}
    return next((present[name] for name in names if name in present), None)
