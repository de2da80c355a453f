"""Extracts an archive of sets into a staging folder, verifies them, and moves them into place."""

import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from turbgen.errors import TurbgenError, some_of
from turbgen.files import CHUNK_BYTES, is_clutter, locked, stays_inside
from turbgen.sets.archive.pack import OWNER, header, padding, trailer
from turbgen.sets.layout import ANNOTATIONS, CARD, IMAGES, MANIFEST
from turbgen.sets.manifest import Manifest, NewerFormatError, decode_manifest
from turbgen.sets.verify import verify_files, verify_set
from turbgen.sources.json_files import read_json_bytes

_STAGING = ".turbgen-unpack"


class _RefusedError(TurbgenError):
    """The archive itself is at fault."""


class _Tally:
    """The length and checksum of a stream of bytes, and where its closing zeros begin."""

    def __init__(self) -> None:
        self.length = self.crc = self.zeros_from = 0

    def add(self, data: bytes) -> bytes:
        if used := len(data.rstrip(b"\0")):
            self.zeros_from = self.length + used
        self.length += len(data)
        self.crc = zlib.crc32(data, self.crc)
        return data


class _CountingStream:
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.tally = stream, _Tally()

    def read(self, size: int) -> bytes:
        return self.tally.add(self.stream.read(size))


def unpack_sets(stream: IO[bytes], out: Path, label: str = "The archive") -> dict[Path, Manifest]:
    """Extract every set of the tar in ``stream`` into ``out``, or else none of them."""
    with _staging(out) as staging:
        try:
            is_intact = _extract(stream, staging)
            manifests = {out / path.name: _verified(path) for path in sorted(staging.iterdir())}
            if not manifests:
                raise _RefusedError("it holds no sets")
            if not is_intact:
                raise _RefusedError("it is cut short or damaged between its files")
        except (_RefusedError, tarfile.TarError) as error:
            cause = error if isinstance(error, _RefusedError) else _tar_fault(error)
            raise TurbgenError(
                f"{label} is refused, and nothing was unpacked. Ask for a new copy, made with "
                f"`turbgen pack`. The cause: {cause}"
            ) from error
        with ExitStack() as stack:
            for folder in manifests:
                stack.enter_context(locked(folder))
            new = [folder for folder, wanted in manifests.items() if _is_free(folder, wanted)]
            for folder in new:
                (staging / folder.name).replace(folder)
    return manifests


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    staging = out / _STAGING
    try:
        with locked(staging):
            shutil.rmtree(staging, ignore_errors=True)  # Left by a run that was killed.
            staging.mkdir()
            try:
                yield staging
            finally:
                shutil.rmtree(staging)
    except BaseException:
        with suppress(OSError):
            for folder in created:
                folder.rmdir()
        raise


def _extract(stream: IO[bytes], staging: Path) -> bool:
    """Returns whether the bytes that belong to no file are as they should be."""
    reader: Any = _CountingStream(stream)
    repacked, is_ours = _Tally(), False
    with tarfile.open(fileobj=reader, mode="r|", bufsize=2**14, encoding="utf-8") as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            is_ours |= member.uname == OWNER
            # turbgen's own members are all listed, and a frame's name may look like clutter.
            if member.uname != OWNER and any(map(is_clutter, member.name.split("/"))):
                continue
            name = _checked_name(member)
            if member.isdir():
                continue
            path, content = staging / name, tar.extractfile(member)
            assert content is not None
            repacked.add(header(name, member.size))
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with path.open("xb") as file:
                    while chunk := content.read(CHUNK_BYTES):
                        file.write(repacked.add(chunk))
            except FileExistsError as error:
                raise _RefusedError(f"it holds {name!r} twice") from error
            repacked.add(padding(member.size))
        end = tar.offset
    while reader.read(CHUNK_BYTES):
        pass
    read = reader.tally
    if is_ours:
        repacked.add(trailer(repacked.length))
        return (read.length, read.crc) == (repacked.length, repacked.crc)
    # tarfile takes a damaged header, or the lack of one, for the end of the archive.
    return read.zeros_from <= end <= read.length - 2 * tarfile.BLOCKSIZE


def _checked_name(member: tarfile.TarInfo) -> str:
    name = member.name.removeprefix("./")
    if member.isdir() and name == ".":
        return name
    if not stays_inside(name):
        raise _RefusedError(f"{name!r} leaves the folder")
    if member.type not in (tarfile.REGTYPE, tarfile.AREGTYPE, tarfile.DIRTYPE) or member.issparse():
        raise _RefusedError(f"{name!r} is a link or another special file")
    folder, *inside = name.split("/")
    if member.isdir():
        belongs = inside in ([], [IMAGES])
    else:
        is_frame = len(inside) == 2 and inside[0] == IMAGES
        belongs = is_frame or inside in ([MANIFEST], [ANNOTATIONS], [CARD])
    if not belongs or folder.startswith(".") or member.size < 0:
        raise _RefusedError(f"{name!r} is no part of a set")
    return name


def _tar_fault(error: Exception) -> str:
    return f"it is cut short, damaged, compressed or not a tar file ({error})"


def _verified(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise _RefusedError(f"{folder.name} has no {MANIFEST}")
    shown = Path(folder.name, MANIFEST)
    try:
        result = verify_files(folder, decode_manifest(read_json_bytes(folder / MANIFEST), shown))
    except NewerFormatError:
        raise
    except TurbgenError as error:
        raise _RefusedError(str(error)) from error
    if not result.ok:
        raise _RefusedError(
            f"{folder.name} is not what its manifest says ({some_of(result.faults())})"
        )
    return result.manifest


def _is_free(folder: Path, wanted: Manifest) -> bool:
    """False if the folder already holds this set. Raises if it holds anything else."""
    if not folder.is_symlink() and (
        not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    ):
        return True
    with suppress(TurbgenError):
        held = verify_set(folder)
        if held.ok and held.manifest.digest == wanted.digest:
            return False
    raise TurbgenError(
        f"{folder} exists, and is not the archive's set. Nothing was unpacked. Move it away, or "
        "choose another --out."
    )
