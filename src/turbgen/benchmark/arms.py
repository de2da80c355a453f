"""The ways of training that a benchmark compares."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

from turbgen.augment import Turbulence
from turbgen.augment.recipes import AVERAGE_WITH_START, blur_control, recommended
from turbgen.benchmark.profile import ArmSettings, DetectorSettings, Profile
from turbgen.benchmark.results import START, UNTRAINED
from turbgen.errors import TurbgenError
from turbgen.simulators import P2S, Geometric
from turbgen.simulators.geometric import STUDY_GAMMAS

CLEAN_SET, VAL_SET = "train-clean", "val-clean"
GAMMA_SETS = tuple(f"train-gamma{gamma:g}" for gamma in STUDY_GAMMAS)
STUDY_ARMS = ("clean", "turbulent", "control")
AVERAGED_ARMS = {"blur": blur_control, "recommended": recommended}
ON_THE_FLY_ARMS = ("fly-geometric", "fly-p2s", "curriculum")
BUILT_IN_ARMS = (*STUDY_ARMS, *AVERAGED_ARMS, *ON_THE_FLY_ARMS)


@dataclass(frozen=True, kw_only=True)
class ArmRecipe:
    """What an arm trains on, and what it adds to the detector's own options."""

    train_sets: tuple[str, ...] = (CLEAN_SET,)
    turbulence: Turbulence | None = None
    train_options: tuple[str, ...] = ()
    average_with_start: float = 0.0


def arm_recipes(profile: Profile, detector: DetectorSettings) -> dict[str, ArmRecipe]:
    """The arms that ``detector`` is trained in: those asked for, and those that they need."""
    _check_names(profile)
    arms = set(profile.arms)
    if detector.steps and "control" in arms:
        # Every arm takes the same steps, so the clean arm is the control.
        arms = arms - {"control"} | {"clean"}
    if detector.epochs and arms - {"clean", "turbulent"}:
        # The turbulent arm sets their steps, and the control is their baseline.
        arms |= {"turbulent", "control"}
    # Unused tables are checked too: a key that is added at the end of a file lands in one.
    in_order = dict.fromkeys([*STUDY_ARMS, *profile.arms, *profile.on_the_fly])
    recipes = {arm: _recipe(arm, profile, detector) for arm in in_order}
    return {arm: recipe for arm, recipe in recipes.items() if arm in arms}


def _check_names(profile: Profile) -> None:
    taken = (*BUILT_IN_ARMS, START, UNTRAINED)
    for name in profile.on_the_fly:
        if name in taken:
            raise TurbgenError(f"The arm {name!r} is built in. Rename [on_the_fly.{name}].")
    originals = [*BUILT_IN_ARMS, *profile.on_the_fly]
    for name, settings in profile.arm.items():
        if settings.like and (name in taken or name in originals):
            raise TurbgenError(f"There is already an arm {name!r}. Rename [arm.{name}].")
        if (settings.like or name) not in originals:
            raise TurbgenError(
                f"[arm.{name}] needs `like`, the arm whose frames it trains on: "
                f"one of {', '.join(originals)}."
            )
    for name in profile.arms:
        if name not in (known := dict.fromkeys([*originals, *profile.arm])):
            raise TurbgenError(f"There is no arm {name!r}. The arms are {', '.join(known)}.")


def _recipe(arm: str, profile: Profile, detector: DetectorSettings) -> ArmRecipe:
    settings = profile.arm.get(arm, ArmSettings())
    original = settings.like or arm
    with warnings.catch_warnings(action="ignore"):  # The plan has the same text among its notes.
        if original in STUDY_ARMS:
            recipe = ArmRecipe(train_sets=(CLEAN_SET, *GAMMA_SETS * (original == "turbulent")))
        elif original in AVERAGED_ARMS:
            share = AVERAGE_WITH_START if detector.start else 0.0
            recipe = ArmRecipe(turbulence=AVERAGED_ARMS[original](), average_with_start=share)
        else:
            given = profile.on_the_fly.get(original)
            spec = {"boxes": profile.boxes} | (
                _like_the_study(original) if given is None else given
            )
            recipe = ArmRecipe(turbulence=Turbulence.from_recipe(spec))
    if settings.average_with_start is not None:
        recipe = replace(recipe, average_with_start=settings.average_with_start)
    return replace(recipe, train_options=settings.train_options)


def _like_the_study(arm: str) -> dict[str, Any]:
    """These mirror the turbulent arm: four frames in five, at γ from 25 to 150."""
    simulator = P2S() if arm == "fly-p2s" else Geometric()
    return {
        "simulator": simulator.recipe(),
        "p": 0.8,
        "strength": [0.25 * simulator.strength, 1.5 * simulator.strength],
        "curriculum": {"start": 0.0, "end": 1.0, "ramp": 0.75} if arm == "curriculum" else None,
    }
