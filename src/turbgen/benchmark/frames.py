"""The sets that a plan needs: where they come from, and where they go."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock

from turbgen.benchmark.arms import GAMMA_SETS
from turbgen.benchmark.conditions import Condition
from turbgen.benchmark.plan import Plan
from turbgen.demo.source import write_demo_source
from turbgen.sets.manifest import Manifest
from turbgen.sets.overlap import refuse_shared_frames
from turbgen.sets.plan import SetPlan, Settings, plan_test, plan_train, refuse_unused_settings
from turbgen.sets.render import render_sets
from turbgen.sets.verify import require_whole
from turbgen.simulators import Geometric
from turbgen.simulators.geometric import STUDY_GAMMAS
from turbgen.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class BenchmarkSets:
    """With no ``source``, the demo scenes are drawn into ``demo_folder``.

    The plan's profile decides the classes, the limit and the boxes, and ``settings`` the rest.
    """

    plan: Plan
    source: Source | None
    folder: Path
    demo_folder: Path
    settings: Settings = field(default_factory=Settings)
    workers: int | None = None
    overwrite: bool = False
    limits_training: bool = True

    @property
    def names(self) -> list[str]:
        tests = map(self.plan.set_of, self.plan.tests)
        return list(dict.fromkeys([*self.plan.training_sets, *tests]))

    @property
    def needs_source(self) -> bool:
        tests = self.plan.tests.values()
        return bool(self.plan.training_sets) or not all(test.finished for test in tests)

    def path_of(self, name: str) -> Path:
        return self.folder / name  # A finished set's name is its absolute path.

    def planned(self) -> dict[str, SetPlan]:
        """The sets to render, by name. This reads the source, and writes only the demo scenes."""
        if not self.needs_source:
            return {}
        profile, source = self.plan.profile, self.source or self._demo_source()
        if profile.classes:
            source = replace(source, classes=profile.classes)
        settings = replace(self.settings, limit=profile.limit, boxes=profile.boxes)
        plans = {}
        if names := self.plan.training_sets:
            ladder = [Geometric(gamma=gamma) for gamma in STUDY_GAMMAS if GAMMA_SETS[0] in names]
            whole = settings if self.limits_training else replace(settings, limit=None)
            plans = {p.folder.name: p for p in plan_train(source, self.folder, ladder, whole)}
        tests = {name: test for name, test in self.plan.tests.items() if not test.finished}
        held_out = self._held_out(source, settings, list(tests.values())) if tests else []
        for (test, condition), plan in zip(tests.items(), held_out, strict=True):
            name, recipe = self.plan.set_of(test), plan.recipe
            if condition.simulator:
                recipe = msgspec.structs.replace(recipe, boxes=condition.boxes)
            plans.setdefault(name, replace(plan, folder=self.path_of(name), recipe=recipe))
        refuse_unused_settings(plans.values(), settings)
        return plans

    def render(self, plans: Sequence[SetPlan]) -> dict[str, Manifest]:
        if not plans:
            return {}
        with self._lock():
            rendered = render_sets(
                plans, jobs=self.workers, progress=True, overwrite=self.overwrite
            )
        return {result.folder.name: result.manifest for result in rendered}

    def finished_sets(self) -> dict[str, Manifest]:
        folders = [test.finished for test in self.plan.tests.values() if test.finished]
        return {str(folder): require_whole(folder) for folder in folders}

    def refuse_leaks(self) -> None:
        if not self.plan.training_sets:
            return
        *training, validation = map(self.path_of, self.plan.training_sets)
        tests = [self.path_of(self.plan.set_of(test)) for test in self.plan.tests]
        refuse_shared_frames(training, [validation, *tests])
        if self.plan.on == "test":
            refuse_shared_frames([validation], tests)

    def _held_out(
        self, source: Source, settings: Settings, tests: list[Condition]
    ) -> list[SetPlan]:
        split: Literal["val", "test"] = "test" if self.plan.on == "test" else "val"
        return plan_test(source, self.folder, [t.simulator for t in tests], settings, split=split)

    def _demo_source(self) -> Source:
        size = msgspec.structs.asdict(self.plan.profile.demo)
        with self._lock():
            return Source(write_demo_source(self.demo_folder, **size, progress=True))

    def _lock(self) -> FileLock:
        """Benchmarks that share their sets, one for each machine, wait for the first to render."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".benchmark.lock")
