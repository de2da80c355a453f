"""Where the optical model holds, and what to tell a user outside that."""

from turbgen.errors import TurbgenError
from turbgen.optics.system import Optics

NEGLIGIBLE_D_OVER_R0 = 0.1
# Here the modes past 36, which act only as their mean blur, carry 0.6 rad².
TRUSTED_D_OVER_R0 = 10.0
MOST_D_OVER_R0 = 32.0
WEAK_LOG_AMPLITUDE_VARIANCE = 0.3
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
            "frames show diffraction blur only."
        )
    if strength > TRUSTED_D_OVER_R0:
        found.append(
            f"D/r0 = {strength:.3g} is outside the model's range of {TRUSTED_D_OVER_R0:g}: "
            "the mean blur is right, but single frames have too little speckle."
        )
    if (variance := optics.log_amplitude_variance) > WEAK_LOG_AMPLITUDE_VARIANCE:
        found.append(
            f"This path is outside the model's range: it would scintillate strongly "
            f"(log-amplitude variance {variance:.2g}, above {WEAK_LOG_AMPLITUDE_VARIANCE}), which "
            "is not simulated. The mean blur is right; its split into motion and blur is not."
        )
    elif strength >= NEGLIGIBLE_D_OVER_R0 and optics.aperture_m < optics.fresnel_length_m:
        found.append(
            f"The aperture is smaller than the Fresnel length, {optics.fresnel_length_m:.2g} m, "
            "which is outside the model's range. The mean blur is right, but diffraction on the "
            "path would turn some of the motion into scintillation, which is not simulated."
        )
    return found
