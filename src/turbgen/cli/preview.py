"""``turbgen preview``."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.cli.simulator_options import simulator_options
from turbgen.demo.source import demo_scene
from turbgen.errors import TurbgenError
from turbgen.preview import preview_picture, write_picture
from turbgen.simulators import Stage
from turbgen.simulators.geometric import STUDY_GAMMAS
from turbgen.simulators.study import TEST_SIMULATORS, warnings_of
from turbgen.sources.images import read_image


@click.command(context_settings={"show_default": True})
@click.argument("image", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option(
    "--out",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="preview.png",
    help="The picture to write, .png or .jpg.",
)
@click.option(
    "--sim",
    "sims",
    metavar="NAME",
    multiple=True,
    help="geometric, zernike, p2s or your own. May be repeated.  [default: all that fit]",
)
@click.option("--ladder", is_flag=True, help="The study's γ = 25, 50, 100 and 150.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the turbulence.")
@click.option("--panel-px", type=click.IntRange(256, 4096), default=640, help="Width of a panel.")
@click.option("--zoom", type=click.IntRange(1, 16), default=4, help="Enlargement of the detail.")
@click.option(
    "--centre",
    type=(int, int),
    metavar="COLUMN ROW",
    help="Of the detail.  [default: where the frame has most edges]",
)
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier preview.")
@simulator_options()
def preview(
    image: Path | None,
    out: Path,
    sims: tuple[str, ...],
    ladder: bool,
    overwrite: bool,
    choice: SimulatorChoice,
    **layout: Any,
) -> None:
    """Picture IMAGE, or a demo scene, beside its rendering by each simulator.

    Several values of --gamma or --d-over-r0 give a panel each.
    """
    simulators = preview_simulators(choice, sims, ladder)
    frame = read_image(image) if image else demo_scene().image
    if image and out.exists() and out.samefile(image):
        raise TurbgenError(f"The picture would overwrite {image}. Name another file with --out.")
    for note in dict.fromkeys(note for simulator in simulators for note in warnings_of(simulator)):
        click.echo(f"Note: {note}", err=True)
    write_picture(preview_picture(frame, simulators, **layout), out, overwrite=overwrite)
    click.echo(out)


def preview_simulators(
    choice: SimulatorChoice, names: Sequence[str] = (), ladder: bool = False
) -> list[Stage]:
    """The simulators named, or with no names those that the options given have an effect on."""
    if "all" in names:
        names = list(TEST_SIMULATORS)
    elif not names:
        names = ["geometric"] if ladder else _affected(choice)
    if ladder and "geometric" not in names:
        raise TurbgenError("--ladder is the geometric simulator's. Use --d-over-r0 1,2,4 instead.")
    choice.check_used(names)
    if ladder:
        choice = SimulatorChoice({"gamma": STUDY_GAMMAS} | choice.given)
    return [each for name in dict.fromkeys(names) for each in choice.simulators(name)]


def _affected(choice: SimulatorChoice) -> list[str]:
    """The simulators that would use every option, or all if there are none."""
    names = []
    for name in dict.fromkeys(filter(None, (*TEST_SIMULATORS, choice.sim))):
        with suppress(TurbgenError):
            choice.check_used([name])
            names.append(name)
    return names or list(TEST_SIMULATORS)
