"""Blur by scattering: every source pixel spreads its light by its own PSF."""

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.psf import Window


@compiled
def _scatter(planes: NDArray, kernels: NDArray, offsets: NDArray, grid: int, out: NDArray) -> None:
    # One tap at a time along whole rows, which vectorises whatever the grid's spacing.
    count, height, width = planes.shape
    nodes_down, taps, nodes_across = kernels.shape
    ramp = np.empty(grid, planes.dtype)
    for step in range(grid):
        ramp[step] = step / grid
    node_rows = np.empty((2, taps, (nodes_across - 1) * grid), planes.dtype)
    for node in range(nodes_down):
        for tap in range(taps):
            upper, lower = node_rows[1 - node % 2, tap], node_rows[node % 2, tap]
            nodes = kernels[node, tap]
            at = np.uint64(0)
            for cell in range(nodes_across - 1):
                left, rise = nodes[cell], nodes[cell + 1] - nodes[cell]
                for step in range(grid):
                    lower[at] = left + ramp[step] * rise
                    at += np.uint64(1)
            top = (node - 1) * grid
            for y in range(max(top, 0), min(top + grid, height)):
                down = ramp[y - top]
                for plane in range(count):
                    source = planes[plane, y]
                    line = out[plane, y + offsets[tap, 0], offsets[tap, 1] :]
                    for x in range(width):
                        line[x] += (upper[x] + down * (lower[x] - upper[x])) * source[x]


def scatter(planes: NDArray, kernels: NDArray, window: Window, grid_px: int) -> NDArray:
    """Scatter float (N, H, W) planes by kernels that are blended between nodes.

    ``kernels`` is (node rows, taps, node columns). Light that leaves the frame is lost.
    """
    (count, height, width), radius = planes.shape, window.radius_px
    out = np.zeros((count, height + 2 * radius, width + 2 * radius), planes.dtype)
    kernels = np.ascontiguousarray(kernels, planes.dtype)
    offsets = np.ascontiguousarray(window.offsets)
    _scatter(np.ascontiguousarray(planes), kernels, offsets, grid_px, out)
    return out[:, radius : radius + height, radius : radius + width]
