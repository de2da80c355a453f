"""Tilt by scattering: every source pixel carries its light to where its own tilt sends it.

A backward warp would skip some source pixels and repeat others. With tilt that changes from pixel
to pixel, a point target would then flicker, or vanish.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.tiles import load, repeat, store


@compiled
def mirror_row(row: NDArray, columns: NDArray, out: NDArray) -> None:
    """``out = row[columns]``, for columns from :func:`mirrored`."""
    margin = (len(columns) - len(row)) // 2
    middle = out[margin:]
    for x in range(len(row)):
        middle[x] = row[x]
    for x in range(margin):
        out[x], middle[len(row) + x] = row[columns[x]], row[columns[margin + len(row) + x]]


@compiled
def _spline(landing: np.float32) -> tuple[np.int32, np.float32, np.float32, np.float32]:
    """The whole part of a place, and the shares of the three samples around it."""
    half, one = np.float32(0.5), np.float32(1)
    floor = np.floor(landing)
    part = landing - floor
    before, after = half * (one - part) * (one - part), half * part * part
    return np.int32(floor), before, one - before - after, after


@compiled
def _carry(
    planes: NDArray,
    shift_px: NDArray,
    rows: NDArray,
    columns: NDArray,
    fine: int,
    scratch: tuple[NDArray, ...],
    out: NDArray,
) -> None:
    # A pixel's planes lie side by side in ``out``, and two of them move at once.
    count, depth, stride = len(columns), out.shape[2], out[0].size
    shift, corners, line, light, down, across = scratch
    half, scale = np.float32(0.5), np.float32(fine)
    margin = (out.shape[1] - fine * count) // 2 - 1
    for y in range(len(rows)):
        mirror_row(shift_px[0, rows[y]], columns, shift)
        for x in range(count):
            top, down[0, x], down[1, x], down[2, x] = _spline((shift[x] + half) * scale)
            corners[x] = top * np.int32(stride)
        mirror_row(shift_px[1, rows[y]], columns, shift)
        for x in range(count):
            left, across[0, x], across[1, x], across[2, x] = _spline((shift[x] + half) * scale)
            corners[x] += np.int32(fine * x + left) * np.int32(depth)
        for plane in range(len(planes)):
            mirror_row(planes[plane, rows[y]], columns, line)
            slots = light[plane % 2 :]
            for x in range(count):
                slots[2 * x] = line[x]
            if plane % 2 == 0 and plane < len(planes) - 1:
                continue
            start = (fine * y + margin) * stride + margin * depth + plane // 2 * 2
            for x in range(count):
                shares, pair = repeat(down, x, count, 3, 2), load(light, 2 * x, 0, 3, 2)
                at = start + corners[x]
                for right in range(3):
                    landed = shares * (pair * repeat(across, right * count + x, 0, 3, 2))
                    store(out, at, stride, load(out, at, stride, 3, 2) + landed)
                    at += depth


@lru_cache(maxsize=256)
def mirrored(size: int, margin: int) -> NDArray[np.int64]:
    """The pixel that stands at each place of an axis, and ``margin`` beyond both of its ends."""
    place = np.arange(-margin, size + margin) % (2 * size)
    return np.minimum(place, 2 * size - 1 - place)


def tilt(planes: NDArray, shift_px: NDArray[np.float32], fine: int = 1) -> NDArray:
    """Carry the light of float (N, H, W) planes by ``shift_px``, (2, H, W), indexed by source.

    Light lands as a quadratic B-spline, whose blur hardly depends on where between pixels it
    lands; :func:`spline_gain` undoes it. Mirrored sources beyond the frame fill its edges.
    The result has ``fine`` samples along each side of a pixel.
    """
    return _tilt(planes, shift_px, fine, _margin_px(shift_px))


def _margin_px(shift_px: NDArray) -> int:
    return math.ceil(max(shift_px.max(), -shift_px.min())) + 2


def _tilt(planes: NDArray, shift_px: NDArray, fine: int, margin: int) -> NDArray:
    count, height, width = planes.shape
    if shift_px.shape != (2, height, width):
        raise ValueError(f"shifts shaped {shift_px.shape} do not fit planes of {planes.shape}")
    sides = fine * (height + 4 * margin), fine * (width + 4 * margin)
    out = np.zeros((*sides, count + count % 2), planes.dtype)
    rows, columns = mirrored(height, margin), mirrored(width, margin)
    size = len(columns)
    lines = (np.zeros(shape, out.dtype) for shape in (size, 2 * size, (3, size), (3, size)))
    scratch = np.empty(size, np.float32), np.empty(size, np.int64), *lines
    _carry(planes, shift_px, rows, columns, fine, scratch, out)
    frame = slice(2 * fine * margin, -2 * fine * margin)
    return out[frame, frame, :count].transpose(2, 0, 1)


class Tilted:
    """The result of :func:`tilt`, made as it is sliced, so that a large frame's is never whole.

    It takes three slices, of planes, rows and columns. Those of columns must be of whole pixels.
    """

    def __init__(self, planes: Iterable[NDArray], shift_px: NDArray[np.float32], fine: int) -> None:
        self._margin = _margin_px(shift_px)
        self._planes, self._shift_px, self._fine = list(planes), shift_px, fine
        self.shape = (len(self._planes), fine * shift_px.shape[1], fine * shift_px.shape[2])
        self.dtype = self._planes[0].dtype

    def __getitem__(self, part: tuple[slice, slice, slice]) -> NDArray:
        planes, rows, columns = part
        left, right = (each // self._fine for each in columns.indices(self.shape[2])[:2])
        # No light comes from further away than the margin.
        near = slice(max(left - self._margin, 0), right + self._margin)
        sources = np.array([plane[:, near] for plane in self._planes[planes]])
        shift_px = np.ascontiguousarray(self._shift_px[..., near])
        light = _tilt(sources, shift_px, self._fine, self._margin)
        return light[:, rows, self._fine * (left - near.start) : self._fine * (right - near.start)]


def spline_gain(frequency: NDArray, rms_px: float, fine: int = 1, short: bool = False) -> NDArray:
    """Mean response of :func:`tilt` along one axis, relative to an ideal shift.

    For Gaussian shifts of ``rms_px``, at ``frequency`` in cycles per pixel, up to 0.5. It is the
    response of the mean of many frames or, if ``short``, of each with its shift taken back.
    """
    # The spline's transform is sinc³; each alias of the frequency is averaged over the shifts.
    order = np.arange(-16, 16)
    alias = frequency[:, None] + fine * order
    spread = (fine * order) ** 2 if short else alias**2 - frequency[:, None] ** 2
    kept = np.exp(-2 * (np.pi * rms_px) ** 2 * spread)
    # With an even number of samples to a pixel, its centre lies between two of them.
    sign = (-1.0) ** (order * (fine - 1))
    return (np.sinc(alias / fine) ** 3 * kept * sign).sum(axis=1)
