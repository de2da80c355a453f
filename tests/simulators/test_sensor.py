import json
import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
from doc_examples import python_example

from turbgen import P2S, Blur, Chain, Geometric, Range, Sensor, TurbgenError
from turbgen.simulators import simulator_from_recipe

SHAPE = (256, 320)
BLURRED = Chain([Blur(sigma_px=2), Sensor()])


def rng(seed=0):
    return np.random.default_rng(seed)


def noisy(scene, rms, dtype=np.uint8):
    values = scene + rms * rng(1).standard_normal(np.shape(scene) or SHAPE)
    return (values.round() if np.dtype(dtype).kind == "u" else values).astype(dtype)


@pytest.mark.parametrize("simulator", [Blur(sigma_px=0.5), Blur(sigma_px=3), Geometric(), P2S()])
def test_the_noise_beside_a_busy_scene_is_the_source_s_again(simulator):
    scene = np.full(SHAPE, 120.0)
    scene[:, 160:] += 160 * cv2.GaussianBlur(rng(2).standard_normal((256, 160)), (0, 0), 2)

    image = Chain([simulator, Sensor()])(noisy(scene, 4), rng()).image

    assert image[:, :130].std() == pytest.approx(4, rel=0.06)


@pytest.mark.parametrize(
    ("level", "rms", "dtype"),
    [(100, 1, "u1"), (7000, 12, "u2"), (0.5, 0.01, "f4"), (3e-6, 2e-8, "f8")],
)
def test_every_kind_of_pixel_gets_its_noise_back(level, rms, dtype):
    source = noisy(level, rms, dtype)
    image = BLURRED(source, rng()).image
    assert image.dtype == source.dtype
    assert image.std() == pytest.approx(source.std(), rel=0.05)


def test_noise_that_is_not_white_keeps_its_correlation_along_each_axis():
    white = 6 * rng().standard_normal((257, 321))
    streaks = white[1:] + white[:-1]
    source = (streaks[:, 1:] - 0.5 * streaks[:, :-1]).astype(np.float32)

    image = BLURRED(source, rng(1)).image

    assert np.mean(image[1:] * image[:-1]) / image.var() == pytest.approx(0.5, abs=0.08)
    assert np.mean(image[:, 1:] * image[:, :-1]) / image.var() == pytest.approx(-0.4, abs=0.08)


def test_a_noisier_dark_sky_stays_noisier():
    sky = np.arange(256)[:, None] < 128
    image = BLURRED(
        noisy(np.where(sky, 50, 200) + np.zeros(SHAPE), np.where(sky, 6, 3)), rng()
    ).image
    assert [image[:110].std(), image[146:].std()] == pytest.approx([6, 3], rel=0.1)


def test_padding_and_saturation_neither_get_noise_nor_hide_it():
    source = noisy(114, 4)
    source[:80], source[-80:] = 114, 255

    image = BLURRED(source, rng()).image

    assert np.array_equal(image[:60], source[:60])
    assert np.array_equal(image[-60:], source[-60:])
    assert image[90:160].std() == pytest.approx(4, rel=0.07)


def test_a_drawing_without_noise_gets_none():
    source = cv2.circle(np.full(SHAPE, 40, np.uint8), (150, 120), 70, 220, -1)
    assert np.array_equal(BLURRED(source, rng()).image, Blur(sigma_px=2)(source, rng()).image)


@pytest.mark.parametrize("shape", [SHAPE, (*SHAPE, 3)])
def test_with_no_blur_before_it_nothing_changes(shape):
    source = noisy(np.full(shape, 100), 5)
    assert np.array_equal(Sensor()(source, rng()).image, source)


def test_colour_noise_keeps_the_share_that_the_channels_have_in_common():
    shared = 4 * rng(3).standard_normal((*SHAPE, 1))
    image = BLURRED(noisy(shared + np.array([60, 120, 180]), 2), rng()).image
    assert np.cov(image.reshape(-1, 3).T) == pytest.approx(16 + 4 * np.eye(3), rel=0.1)


FULL = Sensor(noise_grey=6, fixed_pattern_grey=2, column_grey=1, sharpen=0.5, jpeg_quality=90)


@pytest.mark.parametrize("sensor", [Sensor(), FULL])
def test_three_equal_channels_come_out_as_the_grey_frame_does(sensor):
    chain, grey = Chain([Blur(), sensor]), noisy(100, 4)
    expected = chain(grey, rng()).image
    assert np.array_equal(chain(np.dstack([grey] * 3), rng()).image, np.dstack([expected] * 3))


@pytest.mark.parametrize("shape", [(1, 1), (7, 200), (8, 8), (9, 17, 2), (20, 20, 3), (30, 9, 4)])
@pytest.mark.parametrize("sensor", [Sensor(), FULL])
def test_tiny_crops_keep_their_shape_and_level(sensor, shape):
    image = Chain([Blur(), sensor])(noisy(np.full(shape, 100), 3), rng()).image
    assert image.shape == shape
    assert image.mean() == pytest.approx(100, abs=30 / image.size**0.5 + 2)


@pytest.mark.parametrize("sensor", [Sensor(noise_grey=5), Sensor(netd_k=0.05, grey_per_k=100)])
@pytest.mark.parametrize(("own", "total"), [(0, 5), (4, 5), (8, 8)])
def test_stated_noise_is_the_total_and_none_is_taken_away(sensor, own, total):
    assert sensor(noisy(100, own), rng()).image.std() == pytest.approx(total, rel=0.03)


def test_fixed_patterns_last_through_a_clip_and_temporal_noise_does_not():
    sensor, flat = Sensor(noise_grey=3, fixed_pattern_grey=4, column_grey=2), np.zeros((128, 2000))

    first, second = (frame.image for frame in sensor.film([flat] * 2, rng()))

    assert (first - second).std() == pytest.approx(3 * 2**0.5, rel=0.02)
    assert np.mean(first * second) == pytest.approx(4**2 + 2**2, rel=0.04)
    assert first.mean(axis=0).var() == pytest.approx(2**2 + 25 / 128, rel=0.1)


def test_sharpening_lifts_a_wave_as_an_unsharp_mask_does():
    wave = np.cos(2 * np.pi * 0.2 * (np.arange(100) + 0.5)) + np.zeros((20, 1))
    gain = 1 + 0.7 * (1 - np.exp(-2 * np.pi**2 * 0.2**2))
    assert Sensor(sharpen=0.7)(wave, rng()).image == pytest.approx(gain * wave, abs=0.01)


def test_jpeg_is_the_codec_s_own_and_spans_a_radiometric_frame():
    source = noisy(np.linspace(40, 200, 320) + np.zeros(SHAPE), 5)
    file = cv2.imencode(".jpg", source, [cv2.IMWRITE_JPEG_QUALITY, 40])[1]
    sensor, counts = Sensor(jpeg_quality=40), source + np.uint16(7000)

    assert np.array_equal(sensor(source, rng()).image, cv2.imdecode(file, cv2.IMREAD_UNCHANGED))
    assert 2 < np.std(sensor(counts, rng()).image - counts.astype(float)) < 5


@pytest.mark.parametrize("stage", [Sensor(), FULL, BLURRED])
def test_recipes_round_trip(stage):
    assert simulator_from_recipe(json.loads(json.dumps(stage.recipe()))) == stage


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"netd_k": 0.05}, "together with grey_per_k"),
        ({"netd_k": 50, "grey_per_k": 1}, "netd_k must be"),
        ({"netd_k": 0.05, "grey_per_k": 9, "noise_grey": 1}, "not both"),
        ({"noise_grey": -1}, "noise_grey must be"),
        ({"jpeg_quality": 0.9}, "whole number from 1 to 100"),
    ],
)
def test_bad_parameters_are_named(values, message):
    with pytest.raises(TurbgenError, match=message):
        Sensor(**values)


def test_the_manual_s_example_runs():
    names = {}
    exec(python_example("docs/sensor.md", "Use"), names)
    assert names["frame"].image.std() == pytest.approx(names["image"].std(), rel=0.05)


def drawing(column=40):
    image = np.full((128, 160), 120, np.uint8)
    image[45:69, column : column + 24] = rng(3).integers(60, 200, (24, 24))
    return image


def skyline():
    """Textured buildings under a plain sky, which fill half of the frame."""
    image = rng(3).integers(60, 200, SHAPE).astype(np.uint8)
    image[np.arange(256)[:, None] < 40 + 160 * (np.arange(320) // 80 % 2)] = 100
    return image


@pytest.mark.parametrize("before", [[], [Range(source_range_m=1, range_m=2)]])
@pytest.mark.parametrize("source", [drawing(), drawing(45), skyline()], ids=["a", "b", "skyline"])
def test_texture_beside_a_background_without_noise_is_not_noise(source, before):
    air = Chain([*before, Blur(sigma_px=2)])
    assert np.array_equal(Chain([air, Sensor()])(source, rng()).image, air(source, rng()).image)


@pytest.mark.parametrize("rms", [0, 3])
def test_texture_that_fills_the_frame_is_not_noise(rms):
    scene = 120 + 300 * cv2.GaussianBlur(rng(2).standard_normal(SHAPE), (0, 0), 3)
    added = BLURRED(noisy(scene, rms), rng()).image - Blur(sigma_px=2)(scene, rng()).image
    assert added.std() == pytest.approx(rms, rel=0.15) if rms else added.std() < 1


def test_a_quiet_part_as_bright_as_a_noisy_one_stays_quiet():
    ramp = np.linspace(0, 1, 256)[:, None] ** 2 * np.sin(np.arange(320) / 6) * 20
    rms = np.where(np.arange(256)[:, None] < 128, 5, 2)
    scene = 120 + ramp * (rms == 2)
    added = BLURRED(noisy(scene, rms), rng()).image - Blur(sigma_px=2)(scene, rng()).image
    assert [added[:110].std(), added[146:].std()] == pytest.approx([5, 2], rel=0.15)


def test_noise_that_a_codec_has_smoothed_stays_smooth_at_the_finest_frequencies():
    source = cv2.GaussianBlur(noisy(0, 20, "f4"), (0, 0), 0.7)
    source += np.where(np.arange(256)[:, None] < 6, 600, 0)  # A scene, outside the window.
    chain = Chain([Blur(sigma_px=3), Sensor()])
    spectra = [
        abs(np.fft.fft2(each * np.outer(*map(np.hanning, SHAPE)))) ** 2
        for each in (source, chain(source, rng()).image)
    ]
    for finest in np.s_[112:144, 140:180], np.s_[:16, 140:180]:
        before, after = (each[finest].mean() ** 0.5 for each in spectra)
        assert after == pytest.approx(before, rel=0.15)


def test_the_noise_of_real_frames_is_matched_and_holds_steady_through_a_clip(real_data):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/sensor_noise.py"))
    stills = sorted(real_data.glob("FLIR_ADAS_v2/images_thermal_val/data/*.jpg"))[::8]
    clip = sorted(real_data.glob("flir-video/images/test/*.jpg"))[:10]
    ratios = []
    for seed, file in enumerate([*stills, *clip]):
        source = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        flat = script["flat_patches"](source)
        spectra = [
            script["power"](each, flat) for each in (source, BLURRED(source, rng(seed)).image)
        ]
        ratios.append(np.divide(*script["rms"](np.array(spectra))[::-1]))
    assert ratios == pytest.approx(np.ones(len(ratios)), rel=0.15)
    assert np.ptp(ratios[len(stills) :]) < 0.05


@pytest.mark.parametrize("fill", [16, 114, 235])
@pytest.mark.parametrize("radius_px", [130, 160, 175])
def test_a_round_view_keeps_its_noise_however_much_of_the_frame_is_constant(fill, radius_px):
    source = noisy(120, 4)
    source[np.hypot(*(np.indices(SHAPE) - np.array([[[128]], [[160]]]))) > radius_px] = fill
    assert BLURRED(source, rng()).image[70:190, 100:220].std() == pytest.approx(4, rel=0.07)
