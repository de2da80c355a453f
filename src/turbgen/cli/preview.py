"""``turbgen preview``."""

from pathlib import Path
from typing import Any

import click

from turbgen.cli.simulator_options import simulator_options
from turbgen.errors import TurbgenError
from turbgen.sets.preview import preview_picture, preview_simulators, write_picture
from turbgen.simulators.choice import SimulatorChoice
from turbgen.sources.demo import demo_scene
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
    type=click.Choice(["geometric", "zernike", "p2s", "all"]),
    multiple=True,
    help="May be repeated.  [default: all that the other options apply to]",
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
@simulator_options
def preview(
    image: Path | None,
    out: Path,
    sims: tuple[str, ...],
    ladder: bool,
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
    for note in dict.fromkeys(note for simulator in simulators for note in simulator.notes()):
        click.echo(f"Note: {note}", err=True)
    write_picture(preview_picture(frame, simulators, **layout), out)
    click.echo(out)
