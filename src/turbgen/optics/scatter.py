"""Blur by scattering: every source pixel spreads its light by its own PSF."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.psf import Window
from turbgen.optics.tiles import add_product, load, repeat, store

# Two planes of this many sums fill half the registers, and share each blended tap.
_ROWS, _COLUMNS = 2, 16


@compiled
def _blend(
    nodes: NDArray, first: int, last: int, ramp: NDArray, grid: int, tables: NDArray
) -> None:
    """One row of taps at every pixel along two rows of nodes."""
    _, across, taps = nodes.shape
    stride, radius = tables.shape[2], tables.shape[0] // 2
    for tap in range(first, last):
        for cell in range(across - 1):
            at = cell * taps + tap
            left = repeat(nodes, at, across * taps, 2, 8)
            rise = repeat(nodes, at + taps, across * taps, 2, 8) - left
            for step in range(0, grid, 8):
                blended = left + load(ramp, step, 0, 2, 8) * rise
                store(
                    tables,
                    2 * (tap - first) * stride + radius + cell * grid + step,
                    stride,
                    blended,
                )


@compiled
def _scatter_band(
    sources: NDArray,
    nodes: NDArray,
    offsets: NDArray,
    row_starts: NDArray,
    ramp: NDArray,
    grid: int,
    tables: NDArray,
    top: int,
    fused: bool | None,
    out: NDArray,
) -> None:
    # Each output pixel collects its light, one row of taps at a time, so sums stay in registers.
    count, height, stride = sources.shape
    reach, width = len(row_starts) - 2, out.shape[2]
    next_source, next_out = height * stride, out.shape[1] * width
    for row in range(reach + 1):
        first, last = row_starts[row], row_starts[row + 1]
        _blend(nodes, first, last, ramp, grid, tables)
        for plane in range(0, count, 2):
            for x in range(0, width, _COLUMNS):
                for y in range(0, height, _ROWS):
                    down = repeat(ramp, y, 1, _ROWS, _COLUMNS)
                    to = plane * next_out + (top + y + row) * width + x
                    one = load(out, to, width, _ROWS, _COLUMNS)
                    other = load(out, to + next_out, width, _ROWS, _COLUMNS)
                    column = x + reach - offsets[first, 1]
                    at = plane * next_source + y * stride + column
                    for _ in range(last - first):
                        upper = load(tables, column, 0, _ROWS, _COLUMNS)
                        lower = load(tables, column + stride, 0, _ROWS, _COLUMNS)
                        tap = add_product(upper, down, lower - upper, fused)
                        one = add_product(
                            one, tap, load(sources, at, stride, _ROWS, _COLUMNS), fused
                        )
                        beside = load(sources, at + next_source, stride, _ROWS, _COLUMNS)
                        other = add_product(other, tap, beside, fused)
                        column += 2 * stride - 1
                        at -= 1
                    store(out, to, width, one)
                    store(out, to + next_out, width, other)


def scatter(
    planes: NDArray, kernels: Iterable[NDArray], window: Window, grid_px: int, exact: bool = True
) -> NDArray:
    """Scatter float (N, H, W) planes by kernels that are blended between nodes.

    ``kernels`` gives each row of nodes in turn, as (node columns, taps). Light that leaves the
    frame is lost. Unless ``exact``, the last bit may depend on the processor.
    """
    (count, height, width), radius, dtype = planes.shape, window.radius_px, planes.dtype
    band_rows, columns = _whole(min(grid_px, height), _ROWS), _whole(width, _COLUMNS)
    stride = columns + grid_px + 2 * radius + _COLUMNS
    sources = np.zeros((_whole(count, 2), band_rows, stride), dtype)
    out = np.zeros((len(sources), height + band_rows + 2 * radius, columns), dtype)
    tables = np.zeros((2 * radius + 1, 2, stride), dtype)
    ramp = (np.arange(grid_px + _COLUMNS) / grid_px).astype(dtype)
    offsets = np.ascontiguousarray(window.offsets)
    row_starts = np.searchsorted(offsets[:, 0], np.arange(2 * radius + 2))
    nodes = np.empty((2, (width - 1) // grid_px + 2, len(offsets)), dtype)
    fused = None if exact else True
    for top, rows in zip(range(0, height, grid_px), pairwise(kernels), strict=True):
        nodes[0], nodes[1] = rows
        band = planes[:, top : top + grid_px]
        sources[:count, : band.shape[1], radius : radius + width] = band
        sources[:, band.shape[1] :] = 0
        _scatter_band(sources, nodes, offsets, row_starts, ramp, grid_px, tables, top, fused, out)
    return out[:count, radius : radius + height, :width]


def _whole(size: int, step: int) -> int:
    return -(-size // step) * step
