import math
from dataclasses import replace

import numpy as np
import pytest

from turbgen import Optics, TurbgenError
from turbgen.optics import limits
from turbgen.optics.cameras import CAMERAS, TABLE_2, TABLE_3

CAMERA = {"aperture_m": 0.1, "wavelength_m": 1e-6, "range_m": 2000}
K = 2 * math.pi / 1e-6


def test_a_uniform_path_has_the_textbook_figures():
    optics = Optics(**CAMERA, cn2=1e-14)

    assert optics.fried_m == pytest.approx(3.02 * (K**2 * 2000 * 1e-14) ** -0.6, rel=2e-3)
    assert optics.isoplanatic_angle_rad == pytest.approx(0.314 * optics.fried_m / 2000, rel=2e-3)
    rytov = 0.124 * K ** (7 / 6) * 2000 ** (11 / 6) * 1e-14
    assert optics.log_amplitude_variance == pytest.approx(rytov, rel=2e-3)


def test_air_near_the_camera_blurs_most_and_varies_least_across_the_frame():
    near, far = (Optics(**CAMERA, cn2=slabs) for slabs in ([1e-14, 0], [0, 1e-14]))

    assert (near.strength / far.strength) ** (5 / 3) == pytest.approx(2 ** (8 / 3) - 1)
    assert near.isoplanatic_angle_rad > far.isoplanatic_angle_rad


def test_the_three_ways_to_give_strength_agree():
    optics = Optics(**CAMERA, cn2=np.array([3e-14, 1e-14]))
    by_r0 = Optics(**CAMERA, r0_m=optics.fried_m, profile=[3, 1])

    for same in (by_r0, optics.with_strength(optics.strength)):
        assert same.peak_cn2 == pytest.approx(3e-14, rel=1e-9, abs=0)
        assert same.path_profile == pytest.approx(optics.path_profile)


def test_pixels_are_nyquist_unless_they_have_a_pitch():
    assert TABLE_3.diffraction_px == 2
    assert CAMERAS["flir-tau2"].diffraction_px == pytest.approx(10.5e-6 / 0.029 * 0.013 / 17e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "exactly one of"),
        ({"cn2": 1e-14, "r0_m": 0.1}, "not cn2 and r0_m"),
        ({"cn2": -1e-14}, "cn2 must be"),
        ({"cn2": []}, "1 to 1000 values"),
        ({"r0_m": math.nan}, "r0_m must be"),
        ({"r0_m": 0.1, "wavelength_m": 10.5}, "wavelength_m must be"),
        ({"r0_m": 0.1, "pixel_pitch_m": 1e-5}, "needs a focal length"),
        ({"r0_m": 0.1, "profile": [0, 0]}, "above zero"),
    ],
)
def test_bad_optics_are_named(changes, message):
    with pytest.raises(TurbgenError, match=message):
        Optics(**CAMERA | changes)


@pytest.mark.parametrize(
    ("optics", "words"),
    [
        (TABLE_2, "negligible"),
        (TABLE_3, "scintillate"),
        (replace(TABLE_3, r0_m=0.28), "Fresnel"),
        (Optics(aperture_m=1, wavelength_m=1e-6, range_m=100, d_over_r0=12), "speckle"),
    ],
)
def test_optics_outside_the_model_get_one_note(optics, words):
    (note,) = limits.notes(optics)
    assert words in note


@pytest.mark.parametrize(
    ("aperture_m", "range_m", "noted"),
    [
        (0.2, 6400, False),
        (0.2, 11600, True),
        (0.1, 3000, False),
        (0.1, 6400, True),
        (0.05, 3000, False),
        (0.05, 6400, True),
    ],
)
def test_only_paths_where_wave_propagation_differs_much_get_a_note(aperture_m, range_m, noted):
    optics = replace(CAMERAS["long-range-mwir"], aperture_m=aperture_m, range_m=range_m)
    assert bool(limits.notes(optics)) == noted


def test_the_long_range_presets_are_inside_the_model():
    assert [limits.notes(CAMERAS[name]) for name in CAMERAS if "long-range" in name] == [[]] * 3
