"""MOTChallenge: a folder for each video, with ``img1/``, ``gt/gt.txt`` and ``seqinfo.ini``."""

import configparser
import os
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from turbgen.errors import TurbgenError
from turbgen.files import stays_inside
from turbgen.labels.label import DIFFICULT, MOT_CLASS
from turbgen.sources.dataset import THIRD_READING
from turbgen.sources.formats.folders import (
    IMAGE_SUFFIXES,
    MAX_FRAME_LABEL_BYTES,
    MAX_LIST_BYTES,
    as_splits,
    bad_line,
    files_in,
    read_class_names,
    read_lines,
    read_text,
    seen_from,
    split_folders,
    split_named,
    subfolders,
    with_shared_classes,
)
from turbgen.sources.images import image_size
from turbgen.sources.listing import Annotation, Category, ListedImage, Listing, Location, Splits
from turbgen.sources.names import natural_order, number_in_name

GT, LABELS, SEQINFO = "gt/gt.txt", "gt/labels.txt", "seqinfo.ini"

PEDESTRIAN = "pedestrian"
"""Class 1, where no labels.txt names it."""
_DISTRACTORS = {2, 7, 8, 12}
"""A person on a vehicle, a static person, a distractor and a reflection. MOT20 adds class 6."""


class _Row(NamedTuple):
    line: int
    frame: int
    track: int
    box: tuple[float, ...]
    counts: bool
    category: int


class _Seqinfo(NamedTuple):
    folder: str = "img1"
    fps: float | None = None
    size: tuple[int, int] = (0, 0)
    has_bare_returns: bool = False


@dataclass(frozen=True, kw_only=True)
class MotSplit(Location):
    videos: tuple[Path, ...]

    def read(self, *, labels: bool = True) -> Listing:
        listing = Listing(
            images=[], categories=[], annotations=[], kind="a MOTChallenge dataset", is_amodal=True
        )
        for video in self.videos:
            _Video(video, listing, self.reading).add(self.images, labels)
        listing.categories = list({each.id: each for each in listing.categories}.values())
        return listing

    def frame_rates(self) -> list[float]:
        return [fps for video in self.videos if (fps := _read_seqinfo(video, self.reading).fps)]


@dataclass
class _Video:
    """Adds one video to a listing."""

    path: Path
    listing: Listing
    reading: int

    def add(self, root: Path, labels: bool) -> None:
        info = _read_seqinfo(self.path, self.reading)
        self._by_third_reading(info.has_bare_returns)
        rows = self._rows() if labels else []
        frames = self._numbered_frames(info.folder, rows)
        first = self.path / info.folder / next(iter(frames.values()))
        # A size that is stated is held against each frame when it is rendered.
        is_sized = self.reading >= THIRD_READING and labels and min(info.size) > 0
        self._by_third_reading(is_sized and image_size(first) != info.size)
        prefix = first.parent.relative_to(root).as_posix()
        images = {
            number: ListedImage(
                f"{prefix}/{name}",
                f"{prefix}/{name}",
                *(info.size if is_sized else (0, 0)),
                video_id=self.path.name,
                frame_id=number,
                extra_info={"fps": info.fps} if info.fps else None,
            )
            for number, name in frames.items()
        }
        self.listing.images += images.values()
        self.listing.label_files += [f"{self.path}/{GT}", f"{self.path}/{LABELS}"]
        self._add_labels(images, rows)

    def _by_third_reading(self, is_needed: bool) -> bool:
        """Whether to apply a rule that earlier readings lack. If so, the listing records it."""
        if applies := is_needed and self.reading >= THIRD_READING:
            self.listing.reading = THIRD_READING
        return applies

    def _add_labels(self, images: dict[int, ListedImage], rows: list[_Row]) -> None:
        """A class's id is its name, as each video may have its own labels.txt."""
        video, listed = self.path, read_class_names(self.path / LABELS)
        names = dict(enumerate(listed or [PEDESTRIAN], 1))
        distractors = _DISTRACTORS | ({6} if video.name.startswith("MOT20") else set())
        for line, frame, track, box, counts, stated in rows:
            category = stated
            if listed and category not in names:
                raise bad_line(video / GT, line, f"labels.txt has no line {stated} for its class")
            if not listed and not counts:
                # The benchmark forgives finding a distractor, and does not score cars or occluders.
                if category != 1 and category not in distractors:
                    continue
                category = 1
            annotation = Annotation(
                image_id=images[frame].id if frame in images else f"{video.name} frame {frame}",
                category_id=names.setdefault(category, f"class_{category}"),
                bbox=box,
                ignore=not counts,
                track_id=track,
            )
            if self._by_third_reading(not counts):
                annotation.extra_info = {DIFFICULT: True, MOT_CLASS: stated}
            self.listing.annotations.append(annotation)
        self.listing.categories += [Category(name, name) for name in names.values()]

    def _rows(self) -> list[_Row]:
        table, rows = _read_table(self.path / GT), []
        has_class = all(len(values) in (8, 9) for values in table.values())
        # MOT15's last three of ten columns are a place in the world. Other tools put a class
        # there, and then a visibility or a flag.
        tails = [values[7:9] for values in table.values() if len(values) == 10]
        has_class |= self._by_third_reading(
            any(first > 1 for first, _ in tails)
            and all(
                first.is_integer() and abs(first) >= 1 and -1 <= then <= 2 for first, then in tails
            )
        )
        for line, (frame, track, x, y, w, h, *rest) in table.items():
            flag = rest[0] if rest else 1.0
            category = rest[1] if has_class and rest[1] != -1 else 1.0
            if frame < 0 or not all(value.is_integer() for value in (frame, track, category)):
                raise bad_line(self.path / GT, line, "frame, track and class must be whole numbers")
            if flag not in (0, 1, -1):
                cause = f"its 7th number is {flag:g}, not 1 (count) or 0 (ignore)"
                raise bad_line(self.path / GT, line, cause)
            box = round(x - 1, 6), round(y - 1, 6), w, h  # Pixels count from 1.
            rows.append(_Row(line, int(frame), int(track), box, flag != 0, int(category)))
        return rows

    def _numbered_frames(self, folder: str, rows: list[_Row]) -> dict[int, str]:
        """By the number in a file's name where the rows use those, or else by its place."""
        if not (files := files_in(self.path / folder, IMAGE_SUFFIXES)):
            raise TurbgenError(f"{self.path / folder} holds no images. Put the frames there.")
        frames = dict(enumerate(sorted(files.values(), key=natural_order), 1))
        stated = {row.frame for row in rows}
        named = {int(s) if s.isdecimal() else number_in_name(n): n for s, n in files.items()}
        is_plain = all(map(str.isdecimal, files))
        is_benchmarks = is_plain and 0 not in named
        if 0 in named and 0 not in stated:  # CVAT counts files from 0, and rows from 1.
            named = {number + 1: name for number, name in named.items()}
        fits = stated <= named.keys()
        if len(named) == len(files):
            if is_benchmarks and (fits or (self.path / SEQINFO).is_file()) and 0 not in stated:
                return named
            if named != frames and stated:
                # A few frames may have been lost since they were labelled.
                steps = {after - before for before, after in pairwise(sorted(named))}
                has_gaps = (
                    1 in steps  # Or else every second frame, say, was kept and labelled.
                    and min(stated) in named
                    and 2 * len(stated - named.keys()) < len(stated)
                )
                by_name = self._by_third_reading(fits or has_gaps)
                way = "the numbers in their names" if by_name else "their places in order"
                self.listing.notes.append(f"numbered the frames of {self.path.name} by {way}.")
                if by_name:
                    return named
        if lost := next((row for row in rows if row.frame not in frames), None):
            raise bad_line(self.path / GT, lost.line, f"{folder} has no frame {lost.frame}")
        return frames


def _read_table(path: Path) -> dict[int, list[float]]:
    """Each line's numbers."""
    table, columns = {}, None
    for number, line in read_lines(path, MAX_LIST_BYTES, "a video's labels"):
        # One kind of separator to a row, so that a decimal comma is never taken for one.
        separator = next((each for each in ";\t," if each in line), None)
        if not (cells := line.rstrip(separator)):
            continue
        try:
            values = [float(cell.strip(' "')) for cell in cells.split(separator)]
        except ValueError:
            values = []
        if not (6 <= len(values) <= 10 and all(abs(value) <= 1e12 for value in values)):
            raise bad_line(
                path, number, f"{line[:60]!r} is not 6 to 10 numbers with commas between"
            )
        if len(values) != (columns := columns or len(values)):
            raise bad_line(
                path, number, f"it has {len(values)} numbers, and the first has {columns}"
            )
        table[number] = values
    return table


def _read_seqinfo(video: Path, reading: int) -> _Seqinfo:
    path, parser = video / SEQINFO, configparser.ConfigParser(interpolation=None)
    if not path.is_file():
        return _Seqinfo()
    text = read_text(path, MAX_FRAME_LABEL_BYTES, "a seqinfo.ini")
    try:
        parser.read_string(
            text.replace("\r", "\n") if reading >= THIRD_READING else text, path.name
        )
        fps = parser.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise TurbgenError(f"{path}: {' '.join(str(error).split())}. Mend it.") from error
    folder = parser.get("Sequence", "imDir", fallback="img1").rstrip("/")
    if not stays_inside(folder) or not (fps is None or 0 < fps < 1e9):
        raise TurbgenError(f"{path}: imDir must be a folder beside it, and frameRate above 0.")
    sides = (parser.get("Sequence", key, fallback="") for key in ("imWidth", "imHeight"))
    width, height = (int(side) if side.isdecimal() and len(side) < 10 else 0 for side in sides)
    return _Seqinfo(folder, fps, (width, height), bool(re.search("\r[^\r\n]", text)))


def find(path: Path, reading: int) -> Splits | None:
    path = Path(os.path.abspath(path))  # noqa: PTH100
    if path.parts[-2:] == ("gt", "gt.txt") or path.name in (SEQINFO, "img1"):
        path = path.parents[path.name == "gt.txt"]
    if (path / GT).is_file():
        one = MotSplit(annotations=path, images=path, videos=(path,))
        return _finished({"train": one, "test": one}, reading)
    if split_named(path.name) and _videos_in(path):
        return seen_from(path, _finished(_split_videos(path.parent), reading))
    if named := _split_videos(path):
        return _finished(named, reading)
    whole = _videos_in(path)
    return _finished({"train": whole, "test": whole}, reading) if whole else None


def _finished(named: dict[str, MotSplit], reading: int) -> Splits:
    splits = as_splits({split: replace(at, reading=reading) for split, at in named.items()})
    videos = (video for at in splits.present if isinstance(at, MotSplit) for video in at.videos)
    return with_shared_classes(splits, read_class_names(*(v / LABELS for v in videos)) or ())


def _split_videos(root: Path) -> dict[str, MotSplit]:
    """The benchmark's own test split has no labels, so it is not among them."""
    return {s: at for s, folder in split_folders(root).items() if (at := _videos_in(folder))}


def _videos_in(folder: Path) -> MotSplit | None:
    videos: dict[str, Path] = {}
    for video in subfolders(folder):
        if os.path.isfile(video / GT):  # noqa: PTH113 (Path's raises in lost+found)
            # MOT17 holds each video three times, with the output of three detectors.
            videos.setdefault(re.sub(r"^(MOT17-\d+)-(DPM|FRCNN|SDP)$", r"\1", video.name), video)
    kept = tuple(videos.values())
    return MotSplit(annotations=folder, images=folder, videos=kept) if kept else None
