"""``turbgen make-train`` and ``turbgen make-test``."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from turbgen.cli.set_options import (
    out_option,
    overwrite_option,
    recipe_options,
    source_and_settings,
    source_options,
    worker_options,
)
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.cli.simulator_options import simulator_options
from turbgen.cli.summary import render_and_summarise
from turbgen.errors import TurbgenError
from turbgen.optics.checks import checked
from turbgen.sets.plan import Settings, plan_test, plan_train, refuse_unused_settings
from turbgen.simulators import Stage
from turbgen.simulators.stage import FPS_RANGE
from turbgen.simulators.study import TEST_SIMULATORS
from turbgen.sources.source import Source


@click.command()
@click.option(
    "--sim",
    metavar="NAME",
    help="geometric, zernike, p2s, clean, or a stage of your own.  [default: geometric]",
)
@source_options
@out_option
@overwrite_option
@recipe_options
@worker_options
@simulator_options()
def make_train(
    sim: str | None,
    choice: SimulatorChoice,
    out: Path,
    name: str | None,
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Render train-clean, val-clean and a turbulent training set for each strength.

    With no strength given, the geometric sets are the study's: γ = 25, 50, 100 and 150. Running
    the command again resumes the sets, or does nothing if they are whole.
    """
    sim = sim or choice.sim or "geometric"
    choice.check_used([sim])
    source, settings, choice = _with_timing(choice, options)
    simulators = [] if sim == "clean" else choice.simulators(sim, ladder=True)
    plans = plan_train(source, out, simulators, settings, name)
    refuse_unused_settings(plans, settings)
    render_and_summarise(plans, jobs, scheduler, overwrite=overwrite)


@click.command()
@click.option(
    "--sim",
    "sims",
    metavar="NAME",
    multiple=True,
    help="clean, geometric, zernike, p2s, all four, or a stage of your own.  [default: all]",
)
@source_options
@out_option
@overwrite_option
@recipe_options
@worker_options
@simulator_options()
def make_test(
    sims: tuple[str, ...],
    choice: SimulatorChoice,
    out: Path,
    name: str | None,
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Render test sets: test-clean, test-geometric (γ = 100), test-zernike and test-p2s.

    Running the command again resumes the sets, or does nothing if they are whole.
    """
    sims = sims or (choice.sim or "all",)
    study = [sim for sim in ("clean", *TEST_SIMULATORS) if sim in sims or "all" in sims]
    names = [sim for sim in dict.fromkeys((*study, *sims)) if sim != "all"]
    choice.check_used(names)
    source, settings, choice = _with_timing(choice, options)
    simulators: list[Stage | None] = []
    for sim in names:
        simulators += [None] if sim == "clean" else choice.simulators(sim)
    plans = plan_test(source, out, simulators, settings, name)
    refuse_unused_settings(plans, settings)
    render_and_summarise(plans, jobs, scheduler, overwrite=overwrite)


def _with_timing(
    choice: SimulatorChoice, options: dict[str, Any]
) -> tuple[Source, Settings, SimulatorChoice]:
    """A source that states its frame rate is video, unless an option or the recipe gives one."""
    source, settings = source_and_settings(**options)
    if fps := choice.fps:
        checked("fps", fps, *FPS_RANGE)
    elif fps is None:
        with suppress(TurbgenError):  # A bad source is reported after any bad option.
            choice = choice.with_default_fps(source.frame_rate())
    return source, replace(settings, is_video=bool(choice.fps), own_rates=fps is None), choice
