"""``turbgen report``."""

from pathlib import Path

import click

from turbgen.benchmark.report import DEFAULT_FRAMES, write_report
from turbgen.benchmark.results import read_results
from turbgen.benchmark.sweep.report import write_sweep_report


@click.command()
@click.argument("runs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--frames",
    type=click.IntRange(0, 50),
    default=DEFAULT_FRAMES,
    show_default=True,
    help="Frames of each test set to embed in the page. With 0 it holds no pixels of the source.",
)
def report(runs: Path, frames: int) -> None:
    """Write the page, tables and figures of a benchmark or sweep into RUNS/report, and print it."""
    print_report(runs, frames)


def print_report(runs: Path, frames: int = DEFAULT_FRAMES, workers: int | None = None) -> None:
    write = write_sweep_report if read_results(runs).ladder else write_report
    files = write(runs, frames, progress=True, workers=workers)
    click.echo(files[0].read_text("utf-8"))
    click.echo(f"Wrote {', '.join(file.name for file in files)} in {files[0].parent}.", err=True)
