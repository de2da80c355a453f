"""``turbgen sweep``."""

import click

from turbgen.benchmark.given_model import FORMS, given_model
from turbgen.benchmark.harden.trained_frames import refuse_trained_frames
from turbgen.benchmark.own_data import OwnData
from turbgen.benchmark.report import DEFAULT_FRAMES, require_matplotlib
from turbgen.benchmark.run import Benchmark
from turbgen.benchmark.sweep.plan import sweep_inputs
from turbgen.benchmark.sweep.report import write_sweep_report
from turbgen.cli.grid_choice import chosen_grid
from turbgen.cli.own_model_options import own_model_options, say
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.errors import TurbgenError

DEFAULT_SHARE = 0.5


@click.command()
@click.option("--model", "models", required=True, multiple=True, help=f"One or more: {FORMS}.")
@click.option("--level", type=float, metavar="AP", help="A model fails at this AP, in percent.")
@click.option("--share", type=float, help="Or at this share of its clean AP.  [default: 0.5]")
@click.option(
    "--frames",
    type=click.IntRange(0, 50),
    default=DEFAULT_FRAMES,
    show_default=True,
    help="Example frames to embed in the page.",
)
@own_model_options("sweep", "--out")
def sweep(
    models: tuple[str, ...],
    level: float | None,
    share: float | None,
    frames: int,
    data: OwnData,
    sim: str | None,
    ranges: tuple[float, ...],
    choice: SimulatorChoice,
) -> None:
    """Score models over a ladder of range, Cn², D/r0 or γ, and say where their AP falls off.

    Give several ranges, several strengths, or both. Run again, it resumes, and reuses the sets and
    predictions that it has.
    """
    _check_level(level, share)
    require_matplotlib()
    given = {model.name: model for model in map(given_model, models)}
    grid = chosen_grid(choice, sim, ranges, as_ladder=True)
    inputs = sweep_inputs(
        data, list(given.values()), grid, share or DEFAULT_SHARE, level and level / 100
    )
    refuse_trained_frames(inputs.sets, list(given.values()))
    assert inputs.sets.plan.ladder is not None
    for note in inputs.sets.plan.ladder.notes:
        say(f"Note: {note}")
    files = write_sweep_report(Benchmark(inputs).run(), frames, True, data.workers)
    click.echo(files[0].read_text("utf-8"))
    say(f"Curves by class and size, and example frames, are in {files[0].with_name('report.html')}")


def _check_level(level: float | None, share: float | None) -> None:
    if level is not None and share is not None:
        raise TurbgenError("--level and --share set the same thing. Give one of them.")
    if level is not None and not 1 <= level < 100:
        raise TurbgenError(
            f"--level is an AP in percent, from 1 to 99, not {level:g}. For a share of the clean "
            "AP, give --share."
        )
    if share is not None and not 0 < share < 1:
        raise TurbgenError(f"--share lies between 0 and 1, such as 0.8. It is not {share:g}.")
