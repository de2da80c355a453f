"""A YOLO label file: for each object a row of its class and fractions of the frame's size."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import msgspec

from turbgen.errors import TurbgenError
from turbgen.sources.dataset import THIRD_READING
from turbgen.sources.formats.data_yaml import MAX_CLASSES
from turbgen.sources.formats.folders import MAX_FRAME_LABEL_BYTES, bad_line, read_lines
from turbgen.sources.listing import Annotation, Id
from turbgen.sources.names import natural_order

Size = tuple[int, int]


def read_rows(
    path: Path,
    image_id: Id,
    size: Size,
    keypoint_shape: tuple[int, int] | None,
    reading: int,
) -> Iterator[Annotation]:
    for number, line in read_lines(path, MAX_FRAME_LABEL_BYTES, "a frame's labels"):
        try:
            index, *values = _numbers(line)
            if not (index.is_integer() and 0 <= index < MAX_CLASSES):
                raise ValueError(f"its class {index:g} is not a whole number counted from 0")
            if reading >= THIRD_READING and not keypoint_shape and _has_keypoints(values):
                count = len(values[6::3])
                raise ValueError(f"it has keypoints, but data.yaml lacks kpt_shape: [{count}, 3]")
            annotation = Annotation(image_id=image_id, category_id=int(index))
            _fill(annotation, values, size, keypoint_shape)
        except ValueError as error:
            raise bad_line(path, number, str(error)) from error
        yield annotation


def refuse_false_tracks(place: Path, annotations: list[Annotation]) -> None:
    """A number after a box may be an angle. A track is once in a frame, and in the next too."""
    frames: dict[str, dict[int, Annotation]] = defaultdict(dict)
    cause = None
    for each in annotations:
        is_tracked = each.bbox and each.track_id not in (None, -1)
        if is_tracked and frames[str(each.image_id)].setdefault(each.track_id, each) != each:
            cause = f"{each.image_id} has {each.track_id} twice"
    in_order = [frames[name].keys() for name in sorted(frames, key=natural_order)]
    numbers = [abs(number) for frame in in_order for number in frame]
    lasting = sum(len(frame & after) for frame, after in pairwise(in_order))
    # Smaller angles would hardly turn a box, and larger numbers are no angles.
    if 10 <= max(numbers, default=0) <= 360 and 4 * lasting < len(numbers):
        cause = "few of them last from one frame to the next"
    if cause:
        raise TurbgenError(
            f"{place}: the numbers that follow its boxes are no track ids, as {cause}. If they are "
            "angles, write each box as its four corners. Otherwise remove them."
        )


def refuse_false_polygons(place: Path, files: list[str]) -> None:
    """One polygon may touch the frame's edges so as to look like a pose, but not all of them."""
    lengths = set()
    for file in files:
        for _, line in read_lines(Path(file), MAX_FRAME_LABEL_BYTES, "a frame's labels"):
            lengths.add(len(values := _numbers(line)[1:]))
            if len(lengths) > 1 or not _visibilities(values):
                return
    if lengths:
        raise TurbgenError(
            f"{place}: its rows have keypoints, but data.yaml lacks "
            f"kpt_shape: [{(lengths.pop() - 4) // 3}, 3]. Add it."
        )


def _visibilities(values: list[float]) -> list[float]:
    """Empty unless the row could be a box and its keypoints."""
    flags = values[6::3]
    return flags if len(values) % 3 == 1 and set(flags) <= {0, 1, 2} else []


def _has_keypoints(values: list[float]) -> bool:
    """Every third number is a visibility, which no polygon's would be."""
    flags = _visibilities(values)
    return 2 in flags or len(flags) > 4


def _numbers(line: str) -> list[float]:
    try:
        return [float(word) for word in line.split()]
    except ValueError:
        raise ValueError(f"{line[:60]!r} is not numbers with spaces between them") from None


def _fill(
    annotation: Annotation, values: list[float], size: Size, keypoint_shape: tuple[int, int] | None
) -> None:
    if keypoint_shape and len(values) != 4:
        count, step = keypoint_shape
        if len(values) != 4 + count * step:
            raise ValueError(f"kpt_shape asks for {5 + count * step} numbers in a row")
        annotation.keypoints = []
        for start in range(4, len(values), step):
            x, y = _pixels(values[start : start + 2], size)
            visible = values[start + 2] if step == 3 else 2 * (min(x, y) >= 0 and max(x, y) > 0)
            if visible not in (0, 1, 2):
                raise ValueError(f"a keypoint's visibility is {visible:g}, not 0, 1 or 2")
            annotation.keypoints += [x, y, visible] if visible else [0, 0, 0]
        values = values[:4]
    elif len(values) >= 5 and len(values) % 2:  # Trackers and CVAT add a last column.
        *values, track = values
        if not (track.is_integer() and abs(track) < 2**53):
            raise ValueError(f"its last number, {track:g}, is no track id. Is it a prediction")
        annotation.track_id = int(track)
    if len(values) < 4:
        raise ValueError("a row is a class, and then a box's centre and size or a polygon")
    if len(values) == 4:
        _pixels(values, size)
        x, y, w, h = values
        if min(w, h) < 0:
            raise ValueError("its box has a negative size")
        left, top, right, bottom = _pixels([x - w / 2, y - h / 2, x + w / 2, y + h / 2], size)
        annotation.bbox = left, top, round(right - left, 2), round(bottom - top, 2)
    else:  # A polygon, or the corners of an oriented box.
        points = _pixels(values, size)
        xs, ys = points[::2], points[1::2]
        doubled = sum(xs[i - 1] * ys[i] - xs[i] * ys[i - 1] for i in range(len(xs)))
        annotation.area = round(abs(doubled) / 2, 2)
        annotation.segmentation = msgspec.Raw(msgspec.json.encode([points]))


def _pixels(fractions: list[float], size: Size) -> list[float]:
    """To a hundredth, which undoes the rounding of the six decimals that tools write."""
    for value in fractions:
        if not -1 <= value <= 2:  # A box may stick out of its frame.
            raise ValueError(f"{value:g} is not a fraction of the frame's size, as YOLO's are")
    return [round(value * size[place % 2], 2) + 0.0 for place, value in enumerate(fractions)]
