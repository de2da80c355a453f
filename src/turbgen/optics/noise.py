"""Measures the spectrum of a frame's noise in its flattest blocks, and draws noise to match.

A spectrum is (8, 8): the mean square of each orthonormal cosine coefficient of a block. White
noise has its variance in every entry. Every sum here runs in a fixed order.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled

BLOCK = 8
# Not a multiple of 8, so that blocks fall on a JPEG's own grid in every way.
STRIDE = 9
REACH = 4
FLAT_SHARE = 0.15
FEWEST_BLOCKS = 12
# A chosen block this many times rougher than is usual among them holds a small object.
OUTLIER = 2.5


def cosines(size: int) -> NDArray[np.float32]:
    """The orthonormal cosine transform, a row for each frequency."""
    rows = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    rows[0] = math.sqrt(0.5)
    return np.round(rows * math.sqrt(2 / size), 7).astype(np.float32)


def _taps_from_gains() -> NDArray:
    """The least-squares fit of a symmetric filter's taps to its gain at a block's frequencies."""
    gains = 2 * np.cos(np.pi * np.outer(np.arange(BLOCK), np.arange(REACH + 1)) / BLOCK)
    gains[:, 0] = 1
    return np.round(np.linalg.pinv(gains), 7)


COSINES = cosines(BLOCK)
TAPS_FROM_GAINS = _taps_from_gains()
# A random byte picks one of these: several times quicker than drawing a normal deviate.
_QUANTILES = np.array([NormalDist().inv_cdf((n + 0.5) / 256) for n in range(256)])
_QUANTILES = np.round(_QUANTILES / _QUANTILES.std(), 5).astype(np.float32)


def flat_blocks(roughness: NDArray) -> NDArray:
    """(N, 2) rows and columns of the blocks that hold noise and little else.

    A block is chosen by its neighbours: chosen by itself, it would be one whose noise happened to
    be low. Blocks beside a constant one are out, since clipped or padded areas have no noise.
    """
    around = _around(roughness).ravel()
    usable = int(np.isfinite(around).sum())
    count = min(usable, max(FEWEST_BLOCKS, int(FLAT_SHARE * usable)))
    if count == 0:
        return np.empty((0, 2), np.int64)
    chosen = np.flatnonzero(around <= np.partition(around, count - 1)[count - 1])
    own = roughness.ravel()[chosen]
    chosen = chosen[own <= OUTLIER * np.partition(own, len(own) // 2)[len(own) // 2]]
    return np.stack(np.divmod(chosen, roughness.shape[1]), axis=1)


@compiled
def block_roughness(plane: NDArray) -> NDArray:
    """The summed squares of the differences between neighbouring pixels, for each block."""
    height, width = plane.shape
    out = np.zeros(((height + 1) // STRIDE, (width + 1) // STRIDE))
    for row in range(out.shape[0]):
        sums = np.zeros(width, plane.dtype)
        for y in range(row * STRIDE, row * STRIDE + BLOCK - 1):
            here, right, below = plane[y], plane[y, 1:], plane[y + 1]
            for x in range(width - 1):
                across, down = right[x] - here[x], below[x] - here[x]
                sums[x] += across * across + down * down
        for column in range(out.shape[1]):
            for x in range(BLOCK - 1):
                out[row, column] += sums[column * STRIDE + x]
    return out


@compiled
def _around(roughness: NDArray) -> NDArray:
    rows, columns = roughness.shape
    out = np.empty((rows, columns))
    for row in range(rows):
        for column in range(columns):
            total, count = 0.0, 0
            for y in range(max(row - 1, 0), min(row + 2, rows)):
                for x in range(max(column - 1, 0), min(column + 2, columns)):
                    if roughness[y, x] == 0:
                        total = np.inf
                    elif y != row or x != column:
                        total += roughness[y, x]
                        count += 1
            out[row, column] = total / max(count, 1)
    return out


@compiled
def spectrum(plane: NDArray, blocks: NDArray) -> NDArray:
    """Zero at the three lowest frequencies, where the scene's own slopes swamp the noise."""
    count = len(blocks)
    # Blocks run along the last axis, so that the loops over them vectorise.
    values = np.empty((BLOCK, BLOCK, count), plane.dtype)
    for n in range(count):
        top, left = blocks[n, 0] * STRIDE, blocks[n, 1] * STRIDE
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
    out = np.zeros((BLOCK, BLOCK))
    for n in range(count):
        for u in range(BLOCK):
            for v in range(BLOCK):
                out[v, u] += values[u, v, n] * values[u, v, n]
    out[0, 0] = out[0, 1] = out[1, 0] = 0
    return out / max(count, 1)


def variance(power: NDArray) -> float:
    return math.fsum(power.flat) / (BLOCK**2 - 3)


@compiled
def filter_for(power: NDArray) -> NDArray:
    """A quadrant of the symmetric filter that gives white noise this spectrum."""
    gains = np.sqrt(power)
    gains[0, 1] = gains[1, 0] = gains[1, 1]
    taps = np.zeros((REACH + 1, REACH + 1))
    wanted = energy = 0.0
    for v in range(BLOCK):
        for u in range(BLOCK):
            wanted += gains[v, u] ** 2 / BLOCK**2
    for y in range(REACH + 1):
        for x in range(REACH + 1):
            for v in range(BLOCK):
                for u in range(BLOCK):
                    taps[y, x] += TAPS_FROM_GAINS[y, v] * TAPS_FROM_GAINS[x, u] * gains[v, u]
            energy += taps[y, x] ** 2 * (2 if y else 1) * (2 if x else 1)
    return taps * math.sqrt(wanted / energy) if energy else taps


def coarsened(values: NDArray | float) -> NDArray[np.float32]:
    """Rounded to 10 bits, so that a last-bit difference in one pixel does not reach all others."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(mantissa * 1024) / 1024, exponent).astype(np.float32)


def white_noise(shape: tuple[int, int], rng: np.random.Generator) -> NDArray[np.float32]:
    """Of unit variance, and normal up to its limit of 2.9."""
    words = rng.integers(0, 2**64, -(-shape[0] * shape[1] // 8), np.uint64).astype("<u8")
    return _look_up(words.view(np.uint8)[: shape[0] * shape[1]], _QUANTILES).reshape(shape)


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
