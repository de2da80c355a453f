"""``turbgen benchmark``."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from turbgen.benchmark.plan import GAMMA_TESTS, ON_THE_FLY_ARMS, plan_from_profile
from turbgen.benchmark.profile import adjusted, read_profile
from turbgen.benchmark.report import require_matplotlib
from turbgen.benchmark.run import Benchmark
from turbgen.cli.report import print_report

FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)


def _split(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple:
    words = [word for text in texts for word in text.replace(",", " ").split()]
    kind: click.ParamType = click.IntRange(0, 2**31 - 1) if option.name == "seeds" else click.STRING
    return tuple(kind.convert(word, option, context) for word in words)


list_option = partial(click.option, multiple=True, callback=_split, metavar="A,B")


@click.command()
@click.option("--profile", "name", default="smoke", show_default=True, help="A name or TOML file.")
@click.option("--source", type=FOLDER, help="FLIR ADAS v2. Default: the demo scenes.")
@click.option("--out", type=FOLDER, help="Default: runs/PROFILE, or runs/PROFILE-SOURCE.")
@click.option("--sets", type=FOLDER, help="Where the sets are, or go. Default: OUT/sets.")
@click.option("--python", default=sys.executable, help="Runs the adapters. Default: this one.")
@click.option("--plan", "show_plan", is_flag=True, help="Print what would be done, and stop.")
@list_option("--detectors", help="Only these of the profile's detectors.")
@list_option("--arms", help="clean, turbulent, control, fly-geometric, fly-p2s, curriculum.")
@list_option("--tests", help="clean, geometric, zernike, p2s, literal, gamma50 (or any γ).")
@list_option("--seeds", help="Training seeds, such as 0,1,2.")
@click.option("--equal-steps", is_flag=True, help="Add a clean arm with the turbulent arm's steps.")
@click.option("--on-the-fly", is_flag=True, help="Add fly-geometric, fly-p2s and curriculum.")
@click.option("--all-gammas", is_flag=True, help="Add test sets at γ = 25, 50 and 150.")
@click.option(
    "--adapter",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own detector, in place of the profile's. It trains if given --steps or --epochs.",
)
@click.option("--model", help="The variant that adapters build.")
@click.option("--weights", help="coco, imagenet, random, a file or a model's name.")
@click.option("--steps", type=COUNT, help="Train every arm for this many steps.")
@click.option("--epochs", type=COUNT, help="Train for this many epochs.")
@click.option("--limit", type=COUNT, help="At most this many frames in each set.")
@click.option("--parallel", type=COUNT, help="Detectors that train at once.")
@click.option("--jobs", type=COUNT, help="Processes that render. Default: one for each core.")
def benchmark(
    name: str,
    source: Path | None,
    out: Path | None,
    sets: Path | None,
    python: str,
    show_plan: bool,
    detectors: tuple[str, ...],
    equal_steps: bool,
    on_the_fly: bool,
    all_gammas: bool,
    adapter: Path | None,
    jobs: int | None,
    **options: Any,
) -> None:
    """Render the sets, train detectors without and with turbulence, score them and report.

    Run again, it resumes, and reuses each step whose inputs are unchanged.
    """
    profile = read_profile(name)
    keys = {key: value for key, value in options.items() if value}
    settings: dict[str, Any] = {
        key: keys.pop(key) for key in ("model", "weights", "steps", "epochs") if key in keys
    }
    keys["arms"] = (
        *keys.get("arms", profile.arms),
        *(["control"] if equal_steps else []),
        *(ON_THE_FLY_ARMS if on_the_fly else []),
    )
    keys["tests"] = (*keys.get("tests", profile.tests), *(GAMMA_TESTS if all_gammas else []))
    profile = adjusted(profile, adapter=adapter, detectors=detectors, settings=settings, **keys)
    out = out or Path("runs", profile.name + (f"-{source.resolve().name}" if source else ""))
    experiment = Benchmark(
        plan=plan_from_profile(profile),
        source=source,
        runs=out.resolve(),
        sets=(sets or out / "sets").resolve(),
        python=python,
        render_workers=jobs,
        say=partial(click.echo, err=True),
    )
    if show_plan:
        click.echo("\n".join(experiment.describe()))
        return
    require_matplotlib()
    experiment.run()
    print_report(out)
