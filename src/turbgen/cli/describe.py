"""``turbgen describe``."""

import json

import click

from turbgen.cli.simulator_options import simulator_options
from turbgen.simulators.choice import SimulatorChoice
from turbgen.simulators.description import description
from turbgen.simulators.recipes import SIMULATORS


@click.command()
@click.option(
    "--sim",
    type=click.Choice(list(SIMULATORS)),
    help="[default: zernike with Table 3, or geometric if its options are given]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the recipe, for use with --recipe.")
@simulator_options
def describe(sim: str | None, as_json: bool, choice: SimulatorChoice) -> None:
    """Print r0, D/r0, the isoplanatic angle, and tilt and blur in pixels. Nothing is rendered."""
    name = sim or choice.sim or ("geometric" if choice.only_geometric else None)
    if name is None:
        name, choice = "zernike", choice.with_default_preset("table3")
    choice.check_used([name])
    for number, simulator in enumerate(choice.simulators(name)):
        if as_json:
            click.echo(json.dumps(simulator.recipe(), indent=2))
            continue
        if number:
            click.echo()
        for label, value in description(simulator).items():
            click.echo(f"{label:24}{value}")
        for note in simulator.notes():
            click.echo(f"Note: {note}")
