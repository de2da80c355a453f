"""Training recipes in one call."""

from turbgen.augment.turbulence import Turbulence
from turbgen.simulators import Stage
from turbgen.simulators.presets import BLUR_CONTROL, RECOMMENDED_MIX

AVERAGE_WITH_START = RECOMMENDED_MIX.average_with_start
"""After fine-tuning, give the starting weights this share of the final model."""


def recommended(camera: Stage | None = None, *, seed: int = 0) -> Turbulence:
    """A mixture of clean, warped, turbulent and blurred frames, some with a sensor's noise.

    Given the simulator or chain of your own ``camera``, the strengths centre on that camera's,
    and frames get its sensor, or none if it has none.
    """
    return Turbulence(RECOMMENDED_MIX.stage(camera), seed=seed)


def blur_control(*, seed: int = 0) -> Turbulence:
    """The same share of clean frames and the same sensor, with Gaussian blur for all the rest."""
    return Turbulence(BLUR_CONTROL, seed=seed)
