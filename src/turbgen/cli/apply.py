"""``turbgen apply``."""

from pathlib import Path
from typing import Any

import click

from turbgen.apply import apply_simulator
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.cli.simulator_options import simulator_options
from turbgen.errors import TurbgenError
from turbgen.footage.reader import open_footage


@click.command()
@click.argument("source", metavar="INPUT", type=click.Path(path_type=Path))
@click.option(
    "--out",
    "-o",
    type=click.Path(path_type=Path),
    required=True,
    help="An image, a folder, or a video: .mp4, .mov, or .mkv, which loses nothing.",
)
@click.option(
    "--sim",
    metavar="NAME",
    help="geometric, zernike, p2s or your own.  [default: geometric, or p2s for a camera]",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the turbulence.  [0]")
@click.option("--jobs", "-j", type=click.IntRange(1, 1024), help="Cores to use.  [all]")
@click.option("--overwrite", is_flag=True, help="Replace files that exist, but never the input.")
@simulator_options()
def apply(
    source: Path, out: Path, sim: str | None, choice: SimulatorChoice, **options: Any
) -> None:
    """Add turbulence to INPUT: an image, a folder of images, or a video. It needs no labels.

    A video is seen through one moving air, at its own frame rate. Images are unrelated stills,
    unless you give --fps, or the recipe has one.
    """
    footage = open_footage(source, subfolders=True)
    if footage.fps and "fps" not in choice.given and choice.fps not in (None, footage.fps):
        click.echo(f"Note: the video's frame rate replaces the recipe's {choice.fps:g}.", err=True)
    choice = choice.with_default_fps(float(footage.fps or 0))
    sim = sim or choice.sim or ("geometric" if "geometric" in choice.affected() else "p2s")
    choice.check_used([sim])
    simulator, *others = choice.simulators(sim)
    if others:
        raise TurbgenError("apply writes one output. Give one strength, and run it once for each.")
    for note in simulator.notes():
        click.echo(f"Note: {note}", err=True)
    fps = choice.fps
    for note in apply_simulator(footage, out, simulator, fps=fps, progress=True, **options):
        click.echo(f"Note: {note}", err=True)
    click.echo(out)
