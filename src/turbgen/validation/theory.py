"""Textbook results for Kolmogorov and von Kármán turbulence.

Nothing here calls the simulators' optics, and of ``Optics`` it reads only what the user gave, so
that a mistake there cannot cancel against itself.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import cumulative_trapezoid
from scipy.special import gamma, j0, jv

from turbgen.optics.system import Optics

_LAYERS = 2000
# Neighbouring layers are taken together wherever each would need an integral of its own.
_GROUPS = 200
_SCREEN_SAMPLES = 40
# Angles over one quadrant.
_ANGLES = (np.arange(96) + 0.5) * np.pi / 192


def noll_orders(j: int) -> tuple[int, int]:
    """Radial and azimuthal order of Noll's mode j."""
    n = (math.isqrt(8 * j - 7) - 1) // 2
    place = j - n * (n + 1) // 2
    return n, place - (place + n) % 2


def noll_covariance(i: int, j: int) -> float:
    """E[a_i a_j] in rad² at D/r0 = 1 (Noll 1976)."""
    (n, m), (other_n, other_m) = noll_orders(i), noll_orders(j)
    if m != other_m or (m and (i - j) % 2):
        return 0.0
    sign = (-1) ** ((n + other_n - 2 * m) // 2)
    below = gamma((n - other_n + 17 / 3) / 2) * gamma((other_n - n + 17 / 3) / 2)
    below *= gamma((n + other_n + 23 / 3) / 2)
    above = math.sqrt((n + 1) * (other_n + 1)) * gamma((n + other_n - 5 / 3) / 2)
    return float(2.24606 * sign * above / below)


def diffraction_otf(nu: NDArray) -> NDArray:
    nu = np.minimum(nu, 1)
    return 2 / np.pi * (np.arccos(nu) - nu * np.sqrt(1 - nu**2))


@dataclass(frozen=True)
class Theory:
    """Predictions for one camera and path. Frequencies are in cycles per pixel."""

    d_over_r0: float
    diffraction_px: float
    apertures_per_px: float
    layer_u: NDArray
    layer_weight: NDArray
    diffraction: bool = True
    outer_scale_apertures: float = math.inf

    @classmethod
    def of(cls, optics: Optics, diffraction: bool = True) -> "Theory":
        # Layers crowd towards both ends of the path, which set the slowest and fastest motion.
        edges = 1 / (1 + np.exp(-np.linspace(-16, 12, _LAYERS + 1)))
        u = (edges[1:] + edges[:-1]) / 2
        slabs = np.atleast_1d(optics.cn2 or optics.profile or 1.0).astype(float)
        total = np.append(0, np.cumsum(slabs)) / len(slabs)
        weight = np.diff(np.interp(edges, np.linspace(0, 1, len(total)), total)) * (1 - u) ** (
            5 / 3
        )
        if optics.cn2:
            wavenumber = 2 * np.pi / optics.wavelength_m
            r0_m = (0.423 * wavenumber**2 * optics.range_m * weight.sum()) ** (-3 / 5)
        else:
            r0_m = optics.r0_m or math.inf
        angle = optics.wavelength_m / optics.aperture_m
        pixel = angle / 2
        if optics.pixel_pitch_m and optics.focal_length_m:
            pixel = optics.pixel_pitch_m / optics.focal_length_m
        return cls(
            d_over_r0=optics.d_over_r0 or optics.aperture_m / r0_m,
            diffraction_px=angle / pixel,
            apertures_per_px=optics.range_m * pixel / optics.aperture_m,
            layer_u=u,
            layer_weight=weight / weight.sum(),
            diffraction=diffraction,
            outer_scale_apertures=(optics.outer_scale_m or math.inf) / optics.aperture_m,
        )

    @property
    def tilt_variance_px2(self) -> float:
        """Per axis, over all frequencies, with no outer scale."""
        return 0.182 * self.d_over_r0 ** (5 / 3) * self.diffraction_px**2

    def share_below(self, n: int, other_n: int, frequency: NDArray | float) -> NDArray:
        """The share of two radial orders' covariance that varies slower than ``frequency``.

        It is a share of Kolmogorov's, so an outer scale lowers it.
        """
        log_x = np.linspace(-36, 6, 8000)
        x = np.exp(log_x)
        density = x ** (-11 / 3) * jv(n + 1, x) * jv(other_n + 1, x)
        whole = cumulative_trapezoid(density, log_x)[-1]
        pupils_per_px = self.apertures_per_px * self.layer_u / (1 - self.layer_u)
        reach = np.log(np.pi * np.asarray(frequency)[..., None] / pupils_per_px)
        share = np.zeros(np.shape(frequency))
        groups = 1 if self.outer_scale_apertures == math.inf else _GROUPS
        for layers in np.split(np.arange(_LAYERS), groups):
            bounded = density * self._von_karman(x / np.pi / (1 - self.layer_u[layers].mean()))
            below = cumulative_trapezoid(bounded, log_x, initial=0) / whole
            share += np.interp(reach[..., layers], log_x, below) @ self.layer_weight[layers]
        return share

    @property
    def tilt_share_on_pixels(self) -> float:
        """The share of tilt variance that a pixel grid resolves."""
        return float(self.share_below(1, 1, 0.5 / np.cos(_ANGLES[: len(_ANGLES) // 2])).mean())

    def tilt_covariance_px2(self, lags_px: NDArray) -> tuple[NDArray, NDArray]:
        """Covariance of the tilt that a pixel grid resolves, along and across a separation."""
        edges = np.append(np.geomspace(1e-9, 0.02, 400)[:-1], np.linspace(0.02, 0.5**0.5, 1000))
        below = self.share_below(1, 1, edges)
        ring = np.diff(below, prepend=0)[:, None]
        frequency = np.append(0, (edges[1:] + edges[:-1]) / 2)[:, None]
        rows, columns = frequency * np.sin(_ANGLES), frequency * np.cos(_ANGLES)
        power = ring * (np.maximum(rows, columns) < 0.5)
        waves = np.array([(power * np.cos(2 * np.pi * columns * lag)).sum(0) for lag in lags_px])
        waves *= 2 * self.tilt_variance_px2 / len(_ANGLES)
        return waves @ np.cos(_ANGLES) ** 2, waves @ np.sin(_ANGLES) ** 2

    def tilt_correlation_in_time(self, travels: NDArray) -> tuple[NDArray, NDArray]:
        """Of one pixel's tilt, along and across the wind, once the air has moved ``travels`` D."""
        u, weight = self._groups
        x = np.exp(np.linspace(-30, 4, 1700))
        in_the_air = x / np.pi / (1 - u)
        power = weight * x ** (-11 / 3) * jv(2, x) ** 2 * self._von_karman(in_the_air)
        # The share of each ring of frequencies that lies within the pixels' square band.
        on_pixels = in_the_air * u * self.apertures_per_px
        power *= (1 - 4 / np.pi * np.arccos(np.minimum(0.5 / on_pixels, 1))).clip(0)
        turns = [2 * np.pi * in_the_air * travel for travel in travels]
        even, odd = (
            np.array([np.sum(power * jv(order, turn)) for turn in turns]) / power.sum()
            for order in (0, 2)
        )
        return even - odd, even + odd

    def long_exposure_otf(self, frequency: NDArray) -> NDArray:
        """Fried 1966; exact."""
        nu = frequency * self.diffraction_px
        return self._camera_otf(nu) * np.exp(-self._half_structure(nu))

    def short_exposure_otf(self, frequency: NDArray) -> NDArray:
        """The mean over all Kolmogorov phase screens, each with its best-fit tilt removed.

        Screens are Gaussian, so the mean follows from their covariance without sampling. It has
        every mode, and none of the approximation in Fried's short-exposure formula.
        """
        size = _SCREEN_SAMPLES
        axis = (np.arange(size) + 0.5) / size - 0.5
        inside = np.hypot(axis[:, None], axis) <= 0.5
        points = axis[np.argwhere(inside)]
        distance = np.linalg.norm(points[:, None] - points, axis=-1)
        plane = np.linalg.qr(np.column_stack([np.ones(len(points)), points]))[0]
        spans, span_index = np.unique(distance, return_inverse=True)
        covariance = -self._half_structure(spans)[span_index].reshape(distance.shape)
        covariance -= plane @ (plane.T @ covariance)
        covariance -= covariance @ plane @ plane.T
        number = np.cumsum(inside).reshape(inside.shape) - 1
        nu = np.arange(1, size - 1) / size
        loss = []
        for step in range(1, size - 1):
            both = inside[:, step:] & inside[:, :-step]
            a, b = number[:, step:][both], number[:, :-step][both]
            half_structure = (covariance[a, a] + covariance[b, b]) / 2 - covariance[a, b]
            loss.append(-np.log(np.exp(-half_structure).mean()))
        wanted = frequency * self.diffraction_px
        slope = np.interp(wanted, nu, np.array(loss) / nu ** (5 / 3))
        return self._camera_otf(wanted) * np.exp(-slope * wanted ** (5 / 3))

    @property
    def _groups(self) -> tuple[NDArray, NDArray]:
        """Places and weights, each (groups, 1)."""
        u, weight = (each.reshape(_GROUPS, -1) for each in (self.layer_u, self.layer_weight))
        return u.mean(axis=1, keepdims=True), weight.sum(axis=1, keepdims=True)

    def _von_karman(self, cycles_per_aperture: NDArray) -> NDArray:
        """His spectrum over Kolmogorov's."""
        return (1 + (cycles_per_aperture * self.outer_scale_apertures) ** -2) ** (-11 / 6)

    def _half_structure(self, separation: NDArray) -> NDArray:
        """Half the mean squared phase difference of points ``separation`` D apart in the pupil."""
        kolmogorov = 3.44 * (self.d_over_r0 * separation) ** (5 / 3)
        if self.outer_scale_apertures == math.inf:
            return kolmogorov
        # The Hankel transform of each spectrum, over y = 2π frequency × separation.
        y, spans = np.exp(np.linspace(-30, 8, 2000)), np.geomspace(1e-6, 2, 120)
        density = y ** (-5 / 3) * np.where(y < 1e-3, y**2 / 4, 1 - j0(y))
        kept = self._von_karman(y / (2 * np.pi * spans[:, None])) @ density / density.sum()
        u, weight = (each.ravel() for each in self._groups)
        in_the_layer = np.log((separation[..., None] * (1 - u)).clip(1e-9))
        return kolmogorov * (np.interp(in_the_layer, np.log(spans), kept) @ weight)

    def _camera_otf(self, nu: NDArray) -> NDArray:
        """Without diffraction, nothing is predicted past the cut-off: the source has none there."""
        return diffraction_otf(nu) if self.diffraction else 1.0 * (nu < 1)
