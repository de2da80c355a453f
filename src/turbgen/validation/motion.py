"""Tilt, read from where the points of a rendered grid have moved to."""

import numpy as np
from numpy.typing import NDArray

from turbgen.simulators.optical import OpticalSimulator
from turbgen.validation.checks import Check, mean_check, sample_until, sampling_error
from turbgen.validation.points import PointGrid
from turbgen.validation.theory import Theory

VARIANCE_TOLERANCE = 0.05
_VARIANCE_ALLOWANCE = 0.01
_CORRELATION_ALLOWANCE = 0.01
_DIFFERENTIAL_ALLOWANCE = 0.04
TIME_TOLERANCE = 0.03
# The air moves half a pupil diameter between frames.
_TRAVEL = 0.5
_FRAME_LAGS = np.array([1, 2, 4])
_CLIP_FRAMES = 24
DIRECTIONS = ("along", "across")


def tilt_checks(
    simulator: OpticalSimulator,
    theory: Theory,
    size: int,
    rng: np.random.Generator,
    exact: bool = True,
) -> list[Check]:
    """Variance, correlation and differential variance of the tilt, in frames ``size`` px wide."""
    cell = size // 3
    # Points that are closer than a cell would merge, so they go in planes of their own.
    offsets = np.array([0, max(1, cell // 16), cell // 4])
    lags = np.append(offsets[1:], [cell, 2 * cell])
    points = PointGrid(simulator, size, offsets, exact)

    def measure() -> NDArray:
        shift_px, moved = points.render(rng)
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


def time_checks(
    simulator: OpticalSimulator,
    theory: Theory,
    size: int,
    rng: np.random.Generator,
    exact: bool = True,
) -> list[Check]:
    """How a point's tilt correlates with its own past, along and across the wind."""
    fps = simulator.wind_m_s / (_TRAVEL * simulator.optics.aperture_m)
    points = PointGrid(simulator.filmed_at(fps), size, np.zeros(1, int), exact)
    angle = np.radians(simulator.wind_direction_deg)
    axes = np.array([[-np.sin(angle), np.cos(angle)], [np.cos(angle), np.sin(angle)]])
    # A clip is too short to show the whole variance, which has a check of its own.
    variance = theory.tilt_variance_px2 * theory.tilt_share_on_pixels

    def measure() -> NDArray:
        seed = rng.integers(2**63)
        clip = [points.render(np.random.default_rng(seed), n)[1] for n in range(_CLIP_FRAMES)]
        moved = np.reshape(clip, (_CLIP_FRAMES, -1, 2)) @ axes.T
        steps = [((moved[lag:] - moved[:-lag]) ** 2).mean(axis=(0, 1)) for lag in _FRAME_LAGS]
        return 1 - np.transpose(steps).ravel() / (2 * variance)

    def enough(samples: NDArray) -> bool:
        return bool(sampling_error(samples).max() <= TIME_TOLERANCE - _CORRELATION_ALLOWANCE)

    clips = sample_until(measure, enough, _CLIP_FRAMES).T.reshape(2, len(_FRAME_LAGS), -1)
    expected = theory.tilt_correlation_in_time(_FRAME_LAGS * _TRAVEL)
    return [
        mean_check(
            f"Correlation in time, {direction} the wind",
            float(1000 * lag / fps),
            samples,
            value,
            _CORRELATION_ALLOWANCE,
        )
        for direction, measured, values in zip(DIRECTIONS, clips, expected, strict=True)
        for lag, samples, value in zip(_FRAME_LAGS, measured, values, strict=True)
    ]
