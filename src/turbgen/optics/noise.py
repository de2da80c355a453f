"""Measures the spectrum of a frame's noise in its flattest blocks, and draws noise to match.

A spectrum is (8, 8): the mean square of each orthonormal cosine coefficient of a block. White
noise has its variance in every entry. Every sum here runs in a fixed order.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled

BLOCK = 8
# Not a multiple of 8, so that blocks fall on a JPEG's own grid in every way.
STRIDE = 9
REACH = 4
_SIDES = np.array([1] + [2] * REACH)
# How often each tap of a quadrant stands in the whole filter.
COPIES = np.outer(_SIDES, _SIDES)
FLAT_PERCENT = 15
FEWEST_BLOCKS = 12
# A chosen block this many times rougher than is usual among them holds a small object.
OUTLIER = 2.5
# How much a bend in the blocks' levels, which faint texture has, counts against roughness.
CURVATURE_WEIGHT = 2000.0
# What blur takes from the lowest frequencies, as shares of what it takes from the next.
LOWEST_SHARES = np.array([[0.3, 0.7], [0.7, 1.0]])
ROUNDING_VARIANCE = 1 / 12

BANDS = 8
FEWEST_IN_BAND = 24
# A band of grey levels whose flattest blocks are this much rougher than their noise is all texture.
TEXTURE = 1.3
HIGHEST_GAIN = 3.0
TABLE_SIZE = 256
_APART = (np.arange(TABLE_SIZE) + 0.5) * (BANDS / TABLE_SIZE) - (np.arange(BANDS) + 0.5)[:, None]
# Each band's weight at each entry of the table, and the weight of a gain of 1.
NEARNESS = 1 / np.square(_APART * _APART + 0.25)
UNMEASURED = 1e-6


def cosines(size: int) -> NDArray[np.float32]:
    """The orthonormal cosine transform, a row for each frequency."""
    rows = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    rows[0] = math.sqrt(0.5)
    return np.round(rows * math.sqrt(2 / size), 7).astype(np.float32)


def _fits() -> tuple[NDArray, NDArray]:
    """Two least-squares fits along one axis, each with ``REACH`` lags a side."""
    lags, basis = np.arange(REACH + 1), cosines(BLOCK).astype(float)
    waves = _SIDES * np.cos(np.pi * np.outer(np.arange(BLOCK), lags) / BLOCK)
    seen = _SIDES * np.array([np.correlate(row, row, "full")[BLOCK - 1 + lags] for row in basis])
    return np.round(waves @ np.linalg.pinv(seen), 7), np.round(np.linalg.pinv(waves), 7)


COSINES = cosines(BLOCK)
# A block is small, so each of its coefficients sees some of the other frequencies. The first matrix
# undoes that. The second gives a symmetric filter's taps from its gain at those frequencies.
UNLEAK, TAPS_FROM_GAINS = _fits()
CORRECTIONS = 4
_WAVES = (np.arange(2 * BLOCK) + 0.5) * np.pi / (2 * BLOCK)
# A filter's gain at each of those frequencies from its taps, and back.
RESPONSE = np.round(_SIDES * np.cos(np.outer(_WAVES, np.arange(REACH + 1))), 7)
TAPS_FROM_RESPONSE = np.round(np.linalg.pinv(RESPONSE), 7)
# What each of a block's coefficients sees of each frequency, and each frequency's share in them.
LEAK = np.round(abs(COSINES @ np.exp(1j * np.outer(range(BLOCK), _WAVES))) ** 2 / len(_WAVES), 7)
SPREAD = np.ascontiguousarray(2 * LEAK.T)
MOST_CORRECTION = 4.0
# A random byte picks one of these: several times quicker than drawing a normal deviate.
_QUANTILES = np.array([NormalDist().inv_cdf((n + 0.5) / 256) for n in range(256)])
_QUANTILES = np.round(_QUANTILES / _QUANTILES.std(), 5).astype(np.float32)


class NoiseSurvey(NamedTuple):
    """Four figures for each block of a plane, each (rows, columns)."""

    level: NDArray
    roughness: NDArray
    """The summed squares of the differences between neighbouring pixels."""
    fineness: NDArray
    """The same for differences along both axes at once, which a scene has little of."""
    around: NDArray
    """How busy the neighbours are. Infinite beside a constant block, as in padding."""

    @classmethod
    def of(cls, plane: NDArray) -> "NoiseSurvey":
        level, roughness, fineness = _block_sums(plane)
        level /= (BLOCK - 1) ** 2
        return cls(level, roughness, fineness, _around(roughness, level))


@compiled
def _block_sums(plane: NDArray) -> NDArray:
    height, width = plane.shape
    out = np.zeros((3, (height + 1) // STRIDE, (width + 1) // STRIDE))
    for row in range(out.shape[1]):
        sums = np.zeros((3, width), plane.dtype)
        level, rough, fine = sums[0], sums[1], sums[2]
        for y in range(row * STRIDE, row * STRIDE + BLOCK - 1):
            here, right, below, corner = plane[y], plane[y, 1:], plane[y + 1], plane[y + 1, 1:]
            for x in range(width - 1):
                across, down = right[x] - here[x], below[x] - here[x]
                both = corner[x] - below[x] - across
                level[x] += here[x]
                rough[x] += across * across + down * down
                fine[x] += both * both
        for figure in range(3):
            for x in range(BLOCK - 1):
                for column in range(out.shape[2]):
                    out[figure, row, column] += sums[figure, column * STRIDE + x]
    return out


@compiled
def _around(roughness: NDArray, level: NDArray) -> NDArray:
    rows, columns = roughness.shape
    busy, out = np.empty((rows, columns)), np.empty((rows, columns))
    for y in range(rows):
        for x in range(columns):
            down = level[max(y - 1, 0), x] + level[min(y + 1, rows - 1), x]
            across = level[y, max(x - 1, 0)] + level[y, min(x + 1, columns - 1)]
            curvature = down + across - 4 * level[y, x]
            busy[y, x] = roughness[y, x] + CURVATURE_WEIGHT * curvature * curvature
    for row in range(rows):
        for column in range(columns):
            total, count = 0.0, 0
            for y in range(max(row - 1, 0), min(row + 2, rows)):
                for x in range(max(column - 1, 0), min(column + 2, columns)):
                    if roughness[y, x] == 0:
                        total = np.inf
                    elif y != row or x != column:
                        total += busy[y, x]
                        count += 1
            out[row, column] = total / max(count, 1)
    return out


def flat_blocks(survey: NoiseSurvey) -> NDArray:
    """The flat indices of the blocks that hold noise and little else.

    A block is chosen by its neighbours: chosen by itself, it would be one whose noise happened to
    be low.
    """
    around = survey.around.ravel()
    usable = np.flatnonzero(around < np.inf)
    if len(usable) == 0:
        return usable
    chosen = _flattest(around, usable, FEWEST_BLOCKS)
    own = survey.roughness.ravel()[chosen]
    return chosen[own <= OUTLIER * _middle(own)]


def _flattest(around: NDArray, among: NDArray, fewest: int) -> NDArray:
    count = min(len(among), max(fewest, len(among) * FLAT_PERCENT // 100))
    return among[around[among] <= np.partition(around[among], count - 1)[count - 1]]


def _middle(values: NDArray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


class LevelGains(NamedTuple):
    """The noise at ``TABLE_SIZE`` grey levels, relative to that of the flat blocks."""

    table: NDArray
    low: float
    span: float


def level_gains(survey: NoiseSurvey, blocks: NDArray) -> LevelGains:
    """Noise varies with brightness: a thermal camera's cold sky can have twice the road's."""
    level, roughness, fineness, around = (each.ravel() for each in survey)
    low, span = float(level.min()), float(np.ptp(level)) or 1.0
    bands = np.minimum(((level - low) * (BANDS / span)).astype(np.int64), BANDS - 1)
    bands[around == np.inf] = -1
    usual_rough, usual_fine = _middle(roughness[blocks]), _middle(fineness[blocks])
    total, weight = np.full(TABLE_SIZE, UNMEASURED), np.full(TABLE_SIZE, UNMEASURED)
    for band in range(BANDS):
        if usual_fine == 0 or len(members := np.flatnonzero(bands == band)) < FEWEST_IN_BAND:
            continue
        chosen = _flattest(around, members, FEWEST_BLOCKS // 2)
        ratio = _middle(fineness[chosen]) / usual_fine
        if _middle(roughness[chosen]) <= TEXTURE * ratio * usual_rough:
            total += NEARNESS[band] * min(math.sqrt(ratio), HIGHEST_GAIN)
            weight += NEARNESS[band]
    return LevelGains((total / weight).astype(np.float32), low, span)


@compiled
def apply_gains(noise: NDArray, plane: NDArray, gains: LevelGains, roughness: NDArray) -> None:
    """The first rendering's: scale by ``plane``'s level, and leave constant blocks alone."""
    table, low, per_level = gains.table, np.float32(gains.low), np.float32(TABLE_SIZE / gains.span)
    rows, columns = roughness.shape
    places = np.empty(noise.shape[1], np.uint8)
    for y in range(noise.shape[0]):
        row, levels = noise[y], plane[y]
        for x in range(len(row)):
            place = (levels[x] - low) * per_level
            places[x] = np.int32(min(max(place, np.float32(0)), np.float32(TABLE_SIZE - 1)))
        for x in range(len(row)):
            row[x] *= table[places[x]]
        for column in range(columns):
            if roughness[min(y // STRIDE, rows - 1), column] == 0:
                end = (column + 1) * STRIDE if column < columns - 1 else len(row)
                row[column * STRIDE : end] = 0


@compiled
def spectrum(plane: NDArray, blocks: NDArray) -> NDArray:
    """Zero at the three lowest frequencies, where the scene's own slopes swamp the noise."""
    count, columns = len(blocks), (plane.shape[1] + 1) // STRIDE
    # Blocks run along the last axis, so that the loops over them vectorise.
    values = np.empty((BLOCK, BLOCK, count), plane.dtype)
    for n in range(count):
        top, left = blocks[n] // columns * STRIDE, blocks[n] % columns * STRIDE
        for y in range(BLOCK):
            for x in range(BLOCK):
                values[x, y, n] = plane[top + y, left + x] - plane[top, left]
    for _ in range(2):
        turned = np.zeros_like(values)
        for line in range(BLOCK):
            for frequency in range(BLOCK):
                sums = turned[line, frequency]
                for place in range(BLOCK):
                    weight, terms = COSINES[frequency, place], values[place, line]
                    for n in range(count):
                        sums[n] += weight * terms[n]
        values = turned
    out, share = np.zeros((BLOCK, BLOCK)), 1 / max(count, 1)
    for n in range(count):
        for u in range(BLOCK):
            for v in range(BLOCK):
                out[v, u] += values[u, v, n] * values[u, v, n] * share
    out[0, 0] = out[0, 1] = out[1, 0] = 0
    return out


def variance(power: NDArray) -> float:
    return math.fsum(power.flat) / (BLOCK**2 - 3)


def filter_for(power: NDArray, corrections: int = CORRECTIONS) -> NDArray:
    """A quadrant of the symmetric filter that gives white noise this spectrum.

    So short a filter ripples where a spectrum is steep. Each correction takes some of that out.
    """
    power = power.copy()
    power[:2, :2] = LOWEST_SHARES * power[1, 1]
    gains = np.sqrt(np.maximum(_on_both_axes(UNLEAK, power), 0))
    taps = _on_both_axes(TAPS_FROM_GAINS, gains)
    for _ in range(corrections):
        response = _on_both_axes(RESPONSE, taps)
        ratio = (power + 1e-30) / (_on_both_axes(LEAK, response * response) + 1e-30)
        ratio = ratio.clip(1 / MOST_CORRECTION, MOST_CORRECTION)
        wanted = response * np.sqrt(_on_both_axes(SPREAD, ratio))
        taps = _on_both_axes(TAPS_FROM_RESPONSE, wanted)
    energy = math.fsum((taps * taps * COPIES).flat)
    return taps * math.sqrt(math.fsum(power.flat) / BLOCK**2 / energy) if energy else taps


@compiled
def _on_both_axes(matrix: NDArray, values: NDArray) -> NDArray:
    out = np.zeros((len(matrix), len(matrix)))
    for y in range(len(matrix)):
        for x in range(len(matrix)):
            for v in range(len(values)):
                for u in range(len(values)):
                    out[y, x] += matrix[y, v] * matrix[x, u] * values[v, u]
    return out


def coarsened(values: NDArray | float) -> NDArray[np.float32]:
    """Rounded to 10 bits, so that a last-bit difference in one pixel does not reach all others."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(mantissa * 1024) / 1024, exponent).astype(np.float32)


def white_noise(shape: tuple[int, int], rng: np.random.Generator) -> NDArray[np.float32]:
    """Of unit variance, and normal up to its limit of 2.9."""
    words = rng.integers(0, 2**64, -(-shape[0] * shape[1] // 8), np.uint64)
    picks = words.astype("<u8", copy=False).view(np.uint8)
    return _look_up(picks[: shape[0] * shape[1]], _QUANTILES).reshape(shape)


@compiled
def _look_up(indices: NDArray, table: NDArray) -> NDArray:
    out = np.empty(len(indices), table.dtype)
    for n in range(len(indices)):
        out[n] = table[indices[n]]
    return out


def filtered_noise(shape: tuple[int, int], taps: NDArray, rng: np.random.Generator) -> NDArray:
    return _filter(white_noise((shape[0] + 2 * REACH, shape[1] + 2 * REACH), rng), coarsened(taps))


@compiled
def _filter(white: NDArray, taps: NDArray) -> NDArray:
    out = np.zeros((white.shape[0] - 2 * REACH, white.shape[1] - 2 * REACH), np.float32)
    pair = np.empty(white.shape[1], np.float32)
    for y in range(out.shape[0]):
        row = out[y]
        for down in range(REACH + 1):
            above, below = white[y + REACH - down], white[y + REACH + down]
            for x in range(len(pair)):
                pair[x] = above[x] + below[x]
            half = np.float32(1 if down else 0.5)
            t0, t1, t2 = half * taps[down, 0], half * taps[down, 1], half * taps[down, 2]
            t3, t4 = half * taps[down, 3], half * taps[down, 4]
            for x in range(len(row)):
                row[x] += (
                    t0 * pair[x + 4]
                    + t1 * (pair[x + 3] + pair[x + 5])
                    + t2 * (pair[x + 2] + pair[x + 6])
                    + t3 * (pair[x + 1] + pair[x + 7])
                    + t4 * (pair[x] + pair[x + 8])
                )
    return out
