"""The geometric simulator: blur, then warp by smooth noise (the study's Equations 1-3)."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics import separable
from turbgen.optics.checks import check_fields
from turbgen.optics.warp import warp
from turbgen.simulators.base import Frame, Severity, frame_shape, render_planes, working_type

STUDY_GAMMAS = (25.0, 50.0, 100.0, 150.0)


@dataclass(frozen=True, kw_only=True)
class Geometric:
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
    """

    name: ClassVar[str] = "geometric"
    revision: ClassVar[int] = 1

    gamma: float = 100.0
    sigma_d_px: float = 7.0
    sigma_b_px: float = math.sqrt(0.5)
    literal: bool = False

    def __post_init__(self) -> None:
        check_fields(self, gamma=(0, 1e6), sigma_d_px=(1, 1e4), sigma_b_px=(0, 100))
        if not isinstance(self.literal, bool):
            raise TurbgenError(f"literal must be true or false, not {self.literal!r}.")

    @property
    def strength(self) -> float:
        return self.gamma

    @property
    def rms_px_per_gamma(self) -> float:
        return separable.filtered_noise_rms(self.sigma_d_px) if self.literal else 0.01

    def __call__(self, image: NDArray, rng: np.random.Generator) -> Frame:
        shape = frame_shape(image)
        white = rng.standard_normal((2, *separable.noise_shape(shape, self.sigma_d_px)), np.float32)
        shift_px = separable.smooth_noise(white, shape, self.sigma_d_px, self.severity().tilt_px)

        def render(planes: list[NDArray]) -> Iterator[NDArray]:
            for plane in planes:
                blurred = separable.gaussian_blur(plane, self.sigma_b_px, working_type(image))
                yield warp(blurred, shift_px)

        return Frame(render_planes(image, render), shift_px, self.gamma)

    def with_strength(self, strength: float) -> "Geometric":
        return replace(self, gamma=strength)

    def recipe(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}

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
