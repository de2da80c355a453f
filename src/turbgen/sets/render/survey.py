"""Decides, before anything is written, which of a folder's frames can stay."""

import os
from collections import Counter
from dataclasses import dataclass

import msgspec

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.files import sha256_if_readable, sha256_of, sha256_of_each
from turbgen.sets.annotations import credit_of, labels_sha256
from turbgen.sets.folder import Contents, read_contents
from turbgen.sets.journal import Entry
from turbgen.sets.layout import ANNOTATIONS, CARD, IMAGES
from turbgen.sets.overlap import Origin
from turbgen.sets.plan import SetPlan
from turbgen.sources.dataset import SourceFrame
from turbgen.sources.video_frames import is_video_frame, video_frame_bytes

_NOTHING_TO_LOSE = None, sha256_of(b"")
_DROPPED = "would be deleted, being no longer in the source"
_OTHER_IMAGE = "would be replaced, as the source has another image or clip"
_OTHER_LABELS = "would get other labels or ids"
_EDITED = "changed since turbgen wrote them and would be replaced"


@dataclass(kw_only=True)
class Survey:
    plan: SetPlan
    contents: Contents
    origins: list[Origin]
    done: dict[str, Entry]
    """By name, the frames whose source, labels and file are as they were when written."""
    losses: list[str]
    """What rendering would delete or replace."""
    is_whole: bool = False


Hashes = dict[str, str | None]
"""Of source files by path, so that each is taken once. None if the file cannot be read."""


def survey(plan: SetPlan, source_hashes: Hashes, *, overwrite: bool = False) -> Survey:
    """Raises if the folder holds files that are not turbgen's."""
    contents = read_contents(plan.folder)
    if foreign := contents.foreign_files:
        raise TurbgenError(
            f"{plan.folder} holds files that turbgen did not write: {some_of(foreign)}. Nothing "
            "was changed. Choose another folder, or move what is in the way."
        )
    source = f"{plan.dataset.images.absolute()}/"
    paths = [source + frame.pixel_file for frame in plan.dataset.frames]
    new = [path for path in paths if path not in source_hashes]
    # A video is decoded in order, on one thread.
    if new and is_video_frame(new[0]):
        hashes = [_sha256_of_video_frame(path, plan.dataset.reading) for path in new]
    else:
        hashes = sha256_of_each(new)
    source_hashes.update(zip(new, hashes, strict=True))
    origins = []
    for frame, path in zip(plan.dataset.frames, paths, strict=True):
        sha256 = source_hashes[path]
        origins.append(
            Origin(frame.file_name, None if sha256 in _NOTHING_TO_LOSE else sha256, frame.video_id)
        )
    found = Survey(plan=plan, contents=contents, origins=origins, done={}, losses=[])
    if contents.recipe and (differences := contents.recipe.differences(plan.recipe)):
        found.losses.append(
            f"its {counted(len(contents.entries), 'frame')} would be replaced, as it has another "
            f"recipe: its {some_of(differences, 8, '; ')}"
        )
    elif not (overwrite and plan.recipe.plugins_sha256):  # A plugin may read what no hash covers.
        _compare_frames(found)
        _compare_the_rest(found)
    return found


def _compare_frames(found: Survey) -> None:
    plan, contents = found.plan, found.contents
    images, fates = f"{plan.folder}/{IMAGES}/", Counter[str | None]()
    for frame, origin in zip(plan.dataset.frames, found.origins, strict=True):
        if frame.name not in contents.entries:
            continue
        on_disk = sha256_if_readable(images + frame.name)
        written = [entry for entry in contents.entries[frame.name] if entry.file_sha256 == on_disk]
        same_image = [
            entry
            for entry in written
            if (entry.record.source, entry.record.source_sha256) == (frame.file_name, origin.sha256)
            and entry.record.window in (None, plan.windows.get(frame.clip, entry.record.window))
        ]
        labels = labels_sha256(frame)
        same = [entry for entry in same_image if entry.record.labels_sha256 == labels]
        for entry in same:
            if entry.moved_labels or not plan.recipe.moves_labels:
                found.done[frame.name] = _with_id(entry, frame)
        if not written:
            # A power cut may tear the frames of a run that it interrupts.
            is_spare = on_disk in _NOTHING_TO_LOSE or contents.is_unfinished
            fates[None if is_spare else _EDITED] += 1
        elif not same_image:
            fates[_OTHER_IMAGE] += 1
        elif not same or (contents.manifest and same[0].record.id != frame.id):
            fates[_OTHER_LABELS] += 1
    gone = contents.entries.keys() - {frame.name for frame in plan.dataset.frames}
    fates[_DROPPED] += sum(os.path.exists(images + name) for name in gone)  # noqa: PTH110
    total = counted(len(contents.entries), "frame")
    found.losses += [f"{count:,} of its {total} {fate}" for fate, count in (+fates).items() if fate]


def _compare_the_rest(found: Survey) -> None:
    plan, manifest = found.plan, found.contents.manifest
    if found.contents.is_unfinished:
        return
    on_disk = {name: sha256_if_readable(plan.folder / name) for name in (ANNOTATIONS, CARD)}
    written = {name: manifest.files[name] if manifest else None for name in on_disk}
    found.losses += [
        f"{name} has changed since turbgen wrote it and would be replaced"
        for name in on_disk
        if on_disk[name] not in (written[name], *_NOTHING_TO_LOSE)
    ]
    if found.losses and not manifest:
        found.losses = ["its manifest is missing or damaged, so every file would be replaced"]
    found.is_whole = (
        manifest is not None
        and on_disk == written
        and len(found.done) == len(plan.dataset.frames)
        and manifest.frames == [entry.record for entry in found.done.values()]
        and all(manifest.files[e.record.path] == e.file_sha256 for e in found.done.values())
        and manifest.source == credit_of(plan.dataset)
    )


def _with_id(entry: Entry, frame: SourceFrame) -> Entry:
    if entry.record.id == frame.id:
        return entry
    return msgspec.structs.replace(entry, record=msgspec.structs.replace(entry.record, id=frame.id))


def _sha256_of_video_frame(path: str, reading: int) -> str | None:
    try:
        return sha256_of(video_frame_bytes(path, reading))
    except OSError:
        return None
