"""Writing, hashing, locking and naming files."""

import hashlib
import os
import unicodedata
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from turbgen.errors import TurbgenError

CHUNK_BYTES = 2**18
# With smaller files, threads spend more time waiting for Python's lock than they save.
_WORTH_THREADS_BYTES = 2**14

_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX", ".ipynb_checkpoints"}
_CLUTTER |= {".git", ".gitattributes", ".cache", ".huggingface"}  # From a Hub download.


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_of_file(path: Path | str) -> str:
    # Unbuffered and with no copy to a reused buffer: most files are a single small read.
    digest = hashlib.sha256()
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        while chunk := os.read(descriptor, CHUNK_BYTES):
            digest.update(chunk)
    finally:
        os.close(descriptor)
    return digest.hexdigest()


def sha256_if_readable(path: Path | str) -> str | None:
    try:
        return sha256_of_file(path)
    except OSError:
        return None


def sha256_of_each(paths: list[str]) -> list[str | None]:
    """On several threads, so that rendering does not wait on one core. None where unreadable."""
    with suppress(OSError, IndexError):
        if Path(paths[len(paths) // 2]).stat().st_size < _WORTH_THREADS_BYTES:
            return [sha256_if_readable(path) for path in paths]
    shares = [paths[start : start + 256] for start in range(0, len(paths), 256)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        hashed = pool.map(lambda share: [sha256_if_readable(path) for path in share], shares)
        return [sha256 for share in hashed for sha256 in share]


def read_at_most(path: Path, limit_bytes: int, kind: str) -> bytes:
    """``kind`` says what the file should be, such as "a recipe". It may be a pipe."""
    with path.open("rb") as file:
        data = file.read(limit_bytes + 1)
    if len(data) > limit_bytes:
        raise TurbgenError(f"{path} is over {limit_bytes // 2**20} MiB, the limit for {kind}.")
    return data


@contextmanager
def atomic_file(path: Path, staging: Path | None = None) -> Iterator[BinaryIO]:
    """A file that appears at ``path`` whole or not at all. Until then it lies in ``staging``."""
    partial = (staging or path.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_atomically(path: Path, data: bytes, staging: Path | None = None) -> None:
    with atomic_file(path, staging) as file:
        file.write(data)


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Keep other runs out of ``folder``. The system frees the lock if this process dies."""
    from filelock import FileLock, Timeout  # Slow to import, and `verify` needs no lock.

    real = folder.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    path = real.with_name(f".{real.name}.lock")
    try:
        lock = FileLock(path).acquire(blocking=wait)
    except Timeout as error:
        raise TurbgenError(
            f"Another run is writing {folder}. Wait for it to end, or choose another --out."
        ) from error
    with lock:
        try:
            yield
        finally:
            # NFS renames a file that is open, and removes it on closing. Windows refuses.
            with suppress(OSError):
                path.unlink()


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that file managers and downloaders leave everywhere."""
    # A frame may be called ._a.png too, so whoever has a list of frames looks there first.
    return name in _CLUTTER or name.startswith("._")


def folded(name: str) -> str:
    """Equal for names that a file system or a user would take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def stays_inside(path: str) -> bool:
    """Whether a relative path with forward slashes keeps within its folder, on any system."""
    return (
        "\\" not in path
        and "\0" not in path
        and path[1:2] != ":"
        and {"", ".", ".."}.isdisjoint(path.split("/"))
    )
