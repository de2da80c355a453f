"""What dividing by the image of ones does to the mean contrast."""

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.fields import Geometry
from turbgen.optics.spectrum import path_spectrum
from turbgen.optics.transfer import RadialLookUp

_CELLS = 48
# Where less contrast than this is left, its ratios mean little, and the gain fades to 1.
_FAINT = 0.1


def flattening_gain(
    frequency: NDArray, geometry: Geometry, amplitude_px: float, otf: NDArray, diffraction_px: float
) -> NDArray:
    """Mean response of the division along one axis, to second order in the tilt.

    Tilt that changes from pixel to pixel bunches the light. The division takes that out, and with
    it a little of the blur. ``amplitude_px`` turns tilt at D/r0 = 1 into pixels, and ``otf`` is
    the table of the blur that follows the tilt.
    """
    cells = (np.arange(_CELLS) + 0.5) / _CELLS - 0.5
    radius = np.hypot(cells[:, None], cells)
    scale = 1 / geometry.apertures_per_px
    spectrum = path_spectrum(geometry.profile, geometry.outer_scale, geometry.smear)
    root = spectrum.root(radius * scale, 1)[..., 0, 0]
    power = 2 * (2 * np.pi * amplitude_px * root * scale / _CELLS) ** 2
    blur = RadialLookUp.at(cells * diffraction_px, cells * diffraction_px)(otf)

    # A grating that tilt of frequency k has moved gains a sideband, which meets the ones' own k.
    steps = np.arange(_CELLS // 2 + 1)
    ones = power * blur
    shared = np.array(
        [
            np.sum(
                (cells[:, None] ** 2 + cells[step:] * cells[: _CELLS - step])
                * blur[:, step:]
                * ones[:, : _CELLS - step]
            )
            for step in steps
        ]
    )
    contrast = RadialLookUp.at(np.zeros(1), steps / _CELLS * diffraction_px)(otf)[0]
    gained = contrast * shared[0] - shared
    # The expansion holds for shifts that are small beside a grating's period, and fades beyond.
    variance_px2 = amplitude_px**2 * geometry.resolved_covariance()[0, 0]
    gained *= np.exp(-2 * variance_px2 * (np.pi * steps / _CELLS) ** 2)
    gain = 1 + gained * contrast / (contrast**2 + _FAINT**2)
    return np.interp(frequency, steps / _CELLS, gain)
