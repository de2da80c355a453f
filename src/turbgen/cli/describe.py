"""``turbgen describe``."""

import json
from dataclasses import replace

import click

from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.cli.simulator_options import simulator_options
from turbgen.errors import TurbgenError
from turbgen.simulators.description import description
from turbgen.simulators.recipes import camera_recipe


@click.command()
@click.option(
    "--sim",
    metavar="NAME",
    help="geometric, zernike or p2s.  [default: as the options imply, or else the last two]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the recipe, for use with --recipe.")
@simulator_options()
def describe(sim: str | None, as_json: bool, choice: SimulatorChoice) -> None:
    """Print r0, D/r0, the isoplanatic angle, and tilt and blur in pixels. Nothing is rendered."""
    choice = replace(choice, has_frames=False)
    name = sim or choice.sim or ("geometric" if choice.only_geometric else None)
    if name is None and choice.fixes_optics:
        name = "zernike"
    names = [name] if name else ["zernike", "p2s"]
    choice.check_used(names)
    simulators = []
    for name in names:
        try:
            simulators += choice.simulators(name)
        except TurbgenError as error:
            if not simulators:
                raise
            click.echo(f"Note: --sim {name} would stop. {error}", err=True)
    if as_json:
        if len(simulators) > 1:
            raise TurbgenError("A recipe is one simulator at one strength. Choose it with --sim.")
        recipe = simulators[0].recipe() if choice.knows_frames else camera_recipe(simulators[0])
        click.echo(json.dumps(recipe, indent=2))
        return
    for number, simulator in enumerate(simulators):
        if number:
            click.echo()
        for label, value in description(simulator).items():
            click.echo(f"{label:24}{value}")
        for note in simulator.notes():
            click.echo(f"Note: {note}")
