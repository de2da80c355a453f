"""A labelled dataset as turbgen holds it, whatever layout it came from."""

import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from turbgen.sources.names import number_in_name

FIRST_READING, SECOND_READING, THIRD_READING = 1, 2, 3
LATEST_READING = THIRD_READING
"""Revisions of the rules for labels and deep pixels. A set is reproduced by those that made it."""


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
    frame_id: int | None
    """Its number in its video, if the source states one."""
    license: int | None
    extra_info: Any
    labels: bytes
    """Encoded, as a large dataset would not fit in memory as objects: see ``decode_labels``."""
    clipped: int
    dropped: int
    left_out: int
    """Boxes of classes that were not wanted."""
    repeated: int

    @property
    def clip(self) -> str:
        """What it is a frame of, if it is taken as video: its video, or else its folder."""
        return posixpath.dirname(self.file_name) if self.video_id is None else self.video_id

    @property
    def fps(self) -> float | None:
        """Its video's frame rate, if the source states one."""
        rate = self.extra_info.get("fps") if isinstance(self.extra_info, dict) else None
        return rate if isinstance(rate, int | float) else None

    @property
    def number(self) -> int:
        """Its place in its video: as stated, or else as its name says."""
        return number_in_name(self.file_name) if self.frame_id is None else self.frame_id


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Frames in order of file name. Category ``i`` of ``categories`` has id ``i + 1``."""

    annotations: Path
    images: Path
    frames: list[SourceFrame]
    categories: list[dict[str, Any]]
    class_ids: dict[int | float | str, int] = field(default_factory=dict)
    """The id of each kept class, by its id in the source, which for YOLO is its index."""
    licenses: list[Any]
    title: str
    terms: str
    reading: int
    """The earliest rules that give these frames, so that most sets keep their digests."""
    notes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(category["name"] for category in self.categories)
