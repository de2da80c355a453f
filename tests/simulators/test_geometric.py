import math

import numpy as np
import pytest
from scipy import ndimage

from turbgen import Geometric, TurbgenError


def fields(simulator, count, shape=(96, 120)):
    rng = np.random.default_rng(0)
    return np.array([simulator(np.zeros(shape, np.uint8), rng).shift_px for _ in range(count)])


@pytest.mark.parametrize(
    ("simulator", "rms_px"),
    [
        (Geometric(gamma=25), 0.25),
        (Geometric(gamma=150), 1.5),
        (Geometric(literal=True, sigma_d_px=5**0.5), 100 / (2 * math.sqrt(math.pi * 5))),
    ],
)
def test_the_field_has_its_rms_in_the_middle_and_on_every_border(simulator, rms_px):
    # 600 frames hold about 7,000 independent samples of one edge: a sampling error of 0.9%.
    power = fields(simulator, 600) ** 2

    for part in (power, power[:, :, 0], power[:, :, -1], power[..., 0], power[..., -1]):
        assert math.sqrt(part.mean()) == pytest.approx(rms_px, rel=0.03)
    assert simulator.severity().tilt_px == pytest.approx(rms_px)


def test_the_literal_field_has_the_statistics_of_the_printed_equations():
    white = np.random.default_rng(1).standard_normal((1200, 1200))
    printed = 100 * ndimage.gaussian_filter(white, 5**0.5, mode="wrap")
    ours = fields(Geometric(literal=True, sigma_d_px=5**0.5), 60)

    for lag in (1, 3, 6):
        theirs = np.mean(printed[lag:] * printed[:-lag])
        assert np.mean(ours[..., lag:] * ours[..., :-lag]) == pytest.approx(theirs, abs=6)
    assert np.mean(ours[:, 0] * ours[:, 1]) == pytest.approx(0, abs=6)


def test_it_blurs_first_and_then_warps():
    image = np.random.default_rng(0).random((50, 60))

    frame = Geometric(gamma=150)(image, np.random.default_rng(1))

    blurred = ndimage.gaussian_filter(image, 0.5**0.5)
    source_px = np.indices(image.shape) - frame.shift_px
    expected = ndimage.map_coordinates(blurred, source_px, order=1, mode="reflect")
    assert frame.image == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("gamma", [-1, math.nan, math.inf, "100", True])
def test_a_bad_gamma_is_named(gamma):
    with pytest.raises(TurbgenError, match="gamma must be"):
        Geometric(gamma=gamma)


def test_only_a_folding_warp_gets_a_note():
    assert Geometric(gamma=150).notes() == []
    assert "fold" in Geometric(literal=True, sigma_d_px=5**0.5).notes()[0]
