"""Writing, hashing and listing the files of a set."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

IMAGES = "images"
ANNOTATIONS = "annotations.json"
MANIFEST = "manifest.json"
CARD = "README.md"

CHUNK_BYTES = 2**18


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


def list_files(folder: Path | str, prefix: str = "") -> Iterator[str]:
    """Everything under ``folder`` but the folders, as relative paths with forward slashes."""
    with os.scandir(folder) as entries:
        for entry in entries:
            # images/ may be a link to a larger disk.
            if entry.is_dir(follow_symlinks=not prefix and entry.name == IMAGES):
                yield from list_files(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name
