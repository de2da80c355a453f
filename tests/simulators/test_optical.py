import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from turbgen import P2S, Optics, TurbgenError, Zernike
from turbgen.cli import main
from turbgen.optics.cameras import CAMERAS, TABLE_3
from turbgen.optics.psf import centre_crop, exact_psfs
from turbgen.simulators import simulator_from_recipe
from turbgen.simulators.p2s_model import model_from_bytes, shipped_model
from turbgen.simulators.stored import recipe_from_stored
from turbgen.validation.contrast import otf_checks
from turbgen.validation.suite import moved_close
from turbgen.validation.theory import Theory

VISIBLE = CAMERAS["long-range-visible"]
NYQUIST = Optics(aperture_m=0.2, wavelength_m=0.55e-6, range_m=1500, d_over_r0=3)


def rng(seed=0):
    return np.random.default_rng(seed)


def point_grid():
    image = np.zeros((256, 256))
    image[16::32, 16::32] = 1
    return image


def spots(image):
    return image.reshape(8, 32, 8, 32).transpose(0, 2, 1, 3).reshape(64, 32, 32)[:, 1:, 1:]


def relative_error(psfs, reference):
    return np.linalg.norm(psfs - reference, axis=(-2, -1)) / np.linalg.norm(
        reference, axis=(-2, -1)
    )


@pytest.mark.parametrize("kind", [Zernike, P2S])
@pytest.mark.parametrize("preset", ["long-range-mwir", "long-range-visible"])
def test_psfs_change_across_the_frame_even_without_tilt(kind, preset):
    simulator = kind(CAMERAS[preset])
    tilt, modes = simulator.draw_fields((256, 256), rng())

    psfs = spots(simulator.render(point_grid(), 0 * tilt, modes).image)

    shapes = psfs / psfs.sum(axis=(1, 2), keepdims=True)
    assert np.median(relative_error(shapes, shapes.mean(axis=0))) > 0.1


@pytest.mark.parametrize("kind", [Zernike, P2S])
def test_a_rendered_point_is_the_exact_psf_of_its_coefficients(kind):
    # So close that the grid resolves everything, and the fixed blur is only the modes past 36.
    simulator = kind(replace(NYQUIST, range_m=20), diffraction=True)
    tilt, modes = simulator.draw_fields((65, 65), rng())
    image = np.zeros((65, 65))
    image[32, 32] = 1

    psf = simulator.render(image, 0 * tilt, modes).image[16:49, 16:49]

    node = 32 // simulator.geometry.grid_px
    exact = centre_crop(exact_psfs(modes[None, :, node, node] * 3 ** (5 / 6)), 33)[0]
    assert relative_error(psf / psf.max(), exact / exact.max()) < 0.1
    assert relative_error(psf / psf.max(), exact[::-1, ::-1] / exact.max()) > 0.2


@pytest.mark.parametrize("preset", ["long-range-lwir", "long-range-mwir", "long-range-visible"])
def test_p2s_renders_what_exact_psfs_do_for_the_same_coefficients(preset):
    exact, p2s = (kind(CAMERAS[preset], grid_px=16, diffraction=True) for kind in (Zernike, P2S))
    fields = exact.draw_fields((256, 256), rng())

    psfs = [spots(each.render(point_grid(), *fields).image) for each in (p2s, exact)]

    assert np.median(relative_error(*psfs)) < 0.03


@pytest.mark.parametrize("preset", ["table3", "flir-tau2", "long-range-mwir"])
def test_point_targets_keep_their_light(preset):
    flux = spots(P2S(CAMERAS[preset], diffraction=True)(point_grid(), rng()).image).sum(axis=(1, 2))

    assert flux.mean() == pytest.approx(1, abs=0.06)
    assert 0.5 < flux.min() < flux.max() < 2


@pytest.mark.parametrize(("d_over_r0", "bound"), [(0, 0.01), (2, 0.05), (5, 0.15), (8, 0.2)])
def test_the_shipped_model_matches_exact_psfs(d_over_r0, bound):
    errors = model_from_bytes(shipped_model()).errors(d_over_r0, rng(123), count=200)
    assert np.median(errors) < bound
    assert len(shipped_model()) < 2_000_000


@pytest.mark.parametrize(
    "simulator",
    [
        Zernike(TABLE_3),
        P2S(),
        P2S(CAMERAS["flir-tau2"], diffraction=True),
        P2S(diffraction=False).with_strength(0.7),
        pytest.param(P2S(grid_px=5), marks=pytest.mark.slow),
    ],
    ids=["zernike", "p2s", "undersampled", "no diffraction", "another grid"],
)
def test_the_mean_of_many_frames_has_fried_s_otf(simulator):
    predict = Theory.of(simulator.optics, simulator.diffraction).long_exposure_otf

    checks = otf_checks(simulator, predict, 64, rng(), short=False)

    assert len(checks) >= 7
    assert [check for check in checks if not check.passed or check.tolerance > 0.03] == []


@pytest.mark.parametrize(("sharp_shifts", "error"), [(True, 0), (False, -0.16)])
def test_undersampled_pixels_keep_their_finest_detail_in_a_short_exposure(sharp_shifts, error):
    simulator = moved_close(P2S(CAMERAS["flir-tau2"], diffraction=True, sharp_shifts=sharp_shifts))
    predict = Theory.of(simulator.optics).short_exposure_otf

    checks = otf_checks(simulator, predict, 48, rng(), short=True)

    assert checks[-1].at > 0.45
    assert checks[-1].measured - checks[-1].expected == pytest.approx(error, abs=0.03)
    assert all(check.passed for check in checks) == sharp_shifts


def test_only_a_stored_manifest_means_blunt_shifts_by_leaving_them_out():
    def described(preset):
        run = CliRunner().invoke(main, ["describe", "--json", "--sim", "p2s", "--preset", preset])
        return json.loads(run.stdout)

    stored = P2S(CAMERAS["flir-tau2"], diffraction=True).recipe()
    del stored["sharp_shifts"]

    assert '"sharp_shifts": true' in json.dumps(described("flir-tau2"))
    assert "sharp_shifts" not in json.dumps(described("table3"))
    assert simulator_from_recipe(stored).sharp_shifts
    assert not simulator_from_recipe(recipe_from_stored(stored)).sharp_shifts
    assert simulator_from_recipe(P2S().recipe()) == P2S()


@pytest.mark.parametrize("kind", [Zernike, P2S])
@pytest.mark.parametrize("preset", ["flir-tau2", "long-range-visible"])
def test_without_diffraction_calm_air_changes_nothing(kind, preset):
    simulator = kind(CAMERAS[preset], diffraction=False)
    image = rng().integers(0, 65536, (40, 57), np.uint16)

    calm, nearly = (simulator.with_strength(each) for each in (0, 1e-4))

    assert np.array_equal(calm(image, rng()).image, image)
    assert calm.severity().blur_px == 0
    assert np.std(nearly(image, rng()).image - image.astype(float)) < 0.01 * image.std()


def test_without_diffraction_the_camera_s_own_picture_renders_as_the_scene_does():
    whole = P2S(CAMERAS["long-range-mwir"])
    scene = np.kron(rng().random((16, 16)), np.ones((8, 8)))
    pictured = whole.with_strength(0)(scene, rng()).image

    expected = whole(scene, rng()).image
    once = replace(whole, diffraction=False)(pictured, rng()).image
    twice = whole(pictured, rng()).image

    assert np.std(once - expected) < 0.2 * np.std(twice - expected)


def test_the_grid_and_basis_grow_with_what_the_optics_resolve():
    study, long_range = P2S(), P2S(VISIBLE)
    assert study.geometry.grid_px > long_range.geometry.grid_px
    assert len(study.psfs().basis) < 5 < 50 < len(long_range.psfs().basis)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: P2S().with_strength(8.5), "fitted up to D/r0 = 8.*--sim zernike"),
        (lambda: Zernike().with_strength(40), "most that can be rendered"),
        (lambda: Zernike(replace(VISIBLE, focal_length_m=100)), "λ/D spans"),
        (lambda: Zernike(grid_px=0), "grid_px"),
        (lambda: Zernike(diffraction="no"), "true or false"),
        (lambda: P2S(2.0), "turbgen.Optics"),
        (lambda: P2S(model=b"not a model"), "fit-p2s"),
        (lambda: P2S(model=shipped_model()[:5000]), "fit-p2s"),
    ],
)
def test_what_cannot_be_rendered_is_refused_with_a_way_out(build, message):
    with pytest.raises(TurbgenError, match=message):
        build()
