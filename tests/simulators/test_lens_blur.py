"""The camera's own blur is in the result once."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from tiny_sources import fail, pixels, succeed, write_image

from turbgen import P2S, Chain, Optics, Range, TurbgenError, Zernike
from turbgen.optics.cameras import CAMERAS, STAND_IN

OWN = {"aperture_m": 0.15, "wavelength_m": 4e-6, "range_m": 3000, "d_over_r0": 0}
OWN_OPTIONS = [word for key, value in OWN.items() for word in (f"--{key.replace('_', '-')}", value)]


@pytest.fixture
def apply(tmp_path):
    write_image(tmp_path / "in.png", pixels(0))
    return "apply", tmp_path / "in.png", "-o", tmp_path / "out.png", "--no-sensor", "--overwrite"


def is_unchanged(tmp_path):
    return np.array_equal(cv2.imread(str(tmp_path / "out.png"), 0), pixels(0))


@pytest.mark.parametrize("camera", [OWN_OPTIONS, ["--preset", "long-range-mwir", "--cn2", 0]])
def test_a_camera_s_recipe_asks_whether_it_took_the_frames(camera, apply, tmp_path):
    (recipe := tmp_path / "camera.json").write_text(succeed("describe", *camera, "--json"))

    assert "--no-diffraction" in fail(*apply, "--recipe", recipe)
    succeed(*apply, "--recipe", recipe, "--no-diffraction")
    assert is_unchanged(tmp_path)
    succeed(*apply, "--recipe", recipe, "--diffraction")
    assert not is_unchanged(tmp_path)


def test_own_optics_ask_too_unless_the_frames_are_said_to_be_another_camera_s(apply, tmp_path):
    assert "--no-diffraction" in fail(*apply, *OWN_OPTIONS)
    with pytest.raises(TurbgenError, match="set diffraction"):
        P2S(Optics(**OWN))
    succeed(*apply, *OWN_OPTIONS, "--source-m-per-px", 0.04)
    assert not is_unchanged(tmp_path)


def test_a_stand_in_lens_adds_no_blur(apply, tmp_path):
    optics = Zernike(STAND_IN.with_strength(0)).recipe()["optics"]
    (tmp_path / "fitted.json").write_text(json.dumps({"name": "zernike", "optics": optics}))
    succeed(*apply, "--recipe", tmp_path / "fitted.json")
    assert is_unchanged(tmp_path)


@pytest.mark.parametrize("times", [1, 1.5, 3])
@pytest.mark.parametrize("cycles_per_px", [0.1, 0.25])
def test_own_frames_from_farther_away_have_the_contrast_of_one_lens(times, cycles_per_px):
    optics = CAMERAS["long-range-mwir"].with_strength(0)

    def airy(frequency):
        angle = np.arccos(frequency * optics.diffraction_px)
        return (2 * angle - np.sin(2 * angle)) / np.pi

    in_source = cycles_per_px / times
    taken = airy(in_source) * np.tile(np.sin(2 * np.pi * in_source * np.arange(1200)), (60, 1))
    own = replace(Zernike(optics), diffraction=False)
    image = Chain([Range(source_range_m=1, range_m=times), own])(
        taken, np.random.default_rng(0)
    ).image

    assert 2**0.5 * image[30, 500:700].std() == pytest.approx(airy(cycles_per_px), abs=0.015)


def test_the_answer_reaches_the_lenses_of_a_mixture(apply, tmp_path):
    mixture = {"name": "one-of", "options": [{"name": "zernike", "optics": OWN}]}
    (recipe := tmp_path / "mixture.json").write_text(json.dumps(mixture))
    assert "--no-diffraction" in fail(*apply[:4], "--recipe", recipe)
    succeed(*apply[:4], "--recipe", recipe, "--no-diffraction")
    assert is_unchanged(tmp_path)


def test_a_preview_of_the_demo_scene_does_not_ask(tmp_path):
    succeed("preview", "--sim", "p2s", *OWN_OPTIONS, "-o", tmp_path / "preview.png")
