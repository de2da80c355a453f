"""``turbgen harden``."""

from pathlib import Path
from textwrap import fill

import click

from turbgen.benchmark.analysis import analyse
from turbgen.benchmark.depth import with_depth_for
from turbgen.benchmark.given_model import given_model
from turbgen.benchmark.harden.output import HardenedFile
from turbgen.benchmark.harden.plan import (
    DEFAULT_SAMPLES,
    default_grid,
    harden_inputs,
    require_trainable,
    with_held_out_frames,
)
from turbgen.benchmark.harden.trained_frames import refuse_trained_frames
from turbgen.benchmark.harden.verdict import changes_of, table, verdict
from turbgen.benchmark.own_data import OwnData
from turbgen.benchmark.report.methods import intervals_text
from turbgen.benchmark.report.pages import WIDTH
from turbgen.benchmark.run import Benchmark
from turbgen.cli.grid_choice import chosen_grid
from turbgen.cli.own_model_options import own_model_options, say
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.errors import counted

_COUNT = click.IntRange(min=1)


@click.command()
@click.option(
    "--model",
    required=True,
    help="An ultralytics .pt, CONFIG.py,CHECKPOINT.pth for mmdet, or ADAPTER.py,CHECKPOINT.",
)
@click.option(
    "-o",
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The hardened model. Its record is FILE.json.",
)
@click.option("--steps", type=_COUNT, help=f"Of training.  [default: {DEFAULT_SAMPLES:,} / batch]")
@click.option("--batch", type=_COUNT, help="Frames per step and GPU.  [default: 8; mmdet: 2]")
@own_model_options("harden", "--runs", "--p2s-model")
def harden(
    model: str,
    out: Path,
    steps: int | None,
    batch: int | None,
    data: OwnData,
    sim: str | None,
    ranges: tuple[float, ...],
    choice: SimulatorChoice,
) -> None:
    """Fine-tune a model for turbulence, and compare it with the original on held-out frames.

    Given a camera, the training centres on it. The original is only read. Run again, it resumes.
    """
    given = given_model(model)
    require_trainable(given)
    output = HardenedFile(out, given, data.overwrite)
    output.refuse_unfit_path()
    if choice.leaves_air_open and not (sim or ranges):
        grid = default_grid(SimulatorChoice({"sensor": True} | choice.given).later_stages("p2s"))
    else:
        grid = chosen_grid(choice, sim, ranges, as_ladder=False)
    data, notes = with_held_out_frames(data).for_models([given], to_train=True)
    data, on_depth = with_depth_for(data, [given])
    notes = [*grid.notes, *notes, *on_depth]
    inputs = harden_inputs(data, given, grid, steps, batch)
    job = inputs.sets.plan.jobs[0]
    inputs.read_from_disk()
    output.refuse_loss(inputs.run_of(job))
    refuse_trained_frames(inputs.sets, [given])
    out.parent.mkdir(parents=True, exist_ok=True)
    for note in notes:
        say(f"Note: {note}")
    say(f"Fine-tuning {given.label} for {job.steps:,} steps. --steps sets another length.")

    analysis = analyse(Benchmark(inputs).run(), progress=True, workers=data.workers)
    changes, run = changes_of(analysis), inputs.run_of(job)
    assert run is not None
    frames = counted(len(analysis.labels["clean"].images), "held-out frame")
    judged = verdict(changes, analysis.has_too_few_frames)
    method = f"Scored on {frames}. {intervals_text(analysis)}"
    click.echo("\n\n".join([table(changes), fill(method, WIDTH), fill(judged, WIDTH)]))
    output.write(run, changes, judged, notes)
    say(f"Wrote {out}, and its record {output.record}.")
