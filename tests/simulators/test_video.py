import json
from dataclasses import replace

import numpy as np
import pytest

from turbgen import P2S, Geometric, Optics, StrengthRange, TurbgenError, Zernike
from turbgen.optics.cameras import CAMERAS
from turbgen.simulators import Chain, simulator_from_recipe
from turbgen.validation.coefficients import noll_checks
from turbgen.validation.contrast import otf_checks
from turbgen.validation.theory import Theory

MWIR = CAMERAS["long-range-mwir"]
BOUNDED = replace(MWIR, outer_scale_m=1)
# A pixel is a twentieth of the pupil, and a wind of 2 m/s crosses the pupil in 0.1 s.
CLOSE = Optics(aperture_m=0.2, wavelength_m=4e-6, range_m=1000, d_over_r0=1)
SIMULATORS = {
    "geometric": Geometric(),
    "range": StrengthRange(simulator=Geometric(), low=50, high=150),
    "zernike": Zernike(wind_m_s=0.5, wind_direction_deg=30),
    "p2s-range": StrengthRange(simulator=P2S(MWIR), low=2.1, high=2.8),
    "chain": Chain([Geometric(), Geometric(gamma=30)]),
}
IMAGE = np.random.default_rng(0).integers(0, 256, (40, 57), np.uint8)


@pytest.fixture(params=SIMULATORS)
def still(request):
    return SIMULATORS[request.param]


def clip(simulator, count, seed=0, first=0, image=IMAGE):
    return list(simulator.film([image] * count, np.random.default_rng(seed), first))


def shifts(*arguments, **keywords):
    return np.array([frame.shift_px for frame in clip(*arguments, **keywords)])


def correlation(shift_px, lag):
    return np.mean(shift_px[lag:] * shift_px[:-lag]) / np.mean(shift_px**2)


def test_a_frame_depends_only_on_its_clip_and_its_time(still):
    frames = clip(still.filmed_at(30), 4)

    (alone,) = clip(still.filmed_at(30), 1, first=3)
    (same_time,) = clip(still.filmed_at(10), 1, first=1)
    (other_clip,) = clip(still.filmed_at(30), 1, first=3, seed=1)

    assert np.array_equal(alone.image, frames[3].image)
    assert np.array_equal(same_time.image, frames[3].image)
    assert not np.array_equal(other_clip.image, frames[3].image)
    assert not np.array_equal(frames[2].image, frames[3].image)
    assert len({frame.strength for frame in frames}) == 1


def test_only_a_filmed_recipe_speaks_of_time(still):
    filmed = still.filmed_at(25)

    assert (still.fps, filmed.fps) == (None, 25)
    assert "fps" not in json.dumps(still.recipe())
    assert simulator_from_recipe(json.loads(json.dumps(filmed.recipe()))) == filmed
    assert filmed.filmed_at(None) == still


@pytest.mark.parametrize("fps", [0, -30, float("nan"), "30"])
def test_a_bad_frame_rate_is_named(still, fps):
    with pytest.raises(TurbgenError, match="fps must be"):
        still.filmed_at(fps)


def test_the_geometric_warp_forgets_exponentially_and_keeps_its_rms():
    # 300 frames of about 400 independent samples: sampling errors near 0.005.
    shift_px = shifts(Geometric(sigma_d_px=1, fps=30, correlation_time_s=0.1), 300)

    lags = np.array([1, 2, 3, 6, 24])
    measured = [correlation(shift_px, lag) for lag in lags]
    assert measured == pytest.approx(np.exp(-lags / 3), abs=0.02)
    assert shift_px.std() == pytest.approx(1, abs=0.02)
    assert shift_px.std(axis=(1, 2, 3)) == pytest.approx(1, abs=0.15)


def test_stills_do_not_correlate():
    assert correlation(shifts(Geometric(sigma_d_px=1), 50), 1) == pytest.approx(0, abs=0.03)


def fields(simulator, numbers, seed=0, shape=(32, 32)):
    drawn = [simulator.draw_fields(shape, np.random.default_rng(seed), n) for n in numbers]
    return [np.array(each) for each in zip(*drawn, strict=True)]


@pytest.mark.parametrize(("direction_deg", "way"), [(0, (0, 1)), (90, (-1, 0)), (180, (0, -1))])
def test_the_warp_drifts_with_the_wind(direction_deg, way):
    # A layer halfway to the object crosses it at twice the wind's speed: 4 px a frame.
    halfway = replace(CLOSE, profile=[0] * 20 + [1] + [0] * 20)
    simulator = Zernike(halfway, diffraction=True, fps=100, wind_direction_deg=direction_deg)
    (before, after), _ = fields(simulator, [0, 1], shape=(96, 96))

    steps = [(down, right) for down in range(-6, 7) for right in range(-6, 7)]
    changes = [np.std((np.roll(before, step, (1, 2)) - after)[:, 8:-8, 8:-8]) for step in steps]

    assert steps[np.argmin(changes)] == (4 * way[0], 4 * way[1])


def test_defocus_changes_as_the_bessel_integral_says():
    from scipy.special import j0, jv

    x, u = np.linspace(0.005, 30, 3000), np.linspace(0.0025, 0.9975, 200)[:, None]
    power = (1 - u) ** (5 / 3) * x ** (-14 / 3) * jv(3, x) ** 2
    # Nodes 16 px apart, or 0.8 diameters, hold only the slower waves.
    power *= x / np.pi * u / (1 - u) < 0.5 / 0.8
    expected = [np.sum(power * j0(2 * x * t / (1 - u))) / power.sum() for t in (0.1, 0.2)]

    clips = [
        fields(Zernike(CLOSE, diffraction=True, fps=100), [0, 1, 2], seed, (256, 256))
        for seed in range(50)
    ]

    defocus = np.array([modes[:, 0] for _, modes in clips])
    steps = ((defocus[:, 1:] - defocus[:, :1]) ** 2).mean(axis=(0, 2, 3))
    # Four standard errors at the longer lag. Half the wind would be off by 0.07 and 0.25.
    assert 1 - steps / (2 * np.mean(defocus**2)) == pytest.approx(expected, abs=0.04)


def test_calm_air_stands_still():
    first, second = clip(P2S(fps=30, wind_m_s=0), 2)
    assert np.array_equal(first.image, second.image)


def test_an_exposure_s_fields_are_the_mean_of_the_instants_in_it():
    exposed = fields(Zernike(CLOSE, diffraction=True, fps=10, exposure_s=0.1), [1])
    instants = fields(Zernike(CLOSE, diffraction=True, fps=1010), range(51, 152))

    for mean, each in zip(exposed, instants, strict=True):
        assert np.std(mean[0] - each.mean(axis=0)) < 0.01 * mean.std()


def test_an_exposure_cannot_outlast_its_frame():
    with pytest.raises(TurbgenError, match=r"at most 0\.0333 s"):
        P2S(exposure_s=10).filmed_at(30)


@pytest.mark.slow
@pytest.mark.parametrize(
    "simulator",
    [
        P2S(BOUNDED, exposure_s=0.1),
        P2S(BOUNDED, exposure_s=0.02, wind_direction_deg=90),
        P2S(BOUNDED),
    ],
    ids=["long", "short", "outer scale"],
)
def test_exposure_and_outer_scale_leave_the_mean_of_many_frames_at_theory(simulator):
    predict = Theory.of(simulator.optics).long_exposure_otf
    checks = otf_checks(simulator, predict, 64, np.random.default_rng(0), short=False)
    assert [check for check in checks if not check.passed] == []


@pytest.mark.slow
def test_a_clip_s_frame_has_noll_s_covariance():
    checks = noll_checks(Zernike(MWIR, fps=30), np.random.default_rng(0))
    assert [check for check in checks if not check.passed] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "simulator", [Geometric(fps=30, sigma_d_px=3), Zernike(MWIR, fps=30)], ids=["geometric", "wind"]
)
def test_ten_thousand_frames_neither_repeat_nor_drift(simulator):
    if isinstance(simulator, Geometric):
        shift_px = shifts(simulator, 10_000)
    else:
        shift_px, _ = fields(simulator, range(10_000), shape=(64, 64))
    local = np.diff(shift_px, axis=-1).reshape(len(shift_px), -1)

    likeness = local[20:] @ local[0] / (local[0] @ local[0])
    assert np.abs(likeness).max() < 0.4
    for measure, tolerance in (
        (local, 0.02),
        (np.diff(shift_px, axis=0, prepend=0), 0.05),
        (shift_px, 0.1),
    ):
        # About each tenth's own mean, since real air also sways more slowly than a tenth lasts.
        rms = np.sqrt(measure.reshape(10, 1000, -1).var(axis=1).mean(axis=1))
        assert rms == pytest.approx(rms.mean(), rel=tolerance)
