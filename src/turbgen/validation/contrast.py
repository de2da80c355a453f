"""OTFs, read from the contrast of rendered gratings."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from turbgen.simulators.optical import OpticalSimulator
from turbgen.validation.checks import Check, mean_check, sample_until, sampling_error

OTF_TOLERANCE = 0.03
_ALLOWANCE = 0.012
_GRATINGS = 8
_LOWEST_CONTRAST = 0.02


def otf_checks(
    simulator: OpticalSimulator,
    predict: Callable[[NDArray], NDArray],
    size: int,
    rng: np.random.Generator,
    *,
    short: bool,
    exact: bool = True,
) -> list[Check]:
    """The mean contrast of gratings: where they were, or, if ``short``, where tilt moved them."""
    # Whole cycles fit the measured middle of the frame, so the gratings do not mix.
    cycles = np.arange(1, size // 4)
    last = max(2, int(np.sum(predict(cycles / (size // 2)) > _LOWEST_CONTRAST)))
    frequencies = np.unique(np.rint(np.linspace(1, last, _GRATINGS))) / (size // 2)
    axes = np.arange(len(frequencies)) % 2
    position = np.indices((size, size)) + 0.5
    wavenumbers = 2 * np.pi * frequencies[:, None, None]
    gratings = np.cos(wavenumbers * position[axes])
    chart = gratings.sum(axis=0).astype("f8" if exact else "f4")
    middle = np.s_[..., size // 4 : -size // 4, size // 4 : -size // 4]

    def measure() -> NDArray:
        frame = simulator(chart, rng, exact=exact)
        moved = (position - frame.motions[0].shift_px)[middle]
        reference = np.cos(wavenumbers * moved[axes]) if short else gratings[middle]
        return 2 * (frame.image[middle] * reference).mean(axis=(1, 2))

    samples = sample_until(measure, lambda s: sampling_error(s).max() <= OTF_TOLERANCE - _ALLOWANCE)
    quantity = f"{'Short' if short else 'Long'}-exposure OTF"
    return [
        mean_check(quantity, float(frequency), contrast, expected, _ALLOWANCE)
        for frequency, contrast, expected in zip(
            frequencies, samples.T, predict(frequencies), strict=True
        )
    ]
