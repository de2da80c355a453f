"""Convolution with symmetric kernels of any width, given as OTFs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def fft_size(least: int) -> int:
    """The next size that transforms quickly."""
    # Not SciPy's next_fast_len: the size sets the pixels, so it must not change with SciPy.
    size = least
    while pow(2 * 3 * 5 * 7 * 11, 32, size):
        size += 1
    return size


def convolve(planes: NDArray, otfs: Sequence[NDArray], fine: int = 1) -> NDArray:
    """(N, H, W) ``planes`` through each OTF: (OTFs, N, H, W), in the planes' dtype.

    An OTF is sampled at the cosine frequencies, ``k / 2N`` cycles per pixel. If it is larger
    than the planes, they are mirrored out to its size. A product of cosine transforms is a
    convolution with mirrored borders, so nothing wraps around or is cut off.
    The transforms are in double precision, so that libraries differ far below a grey level.

    Planes with ``fine`` samples along each side of a pixel come back as pixels, without the
    frequencies that those cannot hold.
    """
    from scipy import fft  # Slow to import, and geometric needs no SciPy.

    _, height, width = planes.shape
    rows, columns = (fine * size for size in otfs[0].shape)
    # Rows that are a power of two apart evict each other from the cache.
    work = np.empty((rows, columns + 8))[:, :columns]
    product = np.empty((rows // fine, columns // fine + 8))[:, :-8]
    out = np.empty((len(otfs), len(planes), height // fine, width // fine), planes.dtype)
    for number, plane in enumerate(planes):
        work[:height, :width] = plane
        work[height:, :width] = plane[::-1][: rows - height]
        work[:, width:] = work[:, width - 1 :: -1][:, : columns - width]
        down = fft.dct(work, axis=0, overwrite_x=True)[: rows // fine]
        spectrum = fft.dct(down, axis=1, overwrite_x=True)[:, : columns // fine]
        for otf, result in zip(otfs, out[:, number], strict=True):
            blurred = fft.idctn(np.multiply(spectrum, otf, out=product), overwrite_x=True)
            result[:] = blurred[: height // fine, : width // fine]
    return out
