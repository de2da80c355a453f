"""How frames of more than 8 bits become greys, and what is done where they hold no data."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.labels.shrink import shrink_mask
from turbgen.sources.dataset import FIRST_READING, LATEST_READING

Window = tuple[float, float]

_CLIP_FRAMES, _VALUES_PER_FRAME = 16, 2**19
_SENTINELS = (-9999, -32767, -32768, -99999)
_LARGEST_REAL_VALUE = 1e30
_GREYS_PER_SIGMA = 2
"""Finer greys than this show nothing but more noise."""
_MEDIAN_STEP_PER_SIGMA = 0.954
"""Of the difference between two pixels of white noise."""


@dataclass(frozen=True)
class Tones:
    """A frame made ready for the stages, and the way from their result to the pixels of a file."""

    image: np.ndarray
    depth: int = 8
    window: Window | None = None
    """The values that become black and white. None if values are written as they are."""
    no_data: np.ndarray | None = None

    def written(self, pixels: np.ndarray) -> np.ndarray:
        """``pixels`` may be floats if there is a window. Otherwise they have the image's dtype."""
        if self.window is not None:
            pixels = to_greys(pixels, self.window, self.depth)
        if self.no_data is not None:
            pixels = pixels.copy()
            pixels[self.no_data] = 0
        return pixels

    def shrunken(self, scale: float) -> "Tones":
        """For a scene that a range stage has shrunk, and its holes with it."""
        if self.no_data is None or scale == 1:
            return self
        return replace(self, no_data=shrink_mask(self.no_data, scale))


def tones_of(
    image: np.ndarray, depth: int = 8, reading: int = LATEST_READING, window: Window | None = None
) -> Tones:
    """A frame of a clip is given the clip's ``window``. A still finds its own."""
    if image.dtype == np.uint8:
        return Tones(image)
    is_mapped = _is_mapped(image, depth)
    if reading == FIRST_READING:
        return Tones(image, depth, _percentiles(_colours(image)) if is_mapped else None)
    no_data = _no_data(_colours(image))
    if no_data is not None:
        image = _filled(image, no_data)
    if not is_mapped:
        return Tones(image, depth, None, no_data)
    window = window or _window(_colours(image), no_data, depth)
    # Blur would spread what lies far beyond white into a blob much larger than its box.
    image = image.copy()
    np.clip(_colours(image), *np.array(window, image.dtype), out=_colours(image))
    return Tones(image, depth, window, no_data)


def clip_sample(count: int) -> list[int]:
    """The frames that a clip's window is measured on."""
    return sorted({place * (count - 1) // (_CLIP_FRAMES - 1) for place in range(_CLIP_FRAMES)})


def clip_window(frames: Iterable[np.ndarray], depth: int = 8) -> Window | None:
    """One for a whole clip, so that a hot object which passes does not darken all the rest."""
    values = []
    for image in takewhile(lambda image: _is_mapped(image, depth), frames):
        rows = _colours(image)[:: 1 + image.size // _VALUES_PER_FRAME]
        with suppress(TurbgenError):  # An empty frame is reported when its turn comes.
            no_data = _no_data(rows)
            values.append(
                (rows.reshape(-1, rows.shape[2]) if no_data is None else rows[~no_data]).T
            )
    if not values:
        return None
    return _window(np.concatenate([each.ravel() for each in values])[:, None, None], None, depth)


def displayed(image: np.ndarray) -> np.ndarray:
    """Any frame in 8 bits."""
    tones = tones_of(image)
    return tones.written(tones.image)


def to_greys(image: np.ndarray, window: Window, depth: int = 8) -> np.ndarray:
    """Map ``window`` linearly onto the whole range of ``depth`` bits."""
    low, high = window
    white = 2**depth - 1
    greys = (image - np.float64(low)) * (white / (high - low or 1.0))
    if image.ndim == 3 and image.shape[2] == 4:  # Alpha is not a temperature.
        greys[..., 3] = image[..., 3] * (white / 65535)
    return np.rint(greys).clip(0, white).astype(np.uint8 if depth == 8 else np.uint16)


def _is_mapped(image: np.ndarray, depth: int) -> bool:
    return image.dtype != np.uint8 and not (depth == 16 and image.dtype == np.uint16)


def _colours(image: np.ndarray) -> np.ndarray:
    return np.atleast_3d(image)[..., :3]


def _percentiles(values: np.ndarray) -> Window:
    """The 0.5th and 99.5th, not interpolated."""
    values = values.ravel()
    tail = values.size // 200
    low, high = np.partition(values, (tail, values.size - 1 - tail))[[tail, -1 - tail]]
    if low == high:  # A small target on an even background.
        low, high = values.min(), values.max()
    return float(low), float(high)


def _window(colours: np.ndarray, no_data: np.ndarray | None, depth: int) -> Window:
    """The percentiles, widened towards the extremes while they would only magnify noise."""
    values = colours if no_data is None else colours[~no_data]
    low, high = _percentiles(values)
    steps = np.abs(np.diff(values.ravel()[:: colours.shape[2]].astype(np.float64)))
    noise = float(np.median(steps)) / _MEDIAN_STEP_PER_SIGMA if steps.size else 0.0
    below, above = low - float(values.min()), float(values.max()) - high
    spare = max((2**depth - 1) * noise / _GREYS_PER_SIGMA - (high - low), 0.0)
    lower = min(below, max(spare / 2, spare - above))
    low, high = low - lower, high + min(above, spare - lower)
    return (float(round(low)), float(round(high))) if colours.dtype.kind == "u" else (low, high)


def _no_data(colours: np.ndarray) -> np.ndarray | None:
    absent = np.zeros(colours.shape[:2], bool)
    if colours.dtype.kind == "f":
        absent = (~(np.abs(colours) < _LARGEST_REAL_VALUE) | np.isin(colours, _SENTINELS)).any(2)
    if absent.all():
        raise TurbgenError("holds no data: every pixel is NaN, infinite or a value such as -9999")
    # Borders and dead pixels are often 0, far below any count that the camera gives.
    zero = (colours == 0).all(2)
    if 0 < 2 * zero.sum() < (~absent).sum():
        others = colours[~zero & ~absent]
        low, high = _percentiles(others)
        if others.min() > high - low:
            absent |= zero
    return absent if absent.any() else None


def _filled(image: np.ndarray, no_data: np.ndarray) -> np.ndarray:
    """With the nearest real pixel, which blur can spread without harm."""
    from scipy.ndimage import distance_transform_edt

    rows, columns = distance_transform_edt(no_data, return_distances=False, return_indices=True)
    return image[rows, columns]
