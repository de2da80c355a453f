"""The simulators that can be fitted, and what is free in each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from turbgen.calibration.expectation import Expectation
from turbgen.calibration.statistics import Figures
from turbgen.optics.cameras import STAND_IN
from turbgen.optics.limits import MOST_D_OVER_R0
from turbgen.simulators import Geometric, Optics, Zernike

_SHAPE_BY_CHANCE = 0.04


class Unknown(NamedTuple):
    lowest: float
    highest: float
    guesses: tuple[float, ...]


@dataclass(frozen=True)
class Solution:
    """Logarithms of the unknowns, the sum of squared misfits, and the errors that they imply."""

    logs: NDArray
    cost: float
    errors: NDArray


@dataclass(frozen=True)
class Model:
    """``build`` takes the ``unknowns`` by name."""

    unknowns: dict[str, Unknown]
    build: Callable[..., Geometric | Zernike]
    compare: Callable[[Figures, Figures], NDArray] = Figures.misfits

    def stage(self, logs: NDArray) -> Geometric | Zernike:
        return self.build(**dict(zip(self.unknowns, np.exp(logs).tolist(), strict=True)))

    def reweighted(self, expectation: Expectation, target: Figures, first: Solution) -> "Model":
        """Known optics cannot change the ripples' shape, and a misfit there shifts all lags alike.

        The wind would make up for it. So the worse the shape fits, the more their growth counts.
        """
        if self.compare is not Figures.rms_misfits:
            return self
        misfit = target.shape_misfit(expectation(self.stage(first.logs)))
        weight = max(misfit / _SHAPE_BY_CHANCE, 1)
        return replace(self, compare=partial(Figures.lag_misfits, weight=weight))

    def solve(
        self, expectation: Expectation, target: Figures, start: NDArray | None = None
    ) -> Solution:
        def misfits(logs: NDArray) -> NDArray:
            return self.compare(target, expectation(self.stage(logs)))

        def slopes(logs: NDArray) -> NDArray:
            here = misfits(logs)
            return (
                np.array([here - misfits(logs - step) for step in 0.01 * np.eye(len(logs))]).T * 100
            )

        lowest, highest, guesses = zip(*self.unknowns.values(), strict=True)
        if start is None:
            start = min(
                np.log(list(product(*guesses))),
                # Strength shifts these all alike, so their variance judges the other guesses.
                key=lambda logs: target.rms_misfits(expectation(self.stage(logs))).var(),
            )
        bounds = np.log(lowest), np.log(highest)
        start = start.clip(bounds[0] + 0.01, bounds[1] - 0.01)
        found = least_squares(misfits, start, slopes, bounds, xtol=1e-3, ftol=1e-3, max_nfev=40)
        cost, errors = float(found.fun @ found.fun), np.full(len(start), math.inf)
        # An unknown that ends on a bound is held there, and is not determined.
        free = np.minimum(found.x - bounds[0], bounds[1] - found.x) > 0.02
        curvature = found.jac[:, free].T @ found.jac[:, free] + 1e-9 * np.eye(free.sum())
        variance = cost / (len(found.fun) - len(start))
        errors[free] = np.sqrt(variance * np.diag(np.linalg.inv(curvature)))
        return Solution(found.x, cost, errors)


def geometric_model(fps: float) -> Model:
    unknowns = {
        "gamma": Unknown(0.1, 1e4, (100,)),
        "sigma_d_px": Unknown(1.1, 1000, (3, 10, 30)),
        "correlation_time_s": Unknown(0.1 / fps, 1000 / fps, (1 / fps, 5 / fps)),
    }
    return Model(unknowns, lambda **values: Geometric(fps=fps, **values))


def optical_model(
    camera: Optics | None, fps: float, heading_deg: float, exposure_s: float
) -> Model:
    """The outer scale is not fitted: in one frame's span, it trades against D/r0."""
    optics = camera or STAND_IN
    diameter = optics.aperture_m
    winds = tuple(diameter * fps * np.geomspace(0.01, 1, 4))
    unknowns = {
        "d_over_r0": Unknown(0.01, 0.999 * MOST_D_OVER_R0, (2,)),
        "wind_m_s": Unknown(1e-4 * diameter * fps, 100, tuple(min(wind, 99) for wind in winds)),
    }
    if camera is None:
        # Up to a pixel as wide on the scene as the pupil. Beyond, the figures hardly change, and
        # the picture only dissolves into grain.
        unknowns["range_m"] = Unknown(10, diameter / optics.pixel_angle_rad, (50, 300, 2500))

    def build(d_over_r0: float, wind_m_s: float, range_m: float = optics.range_m) -> Zernike:
        return Zernike(
            replace(optics.with_strength(d_over_r0), range_m=range_m),
            # Trials film a scene that is sharpened to match. A stand-in's blur would be made up.
            diffraction=camera is not None,
            fps=fps,
            wind_m_s=wind_m_s,
            wind_direction_deg=heading_deg,
            exposure_s=exposure_s,
        )

    # Known optics call for the surest r0 and wind, and a stand-in for the closest likeness.
    return Model(unknowns, build, Figures.rms_misfits if camera else Figures.misfits)
