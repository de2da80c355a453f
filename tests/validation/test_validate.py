import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from turbgen import P2S, Optics, Zernike
from turbgen.cli import main
from turbgen.optics.cameras import CAMERAS, TABLE_3
from turbgen.simulators.p2s_model import model_from_bytes, shipped_model
from turbgen.validation.coefficients import psf_check
from turbgen.validation.contrast import otf_checks
from turbgen.validation.motion import tilt_checks, time_checks
from turbgen.validation.suite import moved_close, validate
from turbgen.validation.theory import Theory

TAU_2 = CAMERAS["flir-tau2"]


def missed(checks):
    return {check.quantity for check in checks if not check.passed}


def test_theory_s_tilt_correlation_matches_the_bessel_integrals():
    # Whole-path values of I_0 ∓ I_2, at separations of 0.5, 2 and 10 apertures.
    theory = replace(Theory.of(TABLE_3), apertures_per_px=0.1)

    along, across = theory.tilt_covariance_px2(np.array([5, 20, 100]))

    assert along / theory.tilt_variance_px2 == pytest.approx([0.905, 0.704, 0.442], abs=0.004)
    assert across / theory.tilt_variance_px2 == pytest.approx([0.959, 0.832, 0.594], abs=0.004)


def test_theory_s_short_exposure_matches_sampled_screens():
    # The mean of 1,500 tilt-removed Kolmogorov screens at D/r0 = 2.
    otf = Theory.of(TABLE_3).short_exposure_otf(np.array([0.094, 0.188, 0.406, 0.594]) / 2)
    assert otf == pytest.approx([0.784, 0.576, 0.297, 0.178], abs=0.012)


def test_theory_s_correlation_in_time_matches_the_pupil_double_sum():
    theory = replace(Theory.of(TABLE_3), apertures_per_px=0.01)

    along, across = theory.tilt_correlation_in_time(np.array([0.1, 0.5, 2, 5]))

    assert along == pytest.approx([0.964, 0.660, 0.378, 0.277], abs=0.003)
    assert across == pytest.approx([0.987, 0.844, 0.562, 0.415], abs=0.003)


@pytest.mark.parametrize("ratio", [0.1, 0.01])
def test_theory_s_outer_scale_matches_the_published_series(ratio):
    # Winker's expansion of tilt's variance in D/L0, for a layer at the pupil.
    optics = replace(TABLE_3, profile=[1] + [0] * 999, outer_scale_m=TABLE_3.aperture_m / ratio)
    series = 1 - 1.42 * ratio ** (1 / 3) + 3.70 * ratio**2 - 4.01 * ratio ** (7 / 3)
    assert Theory.of(optics).share_below(1, 1, 1e9) == pytest.approx(series, abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_a_planted_error_in_the_wind_is_caught(monkeypatch, factor):
    right = P2S._travel
    monkeypatch.setattr(P2S, "_travel", lambda self, time_s: factor * right(self, time_s))
    simulator = P2S(TAU_2, diffraction=True, wind_direction_deg=60)

    checks = time_checks(simulator, Theory.of(TAU_2), 72, np.random.default_rng(0))

    misses = sum(not check.passed for check in checks)
    assert misses == 0 if factor == 1 else misses > len(checks) / 2
    assert max(check.tolerance for check in checks) <= 0.03


@pytest.mark.parametrize("factor", [2**0.5, pytest.param(2**-0.5, marks=pytest.mark.slow)])
def test_a_planted_error_in_tilt_is_caught_either_way(monkeypatch, factor):
    right = Optics.shift_px_per_rad.fget
    monkeypatch.setattr(Optics, "shift_px_per_rad", property(lambda self: factor * right(self)))
    # A range of its own keeps this simulator's filters out of the other tests' caches.
    simulator = P2S(replace(TAU_2, range_m=4000 + factor), diffraction=True)

    checks = tilt_checks(simulator, Theory.of(simulator.optics), 72, np.random.default_rng(0))

    variances = [check for check in checks if check.quantity == "Tilt variance, px²"]
    assert [check.passed for check in variances] == [False, False]
    ratios = [check.measured / check.expected for check in variances]
    assert ratios == pytest.approx([factor**2] * 2, rel=0.08)


@pytest.mark.parametrize("wavelength_m", [0.5e-6, 8e-6])
def test_a_planted_wavelength_is_caught(wavelength_m):
    simulator = Zernike(replace(TAU_2, wavelength_m=wavelength_m), diffraction=True)
    rng = np.random.default_rng(0)
    checks = otf_checks(simulator, Theory.of(TAU_2).long_exposure_otf, 48, rng, short=False)
    assert missed(checks) == {"Long-exposure OTF"}


@pytest.mark.parametrize("gain", [1, 1.03])
def test_p2s_psfs_that_are_off_by_three_percent_are_caught(gain):
    model = model_from_bytes(shipped_model())
    simulator = moved_close(P2S(model=replace(model, basis=gain * model.basis).to_bytes()))
    assert psf_check(simulator, np.random.default_rng(0)).passed == (gain == 1)


@pytest.mark.slow
def test_the_command_writes_a_table_and_a_plot_and_fails_on_a_miss(tmp_path, monkeypatch):
    draw = P2S.draw_fields

    def too_much_tilt(*arguments, **options):
        tilt, modes = draw(*arguments, **options)
        return 2**0.5 * tilt, modes

    monkeypatch.setattr(P2S, "draw_fields", too_much_tilt)
    options = ["--sim", "p2s", "--preset", "flir-tau2", "--out", str(tmp_path)]

    result = CliRunner().invoke(main, ["validate", *options])

    assert result.exit_code == 1
    assert "MISS" in (tmp_path / "p2s-flir-tau2-dr2.md").read_text(encoding="utf-8")
    assert (tmp_path / "p2s-flir-tau2-dr2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(
    "simulator",
    [Zernike(TABLE_3), P2S(TAU_2, diffraction=True), P2S(CAMERAS["long-range-mwir"])],
    ids=["zernike", "p2s", "p2s-long-range"],
)
def test_the_whole_suite_passes(simulator):
    checks = list(validate(simulator))
    quantities = " ".join(check.quantity for check in checks)
    for words in (
        "Noll",
        "variance",
        "correlation",
        "Differential",
        "Long-",
        "Short-",
        "in time",
        "outer scale",
        "very long",
    ):
        assert words in quantities
    assert missed(checks) == set()
    moved = {check.quantity for check in checks if check.range_m != simulator.optics.range_m}
    assert moved - {"P2S PSF error"} == {"Short-exposure OTF"}


@pytest.mark.slow
def test_split_step_propagation_agrees():
    script = Path(__file__).parents[2] / "scripts" / "split_step.py"
    run = subprocess.run(
        [sys.executable, script, "--trials", "300"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("pass") == 20


@pytest.mark.slow
def test_rays_overstate_motion_and_sharpness_only_where_light_scintillates():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "split_step.py"))

    def errors(optics):
        row = script["errors_of_rays"](optics, 60, np.random.default_rng(0))
        return [float(row[name].split()[0]) for name in ("Motion, %", "Short OTF")]

    near = errors(replace(CAMERAS["long-range-mwir"], range_m=1000))
    far = errors(replace(CAMERAS["long-range-mwir"], aperture_m=0.05, range_m=6400))

    assert abs(near[0]) < 5 < far[0]
    assert abs(near[1]) < 0.02 < 0.05 < far[1]
