"""``turbgen export``."""

from pathlib import Path

import click

from turbgen.sets.export.yolo import export_yolo
from turbgen.sets.manifest import read_manifest

SET = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("sets", metavar="SET...", nargs=-1, type=SET)
@click.option("--format", type=click.Choice(["yolo"]), default="yolo", expose_value=False)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--val", multiple=True, type=SET, help="A set to validate on, whatever its split.")
@click.option("--test", multiple=True, type=SET, help="A set to test on, whatever its split.")
@click.option("--copy", is_flag=True, help="Copy the images, for tools that edit them in place.")
def export(
    sets: tuple[Path, ...], out: Path, val: tuple[Path, ...], test: tuple[Path, ...], copy: bool
) -> None:
    """Write sets in YOLO's layout, with linked images, and print the path of data.yaml.

    Each set goes under train, val or test, by the split that its manifest records.
    """
    roles = {"train": [], "val": [*val], "test": [*test]}
    for folder in sets:
        roles[read_manifest(folder).recipe.split].append(folder)
    done = export_yolo(out, copy=copy, **roles)
    click.echo(f"{done.frames} frames, {done.boxes} boxes", err=True)
    if done.boxes_left_out:
        click.echo(f"Left out {done.boxes_left_out} crowd or empty boxes.", err=True)
    if roles["train"] and not roles["val"]:
        click.echo("data.yaml has no val entry. To train from it, add val-clean.", err=True)
    click.echo(done.data_yaml)
