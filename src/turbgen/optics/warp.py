"""Bilinear warping."""

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled


@compiled
def _mirror(index: int, size: int) -> int:
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@compiled
def _warp(plane: NDArray, shift_px: NDArray, out: NDArray) -> None:
    # Three loops a row, so that the first and last vectorise around the gather.
    height, width = plane.shape
    flat = plane.reshape(-1)
    whole = np.empty((2, width), np.int32)
    part = np.empty((2, width), np.float32)
    near = np.empty((4, width), plane.dtype)
    one, below = np.uint64(1), np.uint64(width)
    for y in range(height):
        for axis in range(2):
            for x in range(width):
                back = -shift_px[axis, y, x]
                floor = np.floor(back)
                whole[axis, x] = np.int32(floor)
                part[axis, x] = back - floor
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


def warp(plane: NDArray, shift_px: NDArray, out: NDArray | None = None) -> NDArray:
    """Move the content of a float (H, W) plane by ``shift_px``, (2, H, W): down, then right.

    Shifts are indexed by output pixel: ``out(x) = plane(x - shift(x))``.
    """
    if shift_px.shape != (2, *plane.shape):
        raise ValueError(f"shifts shaped {shift_px.shape} do not fit a plane of {plane.shape}")
    out = np.empty(plane.shape, plane.dtype) if out is None else out
    _warp(np.ascontiguousarray(plane), np.ascontiguousarray(shift_px, np.float32), out)
    return out
