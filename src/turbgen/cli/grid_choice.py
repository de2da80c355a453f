"""The ranges and strengths that `sweep` and `harden` were given, each as a simulator."""

import math
import re
from itertools import product
from typing import Any

from turbgen.benchmark.grid import AXES, Grid, GridPoint, Position, position_label
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.errors import TurbgenError
from turbgen.simulators import Stage, at_range
from turbgen.simulators.optical import UnknownBlurError
from turbgen.simulators.registry import stage_class

MOST_POINTS = 60
DEFAULT_CAMERA = "long-range-mwir"
DEFAULT_MULTIPLES = (0.25, 0.5, 1, 1.5, 2, 3)
"""Of the simulator's own strength, for a sweep that names no ladder."""
KEEP_THEIR_SIZE = (
    "Targets keep their size at every range, because the source's own range is not given. Only "
    "the turbulence changes. Give --source-range-m or --source-m-per-px to shrink them too."
)
_LADDERS = ("cn2", "d_over_r0", "gamma", "strength")
_SINGLE_STRENGTHS = ("cn2_profile", "r0_m", "strength_range")
_OWN_CAMERA = {"recipe", "preset", "aperture_m", "wavelength_m"}
_OPTICAL = ("p2s", "zernike")


def chosen_grid(
    choice: SimulatorChoice, sim: str | None, ranges: tuple[float, ...], *, as_ladder: bool
) -> Grid:
    """With ``as_ladder``, a lone camera becomes a ladder of strengths around its own."""
    is_optical = bool(choice.given.keys() & (_OWN_CAMERA | {"cn2", "d_over_r0", "r0_m"}))
    name = sim or choice.sim or ("p2s" if is_optical and not choice.only_geometric else "geometric")
    given, notes = dict(choice.given), []
    _refuse_calm_recipe(given)
    if name == "geometric" and not (sim or choice.sim or choice.only_geometric):
        notes.append("No camera is given, so the geometric simulator renders the turbulence.")
    if name in _OPTICAL and not given.keys() & _OWN_CAMERA:
        if ranges or given.keys() & {"cn2", "cn2_profile", "r0_m"}:
            raise TurbgenError(
                "What a range or a Cn² does depends on the camera. Give yours as --recipe or with "
                f"--aperture-m and --wavelength-m, or take one such as --preset {DEFAULT_CAMERA}."
            )
        given["preset"] = DEFAULT_CAMERA
        notes.append(f"No camera is given, so the optics are those of --preset {DEFAULT_CAMERA}.")
    if ranges and name == "geometric" and not (given.keys() & {"recipe", "source_range_m"}):
        raise TurbgenError(
            f"A range needs a camera, such as --recipe FILE or --preset {DEFAULT_CAMERA}, or the "
            "--source-range-m from which targets shrink."
        )
    SimulatorChoice(given | ({"range_m": ranges[0]} if ranges else {})).check_used([name])

    ladders = {key: given.pop(key) for key in _LADDERS if key in given}
    axes = {
        key: _checked(key, each) for key, each in ({"range_m": ranges} | ladders).items() if each
    }
    if as_ladder and not ladders and len(ranges) < 2:
        axes |= _default_ladder(given, name, {"range_m": ranges[0]} if ranges else {})
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise TurbgenError(f"These options make {count:,} steps. Give at most {MOST_POINTS}.")
    positions = [dict(zip(axes, at[::-1], strict=True)) for at in product(*reversed(axes.values()))]
    points = [GridPoint(position, _simulator(given, name, position)) for position in positions]
    if "range_m" in axes and not points[0].shrinks:
        notes.append(KEEP_THEIR_SIZE)
    return Grid(points, [*notes, *_notes_on_points(points, name)])


def _refuse_calm_recipe(given: dict[str, Any]) -> None:
    """`calibrate` writes one for a clip that shows no turbulence."""
    if "recipe" not in given:
        return
    stages = given["recipe"].get("stages", [given["recipe"]])
    if not any(stage_class(stage["name"]).is_atmosphere for stage in stages):
        raise TurbgenError(
            "The recipe holds no turbulence. Calibrate on a clip that shows some, or give a "
            f"camera in its place, such as --preset {DEFAULT_CAMERA}."
        )


def _checked(axis: str, values: tuple[float, ...]) -> list[float]:
    for value in values:
        if not 0 < value < math.inf:
            remedy = "Give metres" if axis == "range_m" else "A sweep adds no turbulence by itself"
            flag = "--" + axis.replace("_", "-")
            raise TurbgenError(f"{flag} takes numbers above 0, not {value:g}. {remedy}.")
    return sorted(set(values))


def _default_ladder(given: dict[str, Any], name: str, at: Position) -> dict[str, list[float]]:
    own = _simulator(given, name, at).strength
    for key in ("r0_m", "strength_range"):
        given.pop(key, None)
    axis = "d_over_r0" if name in _OPTICAL else "gamma" if name == "geometric" else "strength"
    if own <= 0:
        raise TurbgenError(f"This has no turbulence to scale. Give values of {AXES[axis].name}.")
    return {axis: [float(f"{own * multiple:.3g}") for multiple in DEFAULT_MULTIPLES]}


def _simulator(given: dict[str, Any], name: str, position: Position) -> Stage:
    """Zernike renders the same optics as P2S, and reaches beyond the strength of its fit."""
    try:
        try:
            return _built(given, name, position)
        except TurbgenError:
            if name != "p2s":
                raise
            simulator = _built(given, "zernike", position)
            _built(given, name, position, d_over_r0=0)  # Raises unless strength was the fault.
            return simulator
    except TurbgenError as error:
        if not position or isinstance(error, UnknownBlurError):
            raise
        raise TurbgenError(f"At {position_label(position)}: {error}") from error


def _built(
    given: dict[str, Any], name: str, position: Position, d_over_r0: float | None = None
) -> Stage:
    at = {key: value if key == "range_m" else (value,) for key, value in position.items()}
    options = given | at
    if d_over_r0 is not None:
        options = {k: v for k, v in options.items() if k not in (*_LADDERS, *_SINGLE_STRENGTHS)}
        return SimulatorChoice(options | {"d_over_r0": (d_over_r0,)}).simulators(name)[0]
    has_strength = options.keys() & {*_LADDERS, *_SINGLE_STRENGTHS}
    if (
        name in _OPTICAL
        and "range_m" in at
        and given.keys() & {"recipe", "preset"}
        and not has_strength
    ):
        # The camera's air stays the same, even where its recipe states it as r0 or D/r0.
        own = SimulatorChoice(given).atmospheres(name)[0]
        calm = _built(given, name, position, d_over_r0=0)
        return calm.with_main(at_range(own, position["range_m"]))
    return SimulatorChoice(options).simulators(name)[0]


def _notes_on_points(points: list[GridPoint], name: str) -> list[str]:
    notes = []
    if beyond := [point for point in points if point.simulator.main.name != name]:
        notes.append(
            "The Zernike simulator renders the steps that are too strong for P2S, with the same "
            f"optics: {_listed(beyond)}."
        )
    # Notes that differ only in their numbers are said once, as they stand at the last point.
    by_kind: dict[str, tuple[str, list[GridPoint]]] = {}
    for point in points:
        for note in point.simulator.notes():
            kind = re.sub(r"[\d.]+(e[+-]\d+)?", "", note)
            by_kind[kind] = note, [*by_kind.get(kind, ("", []))[1], point]
    for note, where in by_kind.values():
        *others, last = where
        place = f"At {position_label(last.position)}: " if last.position else ""
        notes.append(place + note + (f" The same holds at {_listed(others)}." if others else ""))
    return notes


def _listed(points: list[GridPoint]) -> str:
    return "; ".join(position_label(point.position) or "your camera" for point in points)
