import json
import pickle
import tomllib
from collections import Counter

import numpy as np
import pytest
from doc_examples import python_example

from turbgen import P2S, Blur, Chain, Geometric, OneOf, Sensor, StrengthRange, TurbgenError
from turbgen.augment import Curriculum, Draw, Turbulence, blur_control, recommended
from turbgen.simulators import simulator_from_recipe

IMAGE = np.random.default_rng(0).integers(90, 110, (40, 48), dtype=np.uint8)
RANGE = StrengthRange(simulator=Geometric(), low=20, high=40)
MIXTURE = OneOf([None, Blur(sigma_px=2), Chain([RANGE, Sensor()])], [1, 2, 5])

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the model's range")


def test_options_are_drawn_by_weight_and_report_their_own_strength():
    frames = [MIXTURE(IMAGE, np.random.default_rng(seed)) for seed in range(800)]

    counts = Counter(min(frame.strength, 20) for frame in frames)
    assert [counts[0], counts[2], counts[20]] == pytest.approx([100, 200, 500], abs=40)
    for frame in frames:
        assert np.array_equal(frame.image, IMAGE) == (frame.strength == 0)
        assert (frame.shift_px is not None) == (frame.strength >= 20)


def test_stills_cut_from_one_video_each_draw_their_own_option():
    frames = OneOf([None, Blur()]).film([IMAGE] * 20, np.random.default_rng(0))
    assert {frame.strength for frame in frames} == {0, 1}


@pytest.mark.parametrize(
    "stills", [MIXTURE, OneOf([None, StrengthRange(simulator=Blur(), low=1, high=2)], [1, 3])]
)
def test_a_clip_keeps_one_option_at_one_strength(stills):
    mixture = simulator_from_recipe(stills.filmed_at(30).recipe())
    clips = [mixture.film([IMAGE] * 4, np.random.default_rng(seed)) for seed in range(12)]

    strengths = [{frame.strength for frame in clip} for clip in clips]

    assert [len(each) for each in strengths] == [1] * 12
    assert len(set.union(*strengths)) > 3
    assert mixture.filmed_at(None) == stills


def test_a_curriculum_scales_every_option():
    turbulence = Turbulence(Chain([MIXTURE, Sensor()]), curriculum=Curriculum(ramp=1))

    def strengths(progress):
        return [turbulence(IMAGE, Draw(sample=n, progress=progress)).strength for n in range(30)]

    assert strengths(0.25) == pytest.approx(0.25 * np.array(strengths(1)))
    assert max(strengths(1)) > 30


def test_recipes_come_from_toml_and_round_trip_through_json():
    recipe = tomllib.loads("""
        name = "one-of"
        weights = [1, 2, 5]
        options = [
            {name = "clean"},
            {name = "blur", sigma_px = 2},
            {stages = [{name = "geometric", strength_range = [20, 40]}, {name = "sensor"}]},
        ]""")
    assert simulator_from_recipe(recipe) == MIXTURE
    assert simulator_from_recipe(json.loads(json.dumps(MIXTURE.recipe()))) == MIXTURE


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OneOf([]), "1 to 256 options"),
        (lambda: OneOf(["blur"]), "list of stages"),
        (lambda: OneOf([None, Blur()], [1]), "a weight for each"),
        (lambda: OneOf([None, Blur()], [0, 0]), "above zero"),
        (lambda: OneOf([None, Blur()], [-1, 2]), "A weight must be"),
        (lambda: OneOf([P2S()], strength=6), "P2S is fitted up to"),
    ],
)
def test_bad_mixtures_are_named(make, message):
    with pytest.raises(TurbgenError, match=message):
        make()


@pytest.mark.parametrize("make", [recommended, blur_control])
def test_the_recipes_survive_json_and_pickling(make):
    turbulence = make(seed=3)
    recipe = json.loads(json.dumps(turbulence.recipe()))
    assert Turbulence.from_recipe(recipe, seed=3) == turbulence
    assert pickle.loads(pickle.dumps(turbulence)) == turbulence


def test_the_control_leaves_the_same_samples_clean():
    def clean(turbulence):
        return [turbulence(IMAGE, Draw(sample=n)).strength == 0 for n in range(24)]

    assert clean(recommended()) == clean(blur_control())
    assert 0 < sum(clean(blur_control())) < 24


def test_the_recommended_recipe_centres_on_a_camera_and_keeps_its_sensor():
    sensor = Sensor(noise_grey=2)
    mixture, last = recommended(Chain([P2S().with_strength(4), sensor])).simulator.stages

    strengths = [each.strength for each in mixture.options if isinstance(each, P2S)]
    assert np.mean(strengths) == pytest.approx(4)
    assert min(strengths) < 4 < max(strengths)
    assert last == sensor


def test_the_manual_s_own_stage_works_in_a_chain_a_recipe_and_the_transform():
    names = {"__name__": __name__}
    exec(python_example("docs/stages.md", "Write a stage"), names)
    chain = simulator_from_recipe({"stages": [{"name": "haze", "strength": 0.5}, {"name": "blur"}]})

    hazy = Turbulence(Chain([names["Haze"](), Blur(sigma_px=0)]), strength=0.75)(IMAGE).image

    assert hazy.std() == pytest.approx(IMAGE.std() / 4, rel=0.05)
    assert chain.stages[0] == names["Haze"](strength=0.5)
