"""Keeps validation and test frames out of training."""

from collections.abc import Sequence
from pathlib import Path

from turbgen.errors import TurbgenError, some_of
from turbgen.sets.manifest import Manifest, read_manifest


def shared_frames(first: Manifest, second: Manifest) -> list[str]:
    """The source frames of ``first`` that ``second`` was rendered from too, under any name."""
    hashes = {frame.source_sha256 for frame in second.frames}
    # A frame's JPEG and its radiometric TIFF have only their name in common.
    twins = first.recipe.radiometric != second.recipe.radiometric
    names = {frame.source for frame in second.frames} if twins else set()
    return [f.source for f in first.frames if f.source_sha256 in hashes or f.source in names]


def refuse_shared_frames(training: Sequence[Path], held_out: Sequence[Path]) -> None:
    """Raise if any training set shares a source frame with a validation or test set."""
    others = {folder: read_manifest(folder) for folder in held_out}
    for folder in training:
        manifest = read_manifest(folder)
        for other, other_manifest in others.items():
            if shared := shared_frames(manifest, other_manifest):
                raise TurbgenError(
                    f"Training set {folder} shares {len(shared):,} frames with {other}: "
                    f"{some_of(shared, 3)}. Scores would be inflated. Make all of them with the "
                    "same --split-by and --split-seed, and test on frames from another split."
                )
