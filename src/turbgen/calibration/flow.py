"""How far each small window of a frame has moved from a reference picture (Lucas and Kanade).

Coarse copies are matched first, and each finer one may only refine their answer by a pixel or two.
So a repeated texture cannot slip by a period, as it does in flow that searches.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

CELL_PX = 4
WINDOW_PX = 3.5
"""σ of the Gaussian window."""
SIZE_STEP_PX = 16
"""A frame's sides are multiples of this."""

_LEVELS = 3
_MOST_STEP_PX = 1.5
_TONE_CELLS = 4.0


def blurred(plane: NDArray, sigma_px: float) -> NDArray:
    return cv2.GaussianBlur(plane, (0, 0), sigma_px, borderType=cv2.BORDER_REFLECT)


def shrunk(plane: NDArray, factor: int) -> NDArray:
    size = plane.shape[1] // factor, plane.shape[0] // factor
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


def windowed(plane: NDArray) -> NDArray:
    """The mean in the window around each cell."""
    return blurred(shrunk(plane, CELL_PX), math.sqrt((WINDOW_PX / CELL_PX) ** 2 - 1 / 12))


def slopes(plane: NDArray) -> NDArray:
    """Grey levels a pixel, (2, H, W): down, then right."""
    return np.array(np.gradient(plane))


def typical(frames: Sequence[NDArray]) -> NDArray[np.float32]:
    """Each pixel's mean over the middle half of its values, which passing objects do not reach."""
    quarter = len(frames) // 4
    return np.sort(frames, axis=0)[quarter : len(frames) - quarter].mean(axis=0, dtype=np.float32)


class Matcher:
    """Matches frames to one reference, whatever their local brightness and contrast."""

    def __init__(self, reference: NDArray) -> None:
        self._levels = [_Level(plane) for plane in _pyramid(reference)]

    @property
    def contrast(self) -> NDArray:
        """The mean squared slope in each cell's window."""
        return self._levels[0].contrast

    @property
    def information(self) -> NDArray:
        """The part of ``contrast`` that fixes a shift down, or right, if the other is unknown."""
        down, mixed, right = self._levels[0].tensor
        return (down * right - mixed**2) / (np.array([right, down]) + 1e-20)

    def __call__(self, frame: NDArray) -> tuple[NDArray, NDArray]:
        """How far each cell's content moved, (2, rows, columns), and the mean square left over."""
        planes = _pyramid(frame)
        shift_px = np.zeros((2, *self._levels[-1].contrast.shape), np.float32)
        for level, plane in zip(self._levels[::-1], planes[::-1], strict=True):
            prior = shift_px = 2 * _enlarged(shift_px, level.contrast.shape)
            for _ in range(2):
                shift_px, left = level.refined(plane, shift_px, prior)
        return shift_px, windowed(left * left)

    def straightened(self, frame: NDArray) -> NDArray:
        dense = _enlarged(self(frame)[0], frame.shape)
        return self._levels[0].taken_back(frame.astype(np.float32), dense, cv2.INTER_CUBIC)


class _Level:
    def __init__(self, reference: NDArray) -> None:
        self.reference, self.slopes = reference, slopes(reference)
        down, right = self.slopes
        self.tensor = windowed(down * down), windowed(down * right), windowed(right * right)
        self.contrast = self.tensor[0] + self.tensor[2]
        # Along an edge, and where all is flat, the coarser level's answer stands.
        self.stiffness = 0.02 * (self.contrast + float(np.quantile(self.contrast, 0.75))) + 1e-12
        self.places = np.indices(reference.shape, np.float32)
        self.greys = shrunk(reference, CELL_PX)
        self.mean_grey = blurred(self.greys, _TONE_CELLS)
        spread = blurred((self.greys - self.mean_grey) ** 2, _TONE_CELLS)
        square = blurred(self.greys**2, _TONE_CELLS) - self.mean_grey**2
        self.grey_variance = square.clip(0) + 0.05 * spread.mean() + 1e-12

    def taken_back(self, plane: NDArray, shift_px: NDArray, interpolation: int) -> NDArray:
        rows, columns = self.places + shift_px
        return cv2.remap(plane, columns, rows, interpolation, borderMode=cv2.BORDER_REFLECT)

    def refined(self, plane: NDArray, shift_px: NDArray, prior: NDArray) -> tuple[NDArray, NDArray]:
        dense = _enlarged(shift_px, plane.shape)
        left = self._without_tone(self.taken_back(plane, dense, cv2.INTER_LINEAR) - self.reference)
        # Solving for the whole shift, not for a step, keeps the window the same in each round.
        along_slope = self.slopes[0] * dense[0] + self.slopes[1] * dense[1] - left
        first, second = (
            windowed(slope * along_slope) + self.stiffness * known
            for slope, known in zip(self.slopes, prior, strict=True)
        )
        down, mixed, right = self.tensor
        down, right = down + self.stiffness, right + self.stiffness
        solved = np.array([right * first - mixed * second, down * second - mixed * first])
        step = solved / (down * right - mixed**2) - shift_px
        return shift_px + step.clip(-_MOST_STEP_PX, _MOST_STEP_PX), left

    def _without_tone(self, difference: NDArray) -> NDArray:
        """Cameras change their gain and offset, and thermal ones their whole tone curve."""
        coarse = shrunk(difference, CELL_PX)
        mean = blurred(coarse, _TONE_CELLS)
        gain = blurred(coarse * self.greys, _TONE_CELLS) - mean * self.mean_grey
        gain /= self.grey_variance
        gain, offset = _enlarged(np.array([gain, mean - gain * self.mean_grey]), difference.shape)
        return difference - gain * self.reference - offset


def _pyramid(frame: NDArray) -> list[NDArray]:
    # Without its mean, so that single precision is enough for 16-bit frames.
    planes = [blurred(frame.astype(np.float32) - np.float32(frame.mean()), 1.0)]
    while len(planes) < _LEVELS:
        planes.append(blurred(shrunk(planes[-1], 2), 0.85))
    return planes


def _enlarged(planes: NDArray, shape: tuple[int, ...]) -> NDArray:
    return np.array([cv2.resize(plane, shape[::-1]) for plane in planes])
