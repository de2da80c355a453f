"""What the formats that are folders of small files share."""

import os
import posixpath
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from turbgen.errors import TurbgenError
from turbgen.files import is_clutter, read_at_most
from turbgen.labels.label import class_key
from turbgen.sources.dataset import LATEST_READING, THIRD_READING
from turbgen.sources.listing import Listing, Location, Splits
from turbgen.sources.names import natural_order

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm", ".jp2")
MAX_FRAME_LABEL_BYTES = 2**22
MAX_LIST_BYTES = 2**28

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
# The file that marks a folder as an export or a run, and a key at its start: other tools use these
# names too.
_EXPORT, _RUN = ("export.json", b'"category_ids"'), ("results.json", b'"caveats"')
_LABEL_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".txt")
_SIGNATURE = b"turbgen preview"


def split_named(name: str) -> str | None:
    """The split that a folder such as ``valid`` or ``train2017`` is."""
    return _SPLITS.get(re.sub(r"20\d\d$", "", name.lower()))


def subfolders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        return sorted(Path(e.path) for e in entries if e.is_dir() and not _is_hidden(e.name))


def split_folders(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in subfolders(folder):
        if (split := split_named(path.name)) and found.setdefault(split, path) != path:
            raise TurbgenError(
                f"{found[split]} and {path} could each be the {split} split. Move one away."
            )
    return found


def split_lists(folder: Path) -> dict[str, Path]:
    """Files such as ``Train.txt`` and ``valid.txt`` that are not empty, by their splits."""
    found: dict[str, Path] = {}
    for stem, name in files_in(folder, ".txt").items():
        if (split := split_named(stem)) and (folder / name).stat().st_size:
            found.setdefault(split, folder / name)
    return found


def files_in(folder: Path, suffixes: str | tuple[str, ...], deep: bool = False) -> dict[str, str]:
    """The names of the files with such a suffix, in either case, by their stems.

    If ``deep``, those of its subfolders too, as paths from it.
    """
    if not folder.is_dir():
        return {}
    listed = files_under(folder) if deep else sorted(os.listdir(folder))  # noqa: PTH208
    names = (name for name in listed if name.lower().endswith(suffixes))
    return {name.rpartition(".")[0]: name for name in names if not _is_hidden(name)}


def files_under(folder: Path, reading: int = LATEST_READING) -> Iterator[str]:
    """Relative paths with forward slashes. Links are followed, but to no folder twice.

    Sets, exports and runs are passed over: with ``--source .`` the default ``--out`` lies inside.
    That only leaves frames out, and a manifest names its own, so no set need record the reading.
    """
    marks = (_EXPORT, _RUN) if reading >= THIRD_READING else (_EXPORT,)
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (seen and _is_turbgens(parent, {*folders, *files}, marks)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        yield from (prefix + name for name in sorted(files) if not _is_hidden(name))


def frames_under(folder: Path, reading: int) -> list[str]:
    names = list(files_under(folder, reading))
    frames = list(filter(is_image, names))
    return frames if reading < THIRD_READING else not_drawn(folder, frames, names)


def not_drawn(folder: Path, images: list[str], every_file: list[str]) -> list[str]:
    """The images, but for previews and plots that turbgen drew."""
    drawn = {name.replace(".report.json", ".png") for name in every_file if ".report.json" in name}
    return [n for n in images if n not in drawn and not _starts_with(f"{folder}/{n}", _SIGNATURE)]


def _is_turbgens(folder: str, names: set[str], marks: tuple[tuple[str, bytes], ...]) -> bool:
    if any(name in names and _starts_with(f"{folder}/{name}", key) for name, key in marks):
        return True
    return ".unfinished" in names or {"manifest.json", "annotations.json", "images"} <= names


def _starts_with(path: str, mark: bytes) -> bool:
    """Whether ``mark`` is in the file's first few lines, or in a picture's header."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123 (it is quicker)
        return mark in file.read(256)
    return False


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def may_hold_labels(name: str, frames: Container[str] = ()) -> bool:
    """``frames`` are stems. A file that is named after one is no prose, and may take more forms."""
    stem, suffix = posixpath.splitext(posixpath.basename(name))
    if stem in frames:
        return suffix.lower() in (*_LABEL_SUFFIXES, ".geojson", ".mat", ".tsv", ".yaml", ".yml")
    is_prose = stem.lower().startswith(("readme", "licen", "copying", "notes"))
    return suffix.lower() in _LABEL_SUFFIXES and not is_prose


def read_text(path: Path, limit_bytes: int, kind: str) -> str:
    try:
        return read_at_most(path, limit_bytes, kind).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TurbgenError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_lines(path: Path, limit_bytes: int, kind: str) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    lines = enumerate(read_text(path, limit_bytes, kind).splitlines(), 1)
    return [(number, text) for number, line in lines if (text := line.strip())]


def read_class_names(*paths: Path) -> tuple[str, ...] | None:
    """From the first of ``paths`` that exists: one name to a line."""
    if not (path := next(filter(Path.is_file, paths), None)):
        return None
    lines = read_lines(path, MAX_FRAME_LABEL_BYTES, "a list of classes")
    for place, (number, _) in enumerate(lines, 1):
        if number != place:
            raise bad_line(path, place, "it is blank, so the later classes' numbers are unclear")
    return tuple(name for _, name in lines) or None


def bad_line(path: Path, number: int, cause: str, remedy: str = "Mend or remove it.") -> Exception:
    return TurbgenError(f"{path}, line {number}: {cause}. {remedy}")


def as_splits(named: dict[str, Location]) -> Splits:
    """A location that is named for two splits is taken for the first alone."""
    kept: dict[str, Location] = {}
    for split in ("train", "val", "test"):
        if split in named and named[split] not in kept.values():
            kept[split] = named[split]
    is_unsplit = len(named) > 1 and list(kept) == ["train"]
    return Splits.unsplit(kept["train"]) if is_unsplit else Splits.of(kept)


def seen_from(folder: Path, splits: Splits) -> Splits:
    """Whoever names the folder of the validation split wants to test on it."""
    is_val = "val" in map(split_named, folder.resolve().parts[-2:])
    return replace(splits, test=None) if is_val and splits.val else splits


@dataclass(frozen=True, kw_only=True)
class _WithSharedClasses(Location):
    own: Location
    others: tuple[Location, ...]
    first: tuple[str, ...]

    def frame_rates(self) -> list[float]:
        return self.own.frame_rates()

    def read(self, *, labels: bool = True) -> Listing:
        listing = self.own.read(labels=labels)
        if labels:
            others, own = [], {category.id for category in listing.categories}
            for other in (at.read() for at in self.others):
                others += other.categories
                if any(category.id not in own for category in other.categories):
                    listing.reading = max(listing.reading, other.reading)
            by_id = {category.id: category for category in (*others, *listing.categories)}
            places = {class_key(name): place for place, name in enumerate(self.first)}
            listing.categories = sorted(
                by_id.values(),
                key=lambda c: (places.get(class_key(c.name), len(places)), natural_order(c.name)),
            )
        return listing


def with_shared_classes(splits: Splits, first: tuple[str, ...] = ()) -> Splits:
    """Gives each split the classes of all, so that their ids agree: ``first``, then by name."""
    present = splits.present
    return Splits.of(
        {
            split: _WithSharedClasses(
                annotations=at.annotations,
                images=at.images,
                own=at,
                first=first,
                others=tuple(other for other in present if other != at),
            )
            for split, at in (("train", splits.train), ("val", splits.val), ("test", splits.test))
            if at
        }
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or is_clutter(name)
