"""Draw the layers of air that make a wave on the object, each by its share of the variance.

The layer that turns pupil frequency f into object frequency k holds a wave of k + f cycles per
pupil diameter. That is its rate: the turns it makes as the wind carries it one diameter.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.spectrum import (
    LOG_EDGES,
    LOG_STEP,
    PUPIL_FREQUENCIES,
    order_filters,
    path_spectrum,
    phase_variances,
)
from turbgen.optics.system import Profile

_QUANTILES = 512


@dataclass(frozen=True)
class LayerTable:
    """For each step of the spectrum, equally likely places in ``PUPIL_FREQUENCIES``."""

    for_tilt: NDArray
    for_all_orders: NDArray
    filters: NDArray
    roots: NDArray
    inverse_roots: NDArray

    def draw_for_tilt(self, frequency: NDArray, rng: np.random.Generator) -> NDArray:
        """One layer's rate for each ``frequency`` on the object."""
        drawn = self.for_tilt[_step(frequency), rng.integers(_QUANTILES, size=frequency.shape)]
        return frequency + PUPIL_FREQUENCIES[drawn]

    def draw(self, frequency: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Rates, and each layer's part in the seven white noises of its wave: (..., 7)."""
        step = _step(frequency)
        drawn = self.for_all_orders[step, rng.integers(_QUANTILES, size=frequency.shape)]
        filters = self.filters[drawn]
        white = np.empty(filters.shape)
        for order in range(white.shape[-1]):
            white[..., order] = (self.inverse_roots[step, order] * filters).sum(axis=-1)
        return frequency + PUPIL_FREQUENCIES[drawn], white / np.sqrt(_importance(white))[..., None]

    def draw_below(
        self, highest: float, count: int, rng: np.random.Generator
    ) -> tuple[NDArray, NDArray]:
        """Rates, and radial orders (count, 7) that have the covariance of all slower waves."""
        widths = (np.log(highest) - LOG_EDGES[:-1]).clip(0, LOG_STEP)
        variances = widths[:, None] * np.square(self.roots).sum(axis=-1)
        chance = _importance(np.sqrt(variances / variances.sum(axis=0)))
        step = rng.choice(len(chance), count, p=chance)
        rates, white = self.draw(np.exp(LOG_EDGES[step] + LOG_STEP / 2), rng)
        orders = np.einsum("nij,nj->ni", self.roots[step], white)
        return rates, orders * np.sqrt(widths[step] / chance[step])[:, None]


@lru_cache(maxsize=4)
def layer_table(profile: Profile, outer_scale: float) -> LayerTable:
    roots, filters = path_spectrum(profile, outer_scale).roots, order_filters()
    inverse_roots = np.linalg.inv(roots)
    quantiles = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    places = np.empty((2, len(roots), _QUANTILES), np.int16)
    for step, variance in enumerate(phase_variances(profile, outer_scale)[1:]):
        white = filters @ inverse_roots[step].T
        for place, weight in zip(places, (white[:, 0] ** 2, _importance(white)), strict=True):
            below = np.cumsum(variance * weight)
            place[step] = np.searchsorted(below, quantiles * below[-1])
    return LayerTable(places[0], places[1], filters, roots, inverse_roots)


def _importance(orders: NDArray) -> NDArray:
    """Tilt counts for as much as the other orders together."""
    return (orders[..., 0] ** 2 + np.square(orders[..., 1:]).mean(axis=-1)) / 2


def _step(frequency: NDArray) -> NDArray:
    position = (np.log(frequency) - LOG_EDGES[0]) / LOG_STEP
    return position.clip(0, len(LOG_EDGES) - 2).astype(np.int64)
