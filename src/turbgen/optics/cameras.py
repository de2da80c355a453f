"""Named optics: the study's two tables, and typical cameras."""

from dataclasses import replace

from turbgen.optics.system import Optics

TABLE_2 = Optics(
    aperture_m=0.029, wavelength_m=10.5e-6, range_m=2000, cn2=1e-15, focal_length_m=0.013
)
TABLE_3 = Optics(
    aperture_m=0.029, wavelength_m=10.5e-6, range_m=4000, r0_m=0.0145, focal_length_m=0.013
)
# As printed, Table 2 has no turbulence to speak of. This costs a detector what the study's set did.
ZERNIKE_DEFAULT = replace(TABLE_2, cn2=None, r0_m=TABLE_2.aperture_m)

CAMERAS = {
    "table2": TABLE_2,
    "table3": TABLE_3,
    "flir-tau2": replace(TABLE_3, pixel_pitch_m=17e-6),
    "long-range-lwir": Optics(
        aperture_m=0.25,
        wavelength_m=10e-6,
        range_m=2000,
        cn2=2e-13,
        focal_length_m=0.4,
        pixel_pitch_m=12e-6,
    ),
    "long-range-mwir": Optics(
        aperture_m=0.2,
        wavelength_m=4e-6,
        range_m=3000,
        cn2=5e-14,
        focal_length_m=0.9,
        pixel_pitch_m=10e-6,
    ),
    "long-range-visible": Optics(
        aperture_m=0.1,
        wavelength_m=0.55e-6,
        range_m=1000,
        cn2=1e-14,
        focal_length_m=1.5,
        pixel_pitch_m=3.45e-6,
    ),
}
LONG_RANGE = tuple(optics for name, optics in CAMERAS.items() if name.startswith("long-range"))
"""Typical of their bands, and no maker's product."""

STAND_IN = Optics(aperture_m=0.03, wavelength_m=0.55e-6, range_m=1000, d_over_r0=1)
"""For unknown optics. With its range free, it can move pixels as any camera would."""


def has_lens_of(optics: Optics, *others: Optics) -> bool:
    def lens(each: Optics) -> tuple[float, float, float]:
        return each.aperture_m, each.wavelength_m, each.pixel_angle_rad

    return lens(optics) in map(lens, others)
