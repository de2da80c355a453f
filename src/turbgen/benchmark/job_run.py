"""A job's steps: train, predict and score. Each one's output is named by a digest of its inputs.

A changed input therefore leads to another name. Nothing stale can be found under it, and nothing
that took hours is overwritten.
"""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import msgspec

from turbgen.benchmark.adapter import Adapter, OnStep
from turbgen.benchmark.arms import VAL_SET
from turbgen.benchmark.fingerprint import content_digest, digest_of
from turbgen.benchmark.frames import BenchmarkSets
from turbgen.benchmark.plan import BenchmarkJob
from turbgen.benchmark.results import Result, path_in_results
from turbgen.benchmark.workers import for_each_file
from turbgen.detectors import SHIPPED
from turbgen.errors import TurbgenError, counted
from turbgen.evaluation.scoring import match_file, score
from turbgen.files import write_atomically
from turbgen.simulators.stored import versions_of

KEY_LENGTH = 12
Say = Callable[[str], None]


class TrainSummary(msgspec.Struct):
    """What turbgen reads of an adapter's train.json."""

    steps: int
    batch: int | None = None


@dataclass(frozen=True, kw_only=True)
class JobRun:
    """A job whose inputs are known: the weights that it begins from, and how long it trains."""

    job: BenchmarkJob
    adapter: Adapter
    adapter_digest: str
    weights: str
    weights_digest: str | None
    length: tuple[str, int | None]
    runs: Path
    sets: BenchmarkSets
    set_digests: dict[str, str]
    say: Say

    @property
    def training_digests(self) -> dict[str, str]:
        names = (*self.job.train_sets, VAL_SET) if self.job.train_sets else ()
        return {name: self.set_digests[name] for name in names}

    @cached_property
    def folder(self) -> Path:
        job = self.job
        turbulence = job.recipe and job.recipe.turbulence
        key = digest_of(
            [
                *(self.adapter_digest, self.weights_digest, job.detector.model, job.train_options),
                *(self.training_digests, job.seed, self.length),
                turbulence and [turbulence.recipe(), versions_of(turbulence.simulator)],
            ]
        )
        seed = "" if job.seed is None else f"-seed{job.seed}"
        return self.runs / job.name / f"{job.arm}{seed}-{key[:KEY_LENGTH]}"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "train" / "checkpoint.pt"

    def trained(self) -> TrainSummary | None:
        """None until training has finished."""
        if not self.job.recipe:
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
        plan, options = self.sets.plan, self.job.detector.predict_options
        model = content_digest(self.checkpoint) if self.job.recipe else None
        keys = {
            t: digest_of([model, options, self.set_digests[plan.set_of(t)]]) for t in plan.tests
        }
        return {test: self.folder / f"{test}-{key[:KEY_LENGTH]}.json" for test, key in keys.items()}

    def discard(self) -> None:
        """Forget all its work. The last model that was finished stays, under another name."""
        with self._exclusive_log():
            for path in self.folder.glob("*.json"):
                path.unlink()
            if self.job.recipe and self.trained():
                shutil.rmtree(replaced := self.folder / "replaced", ignore_errors=True)
                self.checkpoint.parent.rename(replaced)
            shutil.rmtree(self.checkpoint.parent, ignore_errors=True)

    def train(self, on_step: OnStep) -> TrainSummary:
        """Train, unless that is done."""
        with self._exclusive_log() as log:
            if (summary := self.trained()) is not None:
                return summary
            self.say(f"{self.job}: training; the log is {log.name}")
            self.checkpoint.parent.mkdir(exist_ok=True)
            self.adapter.train(self._train_arguments(), log, on_step)
        if (summary := self.trained()) is None:
            raise TurbgenError(
                f"`{self.job.detector.adapter} train` must leave checkpoint.pt, and a train.json "
                f'with {{"steps": N}}, in {self.checkpoint.parent}. See docs/adapters.md.'
            )
        return summary

    def scores(self) -> dict[str, dict[str, Any]]:
        """Predict on the tests that lack predictions, in one process, and score them all.

        A file gets its final name only once the adapter has succeeded and it could be scored.
        """
        with self._exclusive_log() as log:
            files = self.predictions()
            fresh = {t: f.with_suffix(".partial.json") for t, f in files.items() if not f.is_file()}
            if kept := len(files) - len(fresh):
                sets = counted(kept, "set")
                self.say(f"{self.job}: reusing an earlier run on {sets}; --overwrite does it again")
            if fresh:
                self.say(f"{self.job}: predicting on {', '.join(fresh)}")
                self._predict(fresh, log)
            pairs = [(self._set_of(test), path) for test, path in (files | fresh).items()]
            scores = list(for_each_file(_score_file, pairs, self.sets.workers))
            for test, path in fresh.items():
                path.replace(files[test])
        return dict(zip(files, scores, strict=True))

    def results(self, summary: TrainSummary, results_folder: Path) -> list[Result]:
        job, scores, plan = self.job, self.scores(), self.sets.plan
        turbulence = job.recipe and job.recipe.turbulence
        return [
            Result(
                detector=job.name,
                label=job.detector.label or job.name,
                arm=job.arm,
                seed=job.seed,
                steps=summary.steps,
                batch=summary.batch,
                start_steps=job.begins_from.steps if job.begins_from else None,
                train_options=job.train_options,
                test=test,
                set_digests=self.training_digests
                | {Path(plan.set_of(test)).name: self.set_digests[plan.set_of(test)]},
                turbulence=turbulence.recipe() if turbulence else None,
                adapter_digest=self.adapter_digest,
                weights_digest=self.weights_digest,
                predictions=path_in_results(path, self.runs, results_folder),
                predictions_digest=content_digest(path),
                scores=scores[test],
            )
            for test, path in self.predictions().items()
        ]

    def _set_of(self, test: str) -> Path:
        return self.sets.path_of(self.sets.plan.set_of(test))

    def _train_arguments(self) -> list[object]:
        job = self.job
        arguments: list[object] = [
            *("--weights", self.weights, *job.train_options),
            *(word for name in job.train_sets for word in ("--train", self.sets.path_of(name))),
            *("--val", self.sets.path_of(VAL_SET), "--out", self.checkpoint.parent),
            *(*self.length, "--seed", job.seed or 0),
        ]
        if job.recipe and job.recipe.turbulence:
            spec = self.folder / "turbulence.json"
            write_atomically(spec, json.dumps(job.recipe.turbulence.recipe()).encode())
            arguments += ["--turbulence", spec]
        return arguments

    def _predict(self, files: dict[str, Path], log: IO[bytes]) -> None:
        # A shipped adapter's file is whole if it is there, so an interrupted run's can stay.
        for path in () if self.job.detector.adapter in SHIPPED else files.values():
            path.unlink(missing_ok=True)
        if outputs := {self._set_of(t): path for t, path in files.items() if not path.is_file()}:
            self.adapter.predict(self.checkpoint if self.job.recipe else self.weights, outputs, log)
        for path in files.values():
            if not path.is_file():
                raise TurbgenError(
                    f"`{self.job.detector.adapter} predict` did not write {path}. It must take "
                    "several pairs of --set and --out. See docs/adapters.md."
                )

    @contextmanager
    def _exclusive_log(self) -> Iterator[IO[bytes]]:
        """The job's log, which is also its lock.

        The adapter inherits the open file, so one that outlives a killed benchmark still holds it.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "log.txt").open("a+b") as log:
            if sys.platform == "win32":
                yield log
                return
            import fcntl

            try:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.say(f"Waiting for another process, which is writing {log.name}")
                fcntl.flock(log, fcntl.LOCK_EX)
            try:
                yield log
            finally:
                fcntl.flock(log, fcntl.LOCK_UN)


def _score_file(folder: Path, predictions: Path) -> dict[str, Any]:
    return score(match_file(folder, predictions))
