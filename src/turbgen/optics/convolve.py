"""Convolution with symmetric kernels of any width, given as OTFs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike, NDArray

from turbgen.optics.tilt import Tilted

# Samples that are worked on at a time, so that they stay in the cache.
_PIECE = 2**16
# Samples that are asked of the planes at a time.
_STRIP = 2**22
# Larger frames go one plane at a time, to save memory.
_MOST_TOGETHER = 2**23

Planes = NDArray | Tilted


def fft_size(least: int) -> int:
    """The next size that transforms quickly."""
    # Not SciPy's next_fast_len: the size sets the pixels, so it must not change with SciPy.
    size = least
    while pow(2 * 3 * 5 * 7 * 11, 32, size):
        size += 1
    return size


def fft_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    return fft_size(shape[-2]), fft_size(shape[-1])


def convolve(
    planes: Planes, otfs: Callable[[slice], NDArray], fine: int = 1, exact: bool = True
) -> list[NDArray]:
    """(N, H, W) ``planes`` through each of some OTFs, in the planes' dtype.

    ``otfs`` gives some rows of each, as (OTFs, rows, columns). They are sampled at the cosine
    frequencies of the ``fft_size`` of each side, ``k / 2N`` cycles per pixel, and the planes are
    mirrored out to that size. A product of cosine transforms is a convolution with mirrored
    borders, so nothing wraps around or is cut off. If ``exact``, the transforms are in double
    precision, so that libraries differ far below a grey level.

    Planes with ``fine`` samples along each side of a pixel come back as pixels, without the
    frequencies that those cannot hold.
    """
    count, height, width = planes.shape[0], planes.shape[1] // fine, planes.shape[2] // fine
    shape, dtype = fft_shape((height, width)), np.float64 if exact else planes.dtype
    if count * height * width * fine <= _MOST_TOGETHER:
        blurred = _filtered(planes, slice(0, count), otfs, shape, fine, dtype)
        return [each[:, :height, :width].astype(planes.dtype, copy=False) for each in blurred]
    out = [np.empty((count, height, width), planes.dtype) for _ in otfs(slice(0))]
    for number in range(count):
        blurred = _filtered(planes, slice(number, number + 1), otfs, shape, fine, dtype)
        for result in out:
            result[number] = blurred.pop(0)[0, :height, :width]
    return out


def _filtered(
    planes: Planes,
    which: slice,
    otfs: Callable[[slice], NDArray],
    shape: tuple[int, int],
    fine: int,
    dtype: DTypeLike,
) -> list[NDArray]:
    from scipy import fft  # Slow to import, and geometric needs no SciPy.

    count, width, (rows, columns) = which.stop - which.start, planes.shape[2], shape
    down = _uneven((count, rows, fine * columns), dtype)
    for strip in pieces(width, fine * rows, _STRIP):
        _transform_columns(planes[which, :, strip], fine, down[..., strip])
    down[..., width:] = down[..., width - 1 :: -1][..., : fine * columns - width]

    # Half pixels leave room for a second result.
    out = [down[..., n * columns : (n + 1) * columns] for n in range(fine)]
    for piece in pieces(rows, columns, _PIECE):
        spectrum, gains = fft.dct(down[:, piece], overwrite_x=True)[..., :columns], otfs(piece)
        out += [_uneven((count, *shape), dtype) for _ in range(len(out), len(gains))]
        # The first result takes the spectrum's place, so it comes last.
        for number in reversed(range(len(gains))):
            np.multiply(spectrum, gains[number], out=out[number][:, piece])
    return [fft.idctn(each, axes=(1, 2), overwrite_x=True) for each in out[: len(gains)]]


def _transform_columns(planes: NDArray, fine: int, out: NDArray) -> None:
    from scipy import fft

    count, rows, width = out.shape
    for piece in pieces(width, fine * rows, _PIECE):
        kept = out[..., piece]
        lines = kept if fine == 1 else _uneven((count, fine * rows, kept.shape[2]), out.dtype)
        _mirror_out(planes[..., piece].swapaxes(1, 2), lines.swapaxes(1, 2))
        # Where SciPy works in place, NumPy sees that there is nothing to copy.
        kept[:] = fft.dct(lines, axis=1, overwrite_x=True)[:, :rows]


def _mirror_out(lines: NDArray, out: NDArray) -> None:
    size = lines.shape[-1]
    out[..., :size] = lines
    out[..., size:] = lines[..., ::-1][..., : out.shape[-1] - size]


def _uneven(shape: tuple[int, int, int], dtype: DTypeLike) -> NDArray:
    """Rows that are a power of two apart evict each other from the cache."""
    return np.empty((*shape[:2], shape[2] + 16), dtype)[..., : shape[2]]


def pieces(size: int, across: int, samples: int) -> list[slice]:
    """Cuts ``size`` lines, each ``across`` long, into equal runs of about so many samples."""
    step = -(-size // max(round(size * across / samples), 1))
    step += -step % 4  # SciPy transforms four lines at once, and `Tilted` needs whole pixels.
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]
