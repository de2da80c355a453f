"""The noise that changes from frame to frame, told apart from the flicker of moving edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.flow import blurred, slopes, typical

_BLOCK_PX = 8
_FLAT_SHARE = 0.1


@dataclass(frozen=True)
class NoiseLevel:
    """RMS in grey levels. ``is_limit`` if no area is flat enough to say more than "at most"."""

    grey: float
    error_grey: float
    is_limit: bool


def noise_level(frames: Sequence[NDArray]) -> NoiseLevel:
    """From the flattest blocks of steadied frames, less what motion adds there."""
    picture = typical(frames)
    change = [
        _blocks(np.subtract(after, before, dtype=np.float32)).var(axis=1, ddof=1) / 2
        for before, after in pairwise(frames)
    ]
    # The median passes over objects, and is 1% below the mean for noise.
    variance = np.median(change, axis=0) / 0.99
    contrast = _blocks(np.square(slopes(blurred(picture, 0.7))).sum(axis=0)).mean(axis=1)
    # Clipped areas and black borders have lost their noise.
    clipped = _blocks((picture <= picture.min()) | (picture >= picture.max())).any(axis=1)
    live = np.flatnonzero(~clipped & (np.max(change, axis=0) > 0))
    if not len(live):
        return NoiseLevel(0.0, 0.0, False)
    live = live[np.argsort(contrast[live])]
    count = max(1, round(_FLAT_SHARE * len(live)))
    flat, steep = live[:count], live[-count:]
    floor = np.median(variance[flat])
    per_contrast = max(np.median((variance[steep] - floor) / (contrast[steep] + 1e-20)), 0)
    noise = np.sqrt((variance[flat] - per_contrast * contrast[flat]).clip(0))
    low, middle, high = np.quantile(noise, [0.25, 0.5, 0.75]).tolist()
    if middle**2 < floor / 2:
        return NoiseLevel(float(np.sqrt(floor)), float(np.sqrt(floor)) - middle, True)
    return NoiseLevel(middle, (high - low) / 2, False)


def _blocks(plane: NDArray) -> NDArray:
    tiles = plane.reshape(len(plane) // _BLOCK_PX, _BLOCK_PX, -1, _BLOCK_PX)
    return tiles.swapaxes(1, 2).reshape(-1, _BLOCK_PX**2)
