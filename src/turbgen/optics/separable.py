"""Separable filters: a Gaussian blur, and smooth noise spread from a coarse grid."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.tiles import load, repeat, store
from turbgen.optics.tilt import mirror_row, mirrored

_BLUR_REACH_SIGMAS = 4.0
_NOISE_TAPS = 8
_STRIP_ROWS = 64
_RUN = 64


@compiled
def _mix_rows(source: NDArray, starts: NDArray, step: int, weights: NDArray, out: NDArray) -> None:
    # All arrays are contiguous, and of one dtype.
    (rows, width), taps = out.shape, weights.shape[1]
    for row in range(rows):
        start, first = starts[row], row * taps
        if width < _RUN:
            for x in range(width):
                out[row, x] = 0
                for tap in range(taps):
                    out[row, x] += weights[row, tap] * source[start + tap * step + x]
            continue
        for left in range(0, width, _RUN):
            x = min(left, width - _RUN)
            total = repeat(weights, first, 0, 1, _RUN) * load(source, start + x, 0, 1, _RUN)
            for tap in range(1, taps):
                pixels = load(source, start + tap * step + x, 0, 1, _RUN)
                total = total + repeat(weights, first + tap, 0, 1, _RUN) * pixels
            store(out, row * width + x, 0, total)


def gaussian_taps(sigma_px: float) -> NDArray[np.float64]:
    """A sampled Gaussian of unit sum and odd length."""
    radius = int(_BLUR_REACH_SIGMAS * sigma_px + 0.5)
    if radius == 0:
        return np.ones(1)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma_px) ** 2)
    return taps / taps.sum()


@lru_cache(maxsize=16)
def _blur_weights(sigma_px: float, dtype: np.dtype) -> NDArray:
    return np.tile(gaussian_taps(sigma_px).astype(dtype), (_STRIP_ROWS, 1))


def gaussian_blur(plane: NDArray, sigma_px: float, out: NDArray | None = None) -> NDArray:
    """Blur a float (H, W) plane, with mirrored borders. ``out`` must be contiguous."""
    weights = _blur_weights(sigma_px, plane.dtype)
    (height, width), radius = plane.shape, weights.shape[1] // 2
    rows, columns = mirrored(height, radius), mirrored(width, radius)
    stride = len(columns)
    starts = np.arange(0, _STRIP_ROWS * stride, stride)
    padded = np.empty((_STRIP_ROWS + 2 * radius, stride), plane.dtype)
    down = np.empty((_STRIP_ROWS, stride), plane.dtype)
    out = np.empty(plane.shape, plane.dtype) if out is None else out
    # In strips, which stay in the cache between the passes.
    for top in range(0, height, _STRIP_ROWS):
        strip = out[top : top + _STRIP_ROWS]
        _pad(plane, rows[top : top + len(strip) + 2 * radius], columns, padded)
        _mix_rows(padded.ravel(), starts, stride, weights, down[: len(strip)])
        _mix_rows(down.ravel(), starts, 1, weights, strip)
    return out


@compiled
def _pad(plane: NDArray, rows: NDArray, columns: NDArray, out: NDArray) -> None:
    for y in range(len(rows)):
        mirror_row(plane[rows[y]], columns, out[y])


@dataclass(frozen=True)
class NoiseAxis:
    """How each pixel along one axis weighs the coarse noise samples near it."""

    first: NDArray[np.int64]
    weights: NDArray[np.float32]

    @property
    def samples(self) -> int:
        return int(self.first[-1]) + self.weights.shape[1]

    def matrix(self) -> NDArray[np.float32]:
        """The same weights as a dense (pixels, samples) matrix."""
        dense = np.zeros((len(self.first), self.samples), np.float32)
        columns = self.first[:, None] + np.arange(self.weights.shape[1])
        np.put_along_axis(dense, columns, self.weights, axis=1)
        return dense


@lru_cache(maxsize=64)
def noise_axis(pixels: int, sigma_px: float) -> NoiseAxis:
    """Weights that turn white samples one sigma apart into Gaussian-filtered noise.

    At that spacing the correlation is ``exp(-r² / 4σ²)`` to 2e-4. Samples lie beyond both ends,
    and each pixel's weights have unit norm, so the variance is 1 at the border too.
    """
    position = np.arange(pixels) / sigma_px
    first = np.floor(position + 1e-9).astype(np.int64)
    distance = (position - first)[:, None] + (_NOISE_TAPS // 2 - 1) - np.arange(_NOISE_TAPS)
    weights = np.exp(-0.5 * distance**2)
    weights /= np.sqrt((weights**2).sum(axis=1, keepdims=True))
    return NoiseAxis(first, weights.astype(np.float32))


def noise_shape(shape: tuple[int, int], sigma_px: float) -> tuple[int, int]:
    """Size of the white noise that :func:`smooth_noise` needs for a frame of ``shape``."""
    return noise_axis(shape[0], sigma_px).samples, noise_axis(shape[1], sigma_px).samples


def smooth_noise(
    white: NDArray[np.float32],
    shape: tuple[int, int],
    sigma_px: float,
    rms: float,
    out: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    """Spread ``white``, shaped (N, *noise_shape), into N fields of ``shape`` and the given RMS."""
    rows, columns = noise_axis(shape[0], sigma_px), noise_axis(shape[1], sigma_px)
    fields = np.empty((len(white), *shape), np.float32) if out is None else out
    # A whole run, even for a small frame: narrower rows take the slow way through `_mix_rows`.
    count = max(rows.samples, _RUN)
    turned, across = np.zeros((columns.samples, count), "f4"), np.empty((shape[1], count), "f4")
    lefts, tops = columns.first * count, rows.first * shape[1]
    scaled = columns.weights * np.float32(rms)
    for index in range(len(white)):
        turned[:, : rows.samples] = white[index].T
        _mix_rows(turned.ravel(), lefts, count, scaled, across)
        _mix_rows(across.T[: rows.samples].ravel(), tops, shape[1], rows.weights, fields[index])
    return fields


def filtered_noise_rms(sigma_px: float) -> float:
    """RMS of unit white noise after a unit-sum Gaussian filter."""
    return 1 / (2 * math.sqrt(math.pi) * sigma_px)
