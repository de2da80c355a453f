"""From a benchmark's predictions to scores, gains and shares kept, each with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from turbgen.benchmark.adapter import content_digest
from turbgen.benchmark.results import Result, Results, read_results
from turbgen.errors import TurbgenError
from turbgen.evaluation.bootstrap import (
    Estimate,
    Resampling,
    estimate,
    resampled_ap,
    resampling_from_images,
)
from turbgen.evaluation.detections import read_detections
from turbgen.evaluation.labels import Labels, read_labels
from turbgen.evaluation.matching import match
from turbgen.sets.manifest import read_manifest

Resampled = NDArray[np.float64]


@dataclass(kw_only=True)
class Arm:
    """One detector trained one way: its results and resampled AP, by seed and then by test set."""

    detector: str
    label: str
    name: str
    results: dict[int | None, dict[str, Result]] = field(default_factory=dict)
    resampled: dict[int | None, dict[str, Resampled]] = field(default_factory=dict)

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
        return estimate([by_test[test] for by_test in self.resampled.values()])

    def kept(self, test: str) -> Estimate:
        """AP on ``test`` as a share of AP on the clean set."""
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = [by_test[test] / by_test["clean"] for by_test in self.resampled.values()]
            return estimate(shares)


@dataclass(frozen=True)
class Comparison:
    """An arm against a baseline of the same detector, paired by resample and by seed."""

    arm: Arm
    baseline: Arm

    @property
    def seeds(self) -> list[int | None]:
        return [seed for seed in self.arm.resampled if seed in self.baseline.resampled]

    @property
    def equal_steps(self) -> bool:
        return self.arm.effort == self.baseline.effort

    def gain(self, test: str) -> Estimate:
        arm, baseline = self.arm.resampled, self.baseline.resampled
        return estimate([arm[seed][test] - baseline[seed][test] for seed in self.seeds])


@dataclass(frozen=True, kw_only=True)
class Analysis:
    runs: Path
    record: Results
    labels: dict[str, Labels]
    resampling: Resampling
    arms: list[Arm]

    def comparisons(self) -> Iterator[Comparison]:
        """The study's comparison, and each other arm against those trained for as long."""
        by_name = {(arm.detector, arm.name): arm for arm in self.arms}
        for arm in self.arms:
            clean = "control" if (arm.detector, "control") in by_name else "clean"
            baselines = {"clean": [], "control": ["clean"], "turbulent": ["clean", "control"]}
            for name in baselines.get(arm.name, [clean, "turbulent"]):
                baseline = by_name.get((arm.detector, name))
                if baseline and (comparison := Comparison(arm, baseline)).seeds:
                    yield comparison


def analyse(runs: Path, progress: bool = False) -> Analysis:
    """Check that the results still describe the files on disk, and resample them."""
    record = read_results(runs)
    if not record.results:
        raise TurbgenError(f"{runs} holds no finished result yet. Let `turbgen benchmark` finish.")
    for test in record.tests.values():
        _require_unchanged(
            runs / test.folder, read_manifest(runs / test.folder).digest, test.digest
        )
    labels = {name: read_labels(runs / test.folder) for name, test in record.tests.items()}
    # Every test set is rendered from the same frames, so one resampling pairs them all.
    resampling = resampling_from_images(next(iter(labels.values())).images)

    arms: dict[tuple[str, str], Arm] = {}
    for result in tqdm(record.results, desc="bootstrap", disable=None if progress else True):
        path = runs / result.predictions
        _require_unchanged(path, content_digest(path), result.predictions_digest)
        matches = match(labels[result.test], read_detections(path, labels[result.test]))
        arm = arms.setdefault(
            (result.detector, result.arm),
            Arm(detector=result.detector, label=result.label, name=result.arm),
        )
        arm.results.setdefault(result.seed, {})[result.test] = result
        arm.resampled.setdefault(result.seed, {})[result.test] = resampled_ap(matches, resampling)
    return Analysis(
        runs=runs, record=record, labels=labels, resampling=resampling, arms=list(arms.values())
    )


def _require_unchanged(path: Path, digest: str, recorded: str) -> None:
    if digest != recorded:
        raise TurbgenError(
            f"{path} has changed since it was scored. Run `turbgen benchmark` again to bring the "
            "results up to date."
        )
