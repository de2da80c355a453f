"""``turbgen reproduce``."""

from pathlib import Path

import click

from turbgen.cli.set_options import out_option, overwrite_option, source_options, worker_options
from turbgen.cli.simulator_options import plugin_option, read_p2s_model
from turbgen.cli.summary import render_and_summarise
from turbgen.errors import TurbgenError
from turbgen.sets.reproduce import plan_reproduction
from turbgen.sources.source import Source


@click.command()
@click.argument("manifest", type=click.Path(path_type=Path))
@source_options
@out_option
@click.option("--name", help="Another folder name for the set.")
@click.option(
    "--p2s-model",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The file from fit-p2s, if the set was not made with the shipped one.",
)
@overwrite_option
@plugin_option
@worker_options
def reproduce(
    manifest: Path,
    source: Path,
    annotations: Path | None,
    images: Path | None,
    out: Path,
    name: str | None,
    p2s_model: Path | None,
    overwrite: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Render the set that MANIFEST describes, from your own copy of the source.

    Exits with 0 only if the digest matches. Otherwise it names the frames or labels that differ.
    """
    model = read_p2s_model(p2s_model) if p2s_model else None
    job = plan_reproduction(manifest, Source(source, annotations, images), out, name, model)
    [result] = render_and_summarise([job.plan], jobs, scheduler, overwrite=overwrite)
    if differences := job.differences(result.manifest):
        raise TurbgenError(
            f"The digest differs: {result.folder} is not the set that {manifest} describes.\n"
            + "\n".join(differences)
        )
    click.echo(f"The digest matches: {result.manifest.digest}")
