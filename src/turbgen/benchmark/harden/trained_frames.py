"""The frames that a hardened model learnt from, so that a sweep never scores it on them."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from turbgen.benchmark.arms import CLEAN_SET
from turbgen.benchmark.fingerprint import content_digest
from turbgen.benchmark.frames import BenchmarkSets
from turbgen.benchmark.given_model import GivenModel
from turbgen.detectors import TRAINED_ON
from turbgen.errors import TurbgenError
from turbgen.sets.manifest import Manifest, read_manifest


class TrainedFrames(msgspec.Struct):
    """``hashes`` is one line. ``split_options`` hold out the same frames of the source again."""

    split_options: list[str]
    hashes: str


class _Record(msgspec.Struct):
    sha256: str
    set_digests: dict[str, str]
    trained_frames: TrainedFrames


def record_beside(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")


def trained_frames(sets: BenchmarkSets) -> TrainedFrames:
    manifest, settings = read_manifest(sets.path_of(CLEAN_SET)), sets.settings
    options = []
    if settings.test_share:
        options = ["--test-share", str(settings.test_share)]
        options += ["--split-seed", str(settings.split_seed), "--split-by", settings.split_by]
        options += ["--classes", ",".join(manifest.recipe.classes)]  # They sway the split.
    return TrainedFrames(options, " ".join(_hashes(manifest)))


def refuse_trained_frames(sets: BenchmarkSets, models: list[GivenModel]) -> None:
    """If a model has a record, this renders the clean set, which hashes the frames to be scored."""
    recorded = [(model.label, frames) for model in models for frames in _recorded(model)]
    if not recorded:
        return
    (clean,) = sets.render([sets.planned()[sets.plan.set_of("clean")]]).values()
    scored = _hashes(clean)
    for label, frames in recorded:
        if count := sum(map(set(frames.hashes.split()).__contains__, scored)):
            options = shlex.join(frames.split_options) or "no --test-share"
            raise TurbgenError(
                f"{label} was hardened on {count:,} of these {len(scored):,} frames, so its scores "
                f"would be too good. To score the frames that were held out, give the source that "
                f"it was hardened on, and {options}."
            )


def _recorded(model: GivenModel) -> Iterator[TrainedFrames]:
    """From the records in its folder: its own, and those of the sets that it is marked with."""
    weights = Path(model.detector.weights)
    if not weights.is_file():
        return
    digest = content_digest(weights)
    marks = re.findall(TRAINED_ON + "([0-9a-f]{12})", weights.read_bytes().decode("latin-1"))
    for path in sorted({record_beside(weights), *weights.parent.glob("*.pt*.json")}):
        with suppress(OSError, msgspec.DecodeError):  # None, or another tool's file.
            record = msgspec.json.decode(path.read_bytes(), type=_Record)
            if record.sha256 == digest or record.set_digests.get(CLEAN_SET, "")[:12] in marks:
                yield record.trained_frames


def _hashes(manifest: Manifest) -> list[str]:
    return [frame.source_sha256[:16] for frame in manifest.frames]
