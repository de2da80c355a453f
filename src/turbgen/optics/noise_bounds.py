"""Keeps measured noise to what the source has: none from its texture, and no more in any place."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.noise import (
    STRIDE,
    TABLE_SIZE,
    LevelGains,
    NoiseSurvey,
    variance,
)

# Each pair is where a sign of a drawing begins to count, and where it counts fully: the share of
# constant blocks within the picture, that in the whole frame, and the "noise" over the peak value.
PLAIN_PICTURE, PLAIN_FRAME, LOUD = (0.0, 0.15), (0.6, 0.8), (0.05, 0.1)
MIDDLE, FINE = np.s_[..., 3:5, 3:5], np.s_[..., 6:, 6:]
# The most power that coarse noise has, over that of the middle frequencies: if those are level with
# the finest, and if they fall steeply towards them, as after a camera's own smoothing.
LEVEL_RISE, STEEPEST_RISE = 3.0, 100.0
# Noise that smooth is faint beside the scene: at most this share of the range of its levels.
SMOOTH_SHARE = 1 / 25
# Detail that is narrower than twice this many blocks does not raise the noise around it.
REACH_BLOCKS = 3
# How far the power in one place may exceed what its brightness leads one to expect.
HEADROOM = 1.15


def share_of_noise(survey: NoiseSurvey, power: NDArray, plane: NDArray) -> float:
    """Of the ``power`` in the flattest blocks that vary. It is 0 for a drawing's texture.

    A camera's frame may have constant areas too, but then its noise is faint.
    """
    varies = survey.roughness > 0
    if varies.all() or not power.any():
        return 1.0
    picture = np.outer(varies.any(axis=1), varies.any(axis=0))  # Less any padding.
    plain = max(ramp(np.mean(~varies[picture]), PLAIN_PICTURE), ramp(np.mean(~varies), PLAIN_FRAME))
    loud = ramp(np.sqrt(variance(power)) / np.abs(plane).max(), LOUD)
    return float(1 - plain * loud)


def ramp(value: Any, ends: tuple[float, float]) -> Any:
    """From 0 to 1 between ``ends``, so that nothing jumps between the frames of a clip."""
    return ((value - ends[0]) / (ends[1] - ends[0])).clip(0, 1)


def without_texture(lost: NDArray, had: NDArray, rounding: float, span: float) -> NDArray:
    """Of the spectrum that blur took. Texture rises towards coarse frequencies, as noise does not.

    The farther an entry rises beyond what noise could, the nearer it is put to the middle ones.
    ``span`` is the range of the frame's levels.
    """
    middle, fine = (max(math.fsum(had[at].flat) / 4 - rounding, 0) for at in (MIDDLE, FINE))
    rise = min(LEVEL_RISE * middle / fine, STEEPEST_RISE) if fine else STEEPEST_RISE
    smoothed = min(rise * middle, (SMOOTH_SHARE * span) ** 2)
    ceiling = max(LEVEL_RISE * max(middle, fine), smoothed)
    return np.minimum(lost, np.maximum(ceiling * ceiling / (lost + 1e-30), middle))


def local_gains(survey: NoiseSurvey, blocks: NDArray) -> NDArray[np.float32]:
    """Each block's noise over that of the flat ``blocks``, whole and finest: (2, rows, columns)."""
    gains = []
    for power in (survey.roughness, survey.fineness):
        floor = _floor(np.pad(power, 1, "edge"))
        usual = math.fsum(floor.flat[blocks]) / len(blocks)
        gains.append(np.sqrt(floor / usual) * (survey.roughness > 0) if usual else 0 * floor)
    return np.array(gains, np.float32)


def _floor(padded: NDArray) -> NDArray:
    """The sums of 3×3 blocks, less their narrow peaks: a morphological opening."""
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    sums = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
    square = np.ones((2 * REACH_BLOCKS + 1,) * 2, np.uint8)
    return cv2.morphologyEx(sums, cv2.MORPH_OPEN, square)


def blocks_along(size: int, scale: float) -> NDArray[np.int64]:
    """The source's block under each pixel of a scene that was shrunk about its middle."""
    source_px = (np.arange(size) + 0.5 - size / 2) / scale + size / 2
    return (source_px // STRIDE).astype(np.int64).clip(0, (size + 1) // STRIDE - 1)


def shaped(
    noise: NDArray, plane: NDArray, by_level: LevelGains, by_place: NDArray, scale: float
) -> NDArray:
    """``noise`` at the gain of its place, or at that of ``plane``'s level if that is lower."""
    rows, columns = (blocks_along(size, scale) for size in noise.shape)
    ceilings = by_level.table * np.float32(math.sqrt(HEADROOM))
    places = (plane - np.float32(by_level.low)) * np.float32(TABLE_SIZE / by_level.span)
    places = places.clip(0, TABLE_SIZE - 1, out=places).astype(np.uint8)
    out = np.empty_like(noise)
    _shape(np.pad(noise, 1, "edge"), places, ceilings, by_place.take(columns, axis=2), rows, out)
    return out


@compiled
def _shape(
    noise: NDArray, places: NDArray, ceilings: NDArray, gains: NDArray, rows: NDArray, out: NDArray
) -> None:
    bend, most = np.empty(noise.shape[1], np.float32), np.empty(out.shape[1], np.float32)
    for y in range(len(out)):
        above, here, below, line = noise[y], noise[y + 1], noise[y + 2], out[y]
        wholes, fines = gains[0, rows[y]], gains[1, rows[y]]
        for x in range(len(bend)):
            bend[x] = above[x] + below[x] - (here[x] + here[x])
        for x in range(len(line)):
            most[x] = ceilings[places[y, x]]
        for x in range(len(line)):
            # This filter passes the finest diagonal wave whole, and little else.
            finest = (bend[x] + bend[x + 2] - (bend[x + 1] + bend[x + 1])) * np.float32(1 / 16)
            whole, fine = min(wholes[x], most[x]), min(fines[x], most[x])
            line[x] = whole * here[x + 1] + (fine - whole) * finest
