"""Tilt, read from rendered ramps: where a ramp has moved, its grey level says by how much."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from turbgen.simulators.optical import COARSEST_GRID_PX, OpticalSimulator
from turbgen.validation.checks import Check, mean_check, sample_until, sampling_error
from turbgen.validation.theory import Theory

VARIANCE_TOLERANCE = 0.05
_VARIANCE_ALLOWANCE = 0.01
_CORRELATION_ALLOWANCE = 0.01
_DIFFERENTIAL_ALLOWANCE = 0.04
DIRECTIONS = ("along", "across")


def tilt_checks(
    simulator: OpticalSimulator, theory: Theory, size: int, rng: np.random.Generator
) -> list[Check]:
    """Variance, correlation and differential variance of the tilt, in frames ``size`` px wide.

    The higher modes are held at zero: coma moves a PSF's centroid, and that is not Zernike tilt.
    They then need no fine grid.
    """
    simulator = replace(simulator, grid_px=COARSEST_GRID_PX)
    ramps = np.moveaxis(np.indices((size, size), float), 0, -1)
    no_tilt, no_modes = (0 * field for field in simulator.draw_fields((size, size), rng))
    still = simulator.render(ramps, no_tilt, no_modes).image
    middle = slice(size // 4, -size // 4)
    lags = 2 ** np.arange(int(np.log2(size / 3)) + 1)

    def measure() -> NDArray:
        frame = simulator.render(ramps, simulator.draw_fields((size, size), rng)[0], no_modes)
        moved = (still - frame.image)[middle, middle]
        down, right = moved[..., 0], moved[..., 1]
        # Turned so that the separation runs along axis 1.
        fields = np.stack([down.T, right]), np.stack([down, right.T])
        differences = [np.mean((f[..., lag:] - f[..., :-lag]) ** 2) for f in fields for lag in lags]
        return np.array([np.mean(frame.shift_px**2.0), np.mean(moved**2), *differences])

    def enough(samples: NDArray) -> bool:
        error = sampling_error(samples[:, :2]) / samples[:, :2].mean(axis=0)
        return bool(error.max() <= VARIANCE_TOLERANCE - _VARIANCE_ALLOWANCE)

    reported, seen, *differences = sample_until(measure, enough).T
    covariances = theory.tilt_covariance_px2(np.append(0, lags), _still_otf(simulator, size, rng))
    variance = covariances[0][0]
    on_pixels = theory.tilt_variance_px2 * theory.tilt_share_on_pixels
    checks = [
        mean_check("Tilt variance, px²", at, samples, expected, _VARIANCE_ALLOWANCE * expected)
        for at, samples, expected in (("shift_px", reported, on_pixels), ("image", seen, variance))
    ]
    by_direction = np.reshape(differences, (2, len(lags), -1))
    for direction, measured, covariance in zip(DIRECTIONS, by_direction, covariances, strict=True):
        for lag, samples, shared in zip(lags, measured, covariance[1:], strict=True):
            ratio = samples.mean() / seen.mean()
            # To first order, the ratio of two means has the spread of this one mean.
            correlation = 1 - (ratio + (samples - ratio * seen) / seen.mean()) / 2
            expected = 2 * (variance - shared)
            checks += [
                mean_check(
                    f"Tilt correlation {direction}",
                    float(lag),
                    correlation,
                    shared / variance,
                    _CORRELATION_ALLOWANCE,
                ),
                mean_check(
                    f"Differential tilt {direction}, px²",
                    float(lag),
                    samples,
                    expected,
                    _DIFFERENTIAL_ALLOWANCE * expected,
                ),
            ]
    return checks[:2] + sorted(checks[2:], key=lambda check: check.quantity, reverse=True)


def _still_otf(
    simulator: OpticalSimulator, size: int, rng: np.random.Generator
) -> Callable[[NDArray, NDArray], NDArray]:
    """The blur that the ramps pass through, measured on a point. It smooths the tilt they show."""
    point = np.zeros((2 * size, 2 * size))
    point[size, size] = 1
    tilt, modes = (0 * field for field in simulator.draw_fields((2 * size, 2 * size), rng))
    psf = simulator.render(point, tilt, modes).image
    otf = np.abs(np.fft.fft2(psf, (8 * size, 8 * size)))
    return lambda rows, columns: map_coordinates(
        otf, [rows * 8 * size, columns * 8 * size], order=1
    )
