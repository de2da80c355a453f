"""One frame's way through the stages, at the depth that its file can hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from threading import Lock
from typing import NamedTuple

import numpy as np

from turbgen.apply.outputs import HOLD_16_BITS, HOLD_ALPHA, HOLD_FLOATS
from turbgen.errors import TurbgenError
from turbgen.footage.reader import Footage, Images
from turbgen.labels.shrink import shrink_mask
from turbgen.sets.render.seeding import Streams
from turbgen.simulators.pixels import rounded
from turbgen.sources.images import read_still
from turbgen.sources.tones import Tones, Window, clip_sample, clip_window, tones_of


class Exposure(NamedTuple):
    """A frame of the input, and what its random streams are drawn from."""

    read: Callable[[], np.ndarray]
    name: str
    clip: str | None
    number: int = 0
    """Its time in its clip, in frames."""
    time_s: float | None = None


def exposures(footage: Footage, *, filmed: bool) -> Iterator[Exposure]:
    """If ``filmed``, the images of each folder are one clip."""
    if isinstance(footage, Images):
        counts: Counter[str] = Counter()
        for file, name in zip(footage.files, footage.names, strict=True):
            folder = name.rpartition("/")[0]
            place = (folder, counts[folder]) if filmed else (None, 0)
            yield Exposure(partial(read_still, file, alpha=True), name, *place)
            counts[folder] += 1
    else:
        clip, numbers = footage.path.name, footage.contents.timeline.numbers
        for number, (time_s, image) in zip(numbers, footage.timed_frames(), strict=True):
            yield Exposure(partial(np.asarray, image), f"{clip}/{number}", clip, number, time_s)


class ClipWindows:
    """The values that become black and white, measured once for each clip and depth."""

    def __init__(self, footage: Footage) -> None:
        self._footage, self._lock, self._measured = footage, Lock(), cache(self._measure)

    def __call__(self, clip: str | None, depth: int) -> Window | None:
        with self._lock:
            return None if clip is None else self._measured(clip, depth)

    def _measure(self, clip: str, depth: int) -> Window | None:
        footage = self._footage
        frames: Iterable[Exposure] = exposures(footage, filmed=True)
        count = footage.count
        if isinstance(footage, Images):
            frames = [frame for frame in frames if frame.clip == clip]
            count = len(frames)
        sample = clip_sample(count)

        def read() -> Iterator[np.ndarray]:
            for place, frame in enumerate(frames):
                with suppress(TurbgenError):  # It is reported when it is rendered.
                    yield from [frame.read()] if place in sample else ()

        return clip_window(read(), depth)


def render(
    exposure: Exposure, streams: Streams, windows: ClipWindows, suffix: str, *, is_video: bool
) -> np.ndarray:
    """The pixels for a file with ``suffix``. ``is_video`` tells of the input."""
    whole = exposure.read()
    has_alpha = whole.ndim == 3 and whole.shape[2] == 4
    image = whole[..., :3] if has_alpha else whole
    depth = 16 if suffix in HOLD_16_BITS else 8
    keeps_floats = image.dtype.kind == "f" and suffix in HOLD_FLOATS
    if is_video and image.ndim == 3 and image.itemsize > 1:
        # Deep colour video is graded already, unlike a thermal camera's counts.
        tones = Tones(image, depth, (0, 65535) if depth == 8 else None)
    else:
        window = windows(exposure.clip, depth) if image.itemsize > 1 else None
        tones = tones_of(image, depth, window=window)
    source = tones.image
    if keeps_floats:  # Not clipped to the greys' window.
        source = image.astype(np.float32)
        if tones.no_data is not None:
            source[tones.no_data] = tones.image[tones.no_data]
    frame = streams.render_named(source, exposure.name, exposure.clip, exposure.number)
    tones = tones.shrunken(frame.scale)
    if keeps_floats:
        pixels = rounded(frame.image, np.float32)
        if tones.no_data is not None:
            pixels[tones.no_data] = np.nan
    else:
        pixels = tones.written(frame.image if tones.window else rounded(frame.image, image.dtype))
    if has_alpha and suffix in HOLD_ALPHA:
        alpha = whole[..., 3] if frame.scale == 1 else shrink_mask(whole[..., 3], frame.scale)
        share = (alpha / _opaque(alpha.dtype)).clip(0, 1)
        return np.dstack([pixels, rounded(share * _opaque(pixels.dtype), pixels.dtype)])
    return pixels


def _opaque(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)
