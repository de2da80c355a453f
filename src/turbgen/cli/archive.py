"""``turbgen pack`` and ``turbgen unpack``."""

from pathlib import Path
from typing import IO

import click

from turbgen.cli.set_options import out_option
from turbgen.cli.verify import echo_ok
from turbgen.sets.archive.pack import archive_bytes, check_for_packing, pack_sets
from turbgen.sets.archive.unpack import unpack_sets


@click.command()
@click.argument("sets", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The archive to write, or - for standard output.",
)
def pack(sets: tuple[Path, ...], output: Path) -> None:
    """Verify SETS and write them to one tar archive.

    The same sets always give the same bytes. If the source's terms keep its frames from
    travelling, send manifest.json instead: see `turbgen reproduce`.
    """
    if str(output) == "-":
        packed = check_for_packing(sets)
        with click.open_file("-", "wb") as stdout:
            stdout.writelines(archive_bytes(packed))
    else:
        packed = pack_sets(sets, output)
        click.echo(
            f"{output}: {', '.join(f.name for f in packed)}; {output.stat().st_size:,} bytes"
        )
    for source in dict.fromkeys(manifest.source for manifest in packed.values()):
        click.echo(
            f"The archive holds frames from {source.title}. Check the terms before you pass it "
            f"on. {source.terms}",
            err=True,
        )


@click.command()
@click.argument("archive", type=click.File("rb"))
@out_option
def unpack(archive: IO[bytes], out: Path) -> None:
    """Verify ARCHIVE (or - for standard input) and extract its sets.

    If anything in it is damaged or does not belong, nothing is extracted.
    """
    for folder, manifest in unpack_sets(archive, out, archive.name).items():
        echo_ok(folder, manifest)
