"""A measurement beside its prediction, and how many frames it takes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# With about 80 checks in a run, four standard errors fail a sound simulator once in 200 runs.
STANDARD_ERRORS = 4.0
_FEWEST_FRAMES = 200
_FEWEST_CLIPS = 30
_MOST_FRAMES = 30_000


@dataclass(frozen=True)
class Check:
    """``tolerance`` is two-sided: sampling error, plus an allowance for discretisation.

    ``range_m`` is the distance to the object at which it was measured.
    """

    quantity: str
    at: str | float
    measured: float
    expected: float
    tolerance: float
    range_m: float | None = None

    @property
    def passed(self) -> bool:
        return abs(self.measured - self.expected) <= self.tolerance


def sampling_error(samples: NDArray) -> NDArray:
    """The tolerance due to the mean of independent samples, which run along axis 0."""
    return STANDARD_ERRORS * samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


def mean_check(
    quantity: str, at: str | float, samples: NDArray, expected: float, allowance: float
) -> Check:
    tolerance = float(sampling_error(samples) + allowance)
    return Check(quantity, at, float(samples.mean()), float(expected), tolerance)


def sample_until(
    measure: Callable[[], NDArray], enough: Callable[[NDArray], bool], frames_each: int = 1
) -> NDArray:
    """Stack the results of ``measure`` until they are precise ``enough``."""
    samples = [measure() for _ in range(max(_FEWEST_FRAMES // frames_each, _FEWEST_CLIPS))]
    while len(samples) * frames_each < _MOST_FRAMES and not enough(np.array(samples)):
        samples += [measure() for _ in range(len(samples) // 10)]
    return np.array(samples)
