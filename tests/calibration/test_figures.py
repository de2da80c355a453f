from dataclasses import replace

import numpy as np
import pytest
from calibration_clips import shift_fields

from turbgen import Geometric, Zernike
from turbgen.calibration.expectation import Expectation
from turbgen.calibration.flow import windowed
from turbgen.calibration.models import optical_model
from turbgen.calibration.statistics import LAGS, SEPARATIONS_PX, LocalMotion, spread
from turbgen.calibration.tracks import at_points
from turbgen.optics.cameras import CAMERAS

CAMERA = CAMERAS["long-range-lwir"]


def motion_of(fields, points=True):
    shift_px = np.array([[at_points(windowed(axis)) for axis in field] for field in fields])
    return LocalMotion.of(shift_px, np.broadcast_to(points, shift_px.shape))


def test_figures_follow_the_closed_form():
    # Sampled so coarsely that a pixel stands for 8, the spacing of points.
    fields = shift_fields(200, rms_px=2, sigma_px=1.5, kept=0.6, side=64)
    motion = LocalMotion.of(fields + 5, np.ones(fields.shape, bool))

    apart = 2 * np.sqrt(2 - 2 * np.exp(-np.square(SEPARATIONS_PX) / (4 * 12**2)))
    assert motion.figures().values[:5] == pytest.approx([2, *apart], rel=0.03)
    assert motion.figures().correlations == pytest.approx(0.6 ** np.array(LAGS), abs=0.03)
    assert motion.correlation_time_frames() == pytest.approx(-1 / np.log(0.6), rel=0.06)
    assert motion.along_over_across() == pytest.approx(1, abs=0.05)
    assert motion.heading_deg() is None


def test_errors_match_the_scatter_between_clips():
    clips = [shift_fields(60, sigma_px=1.5, seed=seed, side=16) for seed in range(40)]
    motions = [LocalMotion.of(clip, np.ones(clip.shape, bool)) for clip in clips]

    scatter = np.std([motion.figures().values for motion in motions], axis=0)
    errors = [spread(np.array([f.values for f in motion.resampled()])) for motion in motions]
    assert np.mean(errors, axis=0) == pytest.approx(scatter, rel=0.35)


@pytest.mark.parametrize(("step", "degrees"), [((0, 1), 0), ((-1, 0), 90), ((1, -1), -135)])
def test_heading_is_where_the_ripples_go(step, degrees):
    field = shift_fields(1, sigma_px=1.5, side=64)[0]
    clip = np.array([np.roll(field, np.multiply(step, n), (1, 2)) for n in range(40)])

    found = LocalMotion.of(clip, np.ones(clip.shape, bool)).heading_deg()

    assert found == pytest.approx(degrees, abs=15)


@pytest.fixture(scope="module")
def points():
    """Mostly of vertical motion, and in one part of the frame."""
    chosen = np.random.default_rng(0).random((2, 16, 16)) < np.array([0.9, 0.3])[:, None, None]
    chosen[:, :4] = False
    return chosen


def test_geometric_expectation_allows_for_the_window_and_both_means(points):
    # So wide and slow that the means take a good third of the variance.
    stage = Geometric(sigma_d_px=16, fps=10, correlation_time_s=0.4)
    clips = (shift_fields(30, 1, 16, np.exp(-1 / 4), seed)[..., :128, :128] for seed in range(16))
    squares = np.mean([motion_of(clip, points).figures().squares_px2 for clip in clips], axis=0)

    assert squares[0] < 0.66
    assert Expectation(points, 30)(stage).squares_px2 == pytest.approx(squares, rel=0.1)


@pytest.mark.parametrize(
    ("optics", "exposure_s"), [({}, 0), ({"outer_scale_m": 2, "profile": (1, 0, 4)}, 0.03)]
)
def test_optical_expectation_matches_drawn_tilt(points, optics, exposure_s):
    camera = replace(CAMERA.with_strength(2), **optics)
    stage = Zernike(camera, fps=30, wind_m_s=4, exposure_s=exposure_s, grid_px=64)

    def clip(seed):
        tilts = (stage.draw_fields((128, 128), np.random.default_rng(seed), n) for n in range(30))
        return [stage.shift_px(tilt, 2) for tilt, _ in tilts]

    squares = np.mean([motion_of(clip(s), points).figures().squares_px2 for s in range(8)], axis=0)

    assert Expectation(points, 30)(stage).squares_px2 == pytest.approx(squares, rel=0.1)


def test_a_fit_finds_the_air_that_gave_the_figures(points):
    expectation = Expectation(points, 60)
    air = Zernike(replace(CAMERA.with_strength(4), outer_scale_m=3), fps=30, wind_m_s=0.7)

    found = optical_model(air.optics.with_strength(1), 30, 0, 0).solve(
        expectation, expectation(air)
    )

    assert np.exp(found.logs) == pytest.approx([4, 0.7], rel=0.03)
