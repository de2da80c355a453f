"""Plain Gaussian blur: the control for any claim that turbulence itself matters."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from numpy.typing import NDArray

from turbgen.optics.checks import check_fields
from turbgen.optics.separable import gaussian_blur
from turbgen.simulators.parameters import added_parameter
from turbgen.simulators.pixels import map_planes
from turbgen.simulators.stage import FPS_RANGE, Frame, Severity, Shot, Stage


@dataclass(frozen=True, kw_only=True)
class Blur(Stage):
    """The same Gaussian blur everywhere, and no motion. Its strength is ``sigma_px``."""

    name: ClassVar[str] = "blur"
    strength_name: ClassVar[str] = "σ"

    sigma_px: float = 1.0
    fps: float | None = added_parameter(None, before=None)
    """If set, a range of strengths is drawn once for a clip."""

    def __post_init__(self) -> None:
        check_fields(self, sigma_px=(0, 100))
        if self.fps is not None:
            check_fields(self, fps=FPS_RANGE)

    @property
    def strength(self) -> float:
        return self.sigma_px

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        def render(planes: NDArray) -> list[NDArray]:
            return [gaussian_blur(plane, self.sigma_px) for plane in planes]

        return Frame(map_planes(pixels, render))

    def with_strength(self, strength: float) -> "Blur":
        return replace(self, sigma_px=strength)

    def filmed_at(self, fps: float | None) -> Self:
        return replace(self, fps=fps)

    def severity(self) -> Severity:
        return Severity(blur_px=self.sigma_px)
