"""Train and run detectors. Each one has the commands fetch, train and predict."""

import os
import sys

import click

from turbgen.detectors import SHIPPED, shipped
from turbgen.detectors.machine import usable_gpus
from turbgen.errors import TurbgenError


@click.command()
def gpus() -> None:
    """Print the number of GPUs that PyTorch can compute on."""
    click.echo(usable_gpus())


def main(name: str | None = None) -> None:
    """Run the command line of every detector, or of ``name``. Bad input gets one message."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Each data-loading process takes one core, so NumPy must not start threads in it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    groups = {
        each: click.Group(each, shipped(each).COMMANDS, help=shipped(each).__doc__)
        for each in SHIPPED
    }
    try:
        (groups[name] if name else click.Group(commands=[*groups.values(), gpus], help=__doc__))()
    except ModuleNotFoundError as error:
        name = name or sys.argv[1]
        extra = shipped(name).EXTRA if name in SHIPPED else "torch"
        sys.exit(f"Error: {error}. Run: {sys.executable} -m pip install 'turbgen[{extra}]'")
    except (TurbgenError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
