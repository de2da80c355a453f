"""Bilinear warping."""

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.tiles import load, store


@compiled
def _mirror(index: int, size: int) -> int:
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@compiled
def _warp(plane: NDArray, shift_px: NDArray, out: NDArray) -> None:
    # Several loops a row, so that the others vectorise around the gather.
    height, width = plane.shape
    # Each pixel's upper pair of neighbours, and its lower pair.
    near = np.empty((2, 2 * width), plane.dtype)
    whole, part = np.empty((2, width), np.int32), np.empty((2, width), np.float32)
    corners = np.empty(width, np.int64)
    for y in range(height):
        for axis in range(2):
            for x in range(width):
                back = -shift_px[axis, y, x]
                floor = np.floor(back)
                whole[axis, x] = np.int32(floor)
                part[axis, x] = back - floor
        for x in range(width):
            top, left = np.uint32(y + whole[0, x]), np.uint32(x + whole[1, x])
            is_inside = (top < np.uint32(height - 1)) & (left < np.uint32(width - 1))
            corners[x] = np.int64(top) * np.uint32(width) + left if is_inside else -1
        for x in range(width):
            if corners[x] >= 0:
                store(near, 2 * x, 2 * width, load(plane, corners[x], width, 2, 2))
            else:
                for corner in range(4):
                    row = _mirror(y + whole[0, x] + corner // 2, height)
                    column = _mirror(x + whole[1, x] + corner % 2, width)
                    near[corner // 2, 2 * x + corner % 2] = plane[row, column]
        for x in range(width):
            upper = near[0, 2 * x] + part[1, x] * (near[0, 2 * x + 1] - near[0, 2 * x])
            lower = near[1, 2 * x] + part[1, x] * (near[1, 2 * x + 1] - near[1, 2 * x])
            out[y, x] = upper + part[0, x] * (lower - upper)


def warp(plane: NDArray, shift_px: NDArray, out: NDArray | None = None) -> NDArray:
    """Move the content of a float (H, W) plane by ``shift_px``, (2, H, W): down, then right.

    Shifts are indexed by output pixel: ``out(x) = plane(x - shift(x))``.
    """
    if shift_px.shape != (2, *plane.shape):
        raise ValueError(f"shifts shaped {shift_px.shape} do not fit a plane of {plane.shape}")
    out = np.empty(plane.shape, plane.dtype) if out is None else out
    _warp(np.ascontiguousarray(plane), np.ascontiguousarray(shift_px, np.float32), out)
    return out
