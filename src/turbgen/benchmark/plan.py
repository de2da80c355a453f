"""What a profile asks for: the conditions to score under, and the models to score."""

from collections.abc import Iterator
from dataclasses import dataclass

from turbgen.benchmark.arms import VAL_SET, ArmRecipe, arm_recipes
from turbgen.benchmark.conditions import Condition, conditions_of
from turbgen.benchmark.profile import DetectorSettings, Profile
from turbgen.benchmark.results import START, UNTRAINED, HeldOut, Ladder
from turbgen.errors import TurbgenError
from turbgen.sets.manifest import read_manifest
from turbgen.simulators.registry import load_plugin


@dataclass(frozen=True, kw_only=True, eq=False)
class BenchmarkJob:
    """One model: it is trained by ``recipe``, unless that is None, and scored on every test set.

    ``name`` is its detector's. ``seed`` is None for a model that all seeds share.
    """

    name: str
    detector: DetectorSettings
    arm: str = UNTRAINED
    seed: int | None = None
    recipe: ArmRecipe | None = None
    begins_from: "BenchmarkJob | None" = None
    as_long_as: "BenchmarkJob | None" = None
    """The job whose epochs decide how many steps this one takes."""
    title: str = ""
    """What messages call it, in place of its name, arm and seed."""

    @property
    def train_sets(self) -> tuple[str, ...]:
        return self.recipe.train_sets if self.recipe else ()

    @property
    def steps(self) -> int | None:
        """None if it trains by epochs, or not at all."""
        start = self.detector.start
        return start.steps if start and self.arm == START else self.detector.steps

    @property
    def train_options(self) -> tuple[str, ...]:
        if self.recipe is None:
            return ()
        start = self.detector.start
        if start and self.arm == START and start.train_options is not None:
            return start.train_options
        share = self.recipe.average_with_start
        averaging = ("--average-with-start", f"{share:g}") if share else ()
        later = *self.recipe.train_options, *averaging
        return (*_without(self.detector.train_options, later), *later)

    def __str__(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return self.title or f"{self.name}, {self.arm}{seed}"


@dataclass(frozen=True, kw_only=True)
class Plan:
    """``on`` says which held-out frames the ``tests`` are rendered from."""

    profile: Profile
    tests: dict[str, Condition]
    jobs: list[BenchmarkJob]
    on: HeldOut = "test"
    ladder: Ladder | None = None

    @property
    def training_sets(self) -> list[str]:
        """The sets that training reads, the validation set among them."""
        names = dict.fromkeys(name for job in self.jobs for name in job.train_sets)
        return [*names, VAL_SET] if names else []

    def set_of(self, test: str) -> str:
        """The name of the set that a test scores."""
        if finished := self.tests[test].finished:
            return str(finished)
        return f"{'test' if self.on == 'test' else 'val'}-{test}"

    def notes(self) -> list[str]:
        """Warnings about the simulators that the profile itself defines."""
        own = {n: test.simulator for n, test in self.tests.items() if n in self.profile.simulators}
        for job in self.jobs:
            if job.recipe and job.recipe.turbulence and job.arm in self.profile.on_the_fly:
                own[f"arm {job.arm}"] = job.recipe.turbulence.simulator
        return [f"{name}: {note}" for name, one in own.items() if one for note in one.notes()]


def _without(options: tuple[str, ...], replacing: tuple[str, ...]) -> Iterator[str]:
    """An arm's option takes the place of the detector's, with its value."""

    def name_of(word: str) -> str:
        return word.partition("=")[0].removeprefix("--").removeprefix("no-")

    replaced, is_kept = {name_of(word) for word in replacing if word.startswith("--")}, True
    for word in options:
        if is_kept := name_of(word) not in replaced if word.startswith("--") else is_kept:
            yield word


def plan_from_profile(profile: Profile, on: HeldOut = "test") -> Plan:
    for plugin in profile.plugins:
        load_plugin(plugin)
    tests = conditions_of(profile)
    for condition in tests.values() if on == "validation" else ():
        if condition.finished and read_manifest(condition.finished).recipe.split != "val":
            raise TurbgenError(
                f"{condition.finished} does not hold validation frames, so --on validation cannot "
                "score it. Choose other sets with --tests."
            )
    jobs = [job for name in profile.detectors for job in _jobs(name, profile)]
    return Plan(profile=profile, tests=tests, jobs=jobs, on=on)


def _jobs(name: str, profile: Profile) -> list[BenchmarkJob]:
    detector = profile.detectors[name]
    recipes = arm_recipes(profile, detector)
    if not detector.trains:
        return [BenchmarkJob(name=name, detector=detector)]
    start = None
    if detector.start:
        start = BenchmarkJob(name=name, detector=detector, arm=START, recipe=ArmRecipe())
    jobs: dict[tuple[str, int], BenchmarkJob] = {}
    for arm, recipe in recipes.items():
        is_matched = detector.epochs and arm not in ("clean", "turbulent")
        for seed in profile.seeds:
            jobs[arm, seed] = BenchmarkJob(
                name=name,
                detector=detector,
                arm=arm,
                seed=seed,
                recipe=recipe,
                begins_from=start,
                as_long_as=jobs["turbulent", seed] if is_matched else None,
            )
    return [start, *jobs.values()] if start else list(jobs.values())
