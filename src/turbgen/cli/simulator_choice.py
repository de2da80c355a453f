"""Simulators from a preset or recipe and the parameters that a user set on top of it."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from turbgen.errors import TurbgenError
from turbgen.optics.cameras import CAMERAS, TABLE_3, ZERNIKE_DEFAULT
from turbgen.optics.checks import checked
from turbgen.simulators.geometric import STUDY_GAMMAS
from turbgen.simulators.recipes import simulator_from_recipe
from turbgen.simulators.stage import Stage

PRESETS = ("study", "literal", *CAMERAS)

_OPTICAL_NAMES = {"zernike", "p2s"}
_GEOMETRIC = ("sigma_d_px", "sigma_b_px")
_CAMERA = ("aperture_m", "wavelength_m", "range_m", "focal_length_m", "pixel_pitch_m")
_STRENGTHS = ("gamma", "cn2", "r0_m", "d_over_r0", "strength_range")
_OPTICAL = (*_CAMERA, "cn2", "r0_m", "d_over_r0", "strength_range", "grid_px")
_USED_BY = {
    "geometric": (*_GEOMETRIC, "gamma", "strength_range"),
    "zernike": _OPTICAL,
    "p2s": (*_OPTICAL, "p2s_model"),
}


def read_recipe(data: bytes, origin: str) -> dict[str, Any]:
    """Parse a recipe file."""
    try:
        recipe = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise TurbgenError(f"{origin} is not valid JSON: {error}") from error
    if not isinstance(recipe, dict) or recipe.get("name") not in list(_USED_BY):
        raise TurbgenError(f'{origin} is not a recipe: it needs a "name" of {", ".join(_USED_BY)}.')
    return recipe


@dataclass(frozen=True)
class SimulatorChoice:
    """The simulator options that were given, by their Python names."""

    given: dict[str, Any]

    def __post_init__(self) -> None:
        self._at_most_one(("preset", "recipe"))

    @property
    def sim(self) -> str | None:
        """The simulator that the recipe or preset is for, if it is for only one."""
        if "recipe" in self.given:
            return str(self.given["recipe"]["name"])
        return "geometric" if self.given.get("preset") == "literal" else None

    @property
    def only_geometric(self) -> bool:
        """Whether an option was given that only the geometric simulator takes."""
        return bool(self.given.keys() & {"gamma", *_GEOMETRIC})

    @property
    def fixes_optics(self) -> bool:
        """Whether nothing is left to the study's tables, which differ in range and strength."""
        has_strength = bool(self.given.keys() & set(_STRENGTHS))
        return self.given.get("preset") in CAMERAS or (has_strength and "range_m" in self.given)

    @property
    def label(self) -> str:
        """The preset's name while the camera is still that preset's, else ``custom``."""
        changed = self.given.keys() & {*_CAMERA, "recipe", "cn2"}
        return "custom" if changed else str(self.given.get("preset", "study"))

    def with_default_preset(self, preset: str) -> "SimulatorChoice":
        chosen = self.given.keys() & {"preset", "recipe"}
        return self if chosen else SimulatorChoice({**self.given, "preset": preset})

    def simulators(self, name: str, ladder: bool = False) -> list[Stage]:
        """One simulator for each strength given; with none, the study's four γ if ``ladder``."""
        given = {key: value for key, value in self.given.items() if key in _USED_BY[name]}
        # Beside another strength, a Cn² profile gives only the shape of the path.
        shaping = {"cn2"} if len(given.get("cn2", ())) > 1 and "r0_m" not in given else set()
        self._at_most_one(key for key in _STRENGTHS if key in given.keys() - shaping)
        recipe = self._start(name)
        strengths = given.get("gamma") or given.get("d_over_r0")
        if given.keys() & set(_STRENGTHS):
            recipe.pop("strength_range", None)
        elif name == "geometric" and ladder and "recipe" not in self.given:
            strengths = STUDY_GAMMAS
        for key in given.keys() & {*_GEOMETRIC, "grid_px", "strength_range"}:
            recipe[key] = given[key]
        if "p2s_model" in given:
            recipe.pop("model_sha256", None)
        if isinstance(recipe.get("optics"), dict):
            changes = {key: given[key] for key in (*_CAMERA, "cn2", "r0_m") if key in given}
            if strengths:
                # Stands in for the preset's strength, which the simulator might refuse.
                recipe["strength_range"] = [0, max(checked("D/r0", q, 0, 1e3) for q in strengths)]
            recipe["optics"] = _changed_optics(recipe["optics"], changes)
        simulator = simulator_from_recipe(recipe, given.get("p2s_model"))
        return [simulator.with_strength(each) for each in strengths] if strengths else [simulator]

    def check_used(self, names: Iterable[str]) -> None:
        """Refuse options that none of the named simulators would use."""
        names = list(names)
        used = {key for name in names for key in _USED_BY.get(name, ())}
        optical = _OPTICAL_NAMES & set(names)
        if self.sim in names or (self.sim in _OPTICAL_NAMES and optical):
            used |= {"recipe", "preset"}
        preset = self.given.get("preset")
        if preset == "study" or (preset in CAMERAS and optical):
            used.add("preset")
        if unused := [key for key in self.given if key not in used]:
            raise TurbgenError(
                f"{_flags(unused)} would have no effect on the {' or '.join(names)} simulator. "
                "Choose another with --sim, or leave that out."
            )
        if "strength_range" in self.given and "geometric" in names and optical:
            raise TurbgenError("--strength-range is γ or D/r0, not both. Choose one with --sim.")

    def _start(self, name: str) -> dict[str, Any]:
        preset = self.given.get("preset", "study")
        if "recipe" in self.given and self.sim == name:
            return dict(self.given["recipe"])
        if name == "geometric":
            literal = {"literal": True, "sigma_d_px": math.sqrt(5)}
            return {"name": name, **(literal if preset == "literal" else {})}
        optics = CAMERAS.get(preset, ZERNIKE_DEFAULT if name == "zernike" else TABLE_3)
        # A camera is the same camera for both optical simulators.
        other = self.given["recipe"] if self.sim in _OPTICAL_NAMES else {}
        shared = {key: other[key] for key in other.keys() & {"optics", "strength_range"}}
        return {"name": name, "optics": asdict(optics), "sharp_shifts": True, **shared}

    def _at_most_one(self, keys: Iterable[str]) -> None:
        if len(clash := [key for key in keys if key in self.given]) > 1:
            raise TurbgenError(f"{_flags(clash)} set the same thing. Give one of them.")


def _changed_optics(optics: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    if "cn2" in changes:
        optics = {**optics, "r0_m": None, "d_over_r0": None, "profile": None}
    elif "r0_m" in changes:
        slabs = optics.get("cn2")
        profile = slabs if isinstance(slabs, list | tuple) else optics.get("profile")
        optics = {**optics, "cn2": None, "d_over_r0": None, "profile": profile}
    changed = {**optics, **changes}
    new_focal_length = changed.get("focal_length_m") != optics.get("focal_length_m")
    if new_focal_length and not changed.get("pixel_pitch_m"):
        raise TurbgenError("--focal-length-m changes nothing without --pixel-pitch-m. Give both.")
    return changed


def _flags(keys: Iterable[str]) -> str:
    return " and ".join("--" + key.replace("_", "-") for key in keys)
