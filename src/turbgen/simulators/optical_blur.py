"""Takes light through an optical simulator's tilt, mean blur and PSFs, at one strength."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.convolve import convolve, fft_shape
from turbgen.optics.fields import sample_coefficients
from turbgen.optics.modes import HIGHER_MODES
from turbgen.optics.psf import PSF_TOLERANCE
from turbgen.optics.scatter import scatter
from turbgen.optics.spectrum import tilt_along_wind
from turbgen.optics.tilt import Tilted
from turbgen.optics.transfer import (
    NU,
    SCENE_AND_REST_OTFS,
    diffraction_otf,
    mean_transfer,
    radial_filters,
)

if TYPE_CHECKING:
    from turbgen.simulators.optical import OpticalSimulator

_NODES_AT_ONCE = 256
# In single precision, the blur's tables serve any size of frame.
_FREQUENCIES = np.linspace(0, 0.5, 257)


def blur_for(simulator: "OpticalSimulator", strength: float, exact: bool) -> "OpticalBlur":
    if not exact:
        strength = _shared_strength(strength)
        simulator = simulator.with_strength(strength)
    return _blur(simulator, strength, exact)


def _shared_strength(strength: float) -> float:
    """Rounded down to a hundredth, or to two digits if less, so that nearby ones share tables."""
    steps = 10 ** max(2, 1 - math.floor(math.log10(max(strength, 1e-4))))
    return math.floor(strength * steps + 1e-6) / steps


class OpticalBlur:
    def __init__(self, simulator: "OpticalSimulator", strength: float, exact: bool) -> None:
        self._simulator, self._strength, self._exact = simulator, strength, exact
        self._fine, self._psfs = simulator.samples_per_px, simulator.psfs(exact)
        transfer = mean_transfer(simulator.geometry)
        self._unresolved = transfer.unresolved_otf(strength)
        self._psf_otf = transfer.psf_otf(strength)
        self._dtype = np.float64 if exact else np.float32
        self._mean_taps: NDArray = simulator.mean_taps(strength, exact).astype(self._dtype)
        self._axis = lru_cache(maxsize=4)(self._axis_for)

    def spread(self, planes: Iterable[NDArray], shift_px: NDArray, modes_rad: NDArray) -> NDArray:
        """The sum of every source pixel's shifted PSF, for each float (H, W) plane."""
        otfs = self._air(shift_px.shape, self._psf_otf, with_unresolved=self.psfs_vary)
        tilted = Tilted(planes, shift_px, self._fine)
        *sources, light = convolve(tilted, otfs, self._fine, self._exact)
        if self.psfs_vary:
            grid_px = self._simulator.geometry.grid_px
            light += scatter(
                sources[0], self._deviations(modes_rad), self._psfs.window, grid_px, self._exact
            )
        return light

    def spread_without_diffraction(self, planes: NDArray, shift_px: NDArray) -> NDArray:
        """Tilt, and the mean blur of the air alone."""
        otfs = self._air(planes.shape, self._air_otf, with_unresolved=False)
        return convolve(Tilted(planes, shift_px, self._fine), otfs, self._fine, self._exact)[0]

    def scene_and_rest(self, planes: NDArray) -> list[NDArray]:
        otfs = self._filters(
            planes.shape, [np.ones_like(NU), *SCENE_AND_REST_OTFS], sharpened=False
        )
        return convolve(planes, lambda rows: otfs(rows)[1:], exact=self._exact)

    def diffracted_again(self, planes: NDArray, scale: float) -> NDArray:
        """For a scene that held the lens's blur, until that shrank with it."""
        lacking = diffraction_otf(NU) / diffraction_otf(scale * NU)
        otfs = self._filters(planes.shape, [lacking], sharpened=False)
        return convolve(planes, otfs, exact=self._exact)[0]

    @cached_property
    def _air_otf(self) -> NDArray:
        return mean_transfer(self._simulator.geometry).psf_otf(self._strength, diffraction=False)

    @cached_property
    def psfs_vary(self) -> bool:
        """By more than a window may miss. Where a pixel spans many pupils, nodes differ by less."""
        if self._exact:
            return True
        coefficients = sample_coefficients(self._simulator.geometry, self._strength, 32)
        deviations = self._psfs(coefficients.astype("f4")) - self._mean_taps
        return bool(np.mean(deviations**2) > PSF_TOLERANCE**2 * np.mean(self._mean_taps**2))

    def _deviations(self, modes_rad: NDArray) -> Iterator[NDArray]:
        """Each row of nodes' PSFs, less their mean."""
        columns = modes_rad.shape[2]
        step = max(_NODES_AT_ONCE // columns, 1)
        for top in range(0, modes_rad.shape[1], step):
            nodes = self._strength ** (5 / 6) * modes_rad[:, top : top + step]
            taps = self._psfs(nodes.reshape(HIGHER_MODES, -1).T)
            taps -= self._mean_taps
            yield from taps.reshape(-1, columns, taps.shape[-1])

    def _air(
        self, shape: tuple[int, ...], otf: NDArray, with_unresolved: bool
    ) -> Callable[[slice], NDArray]:
        """``otf`` times the blur of what the grids leave out, and before that the latter alone."""
        filters = self._filters(shape, [self._unresolved, otf], sharpened=True)
        streak = self._streak(fft_shape(shape)) if self._simulator.geometry.smear else None

        def otfs(rows: slice) -> NDArray:
            wanted = filters(rows)[0 if with_unresolved else 1 :]
            if streak:
                # Capped where nothing passes anyway, against overflow.
                wanted *= np.exp(np.minimum(streak[1] - streak[0][rows, None], 50))
            return wanted

        return otfs

    def _filters(
        self, shape: tuple[int, ...], tables: Sequence[NDArray], *, sharpened: bool
    ) -> Callable[[slice], NDArray]:
        down, across = (self._axis(size, sharpened) for size in fft_shape(shape))
        stacked = np.array(tables, self._dtype)
        return lambda rows: radial_filters(stacked, down[:, rows].copy(), across)

    def _axis_for(self, size: int, sharpened: bool) -> NDArray:
        """The frequencies along one axis, as shares of the cut-off, and the gain at each."""
        frequency, gain = np.arange(size) / (2 * size), np.ones(size)
        if sharpened and self._exact:
            gain = self._simulator.sharpening(frequency, self._strength)
        elif sharpened:
            gain = np.interp(frequency, _FREQUENCIES, self._sharpening_table)
        nu = np.arange(size) * self._simulator.optics.diffraction_px / (2 * size)
        return np.array([nu, gain], self._dtype)

    @cached_property
    def _sharpening_table(self) -> NDArray:
        return self._simulator.sharpening(_FREQUENCIES, self._strength)

    def _streak(self, shape: tuple[int, int]) -> list[NDArray]:
        """Stretches an exposure's blur along the wind, as far as the frame's two axes can show.

        The gain is the exponential of the second, for columns, less the first, for rows.
        """
        optics, geometry = self._simulator.optics, self._simulator.geometry
        # The disc that has the area of the pixels' square band.
        band = 1 / math.sqrt(math.pi) / geometry.apertures_per_px
        excess = tilt_along_wind(geometry.profile, geometry.outer_scale, geometry.smear, band)
        excess *= math.cos(2 * math.radians(self._simulator.wind_direction_deg))
        excess_px2 = excess * self._strength ** (5 / 3) * optics.shift_px_per_rad**2
        passed = (np.minimum(np.arange(n) / (2 * n), 1 / optics.diffraction_px) for n in shape)
        return [2 * np.pi**2 * excess_px2 * frequency**2 for frequency in passed]


_blur = lru_cache(maxsize=1024)(OpticalBlur)
