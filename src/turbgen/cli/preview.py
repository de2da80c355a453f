"""``turbgen preview``."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.cli.simulator_options import simulator_options
from turbgen.demo.source import demo_scene
from turbgen.errors import TurbgenError
from turbgen.footage.reader import Images, open_footage
from turbgen.preview import preview_animation, preview_picture
from turbgen.preview.files import ANIMATIONS, check_replaceable, write_pictures
from turbgen.simulators import Stage
from turbgen.simulators.geometric import STUDY_GAMMAS
from turbgen.simulators.study import TEST_SIMULATORS

_ANIMATION_FPS = 25.0


@click.command(context_settings={"show_default": True})
@click.argument("image", type=click.Path(path_type=Path), required=False)
@click.option(
    "--out",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="preview.png",
    help="A picture, .png or .jpg, or an animation: .gif, .webp or .mp4.",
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
@click.option("--frames", type=click.IntRange(2, 300), default=25, help="Of an animation, at most.")
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier preview.")
@simulator_options()
def preview(
    image: Path | None,
    out: Path,
    sims: tuple[str, ...],
    ladder: bool,
    frames: int,
    overwrite: bool,
    choice: SimulatorChoice,
    **layout: Any,
) -> None:
    """Picture IMAGE, or a demo scene, beside its rendering by each simulator.

    Several values of --gamma or --d-over-r0 give a panel each. IMAGE may be a video, or a folder
    of its frames.
    """
    footage = open_footage(image) if image else None
    choice = replace(choice, has_frames=bool(image))  # The demo scene is sharp.
    if is_animated := out.suffix.lower() in ANIMATIONS:
        fps = float((footage and footage.stated_fps) or choice.fps or _ANIMATION_FPS)
        choice = choice.with_default_fps(fps)
    elif click.get_current_context().get_parameter_source("frames") is ParameterSource.COMMANDLINE:
        raise TurbgenError("--frames would have no effect on a picture. Name a .gif with --out.")
    simulators = preview_simulators(choice, sims, ladder)
    inputs = footage.files if isinstance(footage, Images) else [image] if image else []
    if out.exists() and any(map(out.samefile, inputs)):
        raise TurbgenError(f"The picture would overwrite {out}. Name another file with --out.")
    check_replaceable(out, overwrite=overwrite)
    images: Iterable[np.ndarray] = footage.frames() if footage else [demo_scene().image]
    if not footage or footage.count_up_to(2) == 1:
        images = repeat(next(iter(images)))
    for note in dict.fromkeys(note for simulator in simulators for note in simulator.notes()):
        click.echo(f"Note: {note}", err=True)
    if is_animated:
        pictures = preview_animation(islice(images, frames), simulators, **layout)
        write_pictures(pictures, out, choice.fps or fps)
    else:
        write_pictures([preview_picture(next(iter(images)), simulators, **layout)], out)
    click.echo(out)


def preview_simulators(
    choice: SimulatorChoice, names: Sequence[str] = (), ladder: bool = False
) -> list[Stage]:
    """The simulators named, or with no names those that the options given have an effect on."""
    if "all" in names:
        names = list(TEST_SIMULATORS)
    elif not names:
        names = ["geometric"] if ladder else choice.affected()
    if ladder and "geometric" not in names:
        raise TurbgenError("--ladder is the geometric simulator's. Use --d-over-r0 1,2,4 instead.")
    choice.check_used(names)
    if ladder:
        choice = SimulatorChoice({"gamma": STUDY_GAMMAS} | choice.given)
    return [each for name in dict.fromkeys(names) for each in choice.simulators(name)]
