"""MOTChallenge: a folder for each video, with ``img1/``, ``gt/gt.txt`` and ``seqinfo.ini``."""

import configparser
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from turbgen.errors import TurbgenError
from turbgen.files import stays_inside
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
from turbgen.sources.listing import Annotation, Category, ListedImage, Listing, Location, Splits
from turbgen.sources.names import natural_order

GT, LABELS, SEQINFO = "gt/gt.txt", "gt/labels.txt", "seqinfo.ini"

_PEDESTRIAN = 1
_DISTRACTORS = {2, 7, 8, 12}
"""A person on a vehicle, a static person, a distractor and a reflection. MOT20 adds class 6."""


class _Row(NamedTuple):
    line: int
    frame: int
    track: int
    box: tuple[float, ...]
    counts: bool
    category: int


@dataclass(frozen=True, kw_only=True)
class MotSplit(Location):
    videos: tuple[Path, ...]

    def read(self, *, labels: bool = True) -> Listing:
        listing = Listing(images=[], categories=[], annotations=[], kind="a MOTChallenge dataset")
        for video in self.videos:
            folder, fps = _read_seqinfo(video)
            rows = list(_read_rows(video / GT)) if labels else []
            prefix = (video / folder).relative_to(self.images).as_posix()
            images = {
                number: ListedImage(
                    id=f"{prefix}/{name}",
                    file_name=f"{prefix}/{name}",
                    video_id=video.name,
                    frame_id=number,
                    extra_info={"fps": fps} if fps else None,
                )
                for number, name in _numbered_frames(video, folder, rows).items()
            }
            listing.images += images.values()
            _add_labels(listing, video, images, rows)
        listing.categories = list({each.id: each for each in listing.categories}.values())
        return listing

    def frame_rates(self) -> list[float]:
        return [fps for video in self.videos if (fps := _read_seqinfo(video)[1])]


def _add_labels(
    listing: Listing, video: Path, images: dict[int, ListedImage], rows: list[_Row]
) -> None:
    """A class's id is its name, as each video may have its own labels.txt."""
    listed = read_class_names(video / LABELS)
    names = dict(enumerate(listed or ["pedestrian"], 1))
    distractors = _DISTRACTORS | ({6} if video.name.startswith("MOT20") else set())
    for line, frame, track, box, counts, category in rows:
        if listed and category not in names:
            raise bad_line(video / GT, line, f"labels.txt has no line {category} to name its class")
        if not listed and not counts:
            # The benchmark forgives finding a distractor, and does not score cars or occluders.
            if category != _PEDESTRIAN and category not in distractors:
                continue
            category = _PEDESTRIAN
        annotation = Annotation(
            image_id=images[frame].id if frame in images else f"{video.name} frame {frame}",
            category_id=names.setdefault(category, f"class_{category}"),
            bbox=box,
            ignore=not counts,
            track_id=track,
        )
        listing.annotations.append(annotation)
    listing.categories += [Category(name, name) for name in names.values()]


def _read_rows(path: Path) -> Iterator[_Row]:
    columns = None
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
        frame, track, x, y, w, h, *rest = values
        flag = rest[0] if rest else 1
        # Of ten columns, the last three are a place in the world.
        category = rest[1] if len(rest) in (2, 3) and rest[1] != -1 else _PEDESTRIAN
        if frame < 1 or not all(float(value).is_integer() for value in (frame, track, category)):
            cause = "frame, track and class must be whole numbers, and frames count from 1"
            raise bad_line(path, number, cause)
        if flag not in (0, 1, -1):
            raise bad_line(path, number, f"its 7th number is {flag:g}, not 1 (count) or 0 (ignore)")
        box = round(x - 1, 6), round(y - 1, 6), w, h  # Pixels count from 1.
        yield _Row(number, int(frame), int(track), box, flag != 0, int(category))


def _numbered_frames(video: Path, folder: str, rows: list[_Row]) -> dict[int, str]:
    """By the number that is a file's name, or else by its place, as in CVAT's exports."""
    files = files_in(video / folder, IMAGE_SUFFIXES)
    if not files:
        raise TurbgenError(f"{video / folder} holds no images. Put the video's frames there.")
    named = {int(stem): name for stem, name in files.items() if stem.isdecimal()}
    fits = (video / SEQINFO).is_file() or all(row.frame in named for row in rows)
    if len(named) == len(files) and 0 not in named and fits:
        return named
    if late := next((row for row in rows if row.frame > len(files)), None):
        raise bad_line(video / GT, late.line, f"{folder} has no frame {late.frame}")
    return dict(enumerate(sorted(files.values(), key=natural_order), 1))


def _read_seqinfo(video: Path) -> tuple[str, float | None]:
    """The folder of frames, and the frame rate."""
    path, parser = video / SEQINFO, configparser.ConfigParser(interpolation=None)
    if not path.is_file():
        return "img1", None
    text = read_text(path, MAX_FRAME_LABEL_BYTES, "a seqinfo.ini")
    try:
        parser.read_string(text, path.name)
        fps = parser.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise TurbgenError(f"{path}: {' '.join(str(error).split())}. Mend it.") from error
    folder = parser.get("Sequence", "imDir", fallback="img1").rstrip("/")
    if not stays_inside(folder) or not (fps is None or 0 < fps < 1e9):
        raise TurbgenError(f"{path}: imDir must be a folder beside it, and frameRate above 0.")
    return folder, fps


def find(path: Path) -> Splits | None:
    path = Path(os.path.abspath(path))  # noqa: PTH100
    if path.parts[-2:] == ("gt", "gt.txt") or path.name in (SEQINFO, "img1"):
        path = path.parents[path.name == "gt.txt"]
    if (path / GT).is_file():
        return _finished(Splits.unsplit(MotSplit(annotations=path, images=path, videos=(path,))))
    if split_named(path.name) and _videos_in(path):
        return seen_from(path, _finished(as_splits(_split_videos(path.parent))))
    if named := _split_videos(path):
        return _finished(as_splits(named))
    whole = _videos_in(path)
    return _finished(Splits.unsplit(whole)) if whole else None


def _finished(splits: Splits) -> Splits:
    videos = (video for at in splits.present if isinstance(at, MotSplit) for video in at.videos)
    return with_shared_classes(splits, read_class_names(*(v / LABELS for v in videos)) or ())


def _split_videos(root: Path) -> dict[str, Location]:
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
