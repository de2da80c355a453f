import json
import pickle

import numpy as np
import pytest

from turbgen import P2S, Geometric, StrengthRange, TurbgenError, Zernike
from turbgen.optics.cameras import CAMERAS
from turbgen.simulators import simulator_from_recipe

SIMULATORS = {
    "geometric": Geometric(),
    "zernike": Zernike(CAMERAS["long-range-mwir"]),
    "p2s": P2S(),
    "p2s-range": StrengthRange(simulator=P2S(CAMERAS["long-range-lwir"]), low=1.5, high=2),
}


@pytest.fixture(params=SIMULATORS)
def simulator(request):
    return SIMULATORS[request.param]


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("shape", [(1, 1), (2, 65), (33, 17, 1), (40, 57, 3)])
@pytest.mark.parametrize(
    ("dtype", "level"), [("u1", 255), ("u2", 65535), (">u2", 8000), ("f4", -2.5), ("f8", 300.1)]
)
def test_a_flat_field_of_any_size_and_type_stays_flat(simulator, shape, dtype, level):
    image = np.full(shape, level, dtype)

    frame = simulator(image, rng())

    assert (frame.image.shape, frame.image.dtype) == (shape, image.dtype)
    assert frame.shift_px.shape == (2, *shape[:2])
    np.testing.assert_allclose(frame.image, image, rtol=1e-6 if dtype == "f4" else 1e-12)


def test_channels_share_one_distortion_and_the_input_is_untouched(simulator):
    image = rng().integers(0, 256, (40, 57, 3), np.uint8)[::-1]
    image.flags.writeable = False

    colour = simulator(image, rng()).image

    for channel in range(3):
        assert np.array_equal(colour[..., channel], simulator(image[..., channel], rng()).image)
    assert not np.array_equal(colour, simulator(image, rng(1)).image)


def test_integers_are_rounded_once(simulator):
    image = rng().integers(0, 65536, (40, 57), np.uint16)
    exact = simulator(image.astype(float), rng()).image
    assert np.abs(simulator(image, rng()).image - exact.clip(0, 65535)).max() < 0.52


def test_a_point_source_is_not_shifted_on_average(simulator):
    image = np.zeros((41, 48))
    image[20, 24] = 1
    stream = rng()
    near = np.array([simulator(image, stream).image[10:31, 14:35] for _ in range(300)])

    moments = np.einsum("nyx,ayx->na", near, np.indices((21, 21)) - 10)

    error_px = moments.std(axis=0) / np.sqrt(len(moments))
    assert np.all(np.abs(moments.mean(axis=0)) < 3.5 * error_px)
    assert np.all(3.5 * error_px < 0.4), "too few frames to see a half-pixel shift"


def test_shift_px_says_where_content_went(simulator):
    # A grating's phase gives its shift, whatever a symmetric blur does to its contrast.
    wavenumber = 2 * np.pi / 32
    gratings = np.exp(1j * wavenumber * np.moveaxis(np.indices((96, 96)), 0, -1))
    stream = rng()
    frames = [simulator(gratings.copy().view(float), stream) for _ in range(30)]

    seen = np.array([frame.image for frame in frames]).view(complex)
    moved = np.moveaxis(np.angle(gratings / seen), -1, 1) / wavenumber
    said = np.array([frame.shift_px for frame in frames])

    # Blur averages the shifts of neighbouring pixels, so means over wider blocks are compared.
    moved, said = (
        each[..., 16:80, 16:80].reshape(-1, 2, 2, 32, 2, 32).mean(axis=(3, 5))
        for each in (moved, said)
    )
    for axis in range(2):
        scale = np.sum(moved[:, axis] * said[:, axis]) / np.sum(said[:, axis] ** 2)
        assert scale == pytest.approx(1, abs=0.05)
    assert np.std(moved - said) < 0.2 * np.std(said)


def test_light_does_not_wrap_around(simulator):
    image = np.zeros((200, 200))
    image[:20] = 1
    assert np.abs(simulator(image, rng()).image[-3:]).max() < 0.002


def test_recipes_and_pickles_round_trip(simulator):
    assert simulator_from_recipe(json.loads(json.dumps(simulator.recipe()))) == simulator
    assert pickle.loads(pickle.dumps(simulator)) == simulator


def test_no_turbulence_moves_nothing(simulator):
    assert not simulator.with_strength(0)(np.eye(20), rng()).shift_px.any()


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros(5), "shaped"),
        (np.zeros((0, 5)), "shaped"),
        (np.zeros((5, 5), int), "int64"),
        (np.full((5, 5), np.nan), "NaN"),
        ([[1]], "NumPy array"),
    ],
)
def test_bad_images_are_named(simulator, image, message):
    with pytest.raises(TurbgenError, match=message):
        simulator(image, rng())


def test_a_range_draws_uniformly_and_reports_each_frame_s_strength():
    simulator, stream = StrengthRange(simulator=Geometric(), low=20, high=60), rng()
    strengths = [simulator(np.eye(4), stream).strength for _ in range(400)]
    assert np.quantile(strengths, [0, 0.5, 1]) == pytest.approx([20, 40, 60], abs=3)
