"""Frames become floats before the first stage, and are rounded once, after the last."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray

from turbgen.errors import TurbgenError
from turbgen.optics.compiled import compiled

# Once glibc has freed a block this large, it keeps a frame's working memory between calls.
# Otherwise it may hand that back each time, and faulting it in takes as long as a geometric frame.
np.empty(16 << 20, np.uint8)


def as_floats(image: NDArray) -> NDArray:
    """Read-only, and in single precision unless the image itself has more."""
    _check(image)
    dtype = np.float64 if image.dtype.itemsize > 4 else np.float32
    planes = planes_of(image)
    # Thermal frames often come as three equal channels.
    if all(np.array_equal(planes[index], planes[0]) for index in range(1, len(planes))):
        planes = planes[:1]
    return _from_planes(np.ascontiguousarray(planes, dtype), image.shape)


def rounded(pixels: NDArray, dtype: DTypeLike) -> NDArray:
    out = np.empty(pixels.shape, np.dtype(dtype).newbyteorder("="))
    planes, out_planes = planes_of(pixels), _channels(out)
    for index in range(len(out_planes)):
        if index >= len(planes):
            out_planes[index] = out_planes[0]
        elif out.dtype.kind != "u":
            out_planes[index] = planes[index]
        elif not _round(planes[index], 256**out.itemsize - 1, out_planes[index]):
            raise TurbgenError("A stage gave pixels that are not numbers")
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
    planes = _channels(image)
    return planes[:1] if planes.strides[0] == 0 else planes


def _channels(image: NDArray) -> NDArray:
    return image[None] if image.ndim == 2 else image.transpose(2, 0, 1)


def _from_planes(planes: NDArray, shape: tuple[int, ...]) -> NDArray:
    """A read-only view in which each channel stays contiguous, and equal ones share memory."""
    view = planes[0] if len(shape) == 2 else planes.transpose(1, 2, 0)
    view.setflags(write=False)
    return view if view.shape == shape else np.broadcast_to(view, shape)


def _check(image: NDArray) -> None:
    if not isinstance(image, np.ndarray):
        raise TurbgenError(f"An image must be a NumPy array, not {type(image).__name__}.")
    if image.ndim not in (2, 3) or image.size == 0:
        raise TurbgenError(f"An image must be shaped (H, W) or (H, W, C), not {image.shape}.")
    if image.dtype.kind != "f" and image.dtype.type not in (np.uint8, np.uint16):
        raise TurbgenError(f"An image must be uint8, uint16 or float, not {image.dtype}.")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise TurbgenError("The image holds NaN or infinity, which blur would spread. Fill them.")
