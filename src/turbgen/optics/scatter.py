"""Blur by scattering: every source pixel spreads its light by its own PSF."""

import numba
import numpy as np
from numpy.typing import NDArray

from turbgen.optics.psf import Window


@numba.njit(cache=True, nogil=True)
def _scatter(
    plane: NDArray, kernels: NDArray, offsets: NDArray, grid: int, light: NDArray, cover: NDArray
) -> None:
    # One tap at a time along whole rows, which vectorises whatever the grid's spacing.
    height, width = plane.shape
    nodes_down, taps, nodes_across = kernels.shape
    ramp = np.empty(grid, plane.dtype)
    for step in range(grid):
        ramp[step] = step / grid
    node_rows = np.empty((2, taps, (nodes_across - 1) * grid), plane.dtype)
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
                source, down = plane[y], ramp[y - top]
                light_row = light[y + offsets[tap, 0], offsets[tap, 1] :]
                cover_row = cover[y + offsets[tap, 0], offsets[tap, 1] :]
                for x in range(width):
                    weight = upper[x] + down * (lower[x] - upper[x])
                    light_row[x] += weight * source[x]
                    cover_row[x] += weight


def scatter(
    plane: NDArray, kernels: NDArray, window: Window, grid_px: int
) -> tuple[NDArray, NDArray]:
    """Scatter a float (H, W) plane, and a plane of ones, by kernels blended between nodes.

    ``kernels`` is (node rows, taps, node columns). Light that leaves the frame is lost.
    """
    (height, width), radius = plane.shape, window.radius_px
    light, cover = np.zeros((2, height + 2 * radius, width + 2 * radius), plane.dtype)
    kernels = np.ascontiguousarray(kernels, plane.dtype)
    offsets = np.ascontiguousarray(window.offsets)
    _scatter(np.ascontiguousarray(plane), kernels, offsets, grid_px, light, cover)
    frame = np.s_[radius : radius + height, radius : radius + width]
    return light[frame], cover[frame]
