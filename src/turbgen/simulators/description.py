"""A simulator's physical figures, in words."""

import math
from dataclasses import replace

from turbgen.optics.modes import TILTS, mode_covariance
from turbgen.optics.spectrum import path_spectrum
from turbgen.simulators.geometric import Geometric
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.range import Range
from turbgen.simulators.stage import Stage
from turbgen.simulators.strength_range import StrengthRange


def description(simulator: Stage) -> dict[str, str]:
    """Labelled lines for a person to read."""
    lines, stages = _atmosphere_lines(simulator.main), simulator.stages
    if isinstance(first := stages[0], Range):
        lines["Targets"] = (
            f"{first.scale:.3g} times their size at {first.source_range_m:g} m, with "
            f"{first.transmission:.0%} of their contrast"
        )
    if later := stages[stages.index(simulator.main) + 1 :]:
        lines["Then"] = ", ".join(stage.name for stage in later)
    return lines


def _atmosphere_lines(simulator: Stage) -> dict[str, str]:
    lines = {"Simulator": simulator.name}
    if isinstance(simulator, StrengthRange):
        lines["Strength"] = f"{simulator.low:g} to {simulator.high:g}; the middle is described"
        simulator = simulator.with_strength(simulator.strength)
    if isinstance(simulator, Geometric):
        lines["γ"] = f"{simulator.gamma:g}"
        lines["Correlation length"] = f"{2 * simulator.sigma_d_px:.3g} px"
    if isinstance(simulator, OpticalSimulator):
        lines |= _optical_lines(simulator)
    if simulator.fps:
        lines["Video"] = f"{simulator.fps:g} frames a second"
        if isinstance(simulator, Geometric):
            lines["Correlation time"] = f"{simulator.correlation_time_s:g} s"
    if isinstance(simulator, OpticalSimulator) and (simulator.fps or simulator.exposure_s):
        lines["Wind"] = f"{simulator.wind_m_s:g} m/s towards {simulator.wind_direction_deg:g}°"
        lines["Exposure"] = f"{simulator.exposure_s:g} s"
    severity = simulator.severity()
    lines["Tilt, rendered"] = f"{severity.tilt_px:.3g} px RMS per axis"
    lines["Blur"] = f"{severity.blur_px:.3g} px (σ of a Gaussian with the same half-contrast point)"
    if isinstance(simulator, OpticalSimulator) and simulator.diffraction:
        of_air = replace(simulator, diffraction=False).severity().blur_px
        lines["Blur of the air alone"] = f"{of_air:.3g} px, for frames that this camera took"
    return lines


def _optical_lines(simulator: OpticalSimulator) -> dict[str, str]:
    optics, geometry = simulator.optics, simulator.geometry
    whole = mode_covariance(
        path_spectrum(optics.path_profile, geometry.outer_scale, geometry.smear).below(math.inf)
    ).diagonal()
    resolved = geometry.resolved_covariance().diagonal()
    tilt_px = math.sqrt(whole[0] * optics.strength ** (5 / 3)) * optics.shift_px_per_rad
    sampling = "undersampled" if optics.diffraction_px < 2 else "oversampled"
    if math.isclose(optics.diffraction_px, 2):
        sampling = "Nyquist"
    isoplanatic = optics.isoplanatic_angle_rad
    return {
        "Optics": f"D = {optics.aperture_m * 1e3:g} mm, λ = {optics.wavelength_m * 1e6:g} µm, "
        f"range {optics.range_m:g} m",
        "Pixel": f"{optics.pixel_angle_rad * 1e6:.3g} µrad; "
        f"λ/D = {optics.diffraction_px:.3g} px ({sampling})",
        "Cn²" if len(optics.path_profile) == 1 else "Cn², peak": f"{optics.peak_cn2:.3g} m^(-2/3)",
        "r0": f"{optics.fried_m:.4g} m",
        "D/r0": f"{optics.strength:.3g}",
        **({"Outer scale": f"{optics.outer_scale_m:g} m"} if optics.outer_scale_m else {}),
        "Isoplanatic angle": f"{isoplanatic * 1e6:.3g} µrad "
        f"({isoplanatic / optics.pixel_angle_rad:.3g} px)",
        "Log-amplitude variance": f"{optics.log_amplitude_variance:.2g}",
        "PSF grid": f"every {geometry.grid_px} px, which resolves "
        f"{resolved[TILTS:].sum() / whole[TILTS:].sum():.1%} of modes 4-36",
        "Tilt, in theory": f"{tilt_px:.3g} px RMS per axis; {1 - resolved[0] / whole[0]:.0%} of "
        "its variance is finer than a pixel, and renders as blur",
    }
