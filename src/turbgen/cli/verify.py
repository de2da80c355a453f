"""``turbgen verify``."""

from pathlib import Path

import click

from turbgen.errors import TurbgenError, counted
from turbgen.sets.manifest import Manifest
from turbgen.sets.verify import verify_set


def echo_ok(folder: Path, manifest: Manifest) -> None:
    click.echo(f"{folder}: ok, {counted(len(manifest.frames), 'frame')}, digest {manifest.digest}")


@click.command()
@click.argument("sets", nargs=-1, required=True, type=click.Path(path_type=Path))
def verify(sets: tuple[Path, ...]) -> None:
    """Check SETS against their manifests.

    Hashes every file, and exits with 0 only if all are present, listed and unchanged.
    """
    faults = []
    for folder in sets:
        try:
            result = verify_set(folder)
        except (TurbgenError, OSError) as error:
            faults.append(str(error))
            continue
        if result.ok:
            echo_ok(folder, result.manifest)
            continue
        click.echo(f"{folder}: FAILED")
        for fault in result.faults():
            click.echo(f"  {click.format_filename(fault)}")
        remedies = []
        if result.unexpected:
            remedies.append(" Move the unexpected files away.")
        if result.missing or result.changed:
            remedies.append(" To repair it, run the command that made it with --overwrite.")
        faults.append(f"{folder} is not what its manifest says.{''.join(remedies)}")
    if faults:
        raise TurbgenError("\n".join(faults))
