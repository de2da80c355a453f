"""The spatial spectrum of the Zernike coefficients across the object, for a whole path.

A thin layer at u (0 at the camera) sees two objects s pupil diameters apart through pupils that
are s u / (1 - u) diameters apart. Mode j's field is the layer's phase filtered by
``2 √(n+1) iⁿ J_{n+1}(πf) / (πf) T_j(θ)``. The radial factor depends on the order n alone, so the
sum over layers is a 7×7 matrix at each frequency, and seven noise fields give all 35 modes
with every cross term.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.modes import ORDERS, covariance_root
from turbgen.optics.system import Profile

# Kolmogorov phase: spectrum 0.022896 r0^(-5/3) f^(-11/3), structure function 6.8839 (r/r0)^(5/3).
PHASE_SPECTRUM = 0.022896
PHASE_STRUCTURE = 6.8839

_LOG_STEP = 0.04
_LOG_EDGES = np.arange(-640, 400) * _LOG_STEP


@dataclass(frozen=True)
class PathSpectrum:
    """Tables at D/r0 = 1, over frequency in cycles per pupil diameter on the object."""

    _cumulative: NDArray
    _roots: NDArray

    def below(self, frequency: NDArray | float) -> NDArray:
        """Covariance of the radial orders in all slower frequencies: (..., 7, 7)."""
        return _look_up(self._cumulative, frequency, 0.0)

    def root(self, frequency: NDArray, orders: int = ORDERS) -> NDArray:
        """Cholesky factor of the spectral density per unit area: (..., orders, orders)."""
        per_log = _look_up(self._roots[:, :orders, :orders], frequency, 0.5)
        return per_log / (np.sqrt(2 * np.pi) * frequency[..., None, None])


def _look_up(table: NDArray, frequency: NDArray | float, offset: float) -> NDArray:
    position = (np.log(frequency) - _LOG_EDGES[0]) / _LOG_STEP - offset
    position = np.clip(position, 0, len(table) - 1.001)
    index = position.astype(np.int64)
    part = (position - index)[..., None, None]
    return table[index] * (1 - part) + table[index + 1] * part


@lru_cache(maxsize=8)
def path_spectrum(profile: Profile) -> PathSpectrum:
    from scipy.special import jv  # Slow to import, and geometric needs no SciPy.

    # Tilt variance falls off only as f^(1/3) towards f = 0, hence the many decades.
    step = 0.02
    f = np.exp(np.arange(-1700, 250) * step)
    order = np.arange(1, ORDERS + 1)
    filters = 2 * np.sqrt(order + 1) * jv(order + 1, np.pi * f[:, None]) / (np.pi * f[:, None])
    phase_variance = 2 * np.pi * PHASE_SPECTRUM * f ** (-5 / 3) * step
    layer = phase_variance[:, None, None] * filters[:, :, None] * filters[:, None, :]

    # Pupil frequency f appears on the object at k = f u / (1 - u), so the layers beyond
    # u = k / (k + f) make it faster than k. Their weight is piecewise linear in (1 - u)^(8/3).
    depth = np.linspace(0, 1, len(profile) + 1) ** (8 / 3)
    weight = np.concatenate([[0], np.cumsum(np.diff(depth) * profile[::-1])])
    k = np.exp(_LOG_EDGES)[:, None]
    slower = 1 - np.interp((f / (k + f)) ** (8 / 3), depth, weight / weight[-1])
    cumulative = np.tensordot(slower, layer, 1)
    density = np.tensordot(np.diff(slower, axis=0).clip(0), layer, 1) / _LOG_STEP
    return PathSpectrum(cumulative, covariance_root(density))
