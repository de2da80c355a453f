"""A video's frames as if they were files in it, such as ``clip.mp4/000001.pnm``.

Nothing is unpacked to disk. A frame's bytes are its bare pixels, so no encoder sways its hash.
"""

import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.footage.video import Video
from turbgen.sources.dataset import LATEST_READING, THIRD_READING

_FRAME = re.compile(r"(.+)[/\\](\d{6,})\.pnm", re.DOTALL)


@dataclass
class _Place:
    video: tuple[str, int, int, bool]
    frames: Iterator[np.ndarray]
    passed: int = 0


_readers = threading.local()


def frame_name(number: int) -> str:
    return f"{number:06d}.pnm"


def is_video_frame(path: Path | str) -> bool:
    return bool((match := _FRAME.fullmatch(str(path))) and Path(match[1]).is_file())


def video_frame_bytes(path: Path | str, reading: int = LATEST_READING) -> bytes:
    """Seeking is not exact in every codec, so frames are quickest to read in order."""
    video, name = os.path.split(path)
    number, stat = int(name.partition(".")[0]), Path(video).stat()
    as_before = reading < THIRD_READING
    key = video, stat.st_size, stat.st_mtime_ns, as_before
    place: _Place | None = getattr(_readers, "place", None)
    if place is None or place.video != key or place.passed >= number:
        place = _Place(key, Video.open(Path(video)).frames(as_before=as_before))
    _readers.place = None  # If decoding fails, the next call starts again.
    for image in place.frames:
        place.passed += 1
        if place.passed == number:
            _readers.place = place
            return _pnm(image)
    raise TurbgenError(f"the video ends after frame {place.passed:,}")


def _pnm(image: np.ndarray) -> bytes:
    kind, samples = (5, image) if image.ndim == 2 else (6, image[..., ::-1])
    header = f"P{kind} {image.shape[1]} {image.shape[0]} {np.iinfo(image.dtype).max}\n"
    return header.encode() + samples.astype(image.dtype.newbyteorder(">")).tobytes()
