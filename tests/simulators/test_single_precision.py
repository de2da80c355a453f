"""The setting of the transform and `apply`, against the exact one."""

import numpy as np
import pytest

from turbgen import P2S, Geometric, Zernike
from turbgen.augment import Draw, Turbulence
from turbgen.demo.street import Street
from turbgen.optics import convolve, field_layout
from turbgen.optics.cameras import CAMERAS
from turbgen.simulators import Chain, OneOf, Sensor

MWIR = CAMERAS["long-range-mwir"]
SCENE = Street("precision").frame(0).image[200:296, 200:328]
SIMULATORS = {
    "table 3": P2S(),
    "mwir": P2S(MWIR),
    "half pixels": P2S(MWIR.with_strength(1.234)),
    "no diffraction": P2S(MWIR, diffraction=False),
    "exposure": P2S(MWIR, exposure_s=0.02),
    "zernike": Zernike(MWIR),
}


def rng():
    return np.random.default_rng(3)


@pytest.mark.parametrize("name", SIMULATORS)
def test_the_same_air_gives_nearly_the_same_frame(name):
    simulator, pixels = SIMULATORS[name], np.float32(SCENE)
    fields = simulator.draw_fields(SCENE.shape, rng())

    exact = simulator.render(pixels, *fields).image
    quick = simulator.render(pixels, *map(np.float32, fields)).image

    assert quick.dtype == np.float32
    assert 0 < np.abs(quick - exact).max() < 0.5
    assert np.abs(exact - pixels).max() > 10


def test_a_crop_that_needs_only_tilt_moves_as_theory_says():
    simulator, stream = P2S(), rng()

    shifts = np.array([simulator(SCENE, stream, exact=False).shift_px for _ in range(100)])

    assert shifts.std() == pytest.approx(simulator.severity().tilt_px, rel=0.02)


def test_very_weak_air_keeps_its_own_tables():
    simulator = P2S(MWIR.with_strength(0.0299), diffraction=False)
    blocks = np.float32(np.kron(rng().integers(0, 2, (11, 14)) * 200 + 20, np.ones((6, 6))))
    fields = simulator.draw_fields(blocks.shape, rng())

    quick = simulator.render(blocks, *map(np.float32, fields)).image

    assert np.abs(quick - simulator.render(blocks, *fields).image).max() < 1


@pytest.mark.parametrize("camera", ["long-range-lwir", "long-range-mwir"])
@pytest.mark.parametrize("strength", [0.1, 1, 2.3, 6])
def test_pruning_adds_under_half_a_percent_to_psfs_that_it_has_not_seen(camera, strength):
    simulator = P2S(CAMERAS[camera].with_strength(strength))
    whole, pruned = simulator.psfs(), simulator.psfs(exact=False)
    modes = simulator.draw_fields((256, 256), rng())[1]
    coefficients = modes.reshape(len(modes), -1).T * strength ** (5 / 6)
    mean, wanted = simulator.mean_taps(strength), whole(coefficients)

    rendered = np.tile(mean, (len(wanted), 1))
    rendered[:, whole.window.taps_in(pruned.window)] = pruned(np.float32(coefficients))

    assert np.sqrt(np.mean((rendered - wanted) ** 2) / np.mean(mean**2)) < 0.005
    assert pruned.basis.size < whole.basis.size
    assert pruned.network.field.size <= whole.network.field.size


def test_a_clip_sees_the_same_air_in_both_settings():
    simulator = Chain([OneOf([P2S(MWIR, fps=30)]), Sensor(noise_grey=2)])
    exact, quick = (
        np.array([frame.image for frame in simulator.film([SCENE] * 3, rng(), exact=each)], int)
        for each in (True, False)
    )

    assert np.abs(quick - exact).max() == 1


@pytest.mark.parametrize("name", SIMULATORS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 130), (67, 45, 3)])
def test_a_flat_field_of_any_shape_stays_flat(name, shape):
    flat = np.full(shape, 30_000, np.uint16)

    frame = SIMULATORS[name](flat, rng(), exact=False)

    assert np.array_equal(frame.image, flat)
    assert frame.shift_px.shape == (2, *shape[:2])


@pytest.mark.parametrize("simulator", [Geometric(), P2S(MWIR)])
def test_the_transform_is_the_quick_setting_with_the_draw_s_stream(simulator):
    stream = Draw(sample=5).rng(0)
    stream.random(2)

    image = Turbulence(simulator)(SCENE, Draw(sample=5)).image

    assert np.array_equal(image, simulator(SCENE, stream, exact=False).image)


@pytest.mark.parametrize("name", ["mwir", "half pixels", "no diffraction"])
def test_a_frame_too_large_to_keep_tables_for_gets_the_same_pixels(name, monkeypatch):
    colour = np.dstack([SCENE, SCENE[::-1], SCENE[:, ::-1]])
    expected = SIMULATORS[name](colour, rng()).image
    monkeypatch.setattr("turbgen.simulators.optical.field_layout", field_layout.Layout)
    monkeypatch.setattr(field_layout, "_KEPT_BYTES", 0)
    monkeypatch.setattr(field_layout, "PIECE", 1000)
    monkeypatch.setattr(convolve, "_PIECE", 1000)
    monkeypatch.setattr(convolve, "_STRIP", 3000)
    monkeypatch.setattr(convolve, "_MOST_TOGETHER", 0)

    assert np.array_equal(SIMULATORS[name](colour, rng()).image, expected)
