"""From a benchmark's predictions to scores, gains and shares kept, each with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from turbgen.benchmark.fingerprint import content_digest
from turbgen.benchmark.resampling import WHOLE, Part, Resampled, resampled_parts, resampled_whole
from turbgen.benchmark.results import START, Result, Results, read_results
from turbgen.benchmark.workers import for_each_file
from turbgen.errors import TurbgenError
from turbgen.evaluation.bootstrap import (
    MIN_VIDEOS,
    Estimate,
    Resampling,
    estimate,
    resampling_from_images,
)
from turbgen.evaluation.labels import Labels, read_labels
from turbgen.sets.manifest import read_manifest
from turbgen.simulators.study import TEST_SIMULATORS

STUDY_MEAN = "mean of three"
"""Stands among the tests for the mean AP on the study's three turbulent sets."""


@dataclass(kw_only=True, eq=False)
class Arm:
    """One detector trained one way: its results and resampled AP, by seed and then by test set."""

    detector: str
    label: str
    name: str
    results: dict[int | None, dict[str, Result]] = field(default_factory=dict)
    resampled: dict[int | None, dict[str, Resampled]] = field(default_factory=dict)
    parts: dict[str, dict[Part, Resampled]] = field(default_factory=dict)
    """Only in a sweep: by test set, the AP of all objects, of each class and of each size."""

    @property
    def first_results(self) -> dict[str, Result]:
        return next(iter(self.results.values()))

    @property
    def effort(self) -> set[tuple[int, int | None]]:
        """Steps and batch size. An adapter that stops early has one pair for each seed."""
        return {(r.steps, r.batch) for by_test in self.results.values() for r in by_test.values()}

    @property
    def steps(self) -> list[int]:
        return sorted({steps for steps, _ in self.effort})

    def mean_score(self, test: str, metric: str) -> float | None:
        scores: list[Any] = [by_test[test].scores[metric] for by_test in self.results.values()]
        return None if None in scores else float(np.mean(scores))

    def ap(self, test: str) -> Estimate:
        return estimate([by_test[test] for by_test in self.resampled.values()], within=(0, 1))

    def kept(self, test: str) -> Estimate:
        """AP on ``test`` as a share of AP on the clean set."""
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = [by_test[test] / by_test["clean"] for by_test in self.resampled.values()]
            return estimate(shares, within=(0, np.inf))


@dataclass(frozen=True)
class Comparison:
    """An arm against a baseline of the same detector, paired by resample and by seed."""

    arm: Arm
    baseline: Arm

    @property
    def seeds(self) -> list[int | None]:
        return [seed for seed in self.arm.resampled if self._partner(seed) is not None]

    @property
    def equal_steps(self) -> bool:
        return self.baseline.name != START and self.arm.effort == self.baseline.effort

    def gain(self, test: str) -> Estimate:
        pairs = ((self.arm.resampled[seed], self._partner(seed)) for seed in self.seeds)
        gains = [ours[test] - theirs[test] for ours, theirs in pairs if theirs]
        return estimate(gains, within=(-1, 1))

    def _partner(self, seed: int | None) -> dict[str, Resampled] | None:
        return self.baseline.resampled.get(seed) or self.baseline.resampled.get(None)


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """``labels`` and ``resamplings`` are by test set. Sets of the same frames resample alike."""

    runs: Path
    record: Results
    labels: dict[str, Labels]
    resamplings: dict[str, Resampling]
    arms: list[Arm]

    @property
    def tests(self) -> list[str]:
        """In the order shown: those on an axis by rising strength, then the study's others."""
        sets = self.record.tests
        order = [*TEST_SIMULATORS, STUDY_MEAN]
        names = [*sets, STUDY_MEAN] if sets.keys() >= TEST_SIMULATORS.keys() else list(sets)
        placed = [name for name in sets if sets[name].position or self.record.ladder]
        placed.sort(key=lambda name: list(sets[name].position.values()))
        others = [name for name in names if name not in placed]
        others.sort(key=lambda name: order.index(name) if name in order else len(order))
        return placed + others

    @property
    def tests_of_clean_frames(self) -> list[str]:
        """The tests that degrade the clean set's own frames, and so can be compared with it."""
        digests = {name: one.frames_digest for name, one in self.record.tests.items()}
        digests[STUDY_MEAN] = digests.get("geometric", "")
        return [t for t in self.tests if t != "clean" and digests[t] == digests.get("clean")]

    @property
    def has_too_few_frames(self) -> bool:
        """Resamples of so few agree by chance, and would make any difference look clear."""
        return any(each.units < MIN_VIDEOS for each in self.resamplings.values())

    def label_of(self, test: str) -> str:
        return "Mean of three" if test == STUDY_MEAN else self.record.tests[test].label

    def compare(self, detector: str, arm: str, baseline: str) -> Comparison | None:
        by_name = {each.name: each for each in self.arms if each.detector == detector}
        if arm == baseline or not by_name.keys() >= {arm, baseline}:
            return None
        comparison = Comparison(by_name[arm], by_name[baseline])
        return comparison if comparison.seeds else None

    def clean_arm(self, detector: str) -> str:
        """The arm that saw only clean frames, for as long as the others trained."""
        has_control = any((arm.detector, arm.name) == (detector, "control") for arm in self.arms)
        return "control" if has_control else "clean"

    def comparisons(self) -> Iterator[Comparison]:
        """The study's comparison, and each other arm against those trained for as long."""
        usual = {
            START: [],
            "clean": [START],
            "control": ["clean"],
            "turbulent": ["clean", "control"],
        }
        for arm in self.arms:
            for name in usual.get(arm.name, [self.clean_arm(arm.detector), "turbulent", "blur"]):
                if comparison := self.compare(arm.detector, arm.name, name):
                    yield comparison


def analyse(runs: Path, progress: bool = False, workers: int | None = None) -> Analysis:
    """Check that the results still describe the files on disk, and resample them."""
    record = read_results(runs)
    if not record.results:
        raise TurbgenError(f"{runs} holds no finished result yet. Let its command finish.")
    folders = {name: runs / test.folder for name, test in record.tests.items()}
    for name, folder in folders.items():
        _require_unchanged(folder, read_manifest(folder).digest, record.tests[name].digest)
    pairs = [
        (folders[r.test], runs / r.predictions, record.tests[r.test].scale) for r in record.results
    ]
    for result, (_, path, _) in zip(record.results, pairs, strict=True):
        _require_unchanged(path, content_digest(path), result.predictions_digest)

    arms: dict[tuple[str, str], Arm] = {}
    resampled = for_each_file(resampled_parts if record.ladder else resampled_whole, pairs, workers)
    bar = tqdm(resampled, "bootstrap", len(pairs), disable=None if progress else True)
    for result, parts in zip(record.results, bar, strict=True):
        arm = arms.setdefault(
            (result.detector, result.arm),
            Arm(detector=result.detector, label=result.label, name=result.arm),
        )
        arm.results.setdefault(result.seed, {})[result.test] = result
        by_test = arm.resampled.setdefault(result.seed, {})
        by_test[result.test] = parts[WHOLE]
        if record.ladder:
            arm.parts[result.test] = parts
        if by_test.keys() >= TEST_SIMULATORS.keys():
            by_test[STUDY_MEAN] = np.mean([by_test[test] for test in TEST_SIMULATORS], axis=0)
    labels = {name: read_labels(folder) for name, folder in folders.items()}
    return Analysis(
        runs=runs,
        record=record,
        labels=labels,
        resamplings={name: resampling_from_images(each.images) for name, each in labels.items()},
        arms=list(arms.values()),
    )


def _require_unchanged(path: Path, digest: str, recorded: str) -> None:
    if digest != recorded:
        raise TurbgenError(
            f"{path} has changed since it was scored. Run its command again to bring the "
            "results up to date."
        )
