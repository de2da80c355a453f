"""A chart of point sources, and where they land in a rendered frame."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from turbgen.simulators.optical import COARSEST_GRID_PX, OpticalSimulator
from turbgen.simulators.optical_blur import blur_for


class PointGrid:
    """3×3 points in a square frame, in one plane for each of ``offsets_px`` to the right.

    Two things that move a PSF's centroid, and are not Zernike tilt, are left out: the higher modes
    are held at zero, and the light is not divided by the image of ones.
    """

    def __init__(
        self, simulator: OpticalSimulator, size: int, offsets_px: NDArray, exact: bool = True
    ) -> None:
        self._exact = exact
        self._simulator = replace(simulator, grid_px=COARSEST_GRID_PX)
        self._cell = cell = size // 3
        first = cell // 2 - cell // 8
        self._points = np.zeros((len(offsets_px), size, size), "f8" if exact else "f4")
        for plane, offset in zip(self._points, offsets_px, strict=True):
            plane[cell // 2 :: cell, first + offset :: cell] = 1
        self._start = np.array([[cell // 2, first + each] for each in offsets_px])[:, None, None]
        # The wider the window, the nearer to a true centroid: as wide as the cell's edges allow.
        severity = self._simulator.severity()
        self._sigma_px = max(1.5 * severity.blur_px, (first - 3 * severity.tilt_px) / 2.5)

    def render(self, rng: np.random.Generator, number: int = 0) -> tuple[NDArray, NDArray]:
        """The frame's ``shift_px``, and how far the points were seen to move: (planes, 3, 3, 2)."""
        simulator, cell = self._simulator, self._cell
        tilt_rad, modes_rad = simulator.draw_fields((3 * cell, 3 * cell), rng, number, self._exact)
        shift_px = simulator.shift_px(tilt_rad, simulator.strength)
        blur = blur_for(simulator, simulator.strength, self._exact)
        light = blur.spread(self._points, shift_px, 0 * modes_rad)
        cells = light.reshape(-1, 3, cell, 3, cell).swapaxes(2, 3)
        return shift_px, _centres(cells, self._sigma_px) - self._start


def _centres(cells: NDArray, sigma_px: float) -> NDArray:
    """The centre of the symmetric spot in each (..., S, S) cell, as (..., 2).

    A centroid under a Gaussian window settles where the window is centred on the spot, and
    unlike a plain one is not pulled in by the cell's edges.
    """
    size = cells.shape[-1]
    brightest = cells.reshape(*cells.shape[:-2], -1).argmax(axis=-1)
    centre = np.stack(np.divmod(brightest, size), axis=-1).astype(float)
    for _ in range(8):
        distance = np.arange(size) - centre[..., None]
        window = np.exp(-0.5 * (distance / sigma_px) ** 2)
        down, right = window[..., :1, :], window[..., 1:, :]
        profiles = np.concatenate([right @ cells.swapaxes(-1, -2), down @ cells], axis=-2) * window
        centre += (profiles * distance).sum(axis=-1) / profiles.sum(axis=-1)
    return centre
