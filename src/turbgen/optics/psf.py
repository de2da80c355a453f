"""Exact point spread functions, and their way from Nyquist samples onto the camera's pixels."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.modes import TILTS, zernike
from turbgen.optics.transfer import RadialLookUp

PUPIL_SAMPLES = 32

# A PSF may differ from the mean PSF only within a window. That is made wide enough, and P2S's
# basis long enough, for each to miss at most this share of the mean PSF's L2 norm.
PSF_TOLERANCE = 0.01


@lru_cache(maxsize=8)
def _pupil(samples: int, dtype: np.dtype) -> tuple[NDArray, NDArray]:
    """The amplitude and the modes, over the square around the pupil."""
    axis = (2 * np.arange(samples) + 1) / samples - 1
    rows, columns = np.indices((samples, samples)).reshape(2, -1)
    inside = axis[rows] ** 2 + axis[columns] ** 2 <= 1
    # Alternating signs move the PSF's centre to the middle of the FFT.
    amplitude = inside * (-1.0) ** (rows + columns) / (2 * samples * math.sqrt(inside.sum()))
    modes = inside * zernike(axis[rows], axis[columns])[TILTS:]
    return amplitude.astype(dtype), modes.astype(dtype)


def exact_psfs(coefficients: NDArray, samples: int = PUPIL_SAMPLES) -> NDArray:
    """Tilt-free PSFs for (N, 33) coefficients of modes 4-36, in radians.

    The result is (N, 2 samples - 1, 2 samples - 1), centred, with pixels of λ/2D.
    """
    from scipy import fft  # Slow to import, and geometric needs no SciPy.

    amplitude, modes = _pupil(samples, np.result_type(coefficients, np.float32))
    phase = coefficients @ modes
    pupil = np.empty(phase.shape, np.result_type(phase, np.complex64))
    pupil.real, pupil.imag = amplitude * np.cos(phase), amplitude * np.sin(phase)
    field = fft.fft(pupil.reshape(-1, samples, samples), 2 * samples, axis=1)[:, 1:]
    parts = fft.fft(field, 2 * samples, axis=2).view(phase.dtype)
    parts *= parts
    return parts[..., 2::2] + parts[..., 3::2]


def psf_from_otf(otf: NDArray, samples: int = PUPIL_SAMPLES) -> NDArray:
    """The PSF of a radial OTF table, on the grid of :func:`exact_psfs`."""
    nu = np.fft.fftfreq(2 * samples) * 2
    return np.fft.fftshift(np.fft.ifft2(RadialLookUp.at(nu, nu)(otf)).real)[1:, 1:]


def centre_crop(psfs: NDArray, size: int) -> NDArray:
    margin = (psfs.shape[-1] - size) // 2
    return psfs[..., margin : margin + size, margin : margin + size]


@dataclass(frozen=True)
class Window:
    """A tapered disc of camera pixels.

    Attributes
    ----------
    offsets
        (taps, 2): each pixel's row and column, from the corner of the disc's square.
    """

    radius_px: int
    offsets: NDArray
    taper: NDArray
    resample: NDArray

    @classmethod
    def of(cls, radius_px: int, nyquist_size: int, diffraction_px: float) -> "Window":
        pixel = np.arange(-radius_px, radius_px + 1)
        taper = _taper(np.hypot(pixel[:, None], pixel), radius_px)
        # Band-limited interpolation: undersampled pixels drop what they cannot hold, unaliased.
        sample_px = (np.arange(nyquist_size) - nyquist_size // 2) * diffraction_px / 2
        band = min(1.0, 2 / diffraction_px)
        resample = band * np.sinc(band * (pixel[:, None] - sample_px))
        return cls(radius_px, np.argwhere(taper > 1e-6), taper[taper > 1e-6], resample)

    def square(self, psfs: NDArray) -> NDArray:
        """Nyquist PSFs on the camera's pixels, untapered."""
        resample = self.resample.astype(psfs.dtype, copy=False)
        return resample @ centre_crop(psfs, resample.shape[1]) @ resample.T

    def __call__(self, psfs: NDArray) -> NDArray:
        """Nyquist PSFs, (..., S, S), as tapered taps, (..., taps)."""
        return self.square(psfs)[..., self.offsets[:, 0], self.offsets[:, 1]] * self.taper

    @property
    def squared_px(self) -> NDArray:
        """Each tap's squared distance from the middle."""
        return np.sum((self.offsets - self.radius_px) ** 2, axis=1)

    def narrowed(self, variance: NDArray, allowed: float) -> "Window":
        """The smallest disc that leaves out at most ``allowed`` of the taps' ``variance``."""
        left_out = variance.sum() - np.cumsum(np.bincount(self.squared_px, variance))
        reach = max(1, int(np.sum(left_out[:-1] > allowed)))
        kept, cut = self.squared_px <= reach, max(self.radius_px - math.isqrt(reach), 0)
        resample = self.resample[cut : len(self.resample) - cut]
        return Window(self.radius_px - cut, self.offsets[kept] - cut, self.taper[kept], resample)

    def taps_in(self, narrowed: "Window") -> NDArray[np.bool_]:
        return self.squared_px <= narrowed.squared_px.max()


class Psfs(Protocol):
    """How a simulator gets the PSFs of its nodes."""

    @property
    def window(self) -> Window:
        """The pixels within which they deviate from their mean."""

    def __call__(self, coefficients: NDArray) -> NDArray:
        """The PSFs of (N, 33) higher-order coefficients, within the window: (N, taps)."""


def _taper(distance_px: NDArray, radius_px: int) -> NDArray:
    fall = (distance_px - 0.75 * radius_px) / (0.25 * radius_px + 1)
    return 0.5 + 0.5 * np.cos(np.pi * fall.clip(0, 1))


def window_for(psfs: NDArray, diffraction_px: float) -> Window:
    """The smallest window that holds the variation among sample Nyquist ``psfs``."""
    size = psfs.shape[-1]
    widest = Window.of(max(4, math.ceil(size // 2 * diffraction_px / 2)), size, diffraction_px)
    on_pixels = widest.square(psfs)
    allowed = PSF_TOLERANCE**2 * np.sum(on_pixels.mean(axis=0) ** 2)
    variance = on_pixels.var(axis=0)
    pixel = np.arange(-widest.radius_px, widest.radius_px + 1)
    distance_px = np.hypot(pixel[:, None], pixel)
    for radius_px in range(2, widest.radius_px):
        if np.sum(variance * (1 - _taper(distance_px, radius_px)) ** 2) <= allowed:
            return Window.of(radius_px, size, diffraction_px)
    return widest
