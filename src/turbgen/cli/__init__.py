"""The ``turbgen`` command. Its modules parse, call and print; the work is done below them."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from turbgen import __version__
from turbgen.command_line import StrictGroup
from turbgen.errors import TurbgenError, explaining_broken_opencv

# Command: (module, summary). Only the module of the command that runs is imported.
COMMANDS = {
    "make-train": ("make", "Render the training and validation sets."),
    "make-test": ("make", "Render test sets."),
    "demo": ("demo", "Draw synthetic scenes and render every set from them."),
    "preview": ("preview", "Picture one frame through the simulators."),
    "apply": ("apply", "Add turbulence to an image, a folder or a video."),
    "describe": ("describe", "Say what turbulence does to a camera's image."),
    "calibrate": ("calibrate", "Measure real footage, and write the recipe that fits it."),
    "validate": ("validate", "Measure a simulator against theory."),
    "fit-p2s": ("fit_p2s", "Fit the PSF basis and network of P2S."),
    "verify": ("verify", "Check sets against their manifests."),
    "reproduce": ("reproduce", "Render a set again from its manifest."),
    "pack": ("archive", "Write sets to one tar archive."),
    "unpack": ("archive", "Verify an archive and extract its sets."),
    "export": ("export", "Write sets in YOLO's layout."),
    "score": ("score", "Score detections against a set."),
    "sweep": ("sweep", "Find the range or turbulence at which your model fails."),
    "harden": ("harden", "Fine-tune your model for turbulence."),
    "benchmark": ("benchmark", "Train and score detectors, without and with turbulence."),
    "report": ("report", "Write the tables and page for a benchmark or sweep."),
}


class Commands(StrictGroup):
    """Loads commands on demand, and turns the user's faults into one message."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Redirected on Windows, output is in a code page that has no γ.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"turbgen.cli.{COMMANDS[cmd_name][0]}")
        return getattr(module, cmd_name.replace("-", "_"))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        # A bad image gets one message from turbgen, not a second from OpenCV, which reads this
        # as it loads.
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
        try:
            with explaining_broken_opencv():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TurbgenError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "There is too little memory for this. Use smaller frames or fewer --jobs."
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="turbgen")
def main() -> None:
    """Train and test object detectors under simulated atmospheric turbulence."""
