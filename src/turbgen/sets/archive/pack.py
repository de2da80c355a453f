"""Writes sets to one tar archive, whose bytes depend on nothing but the sets."""

import hashlib
import os
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from turbgen.errors import TurbgenError, some_of
from turbgen.files import CHUNK_BYTES, atomic_file, folded, sha256_of_file
from turbgen.sets.layout import MANIFEST
from turbgen.sets.manifest import Manifest
from turbgen.sets.plan import check_set_name
from turbgen.sets.verify import verify_set

OWNER = "turbgen"
"""The owner of every member, by which ``unpack`` knows that it can check each byte."""

Packed = dict[Path, Manifest]


def check_for_packing(sets: Sequence[Path]) -> Packed:
    """The manifests of ``sets`` in the archive's order, if each verifies and has its own name."""
    absolute = {Path(os.path.abspath(path)) for path in sets}  # noqa: PTH100 (links keep names)
    folders = sorted(absolute, key=lambda path: path.name)
    names = [folded(folder.name) for folder in folders]
    packed = {}
    for folder, name in zip(folders, names, strict=True):
        if names.count(name) > 1:
            raise TurbgenError(f"Two of the sets are called {folder.name}. Rename one of them.")
        if not folder.is_dir():
            raise TurbgenError(f"{folder} is not a folder. Give the folders of the sets.")
        check_set_name(folder.name)
        result = verify_set(folder)
        if not result.ok:
            raise TurbgenError(
                f"{folder} is not what its manifest says ({some_of(result.faults())}). Move "
                "unexpected files away, and repair the rest by running the command that made it "
                "with --overwrite."
            )
        packed[folder] = result.manifest
    return packed


def pack_sets(sets: Sequence[Path], archive: Path) -> Packed:
    """Verify ``sets`` and write them to ``archive``. Another file there is never replaced."""
    packed = check_for_packing(sets)
    for folder in packed:
        if folder.resolve() in archive.resolve().parents:
            raise TurbgenError(f"{archive} would lie inside the set {folder}. Put it elsewhere.")
    if archive.exists():
        digest = hashlib.sha256()
        for piece in archive_bytes(packed):
            digest.update(piece)
        if not archive.is_file() or digest.hexdigest() != sha256_of_file(archive):
            raise TurbgenError(
                f"{archive} exists and holds something else. Delete it, or choose another -o."
            )
        return packed
    archive.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(archive) as file:
        file.writelines(archive_bytes(packed))
    return packed


def archive_bytes(packed: Packed) -> Iterator[bytes]:
    """The archive in pieces. ``tarfile`` would keep every member's header in memory."""
    length = 0
    for folder, manifest in packed.items():
        for name in (MANIFEST, *sorted(manifest.files)):
            for piece in _member(folder, name, manifest.files.get(name)):
                length += len(piece)
                yield piece
    yield trailer(length)


def header(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.uname, member.gname = size, 0o644, OWNER, OWNER
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8")


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def trailer(length: int) -> bytes:
    """Two empty blocks, then as many as fill the last record."""
    end = 2 * tarfile.BLOCKSIZE
    return bytes(end + -(length + end) % tarfile.RECORDSIZE)


def _member(folder: Path, name: str, sha256: str | None) -> Iterator[bytes]:
    digest = hashlib.sha256()
    with (folder / name).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        yield header(f"{folder.name}/{name}", size)
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
            yield chunk
    if sha256 not in (None, digest.hexdigest()):
        raise TurbgenError(f"{folder / name} changed while it was being packed. Pack it again.")
    yield padding(size)
