"""Every check, for one simulator."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.p2s import P2S
from turbgen.validation.checks import Check
from turbgen.validation.coefficients import noll_checks, psf_check
from turbgen.validation.contrast import otf_checks
from turbgen.validation.motion import tilt_checks, time_checks
from turbgen.validation.theory import Theory

# A short exposure is one object point's PSF, so a grating shows it only if the fields are smooth
# across it. They are once a pixel spans this many pupil diameters.
_SMOOTH_SCALE = 0.002
# For the checks of what the simulator was not given.
_OUTER_SCALE_M = 5.0
_WIND_M_S = 2.0
# Whole frames move so slowly that 1% of tilt's variance outlasts even this travel, in diameters.
_LONG_TRAVEL = 1e6
_GALE_M_S = 100.0

_Results = Iterator[tuple[OpticalSimulator, list[Check]]]


def validate(simulator: OpticalSimulator, seed: int = 0, exact: bool = True) -> Iterator[Check]:
    """Measure ``simulator`` against the theory for its optics. ``exact`` is as in `Shot`."""
    theory = Theory.of(simulator.optics, bool(simulator.diffraction))
    if theory.d_over_r0 < 1e-4:
        raise TurbgenError(f"At D/r0 = {theory.d_over_r0:g} there is no turbulence to measure.")
    rng = np.random.default_rng(seed)
    seeing_px = theory.diffraction_px * math.hypot(1, theory.d_over_r0)
    size = 24 * max(4, math.ceil(seeing_px / 1.7))
    # A clip's frames are checked as instants, each from a clip of its own.
    instant = replace(simulator, exposure_s=0, wind_m_s=simulator.wind_m_s or _WIND_M_S)
    for placed, checks in chain(
        _instant_checks(instant, theory, size, rng, exact),
        _video_checks(instant, theory, size, rng, exact),
    ):
        yield from (replace(check, range_m=placed.optics.range_m) for check in checks)
    if simulator.exposure_s:
        checks = otf_checks(
            simulator, theory.long_exposure_otf, size, rng, short=False, exact=exact
        )
        for check in _named("OTF with your exposure, mean", checks):
            yield replace(check, range_m=simulator.optics.range_m)


def _instant_checks(
    simulator: OpticalSimulator, theory: Theory, size: int, rng: np.random.Generator, exact: bool
) -> _Results:
    yield simulator, noll_checks(simulator, rng, exact)
    yield simulator, tilt_checks(simulator, theory, size, rng, exact)
    yield (
        simulator,
        otf_checks(simulator, theory.long_exposure_otf, size, rng, short=False, exact=exact),
    )
    near = moved_close(simulator)
    yield near, otf_checks(near, theory.short_exposure_otf, size, rng, short=True, exact=exact)
    # Far away the PSFs may hardly vary, which would ask little of the network.
    for placed in dict.fromkeys([simulator, near]):
        if isinstance(placed, P2S):
            yield placed, [psf_check(placed, rng, exact)]
    if simulator.optics.outer_scale_m is None:
        bounded = replace(simulator, optics=replace(simulator.optics, outer_scale_m=_OUTER_SCALE_M))
        variances = tilt_checks(bounded, Theory.of(bounded.optics), size, rng, exact)[:2]
        yield bounded, _named(f"Tilt variance, {_OUTER_SCALE_M:g} m outer scale", variances)


def _video_checks(
    simulator: OpticalSimulator, theory: Theory, size: int, rng: np.random.Generator, exact: bool
) -> _Results:
    yield simulator, time_checks(simulator, theory, size, rng, exact)
    exposure_s = _LONG_TRAVEL * simulator.optics.aperture_m / _GALE_M_S
    long = replace(simulator, fps=None, wind_m_s=_GALE_M_S, exposure_s=exposure_s)
    checks = otf_checks(long, theory.long_exposure_otf, size, rng, short=True, exact=exact)
    yield long, _named("OTF of one very long exposure", checks)


def _named(quantity: str, checks: list[Check]) -> list[Check]:
    return [replace(check, quantity=quantity) for check in checks]


def moved_close(simulator: OpticalSimulator) -> OpticalSimulator:
    """The same camera and D/r0, no closer to the object than smooth fields need."""
    optics = simulator.optics.with_strength(simulator.strength)
    if optics.apertures_per_px <= _SMOOTH_SCALE:
        return simulator
    range_m = optics.range_m * _SMOOTH_SCALE / optics.apertures_per_px
    return replace(simulator, optics=replace(optics, range_m=max(range_m, 1e-3)))
