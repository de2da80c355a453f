import json

import numpy as np
import pytest

from turbgen import Geometric, StrengthRange, TurbgenError
from turbgen.simulators import Chain, simulator_from_recipe

SIMULATORS = {
    "geometric": Geometric(),
    "range": StrengthRange(simulator=Geometric(), low=50, high=150),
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
