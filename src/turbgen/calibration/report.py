"""What a calibration found, as JSON values and as text."""

import math
from typing import Any

import numpy as np

from turbgen.calibration.caveats import caveats
from turbgen.calibration.fitting import Calibration, Fit
from turbgen.calibration.statistics import LAGS, SEPARATIONS_PX, LocalMotion, spread
from turbgen.simulators import Zernike
from turbgen.simulators.recipes import camera_recipe

FIGURES = {
    "motion_px": "Local motion, px RMS",
    **{f"differential_{px}_px": f"Between points {px} px apart" for px in SEPARATIONS_PX},
    **{f"correlation_lag_{lag}": f"Correlation at lag {lag}" for lag in LAGS},
    "correlation_time_s": "Time to fall to 1/e, s",
    "along_over_across": "Along over across, 32 px",
    "vertical_over_horizontal": "Vertical over horizontal",
}
_PARAMETERS = {
    "gamma": "γ",
    "sigma_d_px": "σ_D, px",
    "correlation_time_s": "Correlation time, s",
    "d_over_r0": "D/r0",
    "r0_m": "r0, m",
    "cn2": "Cn², m^(-2/3)",
    "wind_m_s": "Cross-wind, m/s",
    "range_m": "Range, m",
}
# Beyond a factor of two either way, a value says little.
_WIDEST_LOG_ERROR = math.log(2)


def report(result: Calibration) -> dict[str, Any]:
    """Errors are standard errors. One that is None marks a value that the clip does not fix."""
    clip, noise, points = result.clip, result.tracks.noise, result.tracks.points
    errors = spread(np.array([figures.values for figures in result.motion.resampled()])).tolist()
    return {
        "frames": len(clip.frames),
        "fps": clip.fps,
        "region": list(clip.region),
        "points": int(points.any(axis=0).sum()),
        "turbulent": bool(result.fits),
        "optics_known": result.camera is not None,
        "least_motion_px": result.least_motion_px,
        "noise_grey": {"value": noise.grey, "error": noise.error_grey},
        "measured": _figures(result.motion, clip.fps),
        "measured_errors": dict(zip(FIGURES, errors, strict=False)),
        "fits": [
            {
                "simulator": fit.recipe.stages[0].name,
                "parameters": _parameters(fit, result.camera is not None),
                "simulated": _figures(fit.check.measured, clip.fps),
                "recipe": camera_recipe(fit.recipe),
            }
            for fit in result.fits
        ],
        "notes": caveats(result),
    }


def text(found: dict[str, Any]) -> str:
    """``found`` is a :func:`report`."""
    _, _, width, height = found["region"]
    lines = [
        f"Followed {found['points']:,} points through {found['frames']} frames of "
        f"{width}×{height} px, at {found['fps']:.4g} frames a second.",
        f"Noise: {_estimate(**found['noise_grey'])} grey levels.",
    ]
    if fits := found["fits"]:
        lines += ["", f"{'':28}{'Clip':18}" + "".join(f"{fit['simulator']:16}" for fit in fits)]
        for key, label in FIGURES.items():
            real, error = found["measured"][key], found["measured_errors"].get(key)
            cell = _number(real) + (f" ± {error:.3f}" if error else "")
            others = "".join(f"{_number(fit['simulated'][key]):16}" for fit in fits)
            lines.append(f"{label:28}{cell:18}{others}")
    else:
        lines += [
            "",
            f"No turbulence: the scene moves by {found['measured']['motion_px']:.3f} px, and less "
            f"than {found['least_motion_px']:.2f} px cannot be told from noise. The recipe holds "
            "the noise alone.",
        ]
    for fit in fits:
        is_stand_in = fit["simulator"] == "zernike" and not found["optics_known"]
        title = fit["simulator"] + ", with a stand-in camera" * is_stand_in
        lines += ["", f"{'The recipe' if fit is fits[0] else 'Next best'}: {title}"]
        lines += [f"  {_PARAMETERS[k]:26}{_estimate(**v)}" for k, v in fit["parameters"].items()]
    lines += ["", *(f"Note: {note}" for note in found["notes"])]
    return "\n".join(line.rstrip() for line in lines).strip()


def _figures(motion: LocalMotion, fps: float) -> dict[str, float | None]:
    values = motion.figures().values.tolist()
    values += [motion.correlation_time_frames() / fps]
    values += [motion.along_over_across(), motion.vertical_over_horizontal()]
    return {k: float(v) if math.isfinite(v) else None for k, v in zip(FIGURES, values, strict=True)}


def _parameters(fit: Fit, optics_known: bool) -> dict[str, dict[str, float | None]]:
    found = {name: (value, fit.log_errors[name]) for name, value in fit.values.items()}
    if optics_known and isinstance(air := fit.recipe.stages[0], Zernike):
        found["r0_m"] = air.optics.fried_m, fit.log_errors["d_over_r0"]
        found["cn2"] = air.optics.peak_cn2, fit.log_errors["d_over_r0"] * 5 / 3
    return {
        name: {"value": value, "error": value * error if error < _WIDEST_LOG_ERROR else None}
        for name in _PARAMETERS
        if name in found
        for value, error in [found[name]]
    }


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _estimate(value: float, error: float | None) -> str:
    rounded = f"{float(f'{value:.3g}'):g}"
    return (
        f"{rounded}, not determined" if error is None else f"{rounded} ± {float(f'{error:.2g}'):g}"
    )
