"""What `sweep` and `harden` have in common: a source, a camera, and a folder for their work."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from tqdm import tqdm

from turbgen.benchmark.own_data import OwnData
from turbgen.cli.set_options import (
    Command,
    overwrite_option,
    selection_options,
    source_and_settings,
    source_options,
)
from turbgen.cli.simulator_options import Numbers, simulator_options

_OF_VIDEO = ("--fps", "--wind-m-s", "--wind-direction-deg", "--exposure-s", "--correlation-time-s")
_OF_SOURCE = ("source", "annotations", "images", "classes", "radiometric")
_OF_SETTINGS = ("limit", "test_share", "split_seed", "split_by", "depth", "seed")


def say(text: str) -> None:
    """To standard error, above any progress bar."""
    tqdm.write(text, file=sys.stderr)


def own_model_options(name: str, runs_flag: str, *but: str) -> Callable[[Command], Command]:
    """The command gets them as ``data``, ``sim``, ``ranges`` and ``choice``."""
    options = [
        source_options,
        click.option(
            runs_flag,
            "runs",
            type=click.Path(file_okay=False, path_type=Path),
            metavar="DIR",
            help=f"The folder for sets, predictions and results.  [default: runs/{name}-SOURCE]",
        ),
        click.option(
            "--range-m",
            "ranges",
            type=Numbers(),
            metavar="X[,X...]",
            multiple=True,
            help="Distances to the targets.",
        ),
        click.option("--sim", metavar="NAME", help="geometric, zernike or p2s.  [as implied]"),
        simulator_options(but=("--range-m", *_OF_VIDEO, *but)),
        selection_options,
        click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True),
        click.option("--python", default=sys.executable, help="Runs the models.  [this one]"),
        click.option(
            "--jobs", type=click.IntRange(min=1), help="Processes that render and score.  [all]"
        ),
        overwrite_option,
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_data(
            runs: Path | None, python: str, jobs: int | None, overwrite: bool, **given: Any
        ) -> Any:
            source, settings = source_and_settings(
                **{key: given.pop(key) for key in (*_OF_SOURCE, *_OF_SETTINGS)}
            )
            origin = (source.annotations or source.root).resolve()
            origin = origin.parent if origin.is_file() else origin
            data = OwnData(
                source=source,
                settings=settings,
                runs=(runs or Path("runs", f"{name}-{origin.name}")).resolve(),
                python=python,
                workers=jobs,
                overwrite=overwrite,
                say=say,
                is_depth_given=click.get_current_context().get_parameter_source("depth")
                is ParameterSource.COMMANDLINE,
            )
            return command(data=data, **given | {"ranges": sum(given["ranges"], ())})

        decorated: Command = with_data
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
