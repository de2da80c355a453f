"""Warping: bilinear for the geometric model, and by a spline for the optical one."""

from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

from turbgen.optics.separable import filter_both_axes

Sample = np.floating

# The inverse of the quadratic B-spline's samples, (1, 6, 1) / 8, cut where it falls below 3e-5.
SPLINE_PREFILTER = np.cumprod([1.0] + [8**0.5 - 3] * 5, dtype=float)[np.abs(np.arange(-5, 6))]
SPLINE_PREFILTER /= SPLINE_PREFILTER.sum()


@numba.njit(cache=True, nogil=True)
def _mirror(index: int, size: int) -> int:
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@numba.njit(cache=True, nogil=True)
def _split(shift_px: NDArray, y: int, offset: np.float32, whole: NDArray, part: NDArray) -> None:
    """One row's way back to its sources, plus ``offset``, as whole pixels and fractions."""
    for axis in range(2):
        for x in range(whole.shape[1]):
            back = offset - shift_px[axis, y, x]
            floor = np.floor(back)
            whole[axis, x] = np.int32(floor)
            part[axis, x] = back - floor


@numba.njit(cache=True, nogil=True)
def _warp(plane: NDArray, shift_px: NDArray, out: NDArray) -> None:
    # Three loops a row, so that the first and last vectorise around the gather.
    height, width = plane.shape
    flat = plane.reshape(-1)
    whole = np.empty((2, width), np.int32)
    part = np.empty((2, width), np.float32)
    near = np.empty((4, width), plane.dtype)
    one, below = np.uint64(1), np.uint64(width)
    for y in range(height):
        _split(shift_px, y, np.float32(0), whole, part)
        for x in range(width):
            top, left = y + whole[0, x], x + whole[1, x]
            if np.uint64(top) < np.uint64(height - 1) and np.uint64(left) < np.uint64(width - 1):
                at = np.uint64(top * width + left)
                near[0, x], near[1, x] = flat[at], flat[at + one]
                near[2, x], near[3, x] = flat[at + below], flat[at + below + one]
            else:
                for corner in range(4):
                    row = _mirror(top + corner // 2, height)
                    near[corner, x] = plane[row, _mirror(left + corner % 2, width)]
        for x in range(width):
            upper = near[0, x] + part[1, x] * (near[1, x] - near[0, x])
            lower = near[2, x] + part[1, x] * (near[3, x] - near[2, x])
            out[y, x] = upper + part[0, x] * (lower - upper)


@numba.njit(cache=True, nogil=True)
def _spline(before: Sample, at: Sample, after: Sample, part: Sample) -> Sample:
    rest = np.float32(1) - part
    return at + np.float32(0.5) * (part * part * (after - at) + rest * rest * (before - at))


@numba.njit(cache=True, nogil=True)
def _spline_warp(plane: NDArray, shift_px: NDArray, out: NDArray) -> None:
    height, width = plane.shape
    flat = plane.reshape(-1)
    whole = np.empty((2, width), np.int32)
    part = np.empty((2, width), np.float32)
    near = np.empty((9, width), plane.dtype)
    for y in range(height):
        _split(shift_px, y, np.float32(-0.5), whole, part)
        for x in range(width):
            top, left = y + whole[0, x], x + whole[1, x]
            if 0 <= top < height - 2 and 0 <= left < width - 2:
                for tap in range(9):
                    near[tap, x] = flat[np.uint64((top + tap // 3) * width + left + tap % 3)]
            else:
                for tap in range(9):
                    row = _mirror(top + tap // 3, height)
                    near[tap, x] = plane[row, _mirror(left + tap % 3, width)]
        for x in range(width):
            upper = _spline(near[0, x], near[1, x], near[2, x], part[1, x])
            middle = _spline(near[3, x], near[4, x], near[5, x], part[1, x])
            lower = _spline(near[6, x], near[7, x], near[8, x], part[1, x])
            out[y, x] = _spline(upper, middle, lower, part[0, x])


def warp(plane: NDArray, shift_px: NDArray) -> NDArray:
    """Move the content of a float (H, W) plane by ``shift_px``, (2, H, W): down, then right.

    Bilinear. Shifts are indexed by output pixel: ``out(x) = plane(x - shift(x))``.
    """
    return _run(_warp, np.ascontiguousarray(plane), shift_px)


def spline_warp(plane: NDArray, shift_px: NDArray, dtype: type[np.floating]) -> NDArray:
    """:func:`warp` by a quadratic spline, computing in ``dtype``.

    Bilinear warping is sharp at whole-pixel shifts and 30% softer, at half the Nyquist frequency,
    between them. That would pass for changing PSFs; the spline varies by 6%.
    """
    return _run(_spline_warp, filter_both_axes(plane, SPLINE_PREFILTER, dtype), shift_px)


def _run(kernel: Callable[..., None], plane: NDArray, shift_px: NDArray) -> NDArray:
    if shift_px.shape != (2, *plane.shape):
        raise ValueError(f"shifts shaped {shift_px.shape} do not fit a plane of {plane.shape}")
    out = np.empty_like(plane)
    kernel(plane, np.ascontiguousarray(shift_px, np.float32), out)
    return out


def interpolation_gain(frequency: NDArray, rms_px: float) -> NDArray:
    """Mean response of :func:`spline_warp` along one axis, relative to ideal interpolation.

    For Gaussian shifts of ``rms_px``, at ``frequency`` in cycles per pixel, up to 0.5.
    """
    # The spline's transform is sinc³; each alias of the frequency is averaged over the shifts.
    alias = frequency[:, None] + np.arange(-16, 16)
    kept = np.exp(-2 * (np.pi * rms_px) ** 2 * (alias**2 - frequency[:, None] ** 2))
    return (np.sinc(alias) ** 3 * kept).sum(axis=1) / (0.75 + 0.25 * np.cos(2 * np.pi * frequency))
