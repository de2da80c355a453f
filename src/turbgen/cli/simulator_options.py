"""The options that choose a simulator's parameters, shared by several commands."""

import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from turbgen.cli.simulator_choice import PRESETS, SimulatorChoice
from turbgen.files import read_at_most
from turbgen.simulators.recipe_files import read_recipe
from turbgen.simulators.registry import load_plugin


class Numbers(click.ParamType):
    """One number, or several separated by commas."""

    name = "numbers"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, ...]:
        try:
            return tuple(float(part) for part in str(value).split(","))
        except ValueError:
            self.fail(f"{value!r} is not a number, or numbers separated by commas.", param, ctx)


class StageRecipes(click.ParamType):
    """A stage's name, or a recipe file."""

    name = "stage"

    def convert(self, value: Any, param: Any, ctx: Any) -> list[dict[str, Any]]:
        recipe = read_recipe(Path(value)) if value.endswith(".json") else {"name": value}
        return list(recipe.get("stages", [recipe]))


_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LADDER: dict[str, Any] = {"type": Numbers(), "metavar": "X[,X...]", "multiple": True}
_MAX_MODEL_BYTES = 2**28

_ATMOSPHERE: dict[str, dict[str, Any]] = {
    "--preset": {"type": click.Choice(PRESETS), "help": "Start from these parameters."},
    "--recipe": {"type": _FILE, "help": "Start from a recipe file, as `describe --json` writes."},
    "--gamma": {**_LADDER, "help": "Geometric strength: γ/100 px RMS."},
    "--d-over-r0": {**_LADDER, "help": "Optical strength: D/r0."},
    "--cn2": {**_LADDER, "help": "Optical strength: Cn² in m^(-2/3), the same along the path."},
    "--cn2-profile": {
        "type": Numbers(),
        "metavar": "NEAR,...,FAR",
        "help": "Cn² of equally thick slabs, from the camera to the object.",
    },
    "--r0-m": {"type": float, "help": "Optical strength: the Fried parameter."},
    "--strength": {**_LADDER, "help": "The strength of any other stage."},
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
    "--focal-length-m": {"type": float, "help": "Focal length; counts only with a pixel pitch."},
    "--pixel-pitch-m": {"type": float, "help": "Pixel pitch. Without one, pixels are λ/2D."},
    "--outer-scale-m": {"type": float, "help": "Size of the largest eddies.  [infinite]"},
    "--diffraction/--no-diffraction": {
        "default": None,
        "help": "Add the lens's blur to sharp frames, or not to those that this camera took.",
    },
    "--grid-px": {"type": int, "help": "Spacing of the PSF grid.  [from the optics]"},
    "--p2s-model": {"type": _FILE, "help": "A file from fit-p2s, in place of the shipped one."},
    "--fps": {"type": float, "help": "Frames a second, through one moving air; 0 for stills."},
    "--wind-m-s": {"type": float, "help": "Optical video: wind across the line of sight."},
    "--wind-direction-deg": {"type": float, "help": "Optical video: where it blows to."},
    "--exposure-s": {"type": float, "help": "Optical: exposure time, during which the air moves."},
    "--correlation-time-s": {"type": float, "help": "Geometric video: how long a warp lasts."},
}
_LATER_STAGES: dict[str, dict[str, Any]] = {
    "--source-range-m": {
        "type": float,
        "help": "The source's own range: targets shrink from it to --range-m.  [they do not]",
    },
    "--source-m-per-px": {"type": float, "help": "The same, as what a source pixel spans."},
    "--extinction-per-km": {"type": float, "help": "Loss of contrast in haze.  [0]"},
    "--source-haze-m": {
        "type": float,
        "help": "How much of that haze the source holds.  [--source-range-m, or else 0]",
    },
    "--sensor/--no-sensor": {
        "default": None,
        "help": "Put back the noise that blur took away.  [on for cameras, off for the study]",
    },
    "--noise-grey": {"type": float, "help": "Sensor: noise, in grey levels.  [the source's]"},
    "--netd-k": {"type": float, "help": "Sensor: noise as NETD, with --grey-per-k."},
    "--grey-per-k": {"type": float, "help": "Sensor: grey levels that one kelvin spans."},
    "--fixed-pattern-grey": {"type": float, "help": "Sensor: each pixel's fixed offset, RMS."},
    "--column-grey": {"type": float, "help": "Sensor: each column's fixed offset, RMS."},
    "--sharpen": {"type": float, "help": "Sensor: amount of sharpening."},
    "--jpeg-quality": {"type": int, "help": "Sensor: compress, from 1 to 100."},
    "--stage": {
        "type": StageRecipes(),
        "metavar": "NAME|FILE.json",
        "multiple": True,
        "help": "A further stage, after the atmosphere.",
    },
}


def _load_plugins(ctx: click.Context, param: click.Parameter, plugins: tuple[str, ...]) -> None:
    for plugin in plugins:
        load_plugin(plugin)


plugin_option = click.option(
    "--plugin",
    metavar="FILE.py|MODULE",
    multiple=True,
    is_eager=True,
    expose_value=False,
    callback=_load_plugins,
    help="Run this code, which defines stages of your own.",
)


def read_p2s_model(path: Path) -> bytes:
    return read_at_most(path, _MAX_MODEL_BYTES, "a P2S model")


def simulator_options(
    *, later_stages: bool = True, but: Collection[str] = ()
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add the options to a command, which receives them as one keyword, ``choice``."""
    offered = _ATMOSPHERE | _LATER_STAGES if later_stages else _ATMOSPHERE
    options = {flag: settings for flag, settings in offered.items() if flag not in but}
    names = [flag.partition("/")[0].removeprefix("--").replace("-", "_") for flag in options]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_choice(*args: Any, **kwargs: Any) -> Any:
            given = {name: value for name in names if (value := kwargs.pop(name)) not in (None, ())}
            for ladder in given.keys() & {"gamma", "d_over_r0", "cn2", "strength"}:
                given[ladder] = tuple(dict.fromkeys(sum(given[ladder], ())))
            readers: dict[str, Callable[[Any], Any]] = {
                "recipe": read_recipe,
                "p2s_model": read_p2s_model,
                "stage": lambda lists: [recipe for recipes in lists for recipe in recipes],
            }
            given |= {name: readers[name](given[name]) for name in given.keys() & readers.keys()}
            return command(*args, choice=SimulatorChoice(given), **kwargs)

        decorated = plugin_option(with_choice)
        for flag, settings in reversed(options.items()):
            decorated = click.option(flag, **settings)(decorated)
        return decorated

    return decorate
