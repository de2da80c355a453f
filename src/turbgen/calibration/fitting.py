"""Finds the recipe whose simulation measures as a clip does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.clip import Clip
from turbgen.calibration.expectation import Expectation
from turbgen.calibration.models import Model, geometric_model, optical_model
from turbgen.calibration.replay import Replay, replay
from turbgen.calibration.statistics import Figures, LocalMotion, spread
from turbgen.calibration.tracks import Tracks, track
from turbgen.errors import TurbgenError
from turbgen.optics.limits import MOST_D_OVER_R0
from turbgen.simulators import Chain, Geometric, Optics, Sensor, Stage, Zernike

SIMULATORS = ("geometric", "zernike")
# Codecs move blocks by quarters of a pixel, which errs by 0.07 px RMS.
_LEAST_MOTION_PX = 0.1
_FEWEST_CORRELATION_TIMES = 8
_IN_TIME = ("wind_m_s", "correlation_time_s")
_TRIALS, _TRIAL_FRAMES = 2, 24


@dataclass(frozen=True)
class Fit:
    """One simulator's best recipe.

    Attributes
    ----------
    values, log_errors
        Each unknown, and the standard error of its logarithm: 0.1 is about 10%.
    cost
        The sum of squared misfits that it has on average.
    check
        A fresh simulation from ``recipe``, as long as the clip.
    """

    recipe: Chain
    values: dict[str, float]
    log_errors: dict[str, float]
    cost: float
    check: Replay


@dataclass(frozen=True)
class Calibration:
    """``fits`` has the best first, and is empty if the clip shows no turbulence.

    ``still_px`` is the motion that is measured when there is none, at this clip's noise.
    """

    clip: Clip
    camera: Optics | None
    tracks: Tracks
    motion: LocalMotion
    still_px: float
    fits: tuple[Fit, ...] = ()

    @property
    def sensor(self) -> Sensor:
        """Greys are not counts, and one camera's counts are not another's."""
        if self.clip.frames[0].dtype != np.uint8:
            return Sensor()
        return Sensor(noise_grey=_short(self.tracks.noise.grey), noise_bits=8)

    @property
    def recipe(self) -> Stage:
        return self.fits[0].recipe if self.fits else self.sensor

    @property
    def outruns_camera(self) -> bool:
        """Whether the air changes so much between frames that its speed cannot be told."""
        return bool(self.motion.figures().correlations[0] < 0.1)

    @property
    def least_motion_px(self) -> float:
        return max(_LEAST_MOTION_PX, 2 * self.still_px)


def calibrate(
    clip: Clip,
    camera: Optics | None = None,
    *,
    sim: str | None = None,
    exposure_s: float = 0.0,
    seed: int = 0,
    on_step: Callable[[str], object] = str,
) -> Calibration:
    """Fit ``sim``; by default the optical model if the ``camera`` is known, or else both.

    The strength of ``camera`` is ignored.
    """
    names = [sim] if sim else ["zernike"] if camera else SIMULATORS
    # Refuses optics that cannot be rendered, before any work.
    optical_model(camera, clip.fps, 0, exposure_s).build(d_over_r0=1, wind_m_s=1)
    on_step("Following the scene")
    tracks = track(clip.frames)
    motion = LocalMotion.of(tracks.shift_px, tracks.valid)
    still = replay(Geometric(gamma=0, sigma_b_px=0), clip.frames, tracks, _TRIAL_FRAMES // 2, seed)
    result = Calibration(clip, camera, tracks, motion, still.measured.figures().motion_px)
    if motion.figures().motion_px < result.least_motion_px:
        return result
    _check_length(motion)

    expectation = Expectation(tracks.points, len(clip.frames))
    heading_deg = round((motion.heading_deg() or 0) / 5) * 5
    models = {
        "geometric": geometric_model(clip.fps),
        "zernike": optical_model(camera, clip.fps, heading_deg, exposure_s),
    }
    fits = []
    for name in names:
        on_step(f"Fitting the {name} simulator")
        fits.append(_fit(models[name], expectation, result, seed))
    return replace(result, fits=tuple(sorted(fits, key=lambda fit: fit.cost)))


def _check_length(motion: LocalMotion) -> None:
    if (count := len(motion.valid)) < _FEWEST_CORRELATION_TIMES * motion.correlation_time_frames():
        raise TurbgenError(
            f"The clip is too short for its motion, which hardly changes in {count} frames: slow "
            "air cannot be told from a zoom or a turning camera. Measure several times as many "
            "frames, with --frames or a longer clip."
        )


def _fit(model: Model, expectation: Expectation, result: Calibration, seed: int) -> Fit:
    """Theory knows a perfect tracker. Trial simulations show how the real one differs from it."""
    frames, measured = result.clip.frames, result.motion.figures()
    bias = np.ones_like(measured.squares_px2)

    def unbiased(figures: Figures) -> Figures:
        return Figures(figures.squares_px2 / bias + 1e-20)

    def simulate(logs: NDArray, count: int, number: int) -> tuple[Stage, Replay]:
        air = model.build(**_values(model, logs))
        if isinstance(air, Zernike) and air.strength > 0.95 * MOST_D_OVER_R0:
            raise TurbgenError(
                f"To move the picture this much, these optics need a D/r0 of {MOST_D_OVER_R0:g} or "
                "more, which cannot be simulated. Check that all lengths are in metres, or leave "
                "the optics out and give --sim geometric."
            )
        return air, replay(air, frames, result.tracks, count, seed * (_TRIALS + 1) + number)

    plain, solution = model, model.solve(expectation, measured)
    for number in range(_TRIALS):
        _, trial = simulate(solution.logs, _TRIAL_FRAMES, number)
        # Both come from one draw of the air, so its luck cancels.
        before = bias
        bias = trial.measured.figures().squares_px2 / trial.rendered.figures().squares_px2
        solution = plain.solve(expectation, unbiased(measured))
        if (model := plain.reweighted(expectation, unbiased(measured), solution)) is not plain:
            solution = model.solve(expectation, unbiased(measured), solution.logs)

    def moved_by(figures: Figures) -> NDArray:
        return model.solve(expectation, unbiased(figures), solution.logs).logs - solution.logs

    by_chance = spread(np.array([moved_by(figures) for figures in result.motion.resampled()]))
    by_bias = moved_by(Figures(measured.squares_px2 * bias / before))
    errors = np.linalg.norm([by_chance, by_bias, solution.errors], axis=0).tolist()
    air, check = simulate(solution.logs, len(frames), _TRIALS)
    values = _values(model, solution.logs)
    if result.outruns_camera:
        errors = [
            math.inf if name in _IN_TIME else e for name, e in zip(values, errors, strict=True)
        ]
    return Fit(
        Chain([air, result.sensor]),
        values,
        dict(zip(values, errors, strict=True)),
        solution.cost,
        check,
    )


def _values(model: Model, logs: NDArray) -> dict[str, float]:
    return dict(zip(model.unknowns, map(_short, np.exp(logs)), strict=True))


def _short(value: float) -> float:
    return float(f"{value:.3g}")
