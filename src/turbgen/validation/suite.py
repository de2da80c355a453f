"""Every check, for one simulator."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.p2s import P2S
from turbgen.validation.checks import Check
from turbgen.validation.coefficients import noll_checks, psf_check
from turbgen.validation.contrast import otf_checks
from turbgen.validation.motion import tilt_checks
from turbgen.validation.theory import Theory

# Two checks move the camera, at the same D/r0, until a pixel spans this many pupil diameters.
# Noll's covariance holds at any range; here a frame has many independent samples of every term.
_NOLL_SCALE = 0.125
# A short exposure is one object point's PSF, so the fields must be smooth across it.
_RESOLVED_SCALE = 0.002


def validate(simulator: OpticalSimulator, seed: int = 0) -> Iterator[Check]:
    """Measure ``simulator`` against the theory for its optics."""
    theory = Theory.of(simulator.optics)
    if theory.d_over_r0 < 1e-4:
        raise TurbgenError(f"At D/r0 = {theory.d_over_r0:g} there is no turbulence to measure.")
    rng = np.random.default_rng(seed)
    seeing_px = theory.diffraction_px * math.hypot(1, theory.d_over_r0)
    size = 24 * max(4, math.ceil(seeing_px / 1.7))

    yield from noll_checks(_moved(simulator, _NOLL_SCALE), rng)
    yield from tilt_checks(simulator, theory, size, rng)
    yield from otf_checks(simulator, theory.long_exposure_otf, size, rng, short=False)
    resolved = _moved(simulator, _RESOLVED_SCALE)
    yield from otf_checks(resolved, theory.short_exposure_otf, size, rng, short=True)
    if isinstance(resolved, P2S):
        yield psf_check(resolved, rng)


def _moved(simulator: OpticalSimulator, apertures_per_px: float) -> OpticalSimulator:
    optics = simulator.optics.with_strength(simulator.strength)
    range_m = optics.range_m * apertures_per_px / optics.apertures_per_px
    return replace(simulator, optics=replace(optics, range_m=min(max(range_m, 1e-3), 1e6)))
