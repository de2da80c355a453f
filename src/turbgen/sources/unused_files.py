"""One rule for every format: a source's files are used, or named with the reason, or refused."""

import os
import posixpath
import re
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.labels.label import class_key
from turbgen.sources.flir import flir_pixel_file
from turbgen.sources.formats.folders import (
    MAX_LIST_BYTES,
    files_under,
    is_image,
    may_hold_labels,
    read_lines,
    split_named,
)
from turbgen.sources.listing import Listing, Location, Splits, id_key
from turbgen.sources.names import name_inside

_OTHER_IMAGES = (".avif", ".dng", ".gif", ".heic", ".heif", ".mpo")
_CLASS_LIST = re.compile(r"(classes|labels|label_?list|label_?map)\.txt|.*\.(names|labels)", re.I)
# What turbgen writes beside the labels of a set, an export or the demo's scenes.
_RECORDS = {"manifest.json", "export.json", "frames.txt", "metadata.jsonl", "turbgen-demo.json"}


def account_for_files(
    splits: Splits, at: Location, listing: Listing, *, is_pooled: bool, radiometric: bool
) -> list[str]:
    """Notes on the files that no split uses. ``listing`` is that of ``at``, with its labels.

    Whoever names a file has chosen the splits, and with a COCO file the labels too.
    """
    # If the labels were not found, they may lie beside the folder that was named.
    found = splits.folder if listing.annotations or not listing.categories else None
    folder = _folder_around(splits.present[0] if is_pooled else at, found)
    listings = {at: listing}
    for other in splits.present:
        with suppress(TurbgenError):  # It is reported if its frames are wanted.
            listings[other] = listings.get(other) or other.read(labels=False)
    stems = {own: {_stem(i.file_name) for i in each.images} for own, each in listings.items()}
    used_stems = set().union(*stems.values())

    unused = _unused(folder, listings, radiometric)
    images = [name for name in unused if is_image(name) or name.lower().endswith(_OTHER_IMAGES)]
    class_lists = [name for name in unused if _CLASS_LIST.fullmatch(posixpath.basename(name))]
    spare_stems = set(map(_stem, images))
    known = used_stems | spare_stems
    texts = sorted(set(unused).difference(class_lists))
    lists = {name: named for name in texts if (named := _frames_listed(folder, name, known))}
    labels = [name for name in texts if name not in lists and may_hold_labels(name, known)]

    if splits.folder or listing.label_files != [os.fspath(at.annotations)]:
        _refuse_labels(folder, labels, listing, spare_stems)
    own = {} if splits.is_unsplit else {s: stems.get(a, set()) for s, a in splits.named.items()}
    unfollowed = [
        name
        for name, named in lists.items()
        if named not in (used_stems, *stems.values())
        and not named <= own.get(_split_of(name), set())
    ]
    labelled = (used_stems - spare_stems) | set(map(_stem, labels))
    for name in unfollowed if splits.folder and not is_pooled else []:
        if (split := _split_of(name)) and split not in own and not labelled.isdisjoint(lists[name]):
            raise TurbgenError(
                f"{folder / name} lists a {split} split, which the dataset's layout does not use. "
                "Name it in a data.yaml (YOLO), or make it ImageSets/Main/"
                f"{split}.txt (VOC). To do without it, move it away or give --test-share."
            )

    classes = {class_key(category.name) for category in listing.categories}
    listed = {name: set(map(class_key, _lines(folder / name))) for name in class_lists}
    other_classes = [name for name, names in listed.items() if not (names and names <= classes)]
    twins = {name for name in labels if _stem(name) in used_stems}
    kinds = (
        (images, "image", "that no split or label file lists"),
        (sorted(twins), "label file", "for frames whose labels were read elsewhere"),
        (
            [n for n in labels if n not in twins],
            "file",
            "of text named after no frame that is read",
        ),
        (unfollowed, "list", "of frames, as the splits are taken from elsewhere"),
        (other_classes, "list", "of classes, as the names are taken from elsewhere"),
    )
    return [
        f"{folder}: passed over {counted(len(names), noun)} {reason}: {_by_folder(names)}."
        for names, noun, reason in kinds
        if names
    ]


def _folder_around(at: Location, found: Path | None) -> Path:
    """Where the dataset was found if it holds the split, or else the split's own dataset."""
    images, labels = (Path(os.path.abspath(path)) for path in (at.images, at.annotations))  # noqa: PTH100
    if found and images.is_relative_to(os.path.abspath(found)):  # noqa: PTH100
        return found
    if labels.suffix == ".json":
        return at.images
    # The folder that a YOLO split's folders share may be a whole disk.
    folder = labels if labels.is_relative_to(images) else images
    while folder.is_file() or split_named(folder.name) or folder.name in ("images", "JPEGImages"):
        folder = folder.parent
    return folder


def _unused(folder: Path, listings: dict[Location, Listing], radiometric: bool) -> list[str]:
    real_folder = cache(os.path.realpath)

    def real(path: str) -> tuple[str, str]:
        above, name = os.path.split(path)
        return real_folder(above), name

    used: set[tuple[str, str]] = set()
    for at, listing in listings.items():
        used.update(map(real, listing.label_files))
        for image in listing.images:
            with suppress(TurbgenError, ValueError):  # A name that no file can have.
                name = name_inside(at.images, image.file_name)
                used.add(real(f"{at.images}/{flir_pixel_file(name, False)}"))
                used.add(real(f"{at.images}/{flir_pixel_file(name, radiometric)}"))
    names = (name for name in files_under(folder) if real(f"{folder}/{name}") not in used)
    return [
        n for n in names if posixpath.basename(n) not in _RECORDS and not n.startswith("seqmaps/")
    ]


def _refuse_labels(folder: Path, labels: list[str], listing: Listing, spare: set[str]) -> None:
    """Files named after frames that all have no labels, or any at all if no frame has.

    A second copy of the labels, in another format, is named after frames with boxes too.
    """
    with_boxes = {id_key(annotation.image_id) for annotation in listing.annotations}
    own = {_stem(image.file_name) for image in listing.images}
    boxed = {_stem(i.file_name) for i in listing.images if id_key(i.id) in with_boxes}
    boxed |= own & set(map(_stem, listing.label_files))  # An empty file says that there are none.
    kinds = defaultdict(list)
    for name in (name for name in labels if not name.startswith("runs/")):  # Those are predictions.
        if not boxed or (_stem(name) in own and _stem(name) not in spare):
            kinds[posixpath.dirname(name), posixpath.splitext(name)[1]].append(name)
    for names in kinds.values():
        if boxed.isdisjoint(map(_stem, names)) and (
            filled := [n for n in names if (folder / n).is_file() and (folder / n).stat().st_size]
        ):
            raise TurbgenError(
                f"{folder} holds what may be labels in a layout that turbgen does not read, for "
                f"frames that would have no boxes: {_by_folder(filled)}. Convert them to the "
                "dataset's format, or move them away."
            )


def _frames_listed(folder: Path, name: str, known: set[str]) -> set[str]:
    """The stems of the frames that a list names, alone or before a flag or a second path."""
    is_text = name.lower().endswith((".txt", ".csv", ".tsv", ".lst", ".list"))
    if not is_text or not (_split_of(name) or "imagesets/" in name.lower()):
        return set()
    entries: list[str] = []
    for line in _lines(folder / name):
        entries += [line, words[0]] if len(words := re.split(r"[\s,;]+", line)) == 2 else [line]
    return known & {stem for each in entries for stem in (_stem(each), each.rpartition("/")[2])}


def _lines(path: Path) -> list[str]:
    with suppress(TurbgenError, OSError):  # It is then named as a file that was not read.
        if path.is_file():
            return [line for _, line in read_lines(path, MAX_LIST_BYTES, "a list")]
    return []


def _split_of(name: str) -> str:
    """Of a list such as autosplit_val.txt or trainval.txt. Empty if its name tells none."""
    words = re.findall("[a-z]+", _stem(name).lower().replace("trainval", "train"))
    words = ["val" if word == "eval" else word for word in words]
    return next(filter(None, map(split_named, reversed(words))), "")


def _stem(name: str) -> str:
    return posixpath.splitext(name.replace("\\", "/").rpartition("/")[2])[0]


def _by_folder(names: list[str]) -> str:
    """A folder stands for its files, if they are many."""
    folders = defaultdict(list)
    for name in names:
        folders[posixpath.dirname(name)].append(name)
    shown = [
        entry
        for above, own in folders.items()
        for entry in ([f"{len(own):,} in {above}/"] if above and len(own) > 3 else own)
    ]
    return some_of([repr(entry)[1:-1] for entry in shown])  # They must not drive the terminal.
