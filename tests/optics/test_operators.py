"""The compiled kernels and transforms, against SciPy."""

import numpy as np
import pytest
from scipy import interpolate, ndimage, signal

from turbgen.optics import separable
from turbgen.optics.convolve import convolve
from turbgen.optics.psf import Window
from turbgen.optics.scatter import scatter
from turbgen.optics.tilt import Tilted, spline_gain, tilt
from turbgen.optics.warp import warp

SHAPES = [(1, 1), (1, 9), (7, 2), (37, 53)]


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def test_positive_shifts_move_a_hot_spot_down_and_right():
    image = np.zeros((8, 12))
    image[3, 5] = 1.0
    shift_px = np.broadcast_to(np.array([0.25, 2.0])[:, None, None], (2, 8, 12))

    assert warp(image, shift_px)[3:5, 7] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rms_px", [1, 100])
def test_warp_is_bilinear_with_mirrored_borders(shape, rms_px):
    image, shift_px = noise(*shape), np.float32(rms_px * noise(2, *shape))
    padded = np.pad(image, 500, mode="symmetric")
    expected = ndimage.map_coordinates(padded, np.indices(shape) + 500.0 - shift_px, order=1)

    assert warp(image, shift_px) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_tilt_adds_one_spline_for_each_source_pixel(shape):
    image, shift_px = noise(*shape), np.float32(1.5 * noise(2, *shape))
    sources = np.pad(image, 12, mode="symmetric").ravel()
    shifts = np.pad(shift_px, ((0, 0), (12, 12), (12, 12)), mode="symmetric")
    landing = (np.indices(shifts.shape[1:]) - 12.0 + shifts).reshape(2, -1)
    spline = interpolate.BSpline.basis_element([-1.5, -0.5, 0.5, 1.5], extrapolate=False)
    down, right = (
        np.nan_to_num(spline(np.arange(size)[:, None] - at))
        for size, at in zip(shape, landing, strict=True)
    )

    assert tilt(image[None], shift_px)[0] == pytest.approx(down * sources @ right.T, abs=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sigma_px", [0, 0.5**0.5, 3])
def test_gaussian_blur_equals_scipy_s(shape, sigma_px):
    image = noise(*shape)
    expected = ndimage.gaussian_filter(image, sigma_px)

    assert separable.gaussian_blur(np.float64(image), sigma_px) == pytest.approx(expected)


@pytest.mark.parametrize("sigma_px", [1, 5**0.5, 7])
def test_coarse_noise_has_the_correlation_of_filtered_white_noise(sigma_px):
    matrix = separable.noise_axis(60, sigma_px).matrix()
    lag = np.subtract.outer(np.arange(60), np.arange(60))

    assert matrix @ matrix.T == pytest.approx(np.exp(-(lag**2) / (4 * sigma_px**2)), abs=5e-4)


def test_convolving_by_an_otf_mirrors_the_borders():
    image = noise(35, 55)
    rows, columns = np.arange(35) / 70, np.arange(55) / 110
    otf = np.exp(-2 * np.pi**2 * 2.0**2 * (rows[:, None] ** 2 + columns**2))

    blurred = convolve(image[None], lambda rows: otf[None, rows])[0][0]

    assert blurred == pytest.approx(ndimage.gaussian_filter(image, 2.0, truncate=8), abs=1e-7)


@pytest.mark.parametrize("grid_px", [1, 5, 64])
def test_scattering_mixed_kernels_equals_weighted_invariant_convolutions(grid_px):
    image, window = noise(37, 53), Window.of(3, 33, 2.0)
    basis = noise(4, len(window.taper))
    nodes = noise(4, 36 // grid_px + 2, 52 // grid_px + 2)

    light, cover = scatter(
        np.stack([image, np.ones_like(image)]),
        np.einsum("myx,mt->yxt", nodes, basis),
        window,
        grid_px,
    )

    kernels = np.zeros((4, 7, 7))
    kernels[:, window.offsets[:, 0], window.offsets[:, 1]] = basis
    weights = [ndimage.map_coordinates(n, np.indices((37, 53)) / grid_px, order=1) for n in nodes]
    for got, plane in ((light, image), (cover, 1.0)):
        terms = (
            signal.convolve2d(w * plane, k, "same") for w, k in zip(weights, kernels, strict=True)
        )
        assert got == pytest.approx(sum(terms), abs=1e-9)


@pytest.mark.parametrize("rms_px", [0.1, 0.3, 0.6])
def test_spline_gain_is_the_contrast_that_tilt_loses(rms_px):
    frequency, shape = 0.4, (400, 400)
    shift_px = np.float32([np.zeros(shape), rms_px * noise(*shape)])
    wave = np.tile(np.cos(2 * np.pi * frequency * (np.arange(400) + 0.5)), (400, 1))

    kept = 2 * np.mean(tilt(wave[None], shift_px) * wave)

    ideal = np.exp(-2 * (np.pi * rms_px * frequency) ** 2)
    assert kept == pytest.approx(spline_gain(np.array([frequency]), rms_px)[0] * ideal, abs=0.004)


@pytest.mark.parametrize("fine", [1, 2])
@pytest.mark.parametrize("rms_px", [0.3, 4, 30])
def test_strips_of_a_tilted_frame_join_to_the_same_bits(fine, rms_px):
    rng = np.random.default_rng(0)
    planes = rng.random((3, 9, 70), np.float32)
    shift_px = np.float32(rng.normal(0, rms_px, (2, 9, 70)))
    tilted = Tilted(planes, shift_px, fine)

    strips = [tilted[1:3, :, left : left + 12] for left in range(0, 70 * fine, 12)]

    assert np.array_equal(np.concatenate(strips, axis=2), tilt(planes, shift_px, fine)[1:3])
