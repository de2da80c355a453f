"""The Zernike simulator (after Chimitt and Chan 2020): an exact PSF at every node."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.cameras import ZERNIKE_DEFAULT
from turbgen.optics.fields import Geometry, sample_coefficients
from turbgen.optics.psf import PUPIL_SAMPLES, Window, exact_psfs, window_for
from turbgen.optics.system import Optics
from turbgen.simulators.optical import OpticalSimulator

# So many PSFs stay in the cache.
_AT_ONCE = 16


@dataclass(frozen=True)
class PupilPsfs:
    window: Window
    samples: int

    def __call__(self, coefficients: NDArray) -> NDArray:
        runs = (coefficients[n : n + _AT_ONCE] for n in range(0, len(coefficients), _AT_ONCE))
        return np.concatenate([self.window(exact_psfs(run, self.samples)) for run in runs])


@dataclass(frozen=True)
class Zernike(OpticalSimulator):
    """Dense tilt, and pupil-FFT PSFs blended between the nodes of a grid.

    The default optics are the camera of the study's Table 2, at D/r0 = 1.
    """

    name: ClassVar[str] = "zernike"
    finest_grid_px: ClassVar[int] = 16

    optics: Optics = ZERNIKE_DEFAULT

    @property
    def pupil_samples(self) -> int:
        # About four samples for each r0, or the halo would wrap around the FFT.
        return max(PUPIL_SAMPLES, 16 * math.ceil(self.sizing_strength() / 4))

    def psfs(self, exact: bool = True) -> PupilPsfs:
        return _psfs(
            self.geometry, self.sizing_strength(), self.pupil_samples, self.optics.diffraction_px
        )


@lru_cache(maxsize=32)
def _psfs(geometry: Geometry, strength: float, samples: int, diffraction_px: float) -> PupilPsfs:
    psfs = exact_psfs(sample_coefficients(geometry, strength, 64), samples)
    return PupilPsfs(window_for(psfs, diffraction_px), samples)
