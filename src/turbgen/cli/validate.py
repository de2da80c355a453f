"""``turbgen validate``."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import click
from tqdm import tqdm

from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.cli.simulator_options import simulator_options
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically
from turbgen.simulators.optical import OpticalSimulator
from turbgen.validation import output, suite


@click.command()
@click.option("--sim", type=click.Choice(["zernike", "p2s"]), help="[default: both]")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="validation",
    show_default=True,
    help="Folder for the tables and plots.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--single-precision", is_flag=True, help="Measure them as training and `apply` run them."
)
@simulator_options(later_stages=False)
def validate(
    sim: str | None, out: Path, seed: int, single_precision: bool, choice: SimulatorChoice
) -> None:
    """Measure the optical simulators against theory, and exit with 1 on a miss.

    The optics are the study's Table 3 unless you choose others. The atmosphere is measured alone,
    without the sensor or any other stage that follows it.
    """
    names = [name] if (name := sim or choice.sim) else ["zernike", "p2s"]
    choice = replace(choice, has_frames=False).with_default_preset("table3")
    choice.check_used(names)
    chosen = [simulator for name in names for simulator in choice.atmospheres(name)]
    simulators = [simulator for simulator in chosen if isinstance(simulator, OpticalSimulator)]
    if simulators != chosen:
        raise TurbgenError(
            "validate measures zernike or p2s at a fixed strength. Give --d-over-r0."
        )
    out.mkdir(parents=True, exist_ok=True)
    if not (can_plot := find_spec("matplotlib")):
        click.echo('For plots too, run this in the checkout: pip install ".[report]"', err=True)
    for note in dict.fromkeys(note for each in simulators for note in each.notes()):
        click.echo(f"Note: {note}", err=True)
    misses = 0
    for simulator in simulators:
        title = f"{simulator.name}, {choice.label}, D/r0 = {simulator.strength:.3g}"
        title += ", single precision" * single_precision
        measured = suite.validate(simulator, seed, exact=not single_precision)
        checks = list(tqdm(measured, title, unit=" checks", disable=None))
        text = f"# {title}\n\n{output.table(checks)}"
        click.echo(text)
        stem = f"{simulator.name}-{choice.label}-dr{simulator.strength:.3g}"
        stem += "-single" * single_precision
        write_atomically(out / f"{stem}.md", text.encode())
        if can_plot:
            write_atomically(out / f"{stem}.png", output.plot(checks, title))
        misses += sum(not check.passed for check in checks)
    if misses:
        raise TurbgenError(f"{misses} checks missed theory. The results are in {out}.")
    click.echo(f"Every check passed. The results are in {out}.")
