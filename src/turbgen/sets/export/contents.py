"""The sets that go into an export, and the files that it will hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from turbgen.errors import TurbgenError, counted
from turbgen.files import folded
from turbgen.sets.overlap import refuse_shared_frames
from turbgen.sets.reader import FinishedSet, read_set

Folders = Sequence[Path]


@dataclass(frozen=True, kw_only=True)
class Export:
    path: Path
    """What to give the tool that reads it."""
    frames: int
    boxes: int
    boxes_left_out: int
    notes: list[str]


@dataclass(frozen=True)
class Member:
    name: str
    """A folder name that no other member has."""
    set: FinishedSet
    roles: list[str]


@dataclass
class Contents:
    """An export's files by relative path, gathered before anything is written."""

    format: str
    members: list[Member]
    images: dict[str, Path] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    boxes: int = 0
    boxes_left_out: int = 0
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, format: str, train: Folders, val: Folders, test: Folders) -> "Contents":
        """Refuses sets that are damaged, that leak, or whose classes differ."""
        refuse_shared_frames(train, [*val, *test])
        roles: dict[Path, list[str]] = {}
        for role, folders in {"train": train, "val": val, "test": test}.items():
            for folder in dict.fromkeys(Path(folder).resolve() for folder in folders):
                roles.setdefault(folder, []).append(role)
        if not roles:
            raise TurbgenError("There is nothing to export. Name at least one set.")
        taken = {"export.json", "data.yaml", "readme.md"}
        rename = plain_name if format == "hub" else str
        members = [
            Member(
                unused_name(rename(folder.name), taken), read_set(folder, check_frames=True), own
            )
            for folder, own in roles.items()
        ]
        contents = cls(format, members)
        for member in members:
            if (own := member.set.categories) != contents.categories:
                raise TurbgenError(
                    f"{member.set.folder} has the classes {own}, but the sets before it have "
                    f"{contents.categories}. Export them apart, or render them with the same "
                    "--classes."
                )
        return contents

    @property
    def categories(self) -> dict[int, str]:
        return self.members[0].set.categories

    def note_lost_shapes(self) -> None:
        """For a format that is written with upright boxes alone."""
        kinds = {"segmentation": "Masks and oriented boxes", "keypoints": "Keypoints"}
        labels = [each for member in self.members for each in member.set.coco["annotations"]]
        for key, kind in kinds.items():
            if count := sum(key in each for each in labels):
                self.notes.append(
                    f"{kind} are left out of {counted(count, 'label')}: this export holds upright "
                    "boxes alone. The sets keep them."
                )

    def class_list(self) -> str:
        """One name to a line."""
        for name in self.categories.values():
            if not name.isprintable():
                raise TurbgenError(
                    f"The class name {name!r} has a character that {self.format} cannot hold. "
                    "Rename it in the source."
                )
        return "".join(f"{name}\n" for name in self.categories.values())


def plain_name(name: str) -> str:
    """Safe as a folder, in a glob pattern and in a list of names."""
    return re.sub(r"[^\w.+-]", "_", name)[:120].lstrip("._") or "set"


def unused_name(wanted: str, taken: set[str]) -> str:
    """Numbered if it is in ``taken``, which gains it."""
    name, number = wanted, 1
    while folded(name) in taken:
        number += 1
        name = f"{wanted}-{number}"
    taken.add(folded(name))
    return name


def decimal(value: float) -> str:
    """With no point if it is whole, as many readers of VOC and MOTChallenge expect."""
    return f"{value:.6f}".rstrip("0").removesuffix(".")
