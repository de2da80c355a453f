"""The options that choose a simulator's parameters, shared by several commands."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from turbgen.cli.simulator_choice import PRESETS, SimulatorChoice, read_recipe


class Numbers(click.ParamType):
    """One number, or several separated by commas."""

    name = "numbers"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, ...]:
        try:
            return tuple(float(part) for part in str(value).split(","))
        except ValueError:
            self.fail(f"{value!r} is not a number, or numbers separated by commas.", param, ctx)


_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LIST: dict[str, Any] = {"type": Numbers(), "metavar": "X[,X...]"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "--preset": {"type": click.Choice(PRESETS), "help": "Start from these parameters."},
    "--recipe": {"type": _FILE, "help": "Start from a recipe file, as in manifests/recipes/."},
    "--gamma": {**_LIST, "multiple": True, "help": "Geometric strength: γ/100 px RMS."},
    "--d-over-r0": {**_LIST, "multiple": True, "help": "Optical strength: D/r0."},
    "--strength-range": {
        "type": Numbers(),
        "metavar": "LOW,HIGH",
        "help": "Draw γ or D/r0 for each frame.",
    },
    "--sigma-d-px": {"type": float, "help": "Geometric: smoothness of the warp, σ_D.  [7]"},
    "--sigma-b-px": {"type": float, "help": "Geometric: blur, σ_B.  [√0.5]"},
    "--aperture-m": {"type": float, "help": "Pupil diameter."},
    "--wavelength-m": {"type": float, "help": "Wavelength."},
    "--range-m": {"type": float, "help": "Distance to the object."},
    "--cn2": {**_LIST, "help": "Cn² in m^(-2/3): a constant, or slabs from camera to object."},
    "--r0-m": {"type": float, "help": "Fried parameter."},
    "--focal-length-m": {"type": float, "help": "Focal length; counts only with a pixel pitch."},
    "--pixel-pitch-m": {"type": float, "help": "Pixel pitch. Without one, pixels are λ/2D."},
    "--grid-px": {"type": int, "help": "Spacing of the PSF grid.  [from the optics]"},
    "--p2s-model": {"type": _FILE, "help": "A file from fit-p2s, in place of the shipped one."},
}


def simulator_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to ``command``, which receives them as one keyword, ``choice``."""

    @functools.wraps(command)
    def with_choice(*args: Any, **kwargs: Any) -> Any:
        names = (flag.removeprefix("--").replace("-", "_") for flag in _OPTIONS)
        given = {name: value for name in names if (value := kwargs.pop(name)) not in (None, ())}
        for ladder in given.keys() & {"gamma", "d_over_r0"}:
            given[ladder] = tuple(dict.fromkeys(sum(given[ladder], ())))
        if "recipe" in given:
            given["recipe"] = read_recipe(given["recipe"].read_bytes(), str(given["recipe"]))
        if "p2s_model" in given:
            given["p2s_model"] = given["p2s_model"].read_bytes()
        return command(*args, choice=SimulatorChoice(given), **kwargs)

    for flag, settings in reversed(_OPTIONS.items()):
        with_choice = click.option(flag, **settings)(with_choice)
    return with_choice
