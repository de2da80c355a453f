"""Where the optical model holds, and what to tell a user outside that."""

from turbgen.errors import TurbgenError
from turbgen.optics.system import Optics

NEGLIGIBLE_D_OVER_R0 = 0.1
# Here the modes past 36, which act only as their mean blur, carry 0.6 rad².
TRUSTED_D_OVER_R0 = 10.0
MOST_D_OVER_R0 = 32.0
# Against wave propagation, motion was within 10% and a frame's OTF within 0.05 wherever the
# log-amplitude variance was below the aperture in Fresnel lengths. These bound what was measured.
TRUSTED_LOG_AMPLITUDE_VARIANCE = 1.2
TRUSTED_FRESNEL_LENGTHS = 0.45
MOST_DIFFRACTION_PX = 16.0


def check(optics: Optics) -> None:
    """Refuse optics whose PSFs are too large to render."""
    if optics.strength > MOST_D_OVER_R0:
        raise TurbgenError(
            f"These optics have D/r0 = {optics.strength:.3g}, and the most that can be rendered "
            f"is {MOST_D_OVER_R0:g}. Check the units: metres, and Cn² in m^(-2/3)."
        )
    if optics.diffraction_px > MOST_DIFFRACTION_PX:
        raise TurbgenError(
            f"With these optics λ/D spans {optics.diffraction_px:.3g} px, and the most that can "
            f"be rendered is {MOST_DIFFRACTION_PX:g}. Check that all lengths are in metres."
        )


def notes(optics: Optics) -> list[str]:
    found = []
    strength = optics.strength
    if strength < NEGLIGIBLE_D_OVER_R0:
        found.append(
            f"Turbulence is negligible with these optics (D/r0 = {strength:.2g}): "
            "frames show no more than the lens's own blur."
        )
    if strength > TRUSTED_D_OVER_R0:
        found.append(
            f"D/r0 = {strength:.3g} is outside the model's range of {TRUSTED_D_OVER_R0:g}: "
            "the mean blur is right, but single frames have too little speckle."
        )
    variance, width = optics.log_amplitude_variance, optics.aperture_m / optics.fresnel_length_m
    if variance > (most := min(width, TRUSTED_LOG_AMPLITUDE_VARIANCE)):
        found.append(
            "This path is outside the model's range: a point of light would scintillate (flicker) "
            f"strongly, with a log-amplitude variance of {variance:.2g}, above {most:.2g} for this "
            "aperture. The mean blur is right, but single frames may move over 10% too much, and "
            "be too sharp."
        )
    elif strength >= NEGLIGIBLE_D_OVER_R0 and width < TRUSTED_FRESNEL_LENGTHS:
        found.append(
            f"The aperture is far smaller than the Fresnel length, {optics.fresnel_length_m:.2g} "
            "m, which is outside the model's range. The mean blur is right, but single frames may "
            "move over 10% too much."
        )
    return found
