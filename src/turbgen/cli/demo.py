"""``turbgen demo``."""

from pathlib import Path

import click

from turbgen.cli.set_options import overwrite_option, worker_options
from turbgen.cli.summary import render_and_summarise
from turbgen.demo.sets import plan_demo
from turbgen.demo.source import (
    FRAMES_PER_VIDEO,
    TEST_VIDEOS,
    TRAIN_VIDEOS,
    is_outdated,
    write_demo_source,
)


@click.command(context_settings={"show_default": True})
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="demo",
    help="The folder for the sets, and for the scenes in DIR/source.",
)
@click.option("--source-only", is_flag=True, help="Draw the scenes and render no set.")
@click.option(
    "--train-videos",
    type=click.IntRange(min=2),
    default=TRAIN_VIDEOS,
    help="Streets for training and validation.",
)
@click.option(
    "--test-videos", type=click.IntRange(min=1), default=TEST_VIDEOS, help="Streets for testing."
)
@click.option(
    "--frames-per-video",
    type=click.IntRange(min=1),
    default=FRAMES_PER_VIDEO,
    help="Frames of each street.",
)
@overwrite_option
@worker_options
def demo(
    out: Path,
    source_only: bool,
    overwrite: bool,
    jobs: int | None,
    scheduler: str | None,
    **counts: int,
) -> None:
    """Draw thermal street scenes in FLIR's layout, and render every set of the study from them."""
    scenes = write_demo_source(out / "source", progress=True, overwrite=overwrite, **counts)
    click.echo(f"{scenes}: the scenes, for --source")
    if is_outdated(scenes):
        click.echo(
            "Note: an earlier release drew these scenes, without track ids. To renew them and "
            "their sets, add --overwrite.",
            err=True,
        )
    if not source_only:
        render_and_summarise(plan_demo(scenes, out), jobs, scheduler, overwrite=overwrite)
