"""What a profile asks for: the sets to render, and a job for each detector, arm and seed."""

import warnings
from dataclasses import dataclass
from typing import Any

from turbgen.augment import Turbulence
from turbgen.benchmark.profile import Detector, Profile
from turbgen.benchmark.results import UNTRAINED, gamma_of_test
from turbgen.errors import TurbgenError
from turbgen.simulators import P2S, Geometric, Stage, simulator_from_recipe
from turbgen.simulators.geometric import AS_PRINTED, STUDY_GAMMAS
from turbgen.simulators.study import TEST_SIMULATORS, warnings_of

CLEAN_SET, VAL_SET = "train-clean", "val-clean"
GAMMA_SETS = tuple(f"train-gamma{gamma:g}" for gamma in STUDY_GAMMAS)
STUDY_ARMS = ("clean", "turbulent", "control")
ON_THE_FLY_ARMS = ("fly-geometric", "fly-p2s", "curriculum")
NAMED_TESTS = ("clean", "geometric", "zernike", "p2s", "literal")
GAMMA_TESTS = tuple("geometric" if gamma == 100 else f"gamma{gamma:g}" for gamma in STUDY_GAMMAS)


@dataclass(frozen=True, kw_only=True)
class Job:
    """Train one detector one way, unless it only predicts, and score it on every test set."""

    name: str
    detector: Detector
    arm: str
    seed: int | None
    train_sets: tuple[str, ...] = ()
    turbulence: dict[str, Any] | None = None
    simulator_revision: int | None = None

    @property
    def borrows_steps(self) -> bool:
        """Whether it trains for as many steps as the turbulent arm's epochs came to."""
        return bool(self.detector.epochs) and self.arm not in ("clean", "turbulent")

    @property
    def description(self) -> str:
        detector = self.detector
        if not detector.trains:
            return f"{detector.weights}, as it is"
        length = f"{detector.steps} steps" if detector.steps else f"{detector.epochs} epochs"
        if self.borrows_steps:
            length = "the turbulent arm's steps"
        on_the_fly = " with on-the-fly turbulence" if self.turbulence else ""
        return (
            f"{length} from {detector.weights} weights, on {', '.join(self.train_sets)}{on_the_fly}"
        )

    def __str__(self) -> str:
        return f"{self.name}, {self.arm}" + ("" if self.seed is None else f", seed {self.seed}")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """``tests`` maps the name of each test to its simulator, which is None for the clean one."""

    profile: Profile
    tests: dict[str, Stage | None]
    jobs: list[Job]
    notes: list[str]

    @property
    def trains(self) -> bool:
        return any(job.train_sets for job in self.jobs)

    @property
    def train_simulators(self) -> list[Stage]:
        is_needed = any(job.arm == "turbulent" for job in self.jobs)
        return [Geometric(gamma=gamma) for gamma in STUDY_GAMMAS if is_needed]

    @property
    def set_names(self) -> list[str]:
        training = dict.fromkeys(name for job in self.jobs for name in job.train_sets)
        validation = [VAL_SET] if training else []
        return [*training, *validation, *(f"test-{name}" for name in self.tests)]

    def turbulent_arm_of(self, job: Job) -> Job:
        key = job.name, "turbulent", job.seed
        return next(other for other in self.jobs if (other.name, other.arm, other.seed) == key)


def plan_from_profile(profile: Profile) -> Plan:
    for name in profile.simulators:
        if name in NAMED_TESTS or gamma_of_test(name) is not None:
            raise TurbgenError(f"The test set {name!r} is built in. Rename [simulators.{name}].")
    for name in profile.on_the_fly:
        if name in (*STUDY_ARMS, *ON_THE_FLY_ARMS, UNTRAINED):
            raise TurbgenError(f"The arm {name!r} is built in. Rename [on_the_fly.{name}].")
    specs = {arm: _spec(arm, profile) for arm in profile.arms if arm not in STUDY_ARMS}
    with warnings.catch_warnings(action="ignore"):  # The same text is in the plan's notes.
        on_the_fly = {arm: Turbulence.from_recipe(spec).simulator for arm, spec in specs.items()}
    jobs = []
    for name, detector in profile.detectors.items():
        if not detector.trains:
            jobs.append(Job(name=name, detector=detector, arm=UNTRAINED, seed=None))
            continue
        jobs += [
            Job(
                name=name,
                detector=detector,
                arm=arm,
                seed=seed,
                train_sets=(CLEAN_SET, *(GAMMA_SETS if arm == "turbulent" else ())),
                turbulence=specs.get(arm),
                simulator_revision=on_the_fly[arm].revision if arm in specs else None,
            )
            for arm in _arms(profile.arms, detector)
            for seed in dict.fromkeys(profile.seeds)
        ]
    names = ("geometric" if gamma_of_test(name) == 100 else name for name in profile.tests)
    tests = {name: _test_simulator(name, profile) for name in names}
    simulators = {f"test-{name}": each for name, each in tests.items() if each} | on_the_fly
    notes = [f"{name}: {note}" for name, each in simulators.items() for note in warnings_of(each)]
    return Plan(profile=profile, tests=tests, jobs=jobs, notes=notes)


def _arms(asked: tuple[str, ...], detector: Detector) -> list[str]:
    arms = set(asked)
    if detector.steps and "control" in arms:
        # Every arm takes the same steps, so the clean arm is the control.
        arms = arms - {"control"} | {"clean"}
    if detector.epochs and arms - {"clean", "turbulent"}:
        # The turbulent arm sets their steps, and the control is their baseline.
        arms |= {"turbulent", "control"}
    return [arm for arm in dict.fromkeys([*STUDY_ARMS, *asked]) if arm in arms]


def _spec(arm: str, profile: Profile) -> dict[str, Any]:
    """The built-in arms mirror the turbulent one: four frames in five, at γ from 25 to 150."""
    if arm in profile.on_the_fly:
        return profile.on_the_fly[arm]
    if arm not in ON_THE_FLY_ARMS:
        known = ", ".join([*STUDY_ARMS, *ON_THE_FLY_ARMS, *profile.on_the_fly])
        raise TurbgenError(f"There is no arm {arm!r}. The arms are {known}.")
    simulator = P2S() if arm == "fly-p2s" else Geometric()
    return {
        "simulator": simulator.recipe(),
        "p": 0.8,
        "strength": [0.25 * simulator.strength, 1.5 * simulator.strength],
        "curriculum": {"start": 0.0, "end": 1.0, "ramp": 0.75} if arm == "curriculum" else None,
    }


def _test_simulator(name: str, profile: Profile) -> Stage | None:
    if name == "clean":
        return None
    if (gamma := gamma_of_test(name)) is not None:
        return Geometric(gamma=gamma)
    if name == "literal":
        return AS_PRINTED
    if name in NAMED_TESTS:
        return TEST_SIMULATORS[name]
    if name in profile.simulators:
        return simulator_from_recipe(profile.simulators[name])
    known = ", ".join([*NAMED_TESTS, "gamma50 (or any γ)", *profile.simulators])
    raise TurbgenError(f"There is no test set {name!r}. The test sets are {known}.")
