"""The conditions that models are scored under. Each is one test set."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from turbgen.benchmark.profile import Profile
from turbgen.errors import TurbgenError
from turbgen.optics.cameras import TABLE_2
from turbgen.sets.manifest import read_manifest
from turbgen.sets.recipe import Boxes
from turbgen.simulators import Geometric, Stage, Zernike, simulator_from_recipe
from turbgen.simulators.geometric import AS_PRINTED, STUDY_GAMMAS
from turbgen.simulators.presets import CAMERA_TEST
from turbgen.simulators.study import TEST_SIMULATORS

STUDY_TESTS = ("clean", *TEST_SIMULATORS)
GAMMA_TESTS = tuple(f"gamma{gamma:g}" for gamma in STUDY_GAMMAS)
_NAMED = {
    "zernike": ("Zernike", TEST_SIMULATORS["zernike"]),
    "p2s": ("P2S", TEST_SIMULATORS["p2s"]),
    "camera": ("Camera", CAMERA_TEST),
    "table2": ("Zernike as printed", Zernike(TABLE_2)),
    "literal": ("Geometric as printed", AS_PRINTED),
}


@dataclass(frozen=True, kw_only=True)
class Condition:
    """The held-out frames through ``simulator``, which is None if clean; or a ``finished`` set.

    ``position`` places it on the axes of curves, such as ``{"γ": 50}``.
    """

    label: str
    simulator: Stage | None = None
    boxes: Boxes = "follow"
    finished: Path | None = None
    position: dict[str, float] = field(default_factory=dict)


def has_video(conditions: Iterable[Condition]) -> bool:
    """The clean set must then be in the same greys as the filmed ones."""
    return any(each.simulator and each.simulator.fps for each in conditions)


def names_of_tests(profile: Profile) -> tuple[str, ...]:
    """Those to render. Finished sets take the place of the default ones."""
    return profile.tests or (() if profile.test_sets else STUDY_TESTS)


def conditions_of(profile: Profile) -> dict[str, Condition]:
    for name in profile.simulators:
        if name == "clean" or name in _NAMED or _gamma(name) is not None:
            raise TurbgenError(f"The test set {name!r} is built in. Rename [simulators.{name}].")
        _rendered(name, profile)  # Even if unused: a key added at the end of a file lands in it.
    names = ("geometric" if _gamma(name) == 100 else name for name in names_of_tests(profile))
    conditions = {name: _rendered(name, profile) for name in names}
    for folder in dict.fromkeys(map(Path, profile.test_sets)):
        read_manifest(folder)
        # The report takes a built-in name for the built-in set.
        is_taken = folder.name in (*STUDY_TESTS, *_NAMED, *conditions)
        name = f"{folder.parent.name}-{folder.name}" if is_taken else folder.name
        if name in conditions:
            raise TurbgenError(f"Two test sets would be called {name!r}. Rename {folder}.")
        conditions[name] = Condition(label=name, finished=folder)
    return conditions


def _rendered(name: str, profile: Profile) -> Condition:
    if name == "clean":
        return Condition(label="Clean", position={"γ": 0})
    if (gamma := _gamma(name)) is not None:
        label, simulator = f"Geometric, γ = {gamma:g}", Geometric(gamma=gamma)
        return Condition(
            label=label, simulator=simulator, boxes=profile.boxes, position={"γ": gamma}
        )
    if name in _NAMED:
        boxes = "follow" if name == "camera" else profile.boxes
        return Condition(label=_NAMED[name][0], simulator=_NAMED[name][1], boxes=boxes)
    if name in profile.simulators:
        stage = simulator_from_recipe(profile.simulators[name])
        return Condition(label=name, simulator=stage, boxes=profile.boxes)
    known = ", ".join(["clean", "geometric", *_NAMED, "gamma50 (or any γ)", *profile.simulators])
    raise TurbgenError(
        f"There is no test set {name!r}. The test sets are {known}. Give a finished set's folder "
        "as --test-set."
    )


def _gamma(name: str) -> float | None:
    if found := re.fullmatch(r"gamma(\d+(\.\d+)?)", name):
        return float(found[1])
    return 100.0 if name == "geometric" else None
