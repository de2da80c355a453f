"""The frames that a hardened model learnt from, so that it is never scored on them."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import or_
from pathlib import Path

import msgspec

from turbgen.benchmark.arms import CLEAN_SET
from turbgen.benchmark.fingerprint import content_digest
from turbgen.benchmark.frames import BenchmarkSets
from turbgen.benchmark.given_model import GivenModel
from turbgen.detectors import TRAINED_ON
from turbgen.errors import TurbgenError, some_of
from turbgen.sets.manifest import read_manifest
from turbgen.sets.overlap import Footprint, SetOrigins, origins_of


class TrainedFrames(msgspec.Struct):
    """``hashes`` is one line. ``split_options`` hold out the same frames of the source again."""

    split_options: list[str]
    hashes: str
    videos: list[str] = []

    @property
    def footprint(self) -> Footprint:
        return Footprint(frozenset(self.hashes.split()), frozenset(self.videos))


class _Record(msgspec.Struct):
    sha256: str
    set_digests: dict[str, str]
    trained_frames: TrainedFrames


def record_beside(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")


def trained_frames(sets: BenchmarkSets, start: GivenModel) -> TrainedFrames:
    """Those of this training, and of any earlier hardening of the model that it starts from."""
    frames, settings = _origins(sets, CLEAN_SET), sets.settings
    options = []
    if settings.test_share:
        options = ["--test-share", str(settings.test_share)]
        options += ["--split-seed", str(settings.split_seed), "--split-by", settings.split_by]
        options += ["--classes", ",".join(frames.recipe.classes)]  # They sway the split.
    seen = reduce(or_, (each.footprint for each in _recorded(start)), Footprint.of(frames))
    return TrainedFrames(options, " ".join(sorted(seen.hashes)), sorted(seen.videos))


def refuse_trained_frames(sets: BenchmarkSets, models: list[GivenModel]) -> None:
    """If a model has a record, this renders the clean set, which hashes the frames to be scored."""
    recorded = [(model.label, frames) for model in models for frames in _recorded(model)]
    if not recorded:
        return
    sets.render([sets.planned()[name := sets.plan.set_of("clean")]])
    scored = _origins(sets, name)
    for label, frames in recorded:
        shared, kind = frames.footprint.shared_with(scored)
        if shared:
            seen = f"{len(shared):,} of" if kind == "frame" else f"video {some_of(shared, 3)} of"
            options = shlex.join(frames.split_options) or "no --test-share"
            raise TurbgenError(
                f"{label} was hardened on {seen} these {len(scored.origins):,} frames, so its "
                f"scores would be too good. To score the frames that were held out, give the "
                f"source that it was hardened on, and {options}."
            )


def _origins(sets: BenchmarkSets, name: str) -> SetOrigins:
    """If the source is itself a set, its frames also stand for those that they were made from."""
    frames = origins_of(sets.path_of(name), read_manifest(sets.path_of(name)))
    earlier: dict[str, str] = {}
    for at in sets.source.splits().present if sets.source else ():
        with suppress(TurbgenError):  # It is no set.
            manifest = read_manifest(at.annotations.parent)
            earlier |= {manifest.files[f.path]: f.source_sha256 for f in manifest.frames}
    origins = [
        msgspec.structs.replace(o, other_hashes=(*o.other_hashes, earlier.get(o.sha256 or "", "")))
        for o in frames.origins
    ]
    return frames._replace(origins=origins)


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
