"""A labelled dataset as turbgen holds it, whatever layout it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec


class SourceFrame(msgspec.Struct, kw_only=True, frozen=True, gc=False):
    """One image of a source, with the labels of the wanted classes."""

    file_name: str
    """As the source names it, with forward slashes. This is the frame's identity."""
    pixel_file: str
    """The file to read, under ``Dataset.images``: ``file_name`` or its radiometric twin."""
    name: str
    """Its file in a set's ``images/``."""
    id: int
    width: int
    height: int
    video_id: str | None
    license: int | None
    extra_info: Any
    labels: bytes
    """Encoded, as a large dataset would not fit in memory as objects: see ``decode_labels``."""
    clipped: int
    dropped: int


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Frames in order of file name. Category ``i`` of ``categories`` has id ``i + 1``."""

    annotations: Path
    images: Path
    frames: list[SourceFrame]
    categories: list[dict[str, Any]]
    licenses: list[Any]
    title: str
    terms: str
    notes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(category["name"] for category in self.categories)
