"""Which sets the demo renders: those of ``make-train`` and ``make-test`` with their defaults."""

from pathlib import Path

from turbgen.sets.plan import SetPlan, plan_test, plan_train
from turbgen.simulators.choice import SimulatorChoice
from turbgen.sources.source import Source


def plan_demo(scenes: Path, out: Path) -> list[SetPlan]:
    source, study = Source(scenes), SimulatorChoice({})
    tests = [study.simulators(name)[0] for name in ("geometric", "zernike", "p2s")]
    return [
        *plan_train(source, out, study.simulators("geometric", ladder=True)),
        *plan_test(source, out, [None, *tests]),
    ]
