"""Simulators from a preset or recipe and the parameters that a user set on top of it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

from turbgen.errors import TurbgenError
from turbgen.optics.cameras import CAMERAS, LONG_RANGE, STAND_IN
from turbgen.optics.checks import checked
from turbgen.simulators import P2S, Chain, Geometric, Optics, Sensor, Stage, Zernike, presets
from turbgen.simulators.geometric import AS_PRINTED, STUDY_GAMMAS
from turbgen.simulators.parameters import build, parameters_of
from turbgen.simulators.range import optics_of, source_range_from_m_per_px
from turbgen.simulators.recipes import simulator_from_recipe
from turbgen.simulators.registry import stage_class
from turbgen.simulators.study import TEST_SIMULATORS

PRESETS = ("study", "literal", *CAMERAS, "recommended")

_OPTICAL_SIMULATORS = {"zernike": Zernike, "p2s": P2S}
_TABLES = ("study", "table2", "table3", "flir-tau2")
"""Presets whose strength belongs to the study's tables, not to any air that a user has."""
_GEOMETRIC = ("sigma_d_px", "sigma_b_px", "correlation_time_s")
_CAMERA = ("aperture_m", "wavelength_m", "range_m", "focal_length_m", "pixel_pitch_m")
_AIR = ("cn2_profile", "r0_m", "outer_scale_m")
_OPTICAL = ("grid_px", "diffraction", "wind_m_s", "wind_direction_deg", "exposure_s")
_STRENGTHS = ("gamma", "cn2", "cn2_profile", "r0_m", "d_over_r0", "strength", "strength_range")
_IN_TIME = ("correlation_time_s", "wind_m_s", "wind_direction_deg")
_SENSOR = tuple(field.name for field in fields(Sensor))
_NOISES = (("noise_grey", "noise_bits"), ("netd_k", "grey_per_k"))
_SOURCE_RANGE = ("source_range_m", "source_m_per_px")
_LENS = ("aperture_m", "wavelength_m", "pixel_pitch_m")
_OWN_LENS = (*_LENS, "focal_length_m")
_NEED_REAL_OPTICS = ("range_m", "cn2", "cn2_profile", "r0_m", *_SOURCE_RANGE)
_RANGE = (*_SOURCE_RANGE, "extinction_per_km", "source_haze_m")
_OF_ANY = ("strength_range", "fps", "stage", "sensor", *_SENSOR, *_RANGE)
_ZERNIKE = (*_OF_ANY, *_CAMERA, *_AIR, *_OPTICAL, "cn2", "d_over_r0")
_USED_BY = {
    "clean": ("fps",),
    "geometric": (*_OF_ANY, *_GEOMETRIC, "gamma"),
    "zernike": _ZERNIKE,
    "p2s": (*_ZERNIKE, "p2s_model"),
}
_USED_BY_OTHERS = (*_OF_ANY, "strength")


@dataclass(frozen=True)
class SimulatorChoice:
    """The simulator options that were given, by their Python names.

    A command that ``has_frames`` of the user's must know whether they hold the lens's blur.
    """

    given: dict[str, Any]
    has_frames: bool = True

    def __post_init__(self) -> None:
        self._at_most_one(("preset", "recipe"))
        self._at_most_one(_SOURCE_RANGE)
        if self.given.get("sensor") is False and (stated := self._among(_SENSOR)):
            raise TurbgenError(f"{_flags(stated)} would have no effect with --no-sensor.")
        if self._among(_NEED_REAL_OPTICS) and self._has_stand_in_camera:
            raise TurbgenError(
                "The recipe has the stand-in camera that `calibrate` fits to unknown optics, for "
                "which ranges, Cn² and r0 mean nothing. Vary --d-over-r0, or calibrate again with "
                "your optics. If this is your real lens, state it with --aperture-m."
            )

    @property
    def sim(self) -> str | None:
        """The simulator that the recipe or preset is for, if it is for only one."""
        if self._recipes:
            return str(self._recipes[0]["name"])
        return "geometric" if self._preset == "literal" else None

    @property
    def only_geometric(self) -> bool:
        """Whether an option was given that only the geometric simulator takes."""
        return bool(self._among(("gamma", *_GEOMETRIC)))

    @property
    def fixes_optics(self) -> bool:
        """Whether nothing is left to the study's tables, which differ in range and strength."""
        has_strength = bool(self._among(_STRENGTHS))
        return self._preset in CAMERAS or (has_strength and "range_m" in self.given)

    @property
    def label(self) -> str:
        """The preset's name while the camera is still that preset's, else ``custom``."""
        return "custom" if self._among((*_CAMERA, "recipe", "cn2", "cn2_profile")) else self._preset

    def with_default_preset(self, preset: str) -> "SimulatorChoice":
        chosen = self._among(("preset", "recipe", "aperture_m", "wavelength_m"))
        return self if chosen else replace(self, given={**self.given, "preset": preset})

    def with_default_fps(self, fps: float | None) -> "SimulatorChoice":
        return replace(self, given={"fps": float(fps)} | self.given) if fps else self

    @property
    def fps(self) -> float | None:
        """As given, or else the recipe's. 0 stands for stills."""
        rates = (recipe.get("fps") for recipe in self._all_recipes)
        return self.given.get("fps", next(filter(None, rates), None))

    @property
    def leaves_air_open(self) -> bool:
        """Whether only what comes after the air is chosen."""
        return self.given.keys() <= {"stage", "sensor", *_SENSOR}

    @property
    def knows_frames(self) -> bool:
        """Whether an option or the recipe says if frames hold the lens's blur."""
        is_stated = any("diffraction" in recipe for recipe in self._all_recipes)
        return is_stated or bool(self._among(("diffraction", "source_m_per_px")))

    def simulators(self, name: str, ladder: bool = False) -> list[Stage]:
        """``atmospheres``, each between the stages that come before and after it."""
        later = self.later_stages(name)
        lists = [[*self._range(each), each, *later] for each in self.atmospheres(name, ladder)]
        chains = [Chain(stages) if len(stages) > 1 else stages[0] for stages in lists]
        return [c.filmed_at(self.fps or None) for c in chains] if "fps" in self.given else chains

    def atmospheres(self, name: str, ladder: bool = False) -> list[Stage]:
        """One simulator for each strength given; with none, the study's four γ if ``ladder``."""
        used = _USED_BY.get(name, _USED_BY_OTHERS)
        given = {key: value for key, value in self.given.items() if key in used}
        # Beside a strength that has no shape of its own, a profile gives only the path's.
        shaping = set() if "cn2" in given else {"cn2_profile"}
        self._at_most_one(key for key in _STRENGTHS if key in given.keys() - shaping)
        recipe = self._start(name)
        strengths = given.get("gamma") or given.get("d_over_r0") or given.get("strength")
        if given.keys() & set(_STRENGTHS):
            recipe.pop("strength_range", None)
        elif name == "geometric" and ladder and "recipe" not in self.given:
            strengths = STUDY_GAMMAS
        recipe |= {k: given[k] for k in (*_GEOMETRIC, *_OPTICAL, "strength_range") if k in given}
        if name in TEST_SIMULATORS and "fps" in given:
            recipe["fps"] = given["fps"] or None
        is_in_time = recipe.get("fps") or recipe.get("exposure_s")
        if (timed := [key for key in _IN_TIME if key in given]) and not is_in_time:
            raise TurbgenError(f"{_flags(timed)} would have no effect on stills. Give --fps too.")
        if "p2s_model" in given:
            recipe.pop("model_sha256", None)
        if _has_optics(recipe) and name not in _OPTICAL_SIMULATORS:
            answer = self.given.get("diffraction")
            recipe = _with_diffraction(recipe, answer, self._needs_lens_blur or None)
        recipes = [recipe]
        if name in _OPTICAL_SIMULATORS and isinstance(recipe.get("optics"), dict):
            self._refuse_borrowed_optics()
            if recipe.get("diffraction") is None and self._needs_lens_blur:
                recipe["diffraction"] = True
            if strengths:
                # Stands in for the preset's strength, which the simulator might refuse.
                recipe["strength_range"] = [0, max(checked("D/r0", q, 0, 1e3) for q in strengths)]
            changes = {key: given[key] for key in (*_CAMERA, *_AIR) if key in given}
            steps = [changes | {"cn2": cn2} for cn2 in given.get("cn2", ())] or [changes]
            recipes = [recipe | {"optics": _changed(recipe["optics"], step)} for step in steps]
        built = [simulator_from_recipe(each, self.given.get("p2s_model")) for each in recipes]
        return [built[0].with_strength(each) for each in strengths] if strengths else built

    def affected(self) -> list[str]:
        """The simulators that would use every option, or all if there are none."""
        names = []
        for name in dict.fromkeys(filter(None, (*TEST_SIMULATORS, self.sim))):
            with suppress(TurbgenError):
                self.check_used([name])
                names.append(name)
        return names or list(TEST_SIMULATORS)

    def check_used(self, names: Iterable[str]) -> None:
        """Refuse options that none of the named simulators would use."""
        names = list(names)
        for name in set(names) - _USED_BY.keys():
            stage_class(name)
        used = {key for name in names for key in _USED_BY.get(name, _USED_BY_OTHERS)}
        optical = _OPTICAL_SIMULATORS.keys() & names
        if self.sim in names or (self.sim in _OPTICAL_SIMULATORS and optical):
            used |= {"recipe", "preset"}
        if self._preset == "study" or (self._preset in CAMERAS and optical):
            used.add("preset")
        if self.sim in set(names) - _USED_BY.keys():  # A mixture may hold P2S.
            used |= {"p2s_model", "diffraction"} if _has_optics(self._recipes) else set()
        if self._has_range and "source_range_m" in used:
            used.add("range_m")
        unused = ["no_" * (v is False) + key for key, v in self.given.items() if key not in used]
        if unused:
            raise TurbgenError(
                f"{_flags(unused)} would have no effect on the {' or '.join(names)} simulator. "
                "Choose another with --sim, or leave that out."
            )
        if "strength_range" in self.given and "geometric" in names and optical:
            raise TurbgenError("--strength-range is γ or D/r0, not both. Choose one with --sim.")

    @property
    def _preset(self) -> str:
        return str(self.given.get("preset", "study"))

    @property
    def _recipes(self) -> list[dict[str, Any]]:
        """Of the atmosphere and each stage after it, if a recipe was chosen."""
        return self._all_recipes[bool(self._range_recipe) :]

    @property
    def _range_recipe(self) -> dict[str, Any]:
        """Of a range stage that stands before the recipe's atmosphere."""
        names = [recipe["name"] for recipe in self._all_recipes]
        return self._all_recipes[0] if names[:1] == ["range"] and names[1:] else {}

    @property
    def _has_range(self) -> bool:
        return bool(self._range_recipe or self._among(_SOURCE_RANGE))

    @property
    def _needs_lens_blur(self) -> bool:
        """Whether the frames, if there are any, cannot have come from this camera."""
        is_imaginary = CAMERAS.get(self._preset) in LONG_RANGE and not self._among(_OWN_LENS)
        is_other = is_imaginary or "source_m_per_px" in self.given or not self.has_frames
        return is_other and not self._has_stand_in_camera

    @property
    def _has_stand_in_camera(self) -> bool:
        return not self._among(_LENS) and any(
            isinstance(optics := recipe.get("optics"), dict)
            and all(optics.get(key) == getattr(STAND_IN, key) for key in _LENS)
            for recipe in self._all_recipes
        )

    @property
    def _all_recipes(self) -> list[dict[str, Any]]:
        is_preset = self._preset == "recommended"
        recipe = presets.RECOMMENDED.recipe() if is_preset else self.given.get("recipe")
        return recipe.get("stages", [recipe]) if recipe else []

    def _follows_recipe(self, name: str) -> bool:
        """A camera is the same camera for both optical simulators."""
        return self.sim == name or {self.sim, name} == set(_OPTICAL_SIMULATORS)

    def _start(self, name: str) -> dict[str, Any]:
        if self._recipes and self._follows_recipe(name):
            recipe = self._recipes[0] | {"name": name}
            if self.sim != name:
                recipe.pop("model_sha256", None)
                recipe.pop("grid_px", None)
            return recipe
        if name == "geometric":
            return (AS_PRINTED if self._preset == "literal" else Geometric()).recipe()
        if name not in _OPTICAL_SIMULATORS:
            return {"name": name}
        optics = CAMERAS.get(self._preset) or _OPTICAL_SIMULATORS[name]().optics
        return {"name": name, "optics": parameters_of(optics)}

    def _range(self, atmosphere: Stage) -> list[Stage]:
        if not self._has_range:
            if hazy := self._among(_RANGE):
                raise TurbgenError(
                    f"{_flags(hazy)} needs the size of the source's targets. Give "
                    "--source-range-m or --source-m-per-px too."
                )
            return []
        optics = optics_of(atmosphere)
        recipe: dict[str, Any] = {"range_m": optics.range_m} if optics else {}
        recipe |= self._range_recipe or {"name": "range"}
        if optics and self._among(_OWN_LENS) and not self._among(_SOURCE_RANGE):
            recipe |= self._range_for_other_lens(optics)
        recipe |= {key: self.given[key] for key in self._among(("range_m", *_RANGE))}
        if (m_per_px := recipe.pop("source_m_per_px", None)) is not None:
            recipe["source_range_m"] = source_range_from_m_per_px(m_per_px, atmosphere)
            recipe.setdefault("source_haze_m", 0)
        if "range_m" not in recipe:
            raise TurbgenError("Give --range-m too: the range at which to show the targets.")
        return [simulator_from_recipe(recipe)]

    def _range_for_other_lens(self, optics: Optics) -> dict[str, Any]:
        """A longer lens sees the source's targets at their size from farther away."""
        source_m = checked("source_range_m", self._range_recipe.get("source_range_m"), 1e-3, 1e6)
        old = build(Optics, self._recipes[0].get("optics", parameters_of(optics)))
        return {
            "source_m_per_px": source_m * old.pixel_angle_rad,
            "source_haze_m": self._range_recipe.get("source_haze_m", source_m),
        }

    def later_stages(self, name: str) -> list[Stage]:
        recipes = self._recipes[1:] if self._follows_recipe(name) else []
        recipes = [*recipes, *self.given.get("stage", ())]
        stated = {key: self.given[key] for key in self._among(_SENSOR)}
        # A real camera adds its noise after the air has blurred. The study's sets have none.
        is_camera = self._preset in CAMERAS.keys() - {"table2", "table3"} or self._among(_CAMERA)
        by_default = is_camera and name in _OPTICAL_SIMULATORS and not self._recipes
        by_default = by_default or bool(self._among(_SOURCE_RANGE))
        sensors = [recipe for recipe in recipes if _is_sensor(recipe)]
        if self.given.get("sensor") is False:
            recipes = [recipe for recipe in recipes if recipe not in sensors]
        elif not sensors and (by_default or stated or "sensor" in self.given):
            recipes.append({"name": "sensor"})
        return [simulator_from_recipe(_with_sensor(recipe, stated)) for recipe in recipes]

    def _refuse_borrowed_optics(self) -> None:
        if self._recipes or self._preset not in _TABLES or not self._among(_CAMERA):
            return
        wanted = []
        if self._preset == "study" and self._among(("aperture_m", "wavelength_m")):
            wanted = ["aperture_m", "wavelength_m", "range_m"]
            wanted += ["focal_length_m"] * ("pixel_pitch_m" in self.given)
        if lacking := [key for key in wanted if key not in self.given]:
            raise TurbgenError(
                f"Your camera also needs {_flags(lacking)}. Or start from a --preset."
            )
        if not self._among(_STRENGTHS):
            raise TurbgenError(
                "Your camera needs a strength of turbulence: --cn2 (such as 1e-14 on a mild day "
                "and 1e-13 on a hot one), --cn2-profile, --r0-m, --d-over-r0 or --strength-range."
            )

    def _among(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if key in self.given]

    def _at_most_one(self, keys: Iterable[str]) -> None:
        if len(clash := self._among(keys)) > 1:
            raise TurbgenError(f"{_flags(clash)} set the same thing. Give one of them.")


def _is_sensor(recipe: dict[str, Any]) -> bool:
    """A mixture that gives some frames a sensor, and leaves the rest, counts as one."""
    names = [option.get("name") for option in _options(recipe) or [recipe]]
    return "sensor" in names and all(name in ("sensor", "clean") for name in names)


def _with_sensor(recipe: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    if not _is_sensor(recipe):
        return recipe
    if options := _options(recipe):
        return recipe | {"options": [_with_sensor(option, stated) for option in options]}
    # Noise that is stated in one way replaces the recipe's, in whichever way that was stated.
    for own, other in (_NOISES, _NOISES[::-1]):
        if own[0] in stated:
            recipe = {k: v for k, v in recipe.items() if k not in (*other, "noise_bits")}
    return recipe | stated


def _options(recipe: dict[str, Any]) -> list[dict[str, Any]]:
    options = recipe.get("options") if recipe.get("name") == "one-of" else None
    is_sound = isinstance(options, list) and all(isinstance(each, dict) for each in options)
    return recipe["options"] if is_sound else []


def _has_optics(recipe: object) -> bool:
    return '"optics":' in json.dumps(recipe)


def _with_diffraction(recipe: Any, given: bool | None, default: bool | None) -> Any:
    """For every lens in a mixture, at any depth."""
    if isinstance(recipe, list):
        return [_with_diffraction(each, given, default) for each in recipe]
    if not isinstance(recipe, dict):
        return recipe
    if "optics" in recipe:
        return {"diffraction": default} | recipe | ({} if given is None else {"diffraction": given})
    return {key: _with_diffraction(each, given, default) for key, each in recipe.items()}


def _changed(optics: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    changes = dict(changes)
    if "cn2_profile" in changes:
        changes["profile" if "r0_m" in changes else "cn2"] = changes.pop("cn2_profile")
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
