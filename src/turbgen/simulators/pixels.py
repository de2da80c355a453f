"""Frames become floats before the first stage, and are rounded once, after the last."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray

from turbgen.errors import TurbgenError
from turbgen.optics.compiled import compiled


def as_floats(image: NDArray) -> NDArray:
    """Read-only, and in single precision unless the image itself has more."""
    _check(image)
    dtype = np.float64 if image.dtype.itemsize > 4 else np.float32
    planes = planes_of(image)
    # Thermal frames often come as three equal channels.
    if all(np.array_equal(plane, planes[0]) for plane in planes[1:]):
        planes = planes[:1]
    return _from_planes(np.ascontiguousarray(planes, dtype), image.shape)


def rounded(pixels: NDArray, dtype: DTypeLike) -> NDArray:
    out = np.empty(pixels.shape, np.dtype(dtype).newbyteorder("="))
    planes, out_planes = planes_of(pixels), np.atleast_3d(out).transpose(2, 0, 1)
    for plane, out_plane in zip(planes, out_planes, strict=False):
        if out.dtype.kind != "u":
            out_plane[:] = plane
        elif not _round(plane, np.iinfo(out.dtype).max, out_plane):
            raise TurbgenError("A stage gave pixels that are not numbers")
    for out_plane in out_planes[len(planes) :]:
        out_plane[:] = out_planes[0]
    return out.astype(dtype, copy=False)


def map_planes(
    pixels: NDArray, render: Callable[[NDArray], Sequence[NDArray] | NDArray]
) -> NDArray:
    """Pass the distinct channels, (N, H, W), through ``render``."""
    planes = render(planes_of(pixels))
    return _from_planes(planes[0][None] if len(planes) == 1 else np.asarray(planes), pixels.shape)


@compiled
def _round(plane: NDArray, white: int, out: NDArray) -> bool:
    numbers = True
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            numbers &= plane[y, x] == plane[y, x]
            out[y, x] = np.rint(min(max(plane[y, x], 0), white))
    return numbers


def planes_of(image: NDArray) -> NDArray:
    """The distinct channels, (N, H, W)."""
    planes = np.atleast_3d(image).transpose(2, 0, 1)
    return planes[:1] if planes.strides[0] == 0 else planes


def _from_planes(planes: NDArray, shape: tuple[int, ...]) -> NDArray:
    """A view in which each channel stays contiguous, and equal ones share their memory."""
    return np.broadcast_to(planes[0] if len(shape) == 2 else planes.transpose(1, 2, 0), shape)


def _check(image: NDArray) -> None:
    if not isinstance(image, np.ndarray):
        raise TurbgenError(f"An image must be a NumPy array, not {type(image).__name__}.")
    if image.ndim not in (2, 3) or image.size == 0:
        raise TurbgenError(f"An image must be shaped (H, W) or (H, W, C), not {image.shape}.")
    if image.dtype.kind != "f" and image.dtype.name not in ("uint8", "uint16"):
        raise TurbgenError(f"An image must be uint8, uint16 or float, not {image.dtype}.")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise TurbgenError("The image holds NaN or infinity, which blur would spread. Fill them.")
