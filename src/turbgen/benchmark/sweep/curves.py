"""A sweep's scores as curves: one for each model, state of the air and part of the objects."""

from dataclasses import dataclass

import numpy as np

from turbgen.benchmark.analysis import Analysis, Arm
from turbgen.benchmark.grid import AXES, Axis
from turbgen.benchmark.resampling import WHOLE, Part, Resampled
from turbgen.benchmark.results import Ladder
from turbgen.benchmark.sweep.crossing import Crossing, crossing
from turbgen.evaluation.bootstrap import Estimate, estimate

CALM_CURVE = "No turbulence"


@dataclass(frozen=True)
class Curves:
    """An ``air`` is the label of one of the ladder's curves, or ``CALM_CURVE``."""

    analysis: Analysis
    ladder: Ladder

    @property
    def axis(self) -> Axis:
        return AXES[self.ladder.axis]

    @property
    def models(self) -> list[Arm]:
        return self.analysis.arms

    @property
    def airs(self) -> dict[str, list[str]]:
        """The tests of each."""
        return {CALM_CURVE: self.ladder.calm} | self.ladder.curves

    @property
    def falling_airs(self) -> list[str]:
        """Still air makes a curve only if targets shrink along it."""
        is_flat = len(set(self.ladder.calm)) == 1
        return [air for air in self.airs if not (air == CALM_CURVE and is_flat)]

    def parts(self, kind: str | None = None) -> list[Part]:
        """Those that every set has."""
        sets = self.models[0].parts
        shared = [part for part in sets["clean"] if all(part in each for each in sets.values())]
        return [part for part in shared if kind in (None, part.kind)]

    def ap(self, model: Arm, test: str, part: Part = WHOLE) -> Estimate:
        return estimate([model.parts[test][part]], within=(0, 1))

    def curve(self, model: Arm, air: str, part: Part = WHOLE) -> list[Estimate]:
        return [self.ap(model, test, part) for test in self.airs[air]]

    def level(self, model: Arm, part: Part = WHOLE) -> Resampled:
        clean = model.parts["clean"][part]
        fixed = self.ladder.level
        return self.ladder.share * clean if fixed is None else np.full_like(clean, fixed)

    def failure(
        self, model: Arm, air: str, part: Part = WHOLE, level_of: Arm | None = None
    ) -> Crossing:
        ap = np.array([model.parts[test][part] for test in self.airs[air]])
        level = self.level(level_of or model, part)
        return crossing(self.ladder.values, ap, level, self.axis.is_logarithmic)

    def shift(self, model: Arm, air: str) -> Crossing:
        """From the first model's failure, at that one's level: losing clean AP earns nothing."""
        first = self.models[0]
        return self.failure(model, air, level_of=first) - self.failure(first, air)
