"""Draw correlated Zernike coefficients over a frame: tilt at every pixel, the rest on a grid.

The spectrum is split three ways, so that none of it is dropped and none wraps around:

- what is far slower than the frame becomes one offset;
- the slow band is a sum of waves at frequencies that crowd towards zero;
- the fast band is an FFT, on a grid padded by more than that band's correlation length.

What is faster than a field's grid is left out here, and returns as blur (see ``transfer``).
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.convolve import pieces
from turbgen.optics.modes import (
    HIGHER_MODES,
    MODES,
    TILTS,
    covariance_root,
    mode_covariance,
)
from turbgen.optics.spectrum import PathSpectrum, path_spectrum
from turbgen.optics.system import Profile

# A NumPy array, or a torch tensor once the batched path has moved it.
Array = Any

# Samples that are transformed at a time, so that they stay in the cache.
PIECE = 2**17


@dataclass(frozen=True)
class Geometry:
    """All that the fields depend on. Strength only scales them, by (D/r0)^(5/6).

    ``outer_scale``, and ``smear``, the air's travel in an exposure, are in pupil diameters.
    """

    profile: Profile
    apertures_per_px: float
    grid_px: int
    outer_scale: float = math.inf
    smear: float = 0.0

    @property
    def spectrum(self) -> PathSpectrum:
        """Of one instant."""
        return path_spectrum(self.profile, self.outer_scale)

    def resolved_covariance(self) -> NDArray:
        """The (35, 35) covariance, at D/r0 = 1, that the grids carry."""
        spectrum = path_spectrum(self.profile, self.outer_scale, self.smear)
        orders = spectrum.below(0.5 / self.grid_px / self.apertures_per_px)
        to_square_edge = 0.5 / np.cos((np.arange(16) + 0.5) * np.pi / 64)
        orders[0, 0] = spectrum.below(to_square_edge / self.apertures_per_px)[:, 0, 0].mean()
        return mode_covariance(orders)

    def node_shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        """Nodes stand every ``grid_px`` from pixel 0 to beyond the last pixel."""
        return (shape[0] - 1) // self.grid_px + 2, (shape[1] - 1) // self.grid_px + 2


@dataclass(frozen=True)
class Band:
    """Turns complex white noise into the Fourier coefficients of several modes."""

    noise_index: Array  # (orders, rows, columns)
    root: Array  # (orders, orders, rows, columns)
    order_index: Array  # (modes,)
    direction: Array  # (modes, rows, columns)

    def __call__(self, noise: Array) -> Array:
        white = noise[..., self.noise_index]
        radial = self.root[:, 0] * white[..., :1, :, :]
        for order in range(1, len(self.root)):  # The root is lower triangular.
            part = self.root[order:, order] * white[..., order : order + 1, :, :]
            radial[..., order:, :, :] += part
        return radial[..., self.order_index, :, :] * self.direction


@dataclass(frozen=True)
class Waves:
    """The slow band and the offset of several modes, at the points of a grid."""

    band: Band
    offset_root: Array  # (modes, 35)
    down: Array  # (points, row frequencies), complex
    across: Array  # (2 × column frequencies, points): cosine and minus sine, interleaved

    def __call__(self, noise: Array) -> Array:
        coefficients = self.band(noise)
        offset = (self.offset_root * noise[..., None, -len(MODES) :].real).sum(-1)
        coefficients[..., 0, 0] = offset
        by_row = self.down @ coefficients
        return by_row.view(by_row.real.dtype) @ self.across


@dataclass(frozen=True)
class FieldSampler:
    """Fields at D/r0 = 1 for one frame size. Works on NumPy arrays and torch tensors alike."""

    noise_size: int
    padded: tuple[int, int]
    grid_px: int
    fast_tilt: Iterable[Array]
    """Gains for the first of the noise, (2, rows, columns), in runs of columns."""
    fast_modes: Iterable[Band]
    """In runs of columns too."""
    slow_tilt: Waves
    slow_modes: Waves

    def __call__(self, noise: Array, fft: Any) -> tuple[Array, Array]:
        """Tilt (..., 2, H, W), down then right, and modes 4-36 (..., 33, *nodes), in radians.

        ``noise`` is (..., noise_size) complex, with unit variance in each part.
        ``fft`` is ``scipy.fft`` or ``torch.fft``.
        """
        return self.tilt(noise, fft), self.modes(noise, fft)

    def tilt(self, noise: Array, fft: Any) -> Array:
        return _with_waves(self.slow_tilt(noise), self._tilt_spectra(noise), self.padded[1], fft)

    def modes(self, noise: Array, fft: Any) -> Array:
        spectra = (band(noise) for band in self.fast_modes)
        return _with_waves(self.slow_modes(noise), spectra, self.padded[1] // self.grid_px, fft)

    def _tilt_spectra(self, noise: Array) -> Iterator[Array]:
        lattice, left = (self.padded[0], self.padded[1] // 2 + 1), 0
        white = noise[..., : math.prod(lattice)].reshape(*noise.shape[:-1], 1, *lattice)
        for gains in self.fast_tilt:
            yield gains * white[..., left : left + gains.shape[-1]]
            left += gains.shape[-1]


def _with_waves(field: Array, spectra: Iterable[Array], width: int, fft: Any) -> Array:
    """Adds an inverse real FFT in pieces, which keeps only the rows that ``field`` has."""
    rows, left, shape = None, 0, (*field.shape[:-1], width // 2 + 1)
    for spectrum in spectra:
        if rows is None:
            is_numpy = isinstance(spectrum, np.ndarray)
            rows = np.empty(shape, spectrum.dtype) if is_numpy else spectrum.new_empty(shape)
        right = left + spectrum.shape[-1]
        rows[..., left:right] = fft.ifft(spectrum, None, -2, "forward")[..., : shape[-2], :]
        left = right
    assert rows is not None
    for piece in pieces(shape[-2], shape[-3] * width, PIECE):
        waves = fft.irfft(rows[..., piece, :], width, -1, "forward")
        field[..., piece, :] += waves[..., : field.shape[-1]]
    return field


def sample_coefficients(geometry: Geometry, strength: float, count: int) -> NDArray:
    """Always the same (count, 33) draws of the resolved higher modes, for sizing a simulator."""
    root = covariance_root(geometry.resolved_covariance()[TILTS:, TILTS:])
    white = np.random.default_rng(0).standard_normal((count // 2, HIGHER_MODES))
    return np.concatenate([white, -white]) @ root.T * strength ** (5 / 6)
