"""The hardened model's file, and the record beside it."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from turbgen import __version__
from turbgen.benchmark.fingerprint import content_digest
from turbgen.benchmark.given_model import GivenModel
from turbgen.benchmark.harden.trained_frames import record_beside, trained_frames
from turbgen.benchmark.harden.verdict import Change
from turbgen.benchmark.job_run import JobRun
from turbgen.errors import TurbgenError
from turbgen.files import atomic_file, write_atomically


@dataclass(frozen=True)
class HardenedFile:
    path: Path
    model: GivenModel
    overwrite: bool

    @property
    def record(self) -> Path:
        return record_beside(self.path)

    def refuse_unfit_path(self) -> None:
        detector = self.model.detector
        for given in map(Path, (detector.weights, detector.adapter, *detector.depends_on)):
            for path in (self.path, self.record):
                if given.is_absolute() and path.exists() and path.samefile(given):
                    raise TurbgenError(f"{path} is your model's own file. Choose another -o.")
        if detector.adapter == "yolov8" and self.path.suffix != ".pt":
            raise TurbgenError(f"ultralytics would not open {self.path}. End -o with .pt.")

    def refuse_loss(self, run: JobRun | None) -> None:
        """What this same training wrote earlier is no loss."""
        ours = content_digest(run.checkpoint) if run and run.trained() else None
        found = {self.path: content_digest, self.record: _recorded_digest}
        for path, digest_of in found.items():
            if not self.overwrite and path.exists() and (not ours or digest_of(path) != ours):
                raise TurbgenError(f"{path} exists. Choose another -o, or add --overwrite.")

    def write(self, run: JobRun, changes: list[Change], verdict: str, notes: list[str]) -> None:
        self.refuse_loss(run)
        job = run.job
        assert job.recipe and job.recipe.turbulence
        options = [Path(w).name if w in job.detector.depends_on else w for w in job.train_options]
        record = {
            "turbgen": __version__,
            "sha256": content_digest(run.checkpoint),
            "start": {"file": Path(run.weights).name, "sha256": run.weights_digest},
            "steps": job.steps,
            "seed": job.seed,
            "train_options": options,
            "average_with_start": job.recipe.average_with_start,
            "classes_trained": run.sets.source and run.sets.source.classes,
            "set_digests": run.set_digests,
            "scores": changes,
            "verdict": verdict,
            "notes": notes,
            "turbulence": job.recipe.turbulence.recipe(),
            "trained_frames": trained_frames(run.sets, self.model),
        }
        with run.checkpoint.open("rb") as trained, atomic_file(self.path) as file:
            shutil.copyfileobj(trained, file)
        write_atomically(self.record, msgspec.json.format(msgspec.json.encode(record)))


def _recorded_digest(record: Path) -> str | None:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(record.read_bytes())["sha256"])
    return None
