"""Video sets in MOTChallenge's layout: a folder for each video, under its split."""

import posixpath
import re
import statistics
from collections import defaultdict
from itertools import count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.labels.label import MOT_CLASS, OVERHANG
from turbgen.sets.export.contents import Contents, Export, Folders, decimal, plain_name, unused_name
from turbgen.sets.export.staging import write_export
from turbgen.sets.reader import FinishedSet
from turbgen.sources.formats.mot import GT, LABELS, PEDESTRIAN, SEQINFO
from turbgen.sources.names import number_in_name

_DISTRACTOR = 8


class _VideoFrame(NamedTuple):
    number: int
    path: Path
    image: dict[str, Any]
    annotations: list[dict[str, Any]]


def export_mot(
    out: Path,
    *,
    train: Folders = (),
    val: Folders = (),
    test: Folders = (),
    copy: bool = True,
    fps: float | None = None,
) -> Export:
    """``fps`` is for sets that were rendered without a frame rate, as clean ones are."""
    files = Contents.of("mot", train, val, test)
    files.note_lost_shapes()
    if len(files.categories) > 1:
        scored = PEDESTRIAN if _benchmark_classes(files) else files.categories[1]
        files.notes.append(
            f"TrackEval scores only class 1, which is {scored!r}, and takes 2, 7, 8 and 12 for "
            "distractors. To score another class, render it alone with --classes."
        )
    rates = [_rate_in(member.set.manifest.recipe.simulator) for member in files.members]
    stated = set(filter(None, rates))
    if fps and stated - {fps}:
        raise TurbgenError(
            f"The sets were rendered with --fps {max(stated - {fps}):g}. Omit --fps."
        )
    shared = stated.pop() if len(stated) == 1 else fps
    has_own_rates = any(member.set.manifest.recipe.own_rates for member in files.members)
    by_role, taken, with_gaps = defaultdict(list), set[str](), []
    for member, rate in zip(files.members, rates, strict=True):
        for video, frames in _videos(member.set).items():
            of_source = _rate_in(frames[0].image.get("extra_info"))
            if not (own_rate := (has_own_rates and of_source) or rate or shared or of_source):
                raise TurbgenError(f"{member.set.folder} states no frame rate. Give it with --fps.")
            name = unused_name(plain_name(f"{member.name}-{video}".rstrip("-")), taken)
            steps = [after.number - before.number for before, after in pairwise(frames)] or [1]
            with_gaps += [name] * (len(set(steps)) > 1)
            for role in member.roles:
                by_role[role].append(name)
                _add_video(files, f"{role}/{name}", frames, own_rate / statistics.median_low(steps))
        if member.set.manifest.recipe.simulator and not rate:
            files.notes.append(
                f"{member.name} was rendered without --fps, so its turbulence is new in each frame."
            )
    for role, names in by_role.items():
        files.texts[f"seqmaps/{role}.txt"] = "\n".join(["name", *names, ""])
    if with_gaps:
        files.notes.append(
            f"Frames are unevenly spaced in {counted(len(with_gaps), 'video')}, and were numbered "
            f"without gaps: {some_of(with_gaps, 3)}. frames.txt has their own numbers."
        )
    return write_export(out, files, copy=copy)


def _rate_in(values: object) -> float | None:
    """At any depth, as a recipe may hold chains and mixtures."""
    if isinstance(values, dict):
        if isinstance(rate := values.get("fps"), int | float) and rate > 0:
            return rate
        values = list(values.values())
    return next(filter(None, map(_rate_in, values)), None) if isinstance(values, list) else None


def _videos(finished: FinishedSet) -> dict[str, list[_VideoFrame]]:
    """Each in order. Videos and numbers are those that the frames were rendered by."""
    objects = [each for each in finished.coco["annotations"] if not each["iscrowd"]]
    if not objects or any("track_id" not in each for each in objects):
        raise TurbgenError(
            f"MOTChallenge needs a track for every box, and {finished.folder} has "
            f"{'boxes without one' if objects else 'no boxes'}. Make it from a source whose boxes "
            'have a "track_id", or choose another --format.'
        )
    videos: dict[str, dict[int, _VideoFrame]] = defaultdict(dict)
    for record, (image, labels) in zip(finished.manifest.frames, finished.frames(), strict=True):
        frames = videos[record.video_id or posixpath.dirname(record.source)]
        number = image.get("frame_id", number_in_name(record.source))
        first = next(iter(frames.values())).image if frames else image
        if number in frames or any(image[side] != first[side] for side in ("width", "height")):
            raise TurbgenError(
                f"{finished.folder} is not made of videos: {record.source} has another frame's "
                'number, or another size. Give the source\'s images a "video_id" and a "frame_id".'
            )
        frames[number] = _VideoFrame(number, finished.path_of(image), image, labels)
    return {video: [frames[n] for n in sorted(frames)] for video, frames in videos.items()}


def _benchmark_classes(files: Contents) -> dict[int, int]:
    """Each class's number, if all are named as those of a source with no labels.txt are."""
    numbers = {}
    for category, name in files.categories.items():
        if name != PEDESTRIAN and not re.fullmatch(r"class_([2-9]|[1-9]\d{1,8})", name):
            return {}
        numbers[category] = 1 if name == PEDESTRIAN else int(name.removeprefix("class_"))
    return numbers if 1 in numbers.values() else {}


def _box_and_class(label: dict[str, Any], numbers: dict[int, int]) -> tuple[list[float], int]:
    """As the source had them, since TrackEval scores by both."""
    about = label["extra_info"] if isinstance(label.get("extra_info"), dict) else {}
    x, y, w, h = label["bbox"]
    left, top, right, bottom = about.get(OVERHANG, (0, 0, 0, 0))
    box = [x - left * w + 1, y - top * h + 1, w * (1 + left + right), h * (1 + top + bottom)]
    number = numbers.get(label["category_id"], label["category_id"])
    if numbers and number == 1 and label["iscrowd"]:
        # Only class 1 marked 0 is not forgiven. MOT20's class 6 is, but by that benchmark alone.
        number = 1 if about.get(MOT_CLASS) == 1 else _DISTRACTOR
    return box, number


def _add_video(files: Contents, folder: str, frames: list[_VideoFrame], fps: float) -> None:
    """Trackers count the images that they are given, so numbers have no gaps."""
    stated = dict.fromkeys(a["track_id"] for f in frames for a in f.annotations if "track_id" in a)
    are_usable = all(isinstance(track, int) and track > 0 for track in stated)
    tracks = {track: track if are_usable else place for place, track in enumerate(stated, 1)}
    spare, rows = count(max(tracks.values(), default=0) + 1), []
    numbers = _benchmark_classes(files)
    for place, frame in enumerate(frames, 1):
        files.images[f"{folder}/img1/{place:06d}.png"] = frame.path
        seen = set()
        for each in frame.annotations:
            box, number = _box_and_class(each, numbers)
            track = tracks.get(each.get("track_id")) or next(spare)
            # A region is listed once for each class, and TrackEval refuses a repeated id.
            seen.add(track := next(spare) if each["iscrowd"] and track in seen else track)
            row = place, track, *box, 1 - each["iscrowd"], number, 1
            rows.append(",".join(map(decimal, row)) + "\n")
    files.boxes += len(rows)
    files.texts[f"{folder}/{GT}"] = "".join(rows)
    if not numbers:
        files.texts[f"{folder}/{LABELS}"] = files.class_list()
    files.texts[f"{folder}/frames.txt"] = "".join(f"{f.number} {f.path.name}\n" for f in frames)
    size = frames[0].image
    files.texts[f"{folder}/{SEQINFO}"] = (
        f"[Sequence]\nname={posixpath.basename(folder)}\nimDir=img1\nframeRate={decimal(fps)}\n"
        f"seqLength={len(frames)}\nimWidth={size['width']}\nimHeight={size['height']}\nimExt=.png\n"
    )
