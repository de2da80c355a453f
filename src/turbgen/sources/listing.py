"""What a format's reader hands over: where a dataset's splits are, and what each one lists.

A listing says what the files say, in COCO's terms. ``dataset_rules`` checks and cleans it.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from turbgen.sources.dataset import FIRST_READING, LATEST_READING

Id = int | float | str
# The bounds keep out "inf" and "nan", which numbers written as text may be.
Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]

NO_MASK = msgspec.Raw(b"null")


class ListedImage(msgspec.Struct, gc=False):
    id: Id
    file_name: str = ""
    """From the location's ``images``. A path from another machine is looked for there."""
    width: int | None = None
    """If it is left out, the file is asked."""
    height: int | None = None
    video_id: Id | None = None
    frame_id: Any = None
    license: Any = None
    extra_info: Any = None


class Category(msgspec.Struct):
    id: Id
    name: str
    supercategory: Any = None
    keypoints: list[Any] | None = None
    skeleton: list[Any] | None = None

    @property
    def is_dummy(self) -> bool:
        """Roboflow lists the project itself as category 0."""
        return self.id == 0 and self.supercategory == "none"


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[Number, ...] | None = None
    """x, y, width and height in pixels. If it is left out, the mask gives it."""
    area: Number | None = None
    iscrowd: bool | float | None = None
    ignore: Any = None
    # Masks are most of a large file, so they are decoded a frame at a time.
    segmentation: msgspec.Raw = NO_MASK
    keypoints: list[Number] | None = None
    track_id: Any = None
    attributes: Any = None
    extra_info: Any = None


@dataclass(kw_only=True)
class Listing:
    images: list[ListedImage]
    categories: list[Category]
    annotations: list[Annotation]
    title: str = ""
    kind: str = "a COCO dataset"
    """What to call it if it has no title."""
    reading: int = FIRST_READING
    """The earliest rules by which its format's reader gives this listing."""
    label_files: list[str] = field(default_factory=list)
    """The paths of those that its labels come from, even if they were not asked for."""
    is_amodal: bool = False
    """Whether a box that passes the frame's edge is scored whole by the format's own tools."""
    notes: list[str] = field(default_factory=list)
    licenses: list[Any] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Location(ABC):
    """One split. Each format has a subclass that reads it."""

    annotations: Path
    """The file or folder that messages name."""
    images: Path
    flir: str | None = None
    """The release's title, in one of FLIR's layouts."""
    reading: int = field(default=LATEST_READING, compare=False)

    @abstractmethod
    def read(self, *, labels: bool = True) -> Listing:
        """Without ``labels``, only the images need be listed."""

    def frame_rates(self) -> list[float]:
        """Of its videos, in a format whose frames are known to follow one another."""
        return []


@dataclass(frozen=True, kw_only=True)
class Splits:
    """A dataset. A split may name files that are missing, so that a message can say which."""

    train: Location | None = None
    val: Location | None = None
    test: Location | None = None
    folder: Path | None = field(default=None, compare=False)
    """Where it was found, unless a file was named."""

    @classmethod
    def of(cls, named: Mapping[str, Location]) -> "Splits":
        return cls(train=named.get("train"), val=named.get("val"), test=named.get("test"))

    @classmethod
    def unsplit(cls, whole: Location) -> "Splits":
        return cls(train=whole, test=whole)

    @property
    def is_unsplit(self) -> bool:
        return self.train is not None and self.train == self.test

    @property
    def named(self) -> dict[str, Location]:
        """Those that exist."""
        named = {"train": self.train, "val": self.val, "test": self.test}
        # Not Path.exists, which raises in a folder such as lost+found.
        return {s: at for s, at in named.items() if at and os.path.exists(at.annotations)}  # noqa: PTH110

    @property
    def present(self) -> list[Location]:
        """Those that exist, each once: train, then val, then test."""
        return list(dict.fromkeys(self.named.values()))


def id_key(value: Id) -> Id:
    """7, 7.0 and "7" are one id. "007" is another."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        is_number = value.isascii() and value.isdigit() and len(value) < 19
        return int(value) if is_number and str(int(value)) == value else value
    return int(value) if value == int(value) else value
