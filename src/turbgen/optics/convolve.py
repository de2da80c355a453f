"""Convolution with symmetric kernels of any width, given as OTFs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def convolve(planes: NDArray, otfs: Sequence[NDArray]) -> NDArray:
    """(N, H, W) ``planes`` through each OTF: (OTFs, N, H, W), in the planes' dtype.

    An OTF is sampled at the cosine frequencies, ``k / 2N`` cycles per pixel. A product of cosine
    transforms is a convolution with mirrored borders, so nothing wraps around or is cut off.
    The transforms are in double precision, whose last bits never reach a rounded pixel.
    """
    from scipy import fft  # Slow to import, and geometric needs no SciPy.

    # Rows that are a power of two apart evict each other from the cache.
    _, height, width = planes.shape
    work, product = np.empty((2, height, width + 8))[..., :width]
    out = np.empty((len(otfs), *planes.shape), planes.dtype)
    for number, plane in enumerate(planes):
        work[:] = plane
        spectrum = fft.dctn(work, overwrite_x=True)
        for otf, result in zip(otfs, out[:, number], strict=True):
            result[:] = fft.idctn(np.multiply(spectrum, otf, out=product), overwrite_x=True)
    return out
