"""A job's steps: train, predict and score. Each one's output is named by a digest of its inputs.

A changed input therefore leads to another name. Nothing stale can be found under it, and nothing
that took hours is overwritten.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import msgspec

from turbgen.benchmark.adapter import Adapter, content_digest, digest_of
from turbgen.benchmark.plan import VAL_SET, Job
from turbgen.benchmark.results import Result
from turbgen.errors import TurbgenError
from turbgen.evaluation.detections import read_detections
from turbgen.evaluation.labels import read_labels
from turbgen.evaluation.scoring import match_file, score
from turbgen.files import write_atomically

KEY_LENGTH = 12
Say = Callable[[str], None]


class TrainSummary(msgspec.Struct):
    """What turbgen reads of an adapter's train.json."""

    steps: int
    batch: int | None = None


@dataclass(frozen=True, kw_only=True)
class Steps:
    """A job whose inputs are all known. ``steps`` is None if it trains by epochs, or not at all."""

    job: Job
    adapter: Adapter
    adapter_digest: str
    weights_digest: str | None
    steps: int | None
    runs: Path
    sets: Path
    set_digests: dict[str, str]
    tests: list[str]

    @property
    def training_digests(self) -> dict[str, str]:
        names = (*self.job.train_sets, VAL_SET) if self.job.train_sets else ()
        return {name: self.set_digests[name] for name in names}

    @property
    def length(self) -> tuple[str, int | None]:
        return ("--steps", self.steps) if self.steps else ("--epochs", self.job.detector.epochs)

    @cached_property
    def folder(self) -> Path:
        job, detector = self.job, self.job.detector
        key = digest_of(
            [
                *(self.adapter_digest, self.weights_digest, detector.model, detector.train_options),
                *(self.training_digests, job.seed, self.length),
                *(job.turbulence, job.simulator_revision),
            ]
        )
        seed = "" if job.seed is None else f"-seed{job.seed}"
        return self.runs / job.name / f"{job.arm}{seed}-{key[:KEY_LENGTH]}"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "train" / "checkpoint.pt"

    def trained(self) -> TrainSummary | None:
        """None until training has finished."""
        if not self.job.detector.trains:
            return TrainSummary(steps=0)
        summary = self.checkpoint.with_name("train.json")
        if not (self.checkpoint.is_file() and summary.is_file()):
            return None
        try:
            return msgspec.json.decode(summary.read_bytes(), type=TrainSummary, strict=False)
        except msgspec.DecodeError:
            return None

    def predictions(self) -> dict[str, Path]:
        """The file of each test. Training must have finished."""
        detector = self.job.detector
        model = content_digest(self.checkpoint) if detector.trains else None
        keys = {
            test: digest_of([model, detector.predict_options, self.set_digests[f"test-{test}"]])
            for test in self.tests
        }
        return {test: self.folder / f"{test}-{key[:KEY_LENGTH]}.json" for test, key in keys.items()}

    def run(self, say: Say) -> list[Result]:
        """Take the steps that are not done yet."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with _exclusive_log(self.folder / "log.txt", say) as log:
            if (summary := self.trained()) is None:
                say(f"{self.job}: training; the log is {log.name}")
                summary = self._train(log)
            files = self.predictions()
            if missing := {test: path for test, path in files.items() if not path.is_file()}:
                say(f"{self.job}: predicting on {', '.join(missing)}")
                self._predict(missing, log)
        return [self._result(test, path, summary) for test, path in files.items()]

    def _train(self, log: IO[bytes]) -> TrainSummary:
        job = self.job
        arguments = [
            *(word for name in job.train_sets for word in ("--train", self.sets / name)),
            *("--val", self.sets / VAL_SET, "--out", self.checkpoint.parent),
            *(*self.length, "--seed", job.seed),
        ]
        if job.turbulence:
            write_atomically(self.folder / "turbulence.json", json.dumps(job.turbulence).encode())
            arguments += ["--turbulence", self.folder / "turbulence.json"]
        self.checkpoint.parent.mkdir(exist_ok=True)
        self.adapter.train(arguments, log)
        if (summary := self.trained()) is None:
            raise TurbgenError(
                f"`{job.detector.adapter} train` must leave checkpoint.pt, and a train.json with "
                f'{{"steps": N}}, in {self.checkpoint.parent}. See docs/adapters.md.'
            )
        return summary

    def _predict(self, files: dict[str, Path], log: IO[bytes]) -> None:
        """Files get their final names only once the adapter has succeeded and they can be read."""
        detector = self.job.detector
        partial = {test: self.folder / f"{test}.partial.json" for test in files}
        for path in partial.values():
            path.unlink(missing_ok=True)
        outputs = {self.sets / f"test-{test}": path for test, path in partial.items()}
        self.adapter.predict(self.checkpoint if detector.trains else detector.weights, outputs, log)
        for test, path in partial.items():
            if not path.is_file():
                raise TurbgenError(
                    f"`{detector.adapter} predict` did not write {path}. It must take several "
                    "pairs of --set and --out. See docs/adapters.md."
                )
            read_detections(path, read_labels(self.sets / f"test-{test}"))
            path.replace(files[test])

    def _result(self, test: str, predictions: Path, summary: TrainSummary) -> Result:
        job, name = self.job, f"test-{test}"
        return Result(
            detector=job.name,
            label=job.detector.label or job.name,
            arm=job.arm,
            seed=job.seed,
            steps=summary.steps,
            batch=summary.batch,
            test=test,
            set_digests={**self.training_digests, name: self.set_digests[name]},
            turbulence=job.turbulence,
            adapter_digest=self.adapter_digest,
            weights_digest=self.weights_digest,
            predictions=predictions.relative_to(self.runs).as_posix(),
            predictions_digest=content_digest(predictions),
            scores=score(match_file(self.sets / name, predictions)),
        )


@contextmanager
def _exclusive_log(path: Path, say: Say) -> Iterator[IO[bytes]]:
    """The job's log, which is also its lock.

    The adapter inherits the open file, so one that outlives a killed benchmark still holds it.
    """
    with path.open("a+b") as log:
        if sys.platform == "win32":
            yield log
            return
        import fcntl

        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process, which is writing {path}")
            fcntl.flock(log, fcntl.LOCK_EX)
        try:
            yield log
        finally:
            fcntl.flock(log, fcntl.LOCK_UN)
