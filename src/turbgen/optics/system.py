"""The camera and the air in front of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.optics.checks import check_fields, checked

Profile = tuple[float, ...]

_MOST_SLABS = 1000
_STRONGEST_CN2 = 1e-8


@dataclass(frozen=True, kw_only=True)
class Optics:
    """A circular aperture that looks through turbulence at an object.

    Parameters
    ----------
    aperture_m, wavelength_m, range_m
        Pupil diameter, wavelength, and distance to the object.
    cn2, r0_m, d_over_r0
        The strength; give one. ``cn2``, in m^(-2/3), is a constant or a path profile: the values
        of equally thick slabs, from the camera to the object. ``r0_m`` is the spherical-wave
        Fried parameter.
    profile
        Relative Cn² of such slabs, for use with ``r0_m`` or ``d_over_r0``. Uniform by default.
    focal_length_m, pixel_pitch_m
        A pixel spans pitch / focal length. Without a pitch it is Nyquist, λ/2D.
    outer_scale_m
        The size of the largest eddies (von Kármán's L0), which bounds the motion of whole frames.
        Infinite by default. The strength is that of the same Cn² with no such bound.
    """

    aperture_m: float
    wavelength_m: float
    range_m: float
    cn2: float | Sequence[float] | None = None
    r0_m: float | None = None
    d_over_r0: float | None = None
    profile: Sequence[float] | None = None
    focal_length_m: float | None = None
    pixel_pitch_m: float | None = None
    outer_scale_m: float | None = None

    def __post_init__(self) -> None:
        check_fields(self, aperture_m=(1e-4, 50), wavelength_m=(1e-7, 1e-3), range_m=(1e-3, 1e6))
        optional = {
            "r0_m": (1e-5, 1e6),
            "d_over_r0": (0, 1e3),
            "focal_length_m": (1e-4, 1e3),
            "pixel_pitch_m": (1e-7, 1e-3),
            "outer_scale_m": (1e-2, 1e4),
        }
        check_fields(self, **{k: v for k, v in optional.items() if getattr(self, k) is not None})
        given = [name for name in ("cn2", "r0_m", "d_over_r0") if getattr(self, name) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise TurbgenError(f"Give exactly one of cn2, r0_m and d_over_r0, not {found}.")
        if self.pixel_pitch_m is not None and self.focal_length_m is None:
            raise TurbgenError("A pixel pitch needs a focal length, to give the pixel's angle.")
        if self.cn2 is not None:
            if self.profile is not None:
                raise TurbgenError("With cn2, give the profile as a list of cn2 values.")
            slabs = _slabs("cn2", self.cn2, _STRONGEST_CN2)
            object.__setattr__(self, "cn2", slabs if len(slabs) > 1 else slabs[0])
        if self.profile is not None:
            object.__setattr__(self, "profile", _slabs("profile", self.profile, 1e30))
            if not any(self.profile):
                raise TurbgenError("A profile needs at least one slab above zero.")

    @property
    def path_profile(self) -> Profile:
        """Relative Cn² from the camera to the object, with its peak at 1."""
        slabs = self.profile or self.cn2
        if not isinstance(slabs, Sequence) or not (peak := max(slabs)):
            return (1.0,)
        return tuple(slab / peak for slab in slabs)

    @cached_property
    def strength(self) -> float:
        """D/r0."""
        if self.d_over_r0 is not None:
            return self.d_over_r0
        if self.r0_m is not None:
            return self.aperture_m / self.r0_m
        peak_cn2 = float(np.max(np.asarray(self.cn2)))
        return self.aperture_m * (self._coherence_per_cn2 * peak_cn2) ** (3 / 5)

    @property
    def fried_m(self) -> float:
        """r0, however the strength was given."""
        return self.aperture_m / self.strength if self.strength else math.inf

    @property
    def peak_cn2(self) -> float:
        """Cn² of the strongest slab, however the strength was given."""
        return self.fried_m ** (-5 / 3) / self._coherence_per_cn2

    @property
    def isoplanatic_angle_rad(self) -> float:
        """The angle between two objects whose wavefronts differ by 1 rad RMS."""
        moment = self.peak_cn2 * self._path_mean(5 / 3, 0) * self.range_m ** (8 / 3)
        return (2.914 * self._wavenumber**2 * moment) ** (-3 / 5) if moment else math.inf

    @property
    def log_amplitude_variance(self) -> float:
        """Rytov's estimate of the scintillation of a point source."""
        moment = self.peak_cn2 * self._path_mean(5 / 6, 5 / 6) * self.range_m ** (11 / 6)
        return 0.563 * self._wavenumber ** (7 / 6) * moment

    @property
    def fresnel_length_m(self) -> float:
        return math.sqrt(self.wavelength_m * self.range_m)

    @property
    def pixel_angle_rad(self) -> float:
        if self.pixel_pitch_m is None or self.focal_length_m is None:
            return self.wavelength_m / (2 * self.aperture_m)
        return self.pixel_pitch_m / self.focal_length_m

    @property
    def diffraction_px(self) -> float:
        """λ/D in pixels: 2 at Nyquist, less when undersampled."""
        if self.pixel_pitch_m is None:
            return 2.0
        return self.wavelength_m / self.aperture_m / self.pixel_angle_rad

    @property
    def apertures_per_px(self) -> float:
        """Width of a pixel on the object, in pupil diameters."""
        return self.range_m * self.pixel_angle_rad / self.aperture_m

    @property
    def shift_px_per_rad(self) -> float:
        """Image motion for a unit Zernike tilt coefficient."""
        return 2 / math.pi * self.diffraction_px

    def with_strength(self, d_over_r0: float) -> "Optics":
        """The same camera and shape of profile at another D/r0."""
        profile = self.path_profile if len(self.path_profile) > 1 else None
        return replace(self, cn2=None, r0_m=None, d_over_r0=d_over_r0, profile=profile)

    @property
    def _wavenumber(self) -> float:
        return 2 * math.pi / self.wavelength_m

    @property
    def _coherence_per_cn2(self) -> float:
        return 0.423 * self._wavenumber**2 * self.range_m * self._path_mean(0, 5 / 3)

    def _path_mean(self, far: float, near: float) -> float:
        """Integral of profile(u) u^far (1 - u)^near, with u = 0 at the camera."""
        from scipy.special import beta, betainc  # Slow to import, and geometric needs no SciPy.

        edges = betainc(far + 1, near + 1, np.linspace(0, 1, len(self.path_profile) + 1))
        return float(beta(far + 1, near + 1) * np.sum(np.diff(edges) * self.path_profile))


def _slabs(name: str, values: object, highest: float) -> Profile:
    slabs = list(values) if isinstance(values, list | tuple | np.ndarray) else [values]
    if not 1 <= len(slabs) <= _MOST_SLABS:
        raise TurbgenError(f"{name} needs 1 to {_MOST_SLABS} values, not {len(slabs)}.")
    return tuple(checked(name, slab, 0, highest) for slab in slabs)
