"""YOLO datasets: folders or lists of images, with a text file of labels for each image."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from turbgen.errors import TurbgenError, some_of
from turbgen.files import stays_inside
from turbgen.sources.dataset import SECOND_READING, THIRD_READING
from turbgen.sources.formats.data_yaml import MAX_YAML_BYTES, DataYaml, read_data_yaml
from turbgen.sources.formats.folders import (
    IMAGE_SUFFIXES,
    MAX_LIST_BYTES,
    as_splits,
    bad_line,
    files_in,
    frames_under,
    is_image,
    read_class_names,
    read_lines,
    seen_from,
    split_folders,
    split_lists,
    split_named,
    subfolders,
    with_shared_classes,
)
from turbgen.sources.formats.yolo_rows import read_rows, refuse_false_polygons, refuse_false_tracks
from turbgen.sources.images import image_size
from turbgen.sources.listing import Category, ListedImage, Listing, Location, Splits

_YAML = (".yaml", ".yml")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels/classes.txt")


@dataclass(frozen=True, kw_only=True)
class YoloSplit(Location):
    folders: tuple[Path, ...]
    files: tuple[Path, ...] = ()
    names: tuple[tuple[int, str], ...] | None
    keypoint_shape: tuple[int, int] | None = None
    is_from_yaml: bool = False
    notes: tuple[str, ...] = field(default=(), compare=False)

    def read(self, *, labels: bool = True) -> Listing:
        listing = Listing(images=[], categories=[], annotations=[], kind="a YOLO dataset")
        listing.notes += self.notes
        for folder, files in self._images_by_folder().items():
            prefix = f"{folder.relative_to(self.images).as_posix()}/".removeprefix("./")
            label_folder, texts, is_linked = self._labels_of(folder, files)
            if is_linked:
                listing.reading = THIRD_READING
            for name in files:
                image = ListedImage(id=prefix + name, file_name=prefix + name)
                listing.images.append(image)
                if text := texts.get(name.rpartition(".")[0]) or texts.get(name):
                    listing.label_files.append(f"{label_folder}/{text}")
                if text and labels:
                    size = image_size(folder / name, max(self.reading, SECOND_READING))
                    image.width, image.height = size
                    listing.annotations += read_rows(
                        label_folder / text, image.id, size, self.keypoint_shape, self.reading
                    )
        if self.reading >= THIRD_READING:
            refuse_false_tracks(self.annotations, listing.annotations)
            if listing.annotations and not self.keypoint_shape:
                refuse_false_polygons(self.annotations, listing.label_files)
        used = {int(annotation.category_id) for annotation in listing.annotations}
        names = dict(self.names or ((i, f"class_{i}") for i in range(max(used, default=-1) + 1)))
        if unnamed := sorted(used - names.keys()):
            listing.notes.append(f"left out the boxes of class {some_of(unnamed)}: it has no name.")
        keypoints = [str(n) for n in range(self.keypoint_shape[0])] if self.keypoint_shape else None
        listing.categories = [Category(i, name, keypoints=keypoints) for i, name in names.items()]
        return listing

    def has_labels(self) -> bool:
        return any(self._labels_of(*each)[1] for each in self._images_by_folder().items())

    def _labels_of(self, folder: Path, files: list[str]) -> tuple[Path, dict[str, str], bool]:
        """Their folder, their files, and whether they were found by following a link.

        ultralytics follows the links in a data.yaml's folders before it looks for labels.
        """
        stems = {name.rpartition(".")[0] for name in files}
        beside, texts = _label_files(folder, stems)
        named = next((at for at in self.folders if folder.is_relative_to(at)), None)
        may_follow = self.reading >= THIRD_READING and (self.is_from_yaml or not _fit(texts, stems))
        if may_follow and named and named.resolve() != named:
            target, theirs = _label_files(named.resolve() / folder.relative_to(named), stems)
            if _fit(theirs, stems) and target.resolve() != beside.resolve():
                return target, theirs, True
        return beside, texts, False

    def _images_by_folder(self) -> dict[Path, list[str]]:
        found: dict[Path, dict[str, None]] = defaultdict(dict)
        for folder in self.folders:
            if not folder.is_dir():
                raise TurbgenError(f"{folder} is missing. Restore it, or mend data.yaml.")
            for name in frames_under(folder, self.reading):
                above, _, name = name.rpartition("/")
                found[folder / above][name] = None
        for path in self.files:
            found[path.parent][path.name] = None
        return {folder: list(names) for folder, names in found.items()}


def _label_files(folder: Path, stems: set[str]) -> tuple[Path, dict[str, str]]:
    """Under labels/ in place of the last images/, or else beside the images or their folder."""
    parts = folder.parts
    places = [place for place, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]
    swapped = [
        Path(*parts[:place], labels, *parts[place + 1 :])
        for place in places[-1:]
        for labels in ("labels", "Labels")
    ]
    for candidate in (*swapped, folder, folder.parent / "labels"):
        if _fit(texts := files_in(candidate, ".txt"), stems):
            return candidate, texts
    return (swapped[0], files_in(swapped[0], ".txt")) if swapped else (folder, {})


def _fit(texts: dict[str, str], stems: set[str]) -> bool:
    return any(stem in stems or stem.rpartition(".")[0] in stems for stem in texts)


def find(path: Path, reading: int) -> Splits | None:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (labels lie beside a link, not its target)
    if path.is_file():
        return _finished(_from_yaml(path, reading)) if path.suffix.lower() in _YAML else None
    if found := _yaml_in(path):
        return _finished(_from_yaml(found, reading))
    # One split's folder: images/val, valid or valid/images.
    depth = 2 if "images" in path.parts[-2:] else 1
    if any(map(split_named, path.parts[-depth:])) or path.name == "images":
        for root in reversed(path.parents[:depth]):
            found = _yaml_in(root)
            named = _from_yaml(found, reading) if found else _from_folders(root, reading)
            places = (at for split in named.values() for at in split.folders or split.files[:1])
            if any(at.is_relative_to(path) for at in places):
                return seen_from(path, _finished(named))
    named = _from_folders(path, reading)
    return _finished(named) if named else None


def _finished(named: dict[str, YoloSplit]) -> Splits:
    test = named.get("test")
    # Challenges keep their test labels back.
    if test and "val" in named and all(map(Path.is_dir, test.folders)) and not test.has_labels():
        named = {split: at for split, at in named.items() if split != "test"}
    splits = as_splits(dict(named))
    return splits if any(at.names for at in named.values()) else with_shared_classes(splits)


def _yaml_in(folder: Path) -> Path | None:
    names = files_in(folder, _YAML)
    if "data" in names:
        return folder / names["data"]
    found = [folder / name for name in names.values() if _lists_a_dataset(folder / name)]
    if len(found) > 1:
        raise TurbgenError(f"{folder} holds {some_of(found)}. Give one of them as --source.")
    return found[0] if found else None


def _lists_a_dataset(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(MAX_YAML_BYTES)
    return all(re.search(rb"\b(%b) *:" % keys, start) for keys in (b"names|nc", b"train|val"))


def _from_yaml(path: Path, reading: int) -> dict[str, YoloSplit]:
    data = read_data_yaml(path)
    named = _from_entries(path.parent, data, reading)
    if not any(at.annotations.exists() for at in named.values()):
        raise TurbgenError(
            f"{path} names {some_of([e for listed in data.entries.values() for e in listed])}, and "
            f"none is there or under {path.parent}. Make its paths relative to that folder."
        )
    return named


def _from_entries(folder: Path, data: DataYaml, reading: int) -> dict[str, YoloSplit]:
    names, named = data.names or _names_in(reading, folder), {}
    base, root, notes = folder, data.root, []
    if root and reading >= THIRD_READING:
        if found := _root_of(folder, data):
            base, root = found, str(found)
        elif not (folder / root).exists():
            notes.append(f"data.yaml's path {root!r} is not there, so {folder} is taken for it.")
    for split, entries in data.entries.items():
        folders: list[Path] = []
        files: list[Path] = []
        places = [_located(base, root, entry) for entry in entries]
        for place in places:
            if not place.is_file():
                folders.append(place)
            else:
                files += [place] if is_image(place.name) else _listed(place, folder, root)
        # Frames are named from here, so it must not depend on where the dataset lies.
        above = {*folders, *(file.parent for file in files)} or {folder}
        is_one_folder = len(folders) == 1 and not files
        if not is_one_folder and all(each.is_relative_to(folder) for each in above):
            above.add(folder)
        named[split] = YoloSplit(
            annotations=next(filter(Path.exists, places), places[0]),
            images=Path(os.path.commonpath(list(above))),
            folders=tuple(folders),
            files=tuple(files),
            names=names,
            keypoint_shape=data.keypoint_shape,
            is_from_yaml=True,
            notes=tuple(notes),
            reading=reading,
        )
    return named


def _root_of(folder: Path, data: DataYaml) -> Path | None:
    """``path``: from the data.yaml, or as in ultralytics from the working folder or datasets/."""
    entries = [entry.replace("\\", "/") for listed in data.entries.values() for entry in listed]
    entries = [entry for entry in entries if not posixpath.isabs(entry)]
    for above in (folder, Path.cwd(), folder / "datasets", Path.cwd() / "datasets"):
        root = os.path.normpath(above / data.root.replace("\\", "/"))
        if any(os.path.exists(f"{root}/{entry}") for entry in entries):  # noqa: PTH110
            return Path(root)
    return None


def _listed(path: Path, folder: Path, root: str) -> Iterator[Path]:
    # A list is long and its folders are few.
    places: dict[str, Path] = {}
    for number, line in read_lines(path, MAX_LIST_BYTES, "a list of images"):
        above, name = posixpath.split(line.replace("\\", "/"))
        if not is_image(name):
            raise bad_line(path, number, f"{line[:80]!r} is not an image's path")
        if above not in places:
            beside = path.parent / above
            is_beside = os.path.isfile(beside / name)  # noqa: PTH113 (a name may be too long)
            found = beside if is_beside else _located(folder, root, f"{above or '.'}/{name}").parent
            places[above] = Path(os.path.normpath(found))
        yield places[above] / name


def _located(folder: Path, root: str, entry: str) -> Path:
    """Where ``entry`` is: as written, or else by how it ends, under the data.yaml's ``folder``."""
    root, entry = root.replace("\\", "/"), entry.replace("\\", "/")
    whole = posixpath.normpath(posixpath.join(root, entry))
    parts = whole.split("/")
    # An ending keeps the split's name, or a missing test/images would be taken for images.
    last = max((at for at, part in enumerate(parts) if split_named(part)), default=len(parts) - 1)
    endings = filter(stays_inside, ("/".join(parts[start:]) for start in range(last + 1)))
    candidates = [
        folder / whole,
        folder / root / entry.removeprefix("../"),  # Roboflow writes ../train/images.
        *(folder / ending for ending in endings),
        *([Path(whole)] if root else []),  # ultralytics takes `path` from the working folder.
    ]
    found = next(filter(os.path.exists, candidates), candidates[0])
    return Path(os.path.abspath(found))  # noqa: PTH100


def _from_folders(root: Path, reading: int) -> dict[str, YoloSplit]:
    """A dataset with no data.yaml."""
    darknet = {split_named(f.name[4:-5]): f for f in subfolders(root) if f.match("obj_*_data")}
    by_split = split_folders(root)
    by_folder = (
        split_folders(root / "images"),
        {split: at / "images" for split, at in by_split.items() if (at / "images").is_dir()},
        {split: folder for split, folder in darknet.items() if split},
        by_split,
    )
    whole = (dict.fromkeys(("train", "test"), root / name) for name in ("images", "ir", "Ir", ""))
    if named := _first_labelled(root, by_folder, reading):
        return named
    # Darknet's script leaves lists in a VOC dataset too, whose XML files say more.
    has_lists = reading >= THIRD_READING and not (root / "Annotations").is_dir()
    listed = _from_lists(root, reading) if has_lists else {}
    # A lone list, such as Darknet's of every frame, splits nothing.
    return listed if len(listed) > 1 else _first_labelled(root, whole, reading) or listed


def _first_labelled(
    root: Path, layouts: Iterable[dict[str, Path]], reading: int
) -> dict[str, YoloSplit]:
    for folders in layouts:
        if any(_is_labelled(folder, reading) for folder in set(folders.values())):
            names = _names_in(reading, root, *folders.values())
            return {
                s: YoloSplit(annotations=at, images=at, folders=(at,), names=names, reading=reading)
                for s, at in folders.items()
            }
    return {}


def _from_lists(root: Path, reading: int) -> dict[str, YoloSplit]:
    """Darknet's train.txt and valid.txt."""
    entries = {split: [path.name] for split, path in split_lists(root).items()}
    with suppress(TurbgenError):  # They list no images, and are left to the other formats.
        data = DataYaml(root="", entries=entries, names=None, keypoint_shape=None)
        named = _from_entries(root, data, reading)
        if any(at.has_labels() for at in named.values()):
            return named
    return {}


def _is_labelled(folder: Path, reading: int) -> bool:
    below = subfolders(folder)[:1] if "images" in folder.parts[-2:] else []
    linked = [folder.resolve()] if reading >= THIRD_READING else []
    for each in dict.fromkeys((folder, *below, *linked)):
        stems = set(files_in(each, IMAGE_SUFFIXES))
        if stems and not stems.isdisjoint(_label_files(each, stems)[1]):
            return True
    return False


def _names_in(reading: int, root: Path, *folders: Path) -> tuple[tuple[int, str], ...] | None:
    paths = [root / name for name in _NAME_FILES]
    paths += [_label_files(folder, {"classes"})[0] / "classes.txt" for folder in folders]
    for folder in (root, *folders) if reading >= THIRD_READING else ():
        own = [folder / name for name in files_in(folder, (".names", ".labels")).values()]
        if not any(map(Path.is_file, paths)) and len(set(map(read_class_names, own))) > 1:
            raise TurbgenError(
                f"{some_of(list(map(str, own)))} could each name the classes. Copy the right one "
                "to classes.txt."
            )
        paths += own
    names = read_class_names(*paths)
    return tuple(enumerate(names)) if names else None
