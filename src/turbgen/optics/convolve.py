"""Convolution with symmetric kernels of any width, given as OTFs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def convolve(plane: NDArray, otfs: Iterable[NDArray]) -> list[NDArray]:
    """``plane`` through each OTF, in the plane's dtype.

    An OTF is sampled at the cosine frequencies, ``k / 2N`` cycles per pixel. A product of cosine
    transforms is a convolution with mirrored borders, so nothing wraps around or is cut off.
    The transforms are in double precision, whose last bits never reach a rounded pixel.
    """
    from scipy import fft  # Slow to import, and geometric needs no SciPy.

    # Rows that are a power of two apart evict each other from the cache.
    height, width = plane.shape
    spectrum, product = np.empty((2, height, width + 8))[..., :width]
    spectrum[:] = plane
    spectrum = fft.dctn(spectrum, overwrite_x=True)
    return [
        fft.idctn(np.multiply(spectrum, otf, out=product), overwrite_x=True).astype(plane.dtype)
        for otf in otfs
    ]
