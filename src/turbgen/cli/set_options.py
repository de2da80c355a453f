"""Options that the commands which render sets have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from turbgen.sets.plan import Settings
from turbgen.sources.source import Source

Command = Callable[..., Any]

_PATH = click.Path(path_type=Path)


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _in_place_of_source(context: click.Context, _: object, annotations: Path | None) -> Path | None:
    if annotations and context.get_parameter_source("source") is ParameterSource.COMMANDLINE:
        raise click.UsageError(
            "Give --source or --annotations, not both. With --annotations, --images names the "
            "folder of images."
        )
    return annotations


source_options = _together(
    click.option(
        "--source",
        type=_PATH,
        metavar="PATH",
        default="FLIR_ADAS_v2",
        envvar="TURBGEN_SOURCE",
        is_eager=True,  # So that --annotations can tell whether it was given.
        show_default=True,
        show_envvar=True,
        help="The dataset's folder or file. Its format is found from that.",
    ),
    click.option(
        "--annotations",
        type=_PATH,
        metavar="FILE",
        callback=_in_place_of_source,
        help="Any COCO file, in place of --source.",
    ),
    click.option(
        "--images",
        type=_PATH,
        metavar="DIR",
        help="The folder that its file names start from.  [default: the file's folder]",
    ),
)

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="datasets",
    envvar="TURBGEN_OUT",
    show_default=True,
    show_envvar=True,
    help="The folder that holds the sets.",
)

worker_options = _together(
    click.option(
        "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers.  [default: all cores]"
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Render on a Dask cluster with a shared filesystem."
    ),
)

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace finished work, and train and score again."
)

selection_options = _together(
    click.option(
        "--classes",
        metavar="NAME,...",
        help="Classes to keep, numbered from 1 in this order.  [default: all; FLIR: person,car]",
    ),
    click.option(
        "--limit",
        type=click.IntRange(min=1),
        metavar="N",
        help="Keep only the first N frames of each set, in order of file name.",
    ),
    click.option(
        "--test-share",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="SHARE",
        help="Pool the source's frames and split them three ways, with this share for testing.",
    ),
    click.option(
        "--split-seed",
        type=click.IntRange(min=0),
        default=0,
        show_default=True,
        help="Of the choice of frames that are held out.",
    ),
    click.option(
        "--split-by",
        type=click.Choice(["video", "frame"]),
        default="video",
        show_default=True,
        help="Hold out whole videos, or single frames at random.",
    ),
    click.option("--radiometric", is_flag=True, help="Read FLIR's 16-bit TIFFs, not its JPEGs."),
    click.option(
        "--depth",
        type=click.Choice([8, 16]),
        default=8,
        help="Bits to write for sources of more than 8.  [8, or as your own model needs]",
    ),
)

recipe_options = _together(
    click.option("--name", help="Another folder name for the set, or a prefix for several."),
    selection_options,
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        show_default=True,
        help="Of the turbulence.",
    ),
    click.option(
        "--boxes",
        type=click.Choice(["keep", "follow"]),
        default="follow",
        show_default=True,
        help="Move labels with the content, or keep them where they were, as in the study.",
    ),
)


def source_and_settings(
    source: Path,
    annotations: Path | None,
    images: Path | None,
    classes: str | None,
    radiometric: bool,
    **settings: Any,
) -> tuple[Source, Settings]:
    """From ``source_options``, with ``selection_options`` or ``recipe_options``."""
    names = None if classes is None else [name for name in classes.split(",") if name.strip()]
    return Source(source, annotations, images, names, radiometric), Settings(**settings)
