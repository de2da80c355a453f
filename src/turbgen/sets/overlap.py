"""Keeps the frames of training, validation and test sets apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.sets.manifest import Manifest, read_manifest
from turbgen.sets.recipe import Recipe
from turbgen.sources.names import video_key

HASH_LENGTH = 16


class Origin(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The source frame that a set's frame comes from."""

    file_name: str
    sha256: str | None
    video_id: str | None
    other_hashes: tuple[str, ...] = ()
    """Of its clean pixels, which outlast a change of file format, and of the frame before it."""

    @property
    def hashes(self) -> list[str]:
        return [each[:HASH_LENGTH] for each in (self.sha256, *self.other_hashes) if each]

    @property
    def video(self) -> str | None:
        return video_key(self.video_id, self.file_name)


class SetOrigins(NamedTuple):
    folder: Path
    recipe: Recipe
    origins: list[Origin]


def origins_of(folder: Path, manifest: Manifest) -> SetOrigins:
    is_clean = manifest.recipe.simulator is None
    origins = [
        Origin(f.source, f.source_sha256, f.video_id, (f.pixels_sha256,) * is_clean)
        for f in manifest.frames
    ]
    return SetOrigins(folder, manifest.recipe, origins)


class Footprint(msgspec.Struct, frozen=True):
    """What a model that is trained on some frames has seen: their files, pixels and videos."""

    hashes: frozenset[str]
    videos: frozenset[str] = frozenset()

    @classmethod
    def of(cls, frames: SetOrigins) -> "Footprint":
        hashes = frozenset(each for origin in frames.origins for each in origin.hashes)
        videos = () if frames.recipe.split_by == "frame" else (o.video for o in frames.origins)
        return cls(hashes, frozenset(filter(None, videos)))

    def __or__(self, other: "Footprint") -> "Footprint":
        return Footprint(self.hashes | other.hashes, self.videos | other.videos)

    def shared_with(self, frames: SetOrigins) -> tuple[list[str], str]:
        """The names of the frames that it covers, or else of the videos, and which they are."""
        if shared := [o.file_name for o in frames.origins if not self.hashes.isdisjoint(o.hashes)]:
            return shared, "frame"
        return sorted(self.videos & Footprint.of(frames).videos), "video"


def overlap(first: SetOrigins, second: SetOrigins) -> str | None:
    """A sentence on what two sets share, under any name, if they share anything."""
    shared, kind = Footprint.of(second).shared_with(first)
    # A frame's JPEG and its radiometric TIFF have only their name in common.
    if first.recipe.radiometric != second.recipe.radiometric:
        ours, theirs = ({origin.file_name for origin in each.origins} for each in (first, second))
        shared, kind = (sorted(twins), "frame") if (twins := ours & theirs) else (shared, kind)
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
