"""What the formats that are folders of small files share."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from turbgen.errors import TurbgenError
from turbgen.files import is_clutter, read_at_most
from turbgen.labels.label import class_key
from turbgen.sources.listing import Listing, Location, Splits
from turbgen.sources.names import natural_order

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm", ".jp2")
MAX_FRAME_LABEL_BYTES = 2**22
MAX_LIST_BYTES = 2**28

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")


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


def files_in(folder: Path, suffixes: str | tuple[str, ...]) -> dict[str, str]:
    """The names of the files with such a suffix, in either case, by their stems."""
    if not folder.is_dir():
        return {}
    names = (name for name in sorted(os.listdir(folder)) if name.lower().endswith(suffixes))  # noqa: PTH208
    return {name.rpartition(".")[0]: name for name in names if not _is_hidden(name)}


def files_under(folder: Path) -> Iterator[str]:
    """Relative paths with forward slashes. Links are followed, but to no folder twice.

    Sets and exports are passed over: with ``--source .`` the default ``--out`` lies inside.
    """
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (seen and _is_turbgens(parent, {*folders, *files})):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        yield from (prefix + name for name in sorted(files) if not _is_hidden(name))


def _is_turbgens(folder: str, names: set[str]) -> bool:
    if "export.json" in names:  # Labelling tools use that name too.
        with Path(folder, "export.json").open("rb") as file:
            return b'"category_ids"' in file.read(64)
    return ".unfinished" in names or {"manifest.json", "annotations.json", "images"} <= names


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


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
    return Splits.unsplit(kept["train"]) if is_unsplit else Splits(**kept)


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
            others = [c for other in self.others for c in other.read().categories]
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
    return Splits(
        **{
            split: _WithSharedClasses(
                annotations=at.annotations,
                images=at.images,
                own=at,
                first=first,
                others=tuple(other for other in present if other != at),
            )
            for split, at in vars(splits).items()
            if at
        }
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or is_clutter(name)
