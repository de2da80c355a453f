"""Tilt by scattering: every source pixel carries its light to where its own tilt sends it.

A backward warp would skip some source pixels and repeat others. With tilt that changes from pixel
to pixel, a point target would then flicker, or vanish.
"""

import math

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled


@compiled
def _carry(
    planes: NDArray, shift_px: NDArray, rows: NDArray, columns: NDArray, fine: int, out: NDArray
) -> None:
    count, stride = len(columns), np.uint64(out.shape[2])
    whole = np.empty((2, count), np.int32)
    weights = np.empty((2, 3, count), np.float32)
    half, one, scale = np.float32(0.5), np.float32(1), np.float32(fine)
    for y in range(len(rows)):
        for axis in range(2):
            shift, spline = shift_px[axis, rows[y]], weights[axis]
            for x in range(count):
                spline[0, x] = (shift[columns[x]] + half) * scale
            for x in range(count):
                floor = np.floor(spline[0, x])
                part = spline[0, x] - floor
                whole[axis, x] = np.int32(floor)
                spline[0, x], spline[2, x] = half * (one - part) * (one - part), half * part * part
                spline[1, x] = one - spline[0, x] - spline[2, x]
        margin = (out.shape[2] - fine * count) // 2 - 1
        for plane in range(len(planes)):
            source, flat = planes[plane, rows[y]], out[plane].reshape(-1)
            for x in range(count):
                top = fine * y + margin + whole[0, x]
                at = np.uint64(top * out.shape[2] + fine * x + margin + whole[1, x])
                light = source[columns[x]]
                left, middle = light * weights[1, 0, x], light * weights[1, 1, x]
                right = light * weights[1, 2, x]
                for down in range(3):
                    share = weights[0, down, x]
                    flat[at] += share * left
                    flat[at + np.uint64(1)] += share * middle
                    flat[at + np.uint64(2)] += share * right
                    at += stride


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
    _, height, width = planes.shape
    if shift_px.shape != (2, height, width):
        raise ValueError(f"shifts shaped {shift_px.shape} do not fit planes of {planes.shape}")
    margin = math.ceil(max(shift_px.max(), -shift_px.min())) + 2
    out = np.zeros(
        (len(planes), fine * (height + 4 * margin), fine * (width + 4 * margin)), planes.dtype
    )
    _carry(planes, shift_px, mirrored(height, margin), mirrored(width, margin), fine, out)
    frame = slice(2 * fine * margin, -2 * fine * margin)
    return out[:, frame, frame]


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
