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

# A short exposure is one object point's PSF, so a grating shows it only if the fields are smooth
# across it. They are once a pixel spans this many pupil diameters.
_SMOOTH_SCALE = 0.002


def validate(simulator: OpticalSimulator, seed: int = 0) -> Iterator[Check]:
    """Measure ``simulator`` against the theory for its optics."""
    theory = Theory.of(simulator.optics, simulator.diffraction)
    if theory.d_over_r0 < 1e-4:
        raise TurbgenError(f"At D/r0 = {theory.d_over_r0:g} there is no turbulence to measure.")
    rng = np.random.default_rng(seed)
    seeing_px = theory.diffraction_px * math.hypot(1, theory.d_over_r0)
    size = 24 * max(4, math.ceil(seeing_px / 1.7))

    def at(placed: OpticalSimulator, checks: list[Check]) -> list[Check]:
        return [replace(check, range_m=placed.optics.range_m) for check in checks]

    yield from at(simulator, noll_checks(simulator, rng))
    yield from at(simulator, tilt_checks(simulator, theory, size, rng))
    yield from at(
        simulator, otf_checks(simulator, theory.long_exposure_otf, size, rng, short=False)
    )
    near = moved_close(simulator)
    yield from at(near, otf_checks(near, theory.short_exposure_otf, size, rng, short=True))
    # Far away the PSFs may hardly vary, which would ask little of the network.
    for placed in dict.fromkeys([simulator, near]):
        if isinstance(placed, P2S):
            yield from at(placed, [psf_check(placed, rng)])


def moved_close(simulator: OpticalSimulator) -> OpticalSimulator:
    """The same camera and D/r0, no closer to the object than smooth fields need."""
    optics = simulator.optics.with_strength(simulator.strength)
    if optics.apertures_per_px <= _SMOOTH_SCALE:
        return simulator
    range_m = optics.range_m * _SMOOTH_SCALE / optics.apertures_per_px
    return replace(simulator, optics=replace(optics, range_m=max(range_m, 1e-3)))
