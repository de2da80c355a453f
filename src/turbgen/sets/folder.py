"""A set's folder through its life: found, reopened, finished.

While a set is unfinished it has no manifest.json, and its ``.unfinished/`` holds the recipe, the
journals, half-written files and the last manifest, if there was one. Each step below is one rename,
so a crash at any moment leaves a folder that is either whole or plainly unfinished.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from turbgen.errors import TurbgenError
from turbgen.files import atomic_file, sha256_of_file, write_atomically
from turbgen.sets.annotations import read_labels, read_owner
from turbgen.sets.journal import Entry, read_journals
from turbgen.sets.layout import ANNOTATIONS, CARD, IMAGES, MANIFEST, list_files
from turbgen.sets.manifest import Manifest, NewerFormatError, read_manifest
from turbgen.sets.overlap import Origin, SetOrigins, origins_of
from turbgen.sets.recipe import Recipe

WORK = ".unfinished"

_CLAIM = "claim.json"


class _Claim(msgspec.Struct):
    recipe: Recipe
    frames: list[str]
    """Frames that are turbgen's, though no journal or manifest says so any longer."""
    origins: list[Origin] = []
    """Of every frame that is planned, so that other runs can keep clear of them."""


@dataclass(kw_only=True)
class Contents:
    """What a folder holds. Nothing in it has been checked against the frames' files."""

    files: set[str]
    recipe: Recipe | None = None
    manifest: Manifest | None = None
    """Set only if the set stands as finished."""
    is_unfinished: bool = False
    entries: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    """By frame name, for each frame that turbgen wrote here: the versions that it may be."""

    @property
    def foreign_files(self) -> list[str]:
        ours = [ANNOTATIONS, CARD, MANIFEST, *(f"{IMAGES}/{name}" for name in self.entries)]
        return sorted(self.files.difference(ours if self.recipe else []))


def read_origins(folder: Path) -> SetOrigins | None:
    """Where the frames of a set come from, be it finished or not. None if it is no set."""
    if manifest := _intact_manifest(folder / MANIFEST):
        return origins_of(folder, manifest)
    if claim := _read_claim(folder, needed=False):
        return SetOrigins(folder, claim.recipe, claim.origins)
    manifest = _intact_manifest(folder / WORK / MANIFEST)
    return origins_of(folder, manifest) if manifest else None


def sets_in(out: Path, but: Collection[Path] = ()) -> list[SetOrigins]:
    found = []
    for folder in sorted(out.iterdir()) if out.is_dir() else []:
        with suppress(PermissionError, NewerFormatError):
            if folder not in but and folder.is_dir() and (origins := read_origins(folder)):
                found.append(origins)
    return found


def read_contents(folder: Path) -> Contents:
    if not folder.exists():
        return Contents(files=set())
    if not folder.is_dir():
        raise TurbgenError(f"{folder} is a file. Move it, or choose another folder for the set.")
    work = folder / WORK
    contents = Contents(files={n for n in list_files(folder) if not n.startswith(f"{WORK}/")})
    if not contents.files:  # A run that stopped before its first frame has no claim on it.
        return contents
    contents.manifest = _intact_manifest(folder / MANIFEST)
    contents.is_unfinished = work.exists() and not contents.manifest
    if manifest := contents.manifest or _intact_manifest(work / MANIFEST):
        contents.recipe = manifest.recipe
        _add_entries(contents, manifest, folder)
    if claim := _read_claim(folder, needed=manifest is None):
        contents.recipe = contents.recipe or claim.recipe
        for name in claim.frames:
            contents.entries.setdefault(name, [])
    for entry in read_journals(work):
        contents.entries[entry.record.name].append(entry)
    return contents


def reopen(folder: Path, recipe: Recipe, contents: Contents, origins: list[Origin]) -> None:
    """Mark the set as unfinished, before anything in it changes."""
    work = folder / WORK
    if not contents.files:
        tidy(folder)
    work.mkdir(parents=True, exist_ok=True)
    if contents.manifest:
        (folder / MANIFEST).replace(work / MANIFEST)
    unvouched = [name for name, versions in contents.entries.items() if not versions]
    if contents.recipe and contents.recipe.differences(recipe):
        # What vouches for the old recipe's frames must go before the new recipe is claimed.
        unvouched = list(contents.entries)
        write_atomically(work / _CLAIM, msgspec.json.encode(_Claim(contents.recipe, unvouched)))
        for path in (work / MANIFEST, *work.glob("*.jsonl")):
            path.unlink(missing_ok=True)
    write_atomically(work / _CLAIM, msgspec.json.encode(_Claim(recipe, unvouched, origins)))
    (folder / MANIFEST).unlink(missing_ok=True)  # A damaged one.
    (folder / IMAGES).mkdir(exist_ok=True)
    for partial in work.glob(".*.partial"):
        partial.unlink(missing_ok=True)


def finish(folder: Path, manifest: Manifest) -> None:
    """Put the manifest in place. It waits in ``WORK`` while the journals that it replaces go."""
    work = folder / WORK
    with atomic_file(work / MANIFEST) as file:
        file.write(manifest.encode())
    for path in work.iterdir():
        if path.name != MANIFEST:
            path.unlink(missing_ok=True)
    (work / MANIFEST).replace(folder / MANIFEST)
    work.rmdir()


def tidy(folder: Path) -> None:
    """Remove the work folder that a crash left in a set that is whole or empty."""
    if (work := folder / WORK).exists():
        for path in work.iterdir():
            path.unlink(missing_ok=True)
        work.rmdir()


def _intact_manifest(path: Path) -> Manifest | None:
    try:
        manifest = read_manifest(path)
    except NewerFormatError:
        raise
    except TurbgenError:
        return None
    return manifest if manifest.is_intact() else None


def _add_entries(contents: Contents, manifest: Manifest, folder: Path) -> None:
    moved = None
    # Labels that followed the content are kept nowhere but in the annotations.
    if manifest.recipe.moves_labels and ANNOTATIONS in contents.files:
        is_intact = sha256_of_file(folder / ANNOTATIONS) == manifest.files[ANNOTATIONS]
        moved = read_labels(folder / ANNOTATIONS) if is_intact else None
    for record in manifest.frames:
        labels = None if moved is None else moved.get(record.id, b"[]")
        contents.entries[record.name] = [Entry(record, manifest.files[record.path], labels)]


def _read_claim(folder: Path, *, needed: bool) -> _Claim | None:
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return msgspec.json.decode((folder / WORK / _CLAIM).read_bytes(), type=_Claim)
    if needed:
        with suppress(FileNotFoundError, TurbgenError):
            return _Claim(*read_owner(folder / ANNOTATIONS))
    return None
