"""``turbgen benchmark``."""

import sys
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from turbgen.benchmark.arms import BUILT_IN_ARMS, ON_THE_FLY_ARMS
from turbgen.benchmark.conditions import GAMMA_TESTS, names_of_tests
from turbgen.benchmark.frames import BenchmarkSets
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.outline import outline
from turbgen.benchmark.overrides import adjusted
from turbgen.benchmark.plan import plan_from_profile
from turbgen.benchmark.profile import Profile, read_profile
from turbgen.benchmark.report import require_matplotlib
from turbgen.benchmark.results import HeldOut
from turbgen.benchmark.run import Benchmark
from turbgen.cli.report import print_report
from turbgen.cli.set_options import overwrite_option, recipe_options, source_options
from turbgen.cli.simulator_options import plugin_option
from turbgen.detectors import SHIPPED
from turbgen.sets.plan import Settings
from turbgen.sources.source import Source

FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)


def _split(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple:
    words = [word for text in texts for word in text.replace(",", " ").split()]
    kind: click.ParamType = click.IntRange(0, 2**31 - 1) if option.name == "seeds" else click.STRING
    return tuple(kind.convert(word, option, context) for word in words)


list_option = partial(click.option, multiple=True, callback=_split, metavar="A,B")


def _with_the_profiles_defaults(command: click.Command) -> click.Command:
    """Of the options of `make-test`, these default to the profile's, and it names the sets."""
    command.params = [option for option in command.params if option.name != "name"]
    for option in command.params:
        if isinstance(option, click.Option) and option.name in ("source", "classes", "boxes"):
            option.default, option.show_default = None, False
    return command


@_with_the_profiles_defaults
@click.command()
@click.option("--profile", "profile_name", help="A name or TOML file.  [default: smoke]")
@source_options
@click.option("--out", type=FOLDER, help="Default: runs/PROFILE, or runs/PROFILE-SOURCE.")
@click.option("--sets", type=FOLDER, help="Where the sets are, or go. Default: OUT/sets.")
@click.option("--python", default=sys.executable, help="Runs the adapters. Default: this one.")
@click.option("--plan", "show_plan", is_flag=True, help="Print what would be done, and stop.")
@click.option(
    "--on",
    type=click.Choice(["test", "validation"]),
    default="test",
    help="The frames to score. Compare recipes on validation, which reads no test frame.",
)
@list_option("--detectors", help="Only these of the profile's detectors.")
@list_option("--arms", help=f"{', '.join(BUILT_IN_ARMS)}.")
@list_option("--tests", help="clean, geometric, zernike, p2s, camera, table2, literal, gamma50...")
@click.option("--test-set", "test_sets", type=FOLDER, multiple=True, help="Any finished set.")
@list_option("--seeds", help="Training seeds, such as 0,1,2.")
@click.option("--equal-steps", is_flag=True, help="Add a clean arm with the turbulent arm's steps.")
@click.option("--on-the-fly", is_flag=True, help="Add fly-geometric, fly-p2s and curriculum.")
@click.option("--all-gammas", is_flag=True, help="Add test sets at γ = 25, 50 and 150.")
@click.option(
    "--adapter",
    metavar="FILE|NAME",
    help=f"The one detector: your adapter, or {', '.join(SHIPPED)}. It trains if given --steps or "
    "--epochs.",
)
@click.option("--model", help="The variant that adapters build.")
@click.option("--weights", help="coco, imagenet, random, a file or a model's name.")
@click.option("--steps", type=COUNT, help="Train every arm for this many steps.")
@click.option("--epochs", type=COUNT, help="Train for this many epochs.")
@click.option(
    "--start-steps",
    type=click.IntRange(min=0),
    help="Begin every arm from one model, trained on clean frames for this many steps.",
)
@click.option("--allow-cpu", is_flag=True, help="Run detectors that need a GPU without one.")
@click.option("--parallel", type=COUNT, help="Detectors that train at once.")
@click.option("--jobs", type=COUNT, help="Processes that render and score. Default: all cores.")
@recipe_options
@overwrite_option
@plugin_option
def benchmark(
    out: Path | None,
    sets: Path | None,
    python: str,
    show_plan: bool,
    on: HeldOut,
    allow_cpu: bool,
    overwrite: bool,
    jobs: int | None,
    **options: Any,
) -> None:
    """Render the sets, train detectors without and with turbulence, score them and report.

    With no source it draws the demo scenes. Run again, it resumes, and reuses each step whose
    inputs are unchanged.
    """
    given = {key: value for key, value in options.items() if value not in (None, ())}
    source, settings = _pop_source_and_settings(given)
    profile = _profile(**given)
    if out is None:
        origin = source and (source.annotations.parent if source.annotations else source.root)
        out = Path("runs", profile.name + (f"-{origin.resolve().name}" if origin else ""))
    inputs = JobInputs(
        sets=BenchmarkSets(
            plan=plan_from_profile(profile, on),
            source=source,
            settings=settings,
            folder=(sets or out / "sets").resolve(),
            demo_folder=out.resolve() / "source",
            workers=jobs,
            overwrite=overwrite,
        ),
        runs=out.resolve(),
        python=python,
        say=partial(tqdm.write, file=sys.stderr),  # A progress bar may be running.
    )
    if show_plan:
        click.echo("\n".join(outline(inputs)))
        return
    require_matplotlib()
    print_report(Benchmark(inputs, allow_cpu).run(), workers=jobs)


def _pop_source_and_settings(given: dict[str, Any]) -> tuple[Source | None, Settings]:
    """Leaves in ``given`` what is a key of the profile."""
    if "source" in given:
        given["root"] = given.pop("source")

    def pop(kind: Any) -> dict[str, Any]:
        keys = {each.name for each in fields(kind)} - set(Profile.__struct_fields__)
        return {key: given.pop(key) for key in keys & given.keys()}

    where = pop(Source)
    return Source(**where) if any(where.values()) else None, Settings(**pop(Settings))


def _profile(
    equal_steps: bool,
    on_the_fly: bool,
    all_gammas: bool,
    profile_name: str | None = None,
    **choices: Any,
) -> Profile:
    if "classes" in choices:
        choices["classes"] = [name for name in choices["classes"].split(",") if name.strip()]
    if choices.keys() & {"tests", "test_sets"}:  # Together they replace the profile's.
        folders = [str(folder.resolve()) for folder in choices.get("test_sets", ())]
        choices |= {"tests": choices.get("tests"), "test_sets": folders}
    is_blank = "adapter" in choices and profile_name is None
    profile = adjusted(None if is_blank else read_profile(profile_name or "smoke"), **choices)
    arms = (*profile.arms, *["control"] * equal_steps, *ON_THE_FLY_ARMS * on_the_fly)
    tests = (*names_of_tests(profile), *GAMMA_TESTS * all_gammas)
    return adjusted(profile, arms=arms, tests=tests or None)
