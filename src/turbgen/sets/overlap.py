"""Keeps the frames of training, validation and test sets apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.sets.manifest import Manifest, read_manifest
from turbgen.sets.recipe import Recipe
from turbgen.sources.names import video_key


class Origin(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The source frame that a set's frame comes from."""

    file_name: str
    sha256: str | None
    video_id: str | None

    @property
    def video(self) -> str | None:
        return video_key(self.video_id, self.file_name)


class SetOrigins(NamedTuple):
    folder: Path
    recipe: Recipe
    origins: list[Origin]


def origins_of(folder: Path, manifest: Manifest) -> SetOrigins:
    origins = [Origin(f.source, f.source_sha256, f.video_id) for f in manifest.frames]
    return SetOrigins(folder, manifest.recipe, origins)


def overlap(first: SetOrigins, second: SetOrigins) -> str | None:
    """A sentence on what two sets share, under any name, if they share anything."""
    hashes = {origin.sha256 for origin in second.origins} - {None}
    # A frame's JPEG and its radiometric TIFF have only their name in common.
    twins = first.recipe.radiometric != second.recipe.radiometric
    names = {origin.file_name for origin in second.origins} if twins else set()
    shared = [o.file_name for o in first.origins if o.sha256 in hashes or o.file_name in names]
    kind = "frame"
    if not shared and "frame" not in (first.recipe.split_by, second.recipe.split_by):
        ours, theirs = ({origin.video for origin in each.origins} for each in (first, second))
        shared, kind = sorted(filter(None, ours & theirs)), "video"
    if not shared:
        return None
    return (
        f"{first.folder} shares {counted(len(shared), kind)} with {second.folder}: "
        f"{some_of(shared, 3)}. Scores would be inflated."
    )


def refuse_shared_frames(training: Sequence[Path], held_out: Sequence[Path]) -> None:
    """Raise if any training set shares a source frame or video with a validation or test set."""
    others = [origins_of(folder, read_manifest(folder)) for folder in held_out]
    for folder in training:
        origins = origins_of(folder, read_manifest(folder))
        for other in others:
            if shared := overlap(origins, other):
                raise TurbgenError(
                    f"Training set {shared} Make all of the sets in one folder, where turbgen "
                    "keeps them apart, with --test-share if the source has no test split."
                )
