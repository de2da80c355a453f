"""What an unfinished set remembers of the frames that it already holds.

A worker notes each frame before its file appears, so every file in ``images/`` is accounted for.
A note whose file never came, or was replaced, does no harm: the hash no longer matches.
"""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from turbgen.sets.manifest import FrameRecord


class Entry(msgspec.Struct, frozen=True, gc=False):
    record: FrameRecord
    file_sha256: str
    moved_labels: bytes | None = None
    """The encoded labels, if they followed the content."""


_decode = msgspec.json.Decoder(Entry).decode


def open_journal(work: Path) -> BinaryIO:
    """A file of the caller's own: appends to a shared one are not safe on NFS."""
    return (work / f"{uuid.uuid4().hex}.jsonl").open("xb")


def note(journal: BinaryIO, entry: Entry) -> None:
    journal.write(msgspec.json.encode(entry) + b"\n")
    journal.flush()


def read_journals(work: Path) -> Iterator[Entry]:
    for path in work.glob("*.jsonl"):
        for line in path.read_bytes().splitlines():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # Cut short by a crash.
                yield _decode(line)
