"""What a clip could not determine, and where its recipe fails to match it."""

import numpy as np

from turbgen.calibration.fitting import Calibration
from turbgen.calibration.statistics import LAGS, SEPARATIONS_PX, spread
from turbgen.errors import counted
from turbgen.simulators import Zernike

_TOLERANCE = 0.2
_UNEVEN = 1.5
_NAMES = [
    "motion",
    *(f"differential motion at {px} px" for px in SEPARATIONS_PX),
    *(f"correlation at lag {lag}" for lag in LAGS),
]


def caveats(result: Calibration) -> list[str]:
    notes = []
    if repeats := result.clip.repeats:
        notes.append(
            f"Left out {counted(repeats, 'frame')} that only repeated the one before, and lowered "
            "the frame rate to match."
        )
    if lost := int(np.sum(~result.tracks.valid.any(axis=(1, 2, 3)))):
        notes.append(f"Left out {counted(lost, 'frame')} in which most of the scene was unclear.")
    if result.tracks.noise.is_limit:
        notes.append("No area is flat enough to show the noise alone. It may be lower.")
    return notes + (_mismatches(result) + _unknowns(result) if result.fits else [])


def _mismatches(result: Calibration) -> list[str]:
    notes = []
    real = result.motion.figures().values
    errors = spread(np.array([figures.values for figures in result.motion.resampled()]))
    off = np.abs(result.fits[0].check.measured.figures().values - real)
    if missed := np.extract(
        off > np.maximum(_TOLERANCE * np.abs(real), 2 * errors), _NAMES
    ).tolist():
        notes.append(f"The recipe misses the clip by over 20% on: {', '.join(missed)}.")
    if (ratio := result.motion.unevenness()) > _UNEVEN:
        notes.append(
            f"One third of the frame moves {ratio:.1f} times as much as another, as near hot "
            "ground. The recipe has one strength for all; --region measures a part."
        )
    return notes


def _unknowns(result: Calibration) -> list[str]:
    notes, air = [], result.recipe.stages[0]
    if result.outruns_camera:
        notes.append(
            "The air changes completely between frames, so it may be any amount faster than the "
            "recipe's. Film at a higher rate to measure that."
        )
    if isinstance(air, Zernike) and result.motion.heading_deg() is None:
        notes.append("The ripples travel in no clear direction. The recipe's wind blows right.")
    if result.camera is None:
        notes.append("r0, Cn² and the wind cannot be had without the camera's optics and range.")
    elif isinstance(air, Zernike):
        assumed = ["one range for the whole frame", "one wind along the path"]
        assumed += ["even turbulence along it"] * (len(air.optics.path_profile) == 1)
        assumed += ["eddies of any size (see --outer-scale-m)"] * (not air.optics.outer_scale_m)
        assumed += ["an instant exposure (see --exposure-s)"] * (not air.exposure_s)
        notes += [f"r0, Cn² and the wind assume: {'; '.join(assumed)}.", *air.notes()]
    notes.append(
        "A clip cannot tell blur from a soft scene, fixed-pattern noise from texture, or motion "
        "of the whole frame from camera shake. The recipe's are the model's, and not measured."
    )
    return notes
