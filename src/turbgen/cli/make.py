"""``turbgen make-train`` and ``turbgen make-test``."""

from pathlib import Path
from typing import Any

import click

from turbgen.cli.set_options import out_option, recipe_options, source_options, worker_options
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.cli.simulator_options import simulator_options
from turbgen.cli.summary import render_and_summarise
from turbgen.sets.plan import Settings, plan_test, plan_train
from turbgen.simulators import Stage
from turbgen.sources.source import Source

SIMS = ("clean", "geometric", "zernike", "p2s")


@click.command()
@click.option(
    "--sim", type=click.Choice(SIMS), help="The simulator to train on.  [default: geometric]"
)
@source_options
@out_option
@recipe_options
@worker_options
@simulator_options
def make_train(
    sim: str | None,
    choice: SimulatorChoice,
    out: Path,
    name: str | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Render train-clean, val-clean and a turbulent training set for each strength.

    With no strength given, the geometric sets are the study's: γ = 25, 50, 100 and 150. Running
    the command again resumes or repairs the sets, or does nothing if they are whole.
    """
    sim = sim or choice.sim or "geometric"
    choice.check_used([sim])
    simulators = [] if sim == "clean" else choice.simulators(sim, ladder=True)
    source, settings = _source_and_settings(**options)
    render_and_summarise(plan_train(source, out, simulators, settings, name), jobs, scheduler)


@click.command()
@click.option(
    "--sim",
    "sims",
    type=click.Choice([*SIMS, "all"]),
    multiple=True,
    help="The test set to make. May be repeated.  [default: all]",
)
@source_options
@out_option
@recipe_options
@worker_options
@simulator_options
def make_test(
    sims: tuple[str, ...],
    choice: SimulatorChoice,
    out: Path,
    name: str | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Render test sets: test-clean, test-geometric (γ = 100), test-zernike and test-p2s.

    Running the command again resumes or repairs the sets, or does nothing if they are whole.
    """
    sims = sims or (choice.sim or "all",)
    names = [sim for sim in SIMS if sim in sims or "all" in sims]
    choice.check_used(names)
    simulators: list[Stage | None] = []
    for sim in names:
        simulators += [None] if sim == "clean" else choice.simulators(sim)
    source, settings = _source_and_settings(**options)
    render_and_summarise(plan_test(source, out, simulators, settings, name), jobs, scheduler)


def _source_and_settings(
    source: Path,
    annotations: Path | None,
    images: Path | None,
    classes: str,
    radiometric: bool,
    **settings: Any,
) -> tuple[Source, Settings]:
    names = [name for name in classes.split(",") if name.strip()]
    return Source(source, annotations, images, names, radiometric), Settings(**settings)
