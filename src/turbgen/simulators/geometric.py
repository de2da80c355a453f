"""The geometric simulator: blur, then warp by smooth noise (the study's Equations 1-3)."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from turbgen.optics import separable
from turbgen.optics.checks import check_fields, check_flags
from turbgen.optics.wander import wandering_noise
from turbgen.optics.warp import warp
from turbgen.simulators.parameters import added_parameter
from turbgen.simulators.pixels import map_planes, planes_of
from turbgen.simulators.stage import FPS_RANGE, Frame, Severity, Shot, Stage

STUDY_GAMMAS = (25.0, 50.0, 100.0, 150.0)


@dataclass(frozen=True, kw_only=True)
class Geometric(Stage):
    """Gaussian blur, then a warp by Gaussian-filtered white noise.

    As printed, the study's equations move pixels by 12.6 px RMS at γ = 100 and destroy the
    frame. The defaults are calibrated to the severity that it reports instead.

    Parameters
    ----------
    gamma
        Amplitude of the warp: γ/100 px RMS per axis.
    sigma_d_px
        σ of the filter that smooths the noise.
    sigma_b_px
        σ of the blur.
    literal
        Leave the filtered noise unscaled, as printed: γ/(2√π σ_D) px RMS.
    fps
        Frames a second of video. With None, each frame is an independent still.
    correlation_time_s
        In video, the lag at which the warp's correlation with itself has fallen to 1/e.
    """

    name: ClassVar[str] = "geometric"
    strength_name: ClassVar[str] = "gamma"

    gamma: float = 100.0
    sigma_d_px: float = 7.0
    sigma_b_px: float = math.sqrt(0.5)
    literal: bool = False
    fps: float | None = added_parameter(None, before=None)
    correlation_time_s: float = added_parameter(0.05, before=0.05)

    def __post_init__(self) -> None:
        check_fields(self, gamma=(0, 1e6), sigma_d_px=(1, 1e4), sigma_b_px=(0, 100))
        check_fields(self, correlation_time_s=(1e-6, 1e4))
        check_flags(self, "literal")
        if self.fps is not None:
            check_fields(self, fps=FPS_RANGE)

    @property
    def strength(self) -> float:
        return self.gamma

    @property
    def rms_px_per_gamma(self) -> float:
        return separable.filtered_noise_rms(self.sigma_d_px) if self.literal else 0.01

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        shape, sigma_px = (pixels.shape[0], pixels.shape[1]), self.sigma_d_px
        samples = (2, *separable.noise_shape(shape, sigma_px))
        if self.fps is None:
            white = shot.rng.standard_normal(samples, np.float32)
        else:
            time = shot.number / self.fps / self.correlation_time_s
            white = wandering_noise(int(shot.clip_rng.integers(2**63)), time, samples)
        # One allocation. The C library hands several smaller ones back to the system after each
        # frame, and faulting them in again takes longer than rendering.
        block = np.empty((3 + len(planes_of(pixels)), *shape), pixels.dtype)
        shift_px, blurred, warped = np.ndarray((2, *shape), np.float32, block), block[2], block[3:]
        separable.smooth_noise(white, shape, sigma_px, self.severity().tilt_px, shift_px)

        def render(planes: NDArray) -> NDArray:
            for plane, out in zip(planes, warped, strict=True):
                warp(separable.gaussian_blur(plane, self.sigma_b_px, blurred), shift_px, out)
            return warped

        return Frame(map_planes(pixels, render), shift_px, self.gamma)

    def with_strength(self, strength: float) -> "Geometric":
        return replace(self, gamma=strength)

    def filmed_at(self, fps: float | None) -> Self:
        return replace(self, fps=fps)

    def severity(self) -> Severity:
        return Severity(self.gamma * self.rms_px_per_gamma, self.sigma_b_px)

    def notes(self) -> list[str]:
        # The field's slope is RMS / (√2 σ) per axis; near 1 the warp folds over itself.
        tilt_px = self.severity().tilt_px
        if tilt_px < 0.5 * self.sigma_d_px:
            return []
        return [
            f"Shifts of {tilt_px:.1f} px RMS at σ_D = {self.sigma_d_px:.3g} px fold the image "
            "over itself: small objects will be torn apart."
        ]


AS_PRINTED = Geometric(literal=True, sigma_d_px=math.sqrt(5))
