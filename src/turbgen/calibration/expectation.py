"""The figures that a simulator gives on average, from its spectrum and without rendering.

They allow for the window, for the points that a clip offers, and for the means that are taken out.
"""

import math

import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.flow import WINDOW_PX
from turbgen.calibration.statistics import LAGS, SEPARATIONS_PX, Figures, ends
from turbgen.calibration.tracks import SPACING_PX
from turbgen.optics.spectrum import PHASE_SPECTRUM, PUPIL_FREQUENCIES, order_filters
from turbgen.optics.wind import heading
from turbgen.simulators import Geometric, Zernike

_LOG_STEP, _DIRECTIONS = 0.2, 12
_FREQUENCIES = np.exp(np.arange(-9, -1.6, _LOG_STEP))[:, None]
_ANGLES = (np.arange(_DIRECTIONS) + 0.5) * np.pi / _DIRECTIONS
_UNITS = np.array([np.sin(_ANGLES), np.cos(_ANGLES)])
# Layers crowd towards both ends of the path, which set the slowest and the fastest motion.
_LAYER_EDGES = 1 / (1 + np.exp(-np.arange(-11, 7, 0.4)))
_LAYERS = np.sqrt(_LAYER_EDGES[1:] * _LAYER_EDGES[:-1])


class Expectation:
    """For a clip of ``count`` frames, followed at ``points``: (2, rows, columns)."""

    def __init__(self, points: NDArray, count: int) -> None:
        waves = _FREQUENCIES * _UNITS[:, None]
        rows, columns = (
            np.exp(2j * np.pi * wave[..., None] * SPACING_PX * np.arange(size))
            for wave, size in zip(waves, points.shape[1:], strict=True)
        )
        counts = points.sum(axis=(1, 2))[:, None, None]
        shared = np.abs(((rows @ points[:, None].astype(float)) * columns).sum(axis=-1)) ** 2
        gains = [(counts - shared / counts.clip(1)) / counts.sum()]
        for separation_px in SEPARATIONS_PX:
            sides = [ends(axis, separation_px // SPACING_PX) for axis in (1, 2)]
            pairs = np.array([(points[a] & points[b]).sum(axis=(1, 2)) for a, b in sides])
            lost = _decorrelation(waves * separation_px, _FREQUENCIES * separation_px)
            gains.append(np.tensordot(pairs.T, 2 * lost, 1) / max(pairs.sum(), 1))
        self._gains = np.array(gains) * np.exp(-((2 * np.pi * WINDOW_PX * _FREQUENCIES) ** 2))

        # The variance about a clip's own mean is half the mean square difference of two frames.
        self._lags = np.concatenate([LAGS, np.geomspace(LAGS[-1], count, 7)[1:]])
        every = np.arange(1, count)
        shares = [np.interp(every, self._lags, one) for one in np.eye(len(self._lags))]
        self._about_the_mean = np.array(shares) @ (count - every) / count**2

    def __call__(self, stage: Geometric | Zernike) -> Figures:
        if isinstance(stage, Geometric):
            differences = _geometric_differences(stage, self._lags)
        else:
            differences = _optical_differences(stage, self._lags)
        differences = np.broadcast_to(differences, (*self._gains.shape[1:], len(self._lags)))
        squares = np.tensordot(self._gains, differences, 3) * _LOG_STEP / _DIRECTIONS
        return Figures(np.append(squares @ self._about_the_mean, squares[0, : len(LAGS)]) + 1e-20)


def _decorrelation(turns: NDArray, most_turns: NDArray) -> NDArray:
    """One minus the cosine, averaged over the neighbouring waves that each stands for."""
    return 1 - np.cos(2 * np.pi * turns) * np.exp(-0.5 * (2 * np.pi * 0.08 * most_turns) ** 2)


def _geometric_differences(stage: Geometric, lags: NDArray) -> NDArray:
    """Mean square change over each lag, for a unit of log frequency: (frequencies, 1, lags)."""
    assert stage.fps
    square = (2 * np.pi * stage.sigma_d_px * _FREQUENCIES) ** 2
    power = stage.severity().tilt_px ** 2 * 2 * square * np.exp(-square)
    return -2 * power[..., None] * np.expm1(-lags / stage.fps / stage.correlation_time_s)


def _optical_differences(stage: Zernike, lags: NDArray) -> NDArray:
    """The same for each axis and direction: (2, frequencies, directions, lags)."""
    assert stage.fps
    optics, slabs = stage.optics, np.array(stage.optics.path_profile)
    weight = slabs[(_LAYERS * len(slabs)).astype(int)] * -np.diff((1 - _LAYER_EDGES) ** (8 / 3))
    in_the_air = _FREQUENCIES / optics.apertures_per_px / _LAYERS
    in_the_pupil = in_the_air * (1 - _LAYERS)
    power = np.interp(in_the_pupil, PUPIL_FREQUENCIES, order_filters()[:, 0] ** 2, right=0)
    power *= 2 * np.pi * PHASE_SPECTRUM * in_the_pupil ** (-5 / 3) * weight / weight.sum()
    outer_scale = (optics.outer_scale_m or math.inf) / optics.aperture_m
    power *= (1 + (in_the_air * outer_scale) ** -2) ** (-11 / 6)
    power *= optics.strength ** (5 / 3) * optics.shift_px_per_rad**2

    fastest = in_the_air[:, None] * stage.wind_m_s / optics.aperture_m / stage.fps
    turns = fastest * (heading(stage.wind_direction_deg) @ _UNITS)[:, None]
    power = power[:, None] * np.sinc(turns * stage.exposure_s * stage.fps) ** 2
    lost = _decorrelation(
        *((rate[..., None] * lags).astype(np.float32) for rate in (turns, fastest))
    )
    # Tilt is a gradient: each wave moves the picture along its own direction.
    return 4 * _UNITS[:, None, :, None] ** 2 * np.einsum("fdu,fdul->fdl", power, lost)
