"""Where a curve first falls to a level, in the test frames and in each resample of them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from turbgen.benchmark.resampling import Resampled


@dataclass(frozen=True)
class Span:
    """What is known of a quantity: the least and most that it can be, and its 95% interval.

    Within the ladder, least and most are equal. All are NaN if there is nothing to fall from.
    """

    least: float
    most: float
    low: float
    high: float

    @property
    def value(self) -> float | None:
        return self.least if self.least == self.most else None


@dataclass(frozen=True)
class Crossing:
    """Bounds for the frames themselves and then for each resample. Nothing is extrapolated."""

    least: Resampled
    most: Resampled

    def __sub__(self, other: Self) -> "Crossing":
        return Crossing(self.least - other.most, self.most - other.least)

    def span(self) -> Span:
        known = ~np.isnan(self.least[1:])
        if np.isnan(self.least[0]) or not known.any():
            return Span(math.nan, math.nan, math.nan, math.nan)
        # With no interpolation, which would turn an open end into NaN.
        low = np.percentile(self.least[1:][known], 2.5, method="lower")
        high = np.percentile(self.most[1:][known], 97.5, method="higher")
        return Span(float(self.least[0]), float(self.most[0]), float(low), float(high))


def crossing(
    values: list[float], ap: NDArray[np.float64], level: Resampled, is_logarithmic: bool
) -> Crossing:
    """``ap`` is (values, resamples). It is taken as straight between neighbouring values."""
    margin = ap - level
    is_down = margin <= 0
    after = is_down.argmax(axis=0)
    before, each = np.maximum(after - 1, 0), np.arange(ap.shape[1])
    x = np.log(values) if is_logarithmic else np.array(values, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        way = margin[before, each] / (margin[before, each] - margin[after, each])
        between = x[before] + way * (x[after] - x[before])
    between = np.exp(between) if is_logarithmic else between
    cases = [np.isnan(margin).any(axis=0) | (level <= 0), is_down[0], ~is_down.any(axis=0)]
    return Crossing(
        least=np.select(cases, [np.nan, 0, values[-1]], between),
        most=np.select(cases, [np.nan, values[0], np.inf], between),
    )
