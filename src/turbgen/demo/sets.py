"""Which sets the demo renders: those of ``make-train`` and ``make-test`` with their defaults."""

from pathlib import Path

from turbgen.sets.plan import SetPlan, plan_test, plan_train
from turbgen.simulators import Geometric
from turbgen.simulators.geometric import STUDY_GAMMAS
from turbgen.simulators.study import TEST_SIMULATORS
from turbgen.sources.source import Source


def plan_demo(scenes: Path, out: Path) -> list[SetPlan]:
    source = Source(scenes)
    return [
        *plan_train(source, out, [Geometric(gamma=gamma) for gamma in STUDY_GAMMAS]),
        *plan_test(source, out, [None, *TEST_SIMULATORS.values()]),
    ]
