"""Decides, before anything is written, which of a folder's frames can stay."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from turbgen.errors import TurbgenError
from turbgen.files import sha256_of_file
from turbgen.sets.annotations import credit_of, labels_sha256
from turbgen.sets.folder import Contents, read_contents
from turbgen.sets.journal import Entry
from turbgen.sets.layout import ANNOTATIONS, CARD, IMAGES
from turbgen.sets.plan import SetPlan
from turbgen.sources.dataset import SourceFrame


@dataclass(kw_only=True)
class Survey:
    plan: SetPlan
    contents: Contents
    done: dict[str, Entry]
    """By name, the frames whose source, labels and file are as they were when written."""
    is_whole: bool


class Hashes(dict[str, str | None]):
    """Hashes of source files by path, each taken once. None if the file cannot be read."""

    def __missing__(self, path: str) -> str | None:
        return self.setdefault(path, _sha256_if_readable(path))


def survey(plan: SetPlan, source_hashes: Hashes) -> Survey:
    """Raises unless the folder is new, or holds this very set and nothing else."""
    contents = read_contents(plan.folder)
    if conflict := contents.conflict(plan.recipe, plan.dataset):
        raise TurbgenError(
            f"{plan.folder} {conflict}. Nothing was changed. Choose another --name or --out, or "
            "move what is in the way."
        )
    done = {}
    source, images = f"{plan.dataset.images.absolute()}/", f"{plan.folder}/{IMAGES}/"
    needs_moved = plan.recipe.boxes == "follow"
    for frame in plan.dataset.frames:
        if versions := contents.entries.get(frame.name):
            now = (
                _sha256_if_readable(images + frame.name),
                frame.file_name,
                source_hashes[source + frame.pixel_file],
                labels_sha256(frame),
            )
            for entry in versions:
                record = entry.record
                then = entry.file_sha256, record.source, record.source_sha256, record.labels_sha256
                if now == then and (entry.moved_labels or not needs_moved):
                    done[frame.name] = entry if record.id == frame.id else _with_id(entry, frame)
    is_whole = _is_whole(plan, contents, done)
    return Survey(plan=plan, contents=contents, done=done, is_whole=is_whole)


def _is_whole(plan: SetPlan, contents: Contents, done: dict[str, Entry]) -> bool:
    manifest = contents.manifest
    return (
        manifest is not None
        and len(done) == len(plan.dataset.frames)
        and manifest.frames == [entry.record for entry in done.values()]
        and all(manifest.files[e.record.path] == e.file_sha256 for e in done.values())
        and manifest.source == credit_of(plan.dataset)
        and all(
            _sha256_if_readable(plan.folder / name) == manifest.files[name]
            for name in (ANNOTATIONS, CARD)
        )
    )


def _with_id(entry: Entry, frame: SourceFrame) -> Entry:
    return msgspec.structs.replace(entry, record=msgspec.structs.replace(entry.record, id=frame.id))


def _sha256_if_readable(path: Path | str) -> str | None:
    try:
        return sha256_of_file(path)
    except OSError:
        return None
