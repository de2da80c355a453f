"""The optical model that the Zernike and P2S simulators share."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics import limits
from turbgen.optics.cameras import LONG_RANGE, STAND_IN, TABLE_2, has_lens_of
from turbgen.optics.checks import check_fields, check_flags
from turbgen.optics.field_layout import common_shape, field_layout
from turbgen.optics.fields import Geometry
from turbgen.optics.flattening import flattening_gain
from turbgen.optics.modes import HIGHER_MODES, TILTS, mode_covariance
from turbgen.optics.psf import Psfs, psf_from_otf
from turbgen.optics.spectrum import path_spectrum
from turbgen.optics.system import Optics, Profile
from turbgen.optics.tilt import spline_gain
from turbgen.optics.transfer import (
    NU,
    gaussian_width_px,
    mean_transfer,
)
from turbgen.optics.wind import moving_air
from turbgen.simulators.optical_blur import OpticalBlur, blur_for
from turbgen.simulators.parameters import added_parameter
from turbgen.simulators.pixels import map_planes
from turbgen.simulators.stage import FIRST_RENDERING, FPS_RANGE, Frame, Severity, Shot, Stage

COARSEST_GRID_PX = 64
_TILT_ONLY_GRID_PX = 16
# A coarser grid is taken while it turns no more than this share of modes 4-36 into fixed blur.
_GRID_LOSS = 0.05
# Tilt moves light on half pixels, which is slower, if whole ones would err by more in the OTF.
_WHOLE_PIXEL_ERROR = 0.015


class UnknownBlurError(TurbgenError):
    """Only the user knows whether the frames hold the lens's blur."""


@dataclass(frozen=True)
class OpticalSimulator(Stage):
    """Tilt, then blur by scattering, from Zernike coefficients that vary over the frame.

    Each PSF is taken as the mean PSF plus a deviation. The mean, and the blur of everything that
    the grids cannot resolve, are applied whole as OTFs; only the deviations are scattered.

    Parameters
    ----------
    optics
        The camera and the turbulence.
    grid_px
        Spacing of the nodes that get a PSF of their own. By default it follows from the
        correlation length of the higher modes.
    diffraction
        True if the frames are sharp, and need the blur of the aperture itself. False if this camera
        took them, so that they hold it: still air then changes nothing, and a shrunken scene gets
        what it has lost. It must be given for a lens that exists.
    sharp_shifts
        Keep the finest detail when light moves by part of a pixel. It matters, and is written in
        a recipe, only if such detail passes: with undersampled pixels, or without diffraction.
    fps
        Frames a second of video. With None, each frame is an independent still.
    wind_m_s, wind_direction_deg
        The wind across the line of sight, and where it blows to: 0 is right, and 90 is up.
    exposure_s
        How long the shutter is open. What changes in that time becomes blur.
    """

    strength_name: ClassVar[str] = "D/r0"
    finest_grid_px: ClassVar[int]

    optics: Optics
    _: KW_ONLY
    grid_px: int | None = None
    diffraction: bool | None = added_parameter(None, before=True)
    sharp_shifts: bool = added_parameter(True, before=False)
    fps: float | None = added_parameter(None, before=None)
    wind_m_s: float = added_parameter(2.0, before=2.0)
    wind_direction_deg: float = added_parameter(0.0, before=0.0)
    exposure_s: float = added_parameter(0.0, before=0.0)

    def __post_init__(self) -> None:
        if not isinstance(self.optics, Optics):
            raise TurbgenError(f"optics must be a turbgen.Optics, not {self.optics!r}.")
        grid = self.grid_px
        if grid is not None and (type(grid) is not int or not 1 <= grid <= COARSEST_GRID_PX):
            raise TurbgenError(f"grid_px must be a whole number from 1 to 64, not {grid!r}.")
        limits.check(self.optics)
        if self.diffraction is None:
            object.__setattr__(self, "diffraction", diffraction_for(self.optics, *LONG_RANGE))
        check_flags(self, "diffraction", "sharp_shifts")
        check_fields(self, wind_m_s=(0, 1e3), wind_direction_deg=(-360, 360), exposure_s=(0, 1e6))
        if self.fps is not None:
            check_fields(self, fps=FPS_RANGE)
            if self.exposure_s * self.fps > 1.02:
                raise TurbgenError(
                    f"An exposure of {self.exposure_s:g} s is longer than a frame lasts at "
                    f"{self.fps:g} frames a second. Give at most {1 / self.fps:.3g} s."
                )
        if not self._passes_finest_detail:
            object.__setattr__(self, "sharp_shifts", True)

    @property
    @abstractmethod
    def pupil_samples(self) -> int: ...

    @abstractmethod
    def psfs(self, exact: bool = True) -> Psfs: ...

    @property
    def strength(self) -> float:
        return self.optics.strength

    @cached_property
    def geometry(self) -> Geometry:
        optics = self.optics
        # Oversampled pixels need no more nodes for each PSF width than Nyquist ones.
        finest = self.finest_grid_px << max(0, int(math.log2(optics.diffraction_px / 2) + 1e-6))
        profile, scale = optics.path_profile, optics.apertures_per_px
        return Geometry(
            profile,
            scale,
            self.grid_px or _grid_px(profile, scale, finest),
            outer_scale=(optics.outer_scale_m or math.inf) / optics.aperture_m,
            smear=self._travel(self.exposure_s),
        )

    @property
    def samples_per_px(self) -> int:
        """Along each side of a pixel, in the grid on which tilt moves the light."""
        if not (self.sharp_shifts and self._passes_finest_detail):
            return 1
        return 2 if _whole_pixel_error(self) > _WHOLE_PIXEL_ERROR else 1

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        shape, rng = (pixels.shape[0], pixels.shape[1]), shot.clip_rng if self.fps else shot.rng
        blur = blur_for(self, self.strength, shot.exact)
        is_shrunken = shot.scale < 1 and shot.rendering > FIRST_RENDERING
        if is_shrunken and not self.diffraction and not has_lens_of(self.optics, STAND_IN):
            pixels = map_planes(pixels, lambda planes: blur.diffracted_again(planes, shot.scale))
        tilt_rad, modes_rad = self.draw_fields(shape, rng, shot.number, shot.exact, blur.psfs_vary)
        shift_px = self.shift_px(tilt_rad, self.strength)
        del tilt_rad  # As large as four planes.
        return self._render(pixels, shift_px, modes_rad, blur, self.strength)

    def draw_fields(
        self,
        shape: tuple[int, int],
        rng: np.random.Generator,
        number: int = 0,
        exact: bool = True,
        with_modes: bool = True,
    ) -> tuple[NDArray, NDArray]:
        """Coefficients at D/r0 = 1: tilt (2, H, W), and modes 4-36 (33, *nodes).

        In video, ``rng`` starts alike for each frame of a clip, and ``number`` is the frame's.
        Unless ``exact``, they are in single precision, and so is what is rendered with them.
        """
        from scipy import fft  # Slow to import, and geometric needs no SciPy.

        geometry = self.geometry
        laid_out = geometry
        if not (exact or with_modes):  # Frames are padded to whole cells, which tilt does not need.
            laid_out = replace(geometry, grid_px=min(geometry.grid_px, _TILT_ONLY_GRID_PX))
        layout = field_layout(laid_out, shape if exact else common_shape(shape), exact)
        if self.fps or geometry.smear:
            air = moving_air(layout, self.wind_direction_deg, int(rng.integers(2**63)))
            noise = air.noise(self._travel(number / self.fps if self.fps else 0))
        else:
            noise = layout.still_noise(rng)
        tilt_rad = layout.sampler.tilt(noise, fft)[:, : shape[0], : shape[1]]
        rows, columns = geometry.node_shape(shape)
        if not with_modes:
            return tilt_rad, np.zeros((HIGHER_MODES, rows, columns), tilt_rad.dtype)
        return tilt_rad, layout.sampler.modes(noise, fft)[:, :rows, :columns]

    def render(
        self, pixels: NDArray, tilt_rad: NDArray, modes_rad: NDArray, strength: float | None = None
    ) -> Frame:
        """Render floats with fields from :meth:`draw_fields`, at this or a lower ``strength``."""
        strength = self.strength if strength is None else strength
        blur = blur_for(self, strength, exact=modes_rad.dtype == np.float64)
        return self._render(pixels, self.shift_px(tilt_rad, strength), modes_rad, blur, strength)

    def _render(
        self,
        pixels: NDArray,
        shift_px: NDArray,
        modes_rad: NDArray,
        blur: OpticalBlur,
        strength: float,
    ) -> Frame:
        if not strength and not self.diffraction:
            return Frame(pixels, shift_px, strength, by_source=True)

        def render(planes: NDArray) -> NDArray:
            if not self.diffraction:
                # Leaving diffraction out after the tilt would let the image of ones reach zero.
                planes, rest = blur.scene_and_rest(planes)
            ones = np.broadcast_to(planes.dtype.type(1), planes.shape[1:])
            light = blur.spread([*planes, ones], shift_px, modes_rad)
            if not self.diffraction:
                light[:-1] += blur.spread_without_diffraction(rest, shift_px)
            # Dividing by the image of ones keeps a flat field flat.
            return light[:-1] / light[-1]

        return Frame(map_planes(pixels, render), shift_px, strength, by_source=True)

    def shift_px(self, tilt_rad: NDArray, strength: float) -> NDArray[np.float32]:
        scale = strength ** (5 / 6) * self.optics.shift_px_per_rad
        return np.multiply(tilt_rad, scale, out=np.empty(tilt_rad.shape, np.float32))

    def mean_taps(self, strength: float, exact: bool = True) -> NDArray:
        """The mean of :meth:`psfs` in theory."""
        otf = mean_transfer(self.geometry).psf_otf(strength)
        return self.psfs(exact).window(psf_from_otf(otf, self.pupil_samples))

    def sharpening(self, frequency: NDArray, strength: float) -> NDArray:
        """Undoes the renderer's own mean blur along one axis, at cycles per pixel."""
        gain = spline_gain(frequency, self._tilt_px(strength), self.samples_per_px)
        if self.samples_per_px > 1:
            optics, otf = self.optics, self._blur_otf(strength, diffraction=True)
            amplitude_px = strength ** (5 / 6) * optics.shift_px_per_rad
            gain *= flattening_gain(
                frequency, self.geometry, amplitude_px, otf, optics.diffraction_px
            )
        return 1 / gain

    def with_strength(self, strength: float) -> Self:
        return replace(self, optics=self.optics.with_strength(strength))

    def filmed_at(self, fps: float | None) -> Self:
        return replace(self, fps=fps)

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe()
        if not self._passes_finest_detail:
            del recipe["sharp_shifts"]
        return recipe

    def severity(self) -> Severity:
        otf = self._blur_otf(self.strength, self.diffraction)
        blur_px = gaussian_width_px(otf, self.optics.diffraction_px)
        return Severity(self._tilt_px(self.strength), blur_px)

    def notes(self) -> list[str]:
        # A stand-in's path is made up, so its limits say nothing of the user's.
        return [] if has_lens_of(self.optics, STAND_IN) else limits.notes(self.optics)

    def sizing_strength(self, in_octave: int = 2) -> float:
        """D/r0, rounded up to so many steps in an octave, so that nearby ones share a set-up."""
        return 2 ** (math.ceil(in_octave * math.log2(max(self.strength, 0.25)) - 1e-6) / in_octave)

    @property
    def _passes_finest_detail(self) -> bool:
        return self.optics.diffraction_px < 2 or not self.diffraction

    def _blur_otf(self, strength: float, diffraction: bool | None) -> NDArray:
        transfer = mean_transfer(self.geometry)
        return transfer.psf_otf(strength, bool(diffraction)) * transfer.unresolved_otf(strength)

    def _travel(self, time_s: float) -> float:
        """How far the air moves, in pupil diameters."""
        return self.wind_m_s * time_s / self.optics.aperture_m

    def _tilt_px(self, strength: float) -> float:
        variance = self.geometry.resolved_covariance()[0, 0] * strength ** (5 / 3)
        return math.sqrt(variance) * self.optics.shift_px_per_rad


def diffraction_for(optics: Optics, *imaginary: Optics) -> bool:
    """For a user who does not say. No frames were taken with an imaginary lens, or the study's."""
    if has_lens_of(optics, STAND_IN):
        return False
    if has_lens_of(optics, TABLE_2, *imaginary):
        return True
    raise UnknownBlurError(
        "Did this camera take the frames? If so they hold its lens's blur already: give "
        "--no-diffraction. If they are sharp frames from elsewhere, give --diffraction to add it. "
        "In Python or a recipe, set diffraction to false or true."
    )


@lru_cache(maxsize=32)
def _whole_pixel_error(simulator: OpticalSimulator) -> float:
    """The most contrast that a short exposure loses if tilt moves light on whole pixels.

    Detail near the Nyquist frequency then mixes with its alias, which moves the other way.
    Sharpening can mend the mean of many frames, or single ones, but not both.
    """
    frequency, tilt_px = np.linspace(0, 0.5, 51), simulator._tilt_px(simulator.strength)
    kept = spline_gain(frequency, tilt_px, short=True) / spline_gain(frequency, tilt_px)
    table = simulator._blur_otf(simulator.strength, simulator.diffraction)
    otf = np.interp(frequency * simulator.optics.diffraction_px, NU, table)
    return float(np.max(otf * np.abs(1 - kept)))


@lru_cache(maxsize=32)
def _grid_px(profile: Profile, apertures_per_px: float, finest_px: int) -> int:
    def higher_variance(grid_px: float) -> float:
        orders = path_spectrum(profile).below(0.5 / grid_px / apertures_per_px)
        return float(np.trace(mode_covariance(orders)[TILTS:, TILTS:]))

    enough = higher_variance(finest_px) - _GRID_LOSS * higher_variance(1e-9)
    grid_px = COARSEST_GRID_PX
    while grid_px > finest_px and higher_variance(grid_px) < enough:
        grid_px //= 2
    return grid_px
