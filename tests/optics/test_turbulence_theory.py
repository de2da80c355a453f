"""Modes, spectra, fields and PSFs, against results that were derived another way."""

import hcipy
import numpy as np
import pytest
from scipy import fft, special

from turbgen.optics.field_layout import field_layout
from turbgen.optics.fields import Geometry
from turbgen.optics.modes import mode_covariance, zernike
from turbgen.optics.psf import Window, exact_psfs
from turbgen.optics.spectrum import path_spectrum
from turbgen.validation.theory import noll_covariance

NOLL = np.array([[noll_covariance(i, j) for j in range(2, 37)] for i in range(2, 37)])


def test_modes_equal_hcipy_s():
    grid = hcipy.make_pupil_grid(24, 2)
    inside = grid.as_("polar").r < 1
    theirs = np.array([hcipy.zernike_noll(j, 2, grid) for j in range(2, 37)])

    assert zernike(grid.y, grid.x)[:, inside] == pytest.approx(theirs[:, inside], abs=1e-9)


def test_noll_s_formula_leaves_his_tabulated_residuals():
    # Noll's table rounds the spectrum's constant, and is up to 1% off for it.
    residuals = {3: 0.134, 6: 0.0648, 10: 0.0401, 21: 0.0208}
    for j, residual in residuals.items():
        left = sum(noll_covariance(k, k) for k in range(j + 1, 8000))
        assert left == pytest.approx(residual, rel=0.012)


@pytest.mark.parametrize("profile", [(1.0,), (1.0, 0.2, 0.0), (0.0, 0.0, 1.0)])
def test_any_path_s_spectrum_sums_to_noll_s_covariance(profile):
    covariance = mode_covariance(path_spectrum(profile).below(np.inf))
    assert covariance == pytest.approx(NOLL, rel=2e-3, abs=1e-9)


def pupil_sum_covariance(offset, profile):
    """E[a_i(0) a_j(offset)] from the structure function alone, summed over pupil pairs and path."""
    size = 48
    axis = (np.arange(size) + 0.5) / size * 2 - 1
    rows, columns = np.meshgrid(axis, axis, indexing="ij")
    inside = np.hypot(rows, columns) <= 1
    sampled = np.concatenate([[inside], zernike(rows, columns)[:10] * inside]).reshape(11, -1)
    # Least squares, or the pupil's square pixels would leak tilt into the higher modes.
    modes = np.linalg.pinv(sampled.T)[1:].reshape(10, size, size)
    spectra = fft.rfft2(modes, (2 * size, 2 * size))
    overlap = fft.irfft2(spectra.conj()[:, None] * spectra)
    lag = fft.fftfreq(2 * size) * 2
    u = (np.arange(300) + 0.5) / 300
    weights = np.repeat(profile, 300 // len(profile)) * (1 - u) ** (5 / 3)
    structure = sum(
        weight * 6.8839 * np.hypot(lag[:, None] + offset[0] * t, lag + offset[1] * t) ** (5 / 3)
        for weight, t in zip(weights / weights.sum(), u / (1 - u), strict=True)
    )
    return -0.5 * np.tensordot(overlap, structure, 2)


@pytest.mark.parametrize("profile", [(1.0,), (0.1, 0.0, 1.0)])
def test_fields_have_the_whole_path_s_cross_covariance(profile):
    scale, grid, shape = 0.02, 4, (96, 96)
    geometry = Geometry(profile, scale, grid)
    sampler = field_layout(geometry, shape, True).sampler
    # What is finer than the grid is not drawn, and is uncorrelated three nodes away.
    at_zero = (
        pupil_sum_covariance((0, 0), profile) - (NOLL - geometry.resolved_covariance())[:10, :10]
    )
    rng = np.random.default_rng(0)
    draws = []
    for _ in range(300):
        noise = rng.standard_normal(2 * sampler.noise_size).view(complex)
        tilt, modes = sampler(noise, fft)
        draws.append(np.concatenate([tilt[::-1, ::grid, ::grid], modes[:8, :24, :24]]))
    fields = np.array(draws)

    for down, right in [(0, 3), (4, 0), (3, 5)]:
        # Differences cancel the slow part, which few frames could not average out.
        here, there = fields[..., : 24 - down, : 24 - right], fields[..., down:, right:]
        samples = np.einsum("niyx,njyx->nij", there - here, there - here) / here[0, 0].size
        apart = pupil_sum_covariance((down * grid * scale, right * grid * scale), profile)
        expected = 2 * at_zero - apart - apart.T
        size = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
        # The sum over a pupil of 48 samples is itself up to 5% off.
        tolerance = 4.5 * samples.std(axis=0) / np.sqrt(len(samples)) + 0.05 * size
        assert np.all(np.abs(samples.mean(axis=0) - expected) < tolerance)

        # Terms between odd and even orders change sign with the direction.
        odd = np.einsum("niyx,njyx->nij", here, there - here) / here[0, 0].size
        odd = odd - odd.transpose(0, 2, 1)
        tolerance = 4.5 * odd.std(axis=0) / np.sqrt(len(odd)) + 0.05 * size
        assert np.all(np.abs(odd.mean(axis=0) - (apart - apart.T)) < tolerance)


def test_opposite_edges_are_as_unlike_as_theory_says_not_neighbours():
    sampler = field_layout(Geometry((1.0,), 1.0, 16), (64, 101), True).sampler
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((500, 2 * sampler.noise_size), np.float32).view(np.complex64)
    tilt = np.array([sampler(each, fft)[0][1] for each in noise])

    correlation = 1 - np.mean((tilt[..., 0] - tilt[..., 100]) ** 2) / (2 * NOLL[0, 0])

    expected = pupil_sum_covariance((0, 100), (1.0,))[0, 0] / NOLL[0, 0]
    assert correlation == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("diffraction_px", [2, 3.3])
def test_a_flat_wavefront_gives_the_airy_pattern_on_any_pixels(diffraction_px):
    psf = Window.of(8, 63, diffraction_px).square(exact_psfs(np.zeros((1, 33))))[0]

    pixel = np.arange(-8, 9)
    x = np.pi * np.hypot(pixel[:, None], pixel).clip(1e-9) / diffraction_px
    airy = (2 * special.j1(x) / x) ** 2 * np.pi / 4 / diffraction_px**2
    assert psf == pytest.approx(airy, abs=0.012 * airy.max())


@pytest.mark.parametrize(("noll", "axis"), [(7, 0), (8, 1)])
def test_coma_moves_the_centroid_the_way_its_mean_gradient_points(noll, axis):
    coefficients = np.zeros((1, 33))
    coefficients[0, noll - 4] = 0.3
    psf = exact_psfs(coefficients, 64)[0]

    centroid_px = (np.indices(psf.shape) - 63).reshape(2, -1) @ psf.ravel()

    # The mean gradient of √8 (3ρ³ - 2ρ) cos θ is √2 times that of tilt, which moves 4/π px.
    assert centroid_px[axis] == pytest.approx(0.3 * 2**0.5 * 4 / np.pi, rel=0.15)
    assert centroid_px[1 - axis] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("shape", [(16, 1500), (1500, 16)])
def test_a_strip_that_is_padded_less_keeps_the_differential_tilt_of_theory(shape):
    scale, lags = 0.02, (8, 15, 60, 300, 1400)
    layout = field_layout(Geometry((1.0,), scale, 16), shape, False)
    rng = np.random.default_rng(0)
    assert min(layout.padded) < 100
    tilts = np.array([layout.sampler(layout.still_noise(rng), fft)[0][1] for _ in range(150)])

    for axis, lag in ((axis, lag) for axis in (0, 1) for lag in lags if lag < shape[axis]):
        lines = np.moveaxis(tilts, axis + 1, 1)
        samples = ((lines[:, lag:] - lines[:, :-lag]) ** 2).mean(axis=(1, 2))
        offset = np.eye(2)[axis] * lag * scale
        expected = pupil_sum_covariance((0, 0), (1.0,)) - pupil_sum_covariance(offset, (1.0,))
        # What is finer than a pixel is not drawn.
        expected = 2 * (expected - (NOLL - layout.geometry.resolved_covariance())[:10, :10])[0, 0]
        error = 4 * samples.std() / np.sqrt(len(samples))
        assert samples.mean() == pytest.approx(expected, abs=error + 0.05 * expected)
