"""Train and run detectors. Each one has the commands fetch, train and predict."""

import os
import shlex
import sys

import click

from turbgen.command_line import StrictGroup
from turbgen.detectors import SHIPPED, shipped
from turbgen.detectors.machine import usable_gpus
from turbgen.errors import TurbgenError, explaining_broken_opencv


@click.command()
def gpus() -> None:
    """Print the number of GPUs that PyTorch can compute on."""
    click.echo(usable_gpus())


def _command_line(name: str | None) -> click.Group:
    if name:
        return StrictGroup(name, shipped(name).COMMANDS, help=shipped(name).__doc__)
    return click.Group(commands=[*map(_command_line, SHIPPED), gpus], help=__doc__)


def main(name: str | None = None) -> None:
    """Run the command line of every detector, or of ``name``. Bad input gets one message."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Each data-loading process takes one core, so NumPy must not start threads in it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with explaining_broken_opencv():
            _command_line(name)()
    except ModuleNotFoundError as error:
        name = name or sys.argv[1]
        extra = shipped(name).EXTRA if name in SHIPPED else "torch"
        python = shlex.quote(sys.executable)
        sys.exit(f"Error: {error}. Run: {python} -m pip install 'turbgen[{extra}]'")
    except (TurbgenError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
