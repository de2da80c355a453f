"""Writes an export whole, and replaces no file that is not an export's own.

Every folder of an export is its own, and at most single PNG files are linked, so the caches that a
trainer leaves beside images and labels land in the export.
"""

import json
import shutil
import tempfile
from pathlib import Path, PurePosixPath

from turbgen.errors import TurbgenError
from turbgen.files import is_clutter, locked, sha256_if_readable, sha256_of
from turbgen.sets.export.contents import Contents, Export
from turbgen.sets.layout import ANNOTATIONS, MANIFEST

RECORD = "export.json"
TRAINER_CACHES = {".cache", ".npy"}


def write_export(out: Path, files: Contents, *, copy: bool, entry: str = "") -> Export:
    """``out`` must be new, empty or an earlier, unedited export. ``entry`` is its main file."""
    for parent in (out.resolve(), *out.resolve().parents):
        if (parent / MANIFEST).exists() and (parent / ANNOTATIONS).exists():
            raise TurbgenError(f"{out} is inside the set {parent}. Choose an --out beside it.")
    with locked(out):
        _replace_export(out, files, copy)
    return Export(
        path=out / entry,
        frames=len(files.images),
        boxes=files.boxes,
        boxes_left_out=files.boxes_left_out,
        notes=files.notes,
    )


def _replace_export(out: Path, files: Contents, copy: bool) -> None:
    hashes = {
        member.set.folder / name: sha256
        for member in files.members
        for name, sha256 in member.set.manifest.files.items()
    }
    images = {name: hashes[source] for name, source in files.images.items()}
    _refuse_foreign_files(out, images)
    record = {
        "format": files.format,
        "category_ids": list(files.categories),
        "files": images | {name: sha256_of(text.encode()) for name, text in files.texts.items()},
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

        # In this order, an interrupted export has no main file and only files its record lists.
        for old in sorted(out.iterdir(), key=Path.is_dir):
            if old.name not in (staged.name, RECORD) and not is_clutter(old.name):
                shutil.rmtree(old) if old.is_dir() else old.unlink()
        (staged / RECORD).replace(out / RECORD)
        for new in sorted(staged.iterdir(), key=lambda path: path.is_file()):
            new.replace(out / new.name)


def _refuse_foreign_files(out: Path, images: dict[str, str]) -> None:
    """A file that is listed with no hash is no loss if it equals its new one in ``images``."""
    try:
        listed = dict(json.loads((out / RECORD).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        listed = {}
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        if (path.is_dir() and not path.is_symlink()) or name.startswith(".exporting-"):
            continue
        # Clutter stays at the top. Farther in it would go with its folder.
        if is_clutter(name.partition("/")[0]) or (is_clutter(path.name) and ".git" not in name):
            continue
        if name in listed:
            is_same = (listed[name] or images.get(name)) == sha256_if_readable(path)
            ours = is_same or (path.is_symlink() and path.suffix == ".png")
        else:
            is_cache = path.suffix in TRAINER_CACHES and _beside_our_files(name, listed)
            ours = is_cache or (name == RECORD and bool(listed))
        if not ours:
            raise TurbgenError(
                f"{path} was not written by `turbgen export`, or may have been edited since. "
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
