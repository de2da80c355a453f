"""The spatial spectrum of the Zernike coefficients across the object, for a whole path.

A thin layer at u (0 at the camera) sees two objects s pupil diameters apart through pupils that
are s u / (1 - u) diameters apart. Mode j's field is the layer's phase filtered by
``2 √(n+1) iⁿ J_{n+1}(πf) / (πf) T_j(θ)``. The radial factor depends on the order n alone, so the
sum over layers is a 7×7 matrix at each frequency, and seven noise fields give all 35 modes
with every cross term.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.modes import ORDERS, covariance_root
from turbgen.optics.system import Profile

# Kolmogorov phase: spectrum 0.022896 r0^(-5/3) f^(-11/3), structure function 6.8839 (r/r0)^(5/3).
PHASE_SPECTRUM = 0.022896
PHASE_STRUCTURE = 6.8839

LOG_STEP = 0.04
LOG_EDGES = np.arange(-640, 400) * LOG_STEP
# Tilt variance falls off only as f^(1/3) towards f = 0, hence the many decades.
_PUPIL_STEP = 0.02
PUPIL_FREQUENCIES = np.exp(np.arange(-1700, 250) * _PUPIL_STEP)
_KOLMOGOROV = 2 * np.pi * PHASE_SPECTRUM * PUPIL_FREQUENCIES ** (-5 / 3) * _PUPIL_STEP


@dataclass(frozen=True)
class PathSpectrum:
    """Tables at D/r0 = 1, over frequency in cycles per pupil diameter on the object."""

    _cumulative: NDArray
    roots: NDArray

    def below(self, frequency: NDArray | float) -> NDArray:
        """Covariance of the radial orders in all slower frequencies: (..., 7, 7)."""
        return _look_up(self._cumulative, frequency, 0.0)

    def root(self, frequency: NDArray, orders: int = ORDERS) -> NDArray:
        """Cholesky factor of the spectral density per unit area: (..., orders, orders)."""
        per_log = _look_up(self.roots[:, :orders, :orders], frequency, 0.5)
        return per_log / (np.sqrt(2 * np.pi) * frequency[..., None, None])


def _look_up(table: NDArray, frequency: NDArray | float, offset: float) -> NDArray:
    position = (np.log(frequency) - LOG_EDGES[0]) / LOG_STEP - offset
    position = np.clip(position, 0, len(table) - 1.001)
    index = position.astype(np.int64)
    part = (position - index)[..., None, None]
    return table[index] * (1 - part) + table[index + 1] * part


@lru_cache(maxsize=8)
def path_spectrum(
    profile: Profile, outer_scale: float = math.inf, smear: float = 0.0
) -> PathSpectrum:
    """``outer_scale``, and ``smear``, the air's travel in an exposure, are in pupil diameters."""
    filters = order_filters()
    if outer_scale == math.inf and not smear:
        # The same sums as below, in the order that fixes released sets' pixels.
        slower = _slower(profile)
        layer = _KOLMOGOROV[:, None, None] * filters[:, :, None] * filters[:, None, :]
        density = np.tensordot(np.diff(slower, axis=0).clip(0), layer, 1) / LOG_STEP
        return PathSpectrum(np.tensordot(slower, layer, 1), covariance_root(density))
    variances = phase_variances(profile, outer_scale)
    if smear:
        variances *= _left_by_exposure(smear, harmonic=0)
    steps = np.tensordot(variances, filters[:, :, None] * filters[:, None, :], 1)
    return PathSpectrum(np.cumsum(steps, axis=0), covariance_root(steps[1:] / LOG_STEP))


@lru_cache(maxsize=8)
def tilt_along_wind(profile: Profile, outer_scale: float, smear: float, below: float) -> float:
    """How far an exposure leaves tilt's variance along the wind from the mean of both axes."""
    variances = phase_variances(profile, outer_scale) * _left_by_exposure(smear, harmonic=2)
    cumulative = np.cumsum(variances @ order_filters()[:, 0] ** 2)
    return float(np.interp(math.log(below), LOG_EDGES, cumulative))


def phase_structure(profile: Profile, outer_scale: float, separation: NDArray) -> NDArray:
    """Von Kármán's mean squared phase difference across the pupil, at D/r0 = 1."""
    from scipy.special import kv

    depth, weight = _depth_and_weight(profile)
    cone = np.interp((np.arange(256) + 0.5) / 256, weight, depth) ** (3 / 8)
    x = 2 * np.pi * np.outer(separation, cone).clip(1e-30) / outer_scale
    correlation = 2 ** (1 / 6) / math.gamma(5 / 6) * x ** (5 / 6) * kv(5 / 6, x)
    variance = 6 / 5 * np.pi * PHASE_SPECTRUM * (outer_scale / cone) ** (5 / 3)
    return (2 * variance * (1 - correlation) * (x > 1e-7)).mean(axis=1)


@cache
def order_filters() -> NDArray:
    """What each radial order takes from each of ``PUPIL_FREQUENCIES``: (frequencies, 7)."""
    from scipy.special import jv  # Slow to import, and geometric needs no SciPy.

    order, f = np.arange(1, ORDERS + 1), PUPIL_FREQUENCIES[:, None]
    return 2 * np.sqrt(order + 1) * jv(order + 1, np.pi * f) / (np.pi * f)


def phase_variances(profile: Profile, outer_scale: float) -> NDArray:
    """Variance in the step below each of ``LOG_EDGES``, at each of ``PUPIL_FREQUENCIES``."""
    variances = np.diff(_slower(profile), axis=0, prepend=0).clip(0) * _KOLMOGOROV
    if outer_scale < math.inf:
        variances *= (1 + (_in_the_air() * outer_scale) ** -2) ** (-11 / 6)
    return variances


def _slower(profile: Profile) -> NDArray:
    # Pupil frequency f appears on the object at k = f u / (1 - u), so the layers beyond
    # u = k / (k + f) make it faster than k.
    f, k = PUPIL_FREQUENCIES, np.exp(LOG_EDGES)[:, None]
    return 1 - np.interp((f / (k + f)) ** (8 / 3), *_depth_and_weight(profile))


def _depth_and_weight(profile: Profile) -> tuple[NDArray, NDArray]:
    """The share of the layers beyond u is piecewise linear in their depth, (1 - u)^(8/3)."""
    depth = np.linspace(0, 1, len(profile) + 1) ** (8 / 3)
    weight = np.concatenate([[0], np.cumsum(np.diff(depth) * profile[::-1])])
    return depth, weight / weight[-1]


def _in_the_air() -> NDArray:
    """The frequency in the layer itself, f / (1 - u), for each of :func:`phase_variances`."""
    return np.exp(LOG_EDGES - LOG_STEP / 2)[:, None] + PUPIL_FREQUENCIES


def _left_by_exposure(smear: float, harmonic: int) -> NDArray:
    """The share of variance left, averaged over directions ψ with the weight cos(harmonic ψ)."""
    log_turns = np.linspace(-8, 16, 400)
    edges = np.append(0, np.geomspace(1e-9, np.pi / 2, 2000))
    off_square = (edges[1:] + edges[:-1]) / 2
    left = np.sinc(np.outer(np.exp(log_turns), np.sin(off_square))) ** 2
    weights = np.diff(edges) * np.cos(harmonic * (np.pi / 2 - off_square)) * 2 / np.pi
    return np.interp(np.log(_in_the_air() * smear), log_turns, left @ weights)
