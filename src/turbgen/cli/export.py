"""``turbgen export``."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from turbgen.sets.export.contents import Export
from turbgen.sets.export.hub import export_hub
from turbgen.sets.export.mot import export_mot
from turbgen.sets.export.voc import export_voc
from turbgen.sets.export.yolo import export_yolo
from turbgen.sets.manifest import read_manifest

SET = click.Path(exists=True, file_okay=False, path_type=Path)
WRITERS: dict[str, Callable[..., Export]] = {
    "yolo": export_yolo,
    "voc": export_voc,
    "mot": export_mot,
    "hub": export_hub,
}


@click.command()
@click.argument("sets", metavar="SET...", nargs=-1, type=SET)
@click.option(
    "--format",
    "layout",
    type=click.Choice(list(WRITERS)),
    default="yolo",
    show_default=True,
    help="YOLO, Pascal VOC, MOTChallenge, or an image folder for the Hugging Face Hub.",
)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--val", multiple=True, type=SET, help="A set to validate on, whatever its split.")
@click.option("--test", multiple=True, type=SET, help="A set to test on, whatever its split.")
@click.option(
    "--copy/--link",
    default=True,
    help="Links save space, but an edit to a linked frame changes the set.  [default: copy]",
)
@click.option("--fps", type=float, help="For mot: the frame rate of sets that state none.")
def export(
    sets: tuple[Path, ...],
    layout: str,
    out: Path,
    val: tuple[Path, ...],
    test: tuple[Path, ...],
    copy: bool,
    fps: float | None,
) -> None:
    """Write sets in another tool's layout, and print the path to give it.

    Each set goes under train, val or test, by the split that its manifest records.
    """
    if fps is not None and (layout != "mot" or not 0 < fps < 1e9):
        raise click.UsageError("--fps takes a rate above 0, and only with --format mot.")
    roles = {"train": [], "val": [*val], "test": [*test]}
    named = {folder.resolve() for folder in (*val, *test)}
    for folder in (each for each in sets if each.resolve() not in named):
        roles[read_manifest(folder).recipe.split].append(folder)
    write = partial(WRITERS[layout], fps=fps) if fps else WRITERS[layout]
    done = write(out, copy=copy, **roles)
    click.echo(f"{done.frames} frames, {done.boxes} boxes", err=True)
    if done.boxes_left_out:
        click.echo(f"Left out {done.boxes_left_out} crowd or empty boxes.", err=True)
    for note in done.notes:
        click.echo(note, err=True)
    click.echo(done.path)
