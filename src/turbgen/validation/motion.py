"""Tilt, read from where the points of a rendered grid have moved to."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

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

    Two things that move a PSF's centroid, and are not Zernike tilt, are left out: the higher modes
    are held at zero, and the light is not divided by the image of ones.
    """
    simulator = replace(simulator, grid_px=COARSEST_GRID_PX)
    cell = size // 3
    # Points that are closer than a cell would merge, so they go in planes of their own.
    offsets = np.array([0, max(1, cell // 16), cell // 4])
    lags = np.append(offsets[1:], [cell, 2 * cell])
    first = cell // 2 - cell // 8
    points = np.zeros((len(offsets), size, size))
    for plane, offset in zip(points, offsets, strict=True):
        plane[cell // 2 :: cell, first + offset :: cell] = 1
    start = np.array([[cell // 2, first + offset] for offset in offsets])[:, None, None]
    # The wider the window, the nearer to a true centroid: as wide as the cell's edges allow.
    severity = simulator.severity()
    sigma_px = max(1.5 * severity.blur_px, (first - 3 * severity.tilt_px) / 2.5)

    def measure() -> NDArray:
        tilt_rad, modes_rad = simulator.draw_fields((size, size), rng)
        shift_px = simulator.shift_px(tilt_rad, simulator.strength)
        light = simulator.spread_light(points, shift_px, 0 * modes_rad, simulator.strength)
        cells = light.reshape(len(offsets), 3, cell, 3, cell).swapaxes(2, 3)
        moved = _centres(cells, sigma_px) - start
        grid = moved[0]
        pairs = *(moved[1:] - grid), grid[:, 1:] - grid[:, :-1], grid[:, 2:] - grid[:, :-2]
        across, along = np.transpose([(pair**2).mean(axis=(0, 1)) for pair in pairs])
        return np.array([np.mean(shift_px**2.0), np.mean(moved**2), *along, *across])

    def enough(samples: NDArray) -> bool:
        error = sampling_error(samples[:, :2]) / samples[:, :2].mean(axis=0)
        return bool(error.max() <= VARIANCE_TOLERANCE - _VARIANCE_ALLOWANCE)

    reported, seen, *differences = sample_until(measure, enough).T
    covariances = theory.tilt_covariance_px2(lags)
    variance = theory.tilt_variance_px2 * theory.tilt_share_on_pixels
    checks = [
        mean_check("Tilt variance, px²", at, samples, variance, _VARIANCE_ALLOWANCE * variance)
        for at, samples in (("shift_px", reported), ("image", seen))
    ]
    by_direction = np.reshape(differences, (2, len(lags), -1))
    for direction, measured, covariance in zip(DIRECTIONS, by_direction, covariances, strict=True):
        for lag, samples, shared in zip(lags, measured, covariance, strict=True):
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


def _centres(cells: NDArray, sigma_px: float) -> NDArray:
    """The centre of the symmetric spot in each (..., S, S) cell, as (..., 2).

    A centroid under a Gaussian window settles where the window is centred on the spot, and
    unlike a plain one is not pulled in by the cell's edges.
    """
    size = cells.shape[-1]
    brightest = cells.reshape(*cells.shape[:-2], -1).argmax(axis=-1)
    centre = np.stack(np.divmod(brightest, size), axis=-1).astype(float)
    for _ in range(8):
        distance = np.arange(size) - centre[..., None]
        window = np.exp(-0.5 * (distance / sigma_px) ** 2)
        down, right = window[..., :1, :], window[..., 1:, :]
        profiles = np.concatenate([right @ cells.swapaxes(-1, -2), down @ cells], axis=-2) * window
        centre += (profiles * distance).sum(axis=-1) / profiles.sum(axis=-1)
    return centre
