"""Paints the demo scenes: soft-edged shapes and noise.

Everything here, and in the modules that paint with it, keeps to float64 ``+ - * /``, ``sqrt`` and
``floor``, which IEEE 754 defines to the last bit. ``exp``, ``sin``, ``**``, matrix products and
OpenCV's drawing vary with the library and the processor, and would change pixels.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

Greys = NDArray[np.float64]
Point = tuple[float, float]
"""Column, then row, in pixels."""

WIDTH_PX, HEIGHT_PX = 640, 512
SCENERY = -1


def white_noise(seed: int, shape: tuple[int, int]) -> Greys:
    """Uniform in [-1, 1), from PCG64's raw stream, which NumPy promises never to change."""
    bits = np.random.PCG64(seed).random_raw(shape[0] * shape[1]) >> np.uint64(11)
    return bits.astype(np.float64).reshape(shape) / (1 << 52) - 1


@cache
def _lattice() -> Greys:
    return np.pad(white_noise(0, (256, 256)), (0, 1), mode="wrap").ravel()


def smooth_noise(u: Greys, v: Greys) -> Greys:
    """Noise in [-1, 1] with features one unit wide."""
    left, top = np.floor(u), np.floor(v)
    across, down = u - left, v - top
    corner = (top.astype(np.int64) & 255) * 257 + (left.astype(np.int64) & 255)
    lattice = _lattice()
    upper = lattice[corner] * (1 - across) + lattice[corner + 1] * across
    lower = lattice[corner + 257] * (1 - across) + lattice[corner + 258] * across
    return upper + (lower - upper) * down


def coverage(distance_px: Greys) -> Greys:
    """The share of a pixel inside an edge that lies ``distance_px`` away (negative inside)."""
    return np.clip(0.5 - distance_px, 0, 1)


class Canvas:
    """A frame that is painted from far to near, and knows which object each pixel shows."""

    def __init__(self, greys: Greys) -> None:
        self.greys = greys
        self.owners = np.full(greys.shape, SCENERY, np.int16)
        self.owner = SCENERY
        """Whose shapes are being painted."""
        self.clarity = 1.0
        """The share of their contrast that the air lets through."""

    def shown_px(self, owner: int) -> int:
        return int(np.count_nonzero(self.owners == owner))

    def paint(
        self,
        points: Sequence[Point],
        margin_px: float,
        cover: Callable[[Greys, Greys], Greys],
        grey: float,
        fade: float = 0,
        mottle: float = 0,
        grain_px: float = 8,
    ) -> None:
        """Blend ``grey`` by ``cover(columns, rows)`` within ``margin_px`` of the points' bounds.

        The grey rises by ``fade`` from top to bottom, and wanders by ``mottle`` over ``grain_px``.
        """
        xs, ys = zip(*points, strict=True)
        x0, y0 = min(xs) - margin_px - 1, min(ys) - margin_px - 1
        x1, y1 = max(xs) + margin_px + 1, max(ys) + margin_px + 1
        left, right = max(math.floor(x0), 0), min(math.ceil(x1), WIDTH_PX)
        top, bottom = max(math.floor(y0), 0), min(math.ceil(y1), HEIGHT_PX)
        if left >= right or top >= bottom:
            return
        x, y = np.arange(left, right)[None, :] + 0.5, np.arange(top, bottom)[:, None] + 0.5
        alpha = cover(x, y)
        shade = grey + fade * ((y - y0) / (y1 - y0) - 0.5)
        if mottle and (right - left) * (bottom - top) > 200:  # Too fine to see on less.
            shade = shade + mottle * smooth_noise((x - x0) / grain_px + grey, (y - y0) / grain_px)
        window = self.greys[top:bottom, left:right]
        window += (115 + (shade - 115) * self.clarity - window) * alpha
        self.owners[top:bottom, left:right][alpha > 0.45] = self.owner

    def limb(
        self, start: Point, end: Point, radii_px: tuple[float, float], grey: float, **look: float
    ) -> None:
        """A segment with round ends, whose radius changes along it."""
        dx, dy = end[0] - start[0], end[1] - start[1]

        def cover(x: Greys, y: Greys) -> Greys:
            x, y = x - start[0], y - start[1]
            along = np.clip((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0, 1)
            x, y = x - along * dx, y - along * dy
            radius_px = radii_px[0] + (radii_px[1] - radii_px[0]) * along
            return coverage(np.sqrt(x * x + y * y) - radius_px)

        self.paint([start, end], max(radii_px), cover, grey, **look)

    def face(self, corners: Sequence[Point], grey: float, **look: float) -> None:
        """A convex polygon, seen only from the side on which its corners run clockwise."""
        edges = list(zip(corners, [*corners[1:], corners[0]], strict=True))
        if math.fsum(a[0] * b[1] - a[1] * b[0] for a, b in edges) < 0.1:
            return

        def cover(x: Greys, y: Greys) -> Greys:
            distance_px = np.array(-np.inf)
            for a, b in edges:
                dx, dy = b[0] - a[0], b[1] - a[1]
                length = math.sqrt(dx * dx + dy * dy) + 1e-9
                outside_px = (x - a[0]) * (dy / length) - (y - a[1]) * (dx / length)
                distance_px = np.maximum(distance_px, outside_px)
            return coverage(distance_px - 0.25)  # Overlap a little, to leave no seams.

        self.paint(corners, 0.5, cover, grey, **look)
