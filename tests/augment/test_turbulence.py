import itertools
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from doc_examples import python_example

from turbgen import P2S, Geometric, StrengthRange, TurbgenError, Zernike
from turbgen.augment import Curriculum, Draw, Turbulence
from turbgen.optics.cameras import CAMERAS

IMAGE = np.random.default_rng(0).integers(0, 256, (24, 32), dtype=np.uint8)


def strengths(turbulence, count=400, **draw):
    return np.array([turbulence(IMAGE, Draw(sample=i, **draw)).strength for i in range(count)])


def test_every_part_of_a_draw_and_the_seed_changes_the_pixels():
    def pixels(seed, sample, epoch, slot, draw_seed):
        draw = Draw(sample=sample, epoch=epoch, slot=slot, seed=draw_seed)
        return Turbulence(Geometric(), seed=seed)(IMAGE, draw).image.tobytes()

    cases = list(itertools.product([0, 1, 2**32], repeat=5))
    first = [pixels(*case) for case in cases]

    assert len(set(first)) == len(cases)
    assert [pixels(*case) for case in reversed(cases)] == first[::-1]


def test_an_active_draw_gives_each_call_the_next_slot():
    turbulence = Turbulence(Geometric())
    with Draw(sample=3, epoch=1).active():
        tiles = [turbulence(IMAGE).image for _ in range(4)]

    for slot, tile in enumerate(tiles):
        assert np.array_equal(tile, turbulence(IMAGE, Draw(sample=3, epoch=1, slot=slot)).image)


def test_calls_without_a_draw_never_repeat():
    turbulence = Turbulence(Geometric())

    assert len({turbulence(IMAGE).image.tobytes() for _ in range(20)}) == 20


def test_probability_and_range_are_met():
    got = strengths(Turbulence(Geometric(), p=0.7, strength=(25, 150)), 1000)
    applied = got[got > 0]

    assert len(applied) / 1000 == pytest.approx(0.7, abs=0.05)  # 3.4 standard errors
    assert np.percentile(applied, [0, 25, 75, 100]) == pytest.approx([25, 56, 119, 150], abs=7)


def test_a_simulator_keeps_its_own_strength_or_range():
    ranged = strengths(Turbulence(StrengthRange(simulator=Geometric(), low=10, high=20)))

    assert set(strengths(Turbulence(Geometric(gamma=40)), 5)) == {40}
    assert (ranged.min(), ranged.max()) == pytest.approx((10, 20), abs=0.2)


def test_the_reported_strength_is_the_one_rendered():
    columns = np.tile(np.arange(400.0), (400, 1))
    turbulence = Turbulence(Geometric(), strength=300, curriculum=Curriculum(ramp=1))
    distorted = turbulence(columns, Draw(sample=0, progress=0.5))

    assert distorted.strength == 150
    assert (distorted.image - columns)[:, 20:-20].std() == pytest.approx(1.5, rel=0.12)


@pytest.mark.parametrize("settings", [{"p": 0}, {"strength": 0}, {"curriculum": Curriculum()}])
def test_no_turbulence_leaves_the_frame_and_labels_alone(settings):
    turbulence = Turbulence(Geometric(), boxes="follow", **settings)
    distorted = turbulence(IMAGE, Draw(sample=0, progress=0))

    assert np.array_equal(distorted.image, IMAGE)
    assert distorted.boxes([[1, 2, 9, 8]]).tolist() == [[1, 2, 9, 8]]


def test_the_curriculum_ramps_and_then_holds():
    curriculum = Curriculum(start=0.2, end=1, ramp=0.5)

    assert [curriculum.scale(x) for x in (0, 0.25, 0.5, 1)] == pytest.approx([0.2, 0.6, 1, 1])


@pytest.mark.parametrize("sample", range(5))
def test_labels_follow_a_warm_square_or_stay(sample):
    square = np.zeros((64, 96), np.uint8)
    square[24:36, 40:56] = 255
    box, simulator = [[40, 24, 56, 36]], Geometric(gamma=400, sigma_d_px=200)
    moved = Turbulence(simulator)(square, Draw(sample=sample))
    still = Turbulence(simulator, boxes="keep")(square, Draw(sample=sample))
    centre = np.average(np.indices(square.shape), (1, 2), moved.image)[::-1] + 0.5

    assert np.abs(centre - [48, 30]).max() > 0.5
    assert moved.boxes(box).reshape(2, 2).mean(axis=0) == pytest.approx(centre, abs=0.25)
    assert moved.points([48, 30]) == pytest.approx(centre, abs=0.25)
    assert moved.image[moved.mask(square) > 0].mean() > 215
    assert moved.boxes([]).shape == (0, 4)
    assert np.array_equal(still.image, moved.image)
    assert still.boxes(box).tolist() == box
    assert still.mask(square) is square


def test_it_survives_pickle_and_json():
    turbulence = Turbulence(
        Geometric(sigma_d_px=5),
        p=0.8,
        strength=(25, 150),
        curriculum=Curriculum(start=0.1),
        boxes="follow",
        seed=4,
    )
    recipe = json.loads(json.dumps(turbulence.recipe()))

    assert pickle.loads(pickle.dumps(turbulence)) == turbulence
    assert Turbulence.from_recipe(recipe, seed=4) == turbulence


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"p": 80}, "probability"),
        ({"strength": [150, 25]}, "low, high"),
        ({"strength": -1}, "0 or more"),
        ({"strength": float("nan")}, "0 or more"),
        ({"strength": [25, 50, 100]}, "strength"),
        ({"strength": 1e9}, "gamma"),
        ({"strenght": 1}, "strenght"),
        ({"curriculum": {"ramp": 0}}, "ramp"),
        ({"curriculum": {"start": -1}}, "start"),
        ({"curriculum": {"begin": 0}}, "begin"),
        ({"boxes": "move"}, "move"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(change, named):
    with pytest.raises(TurbgenError, match=named):
        Turbulence.from_recipe({"simulator": {"name": "geometric"}, **change})


def test_it_warns_of_optics_that_would_change_nothing():
    with pytest.warns(UserWarning, match="negligible"):
        Turbulence(Zernike(CAMERAS["table2"]))


@pytest.mark.parametrize("simulator", [Zernike(), P2S(), P2S().with_strength(1.99)])
def test_the_study_s_own_optics_are_warned_of_as_any_others(simulator):
    with pytest.warns(UserWarning, match="outside the model's range"):
        assert Turbulence(simulator).simulator == simulator


def test_a_curriculum_refuses_to_run_without_progress():
    with pytest.raises(TurbgenError, match="SeededDataset"):
        Turbulence(Geometric(), curriculum=Curriculum())(IMAGE)


def test_importing_it_loads_no_framework():
    script = """
import sys
class Refuse:
    def find_spec(self, name, *_):
        if name in "torch torchvision albumentations mmdet mmcv mmengine ultralytics".split():
            sys.exit(name)
sys.meta_path.insert(0, Refuse())
import turbgen, turbgen.augment
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manuals_example_runs():
    names = {}
    exec(python_example("docs/augment.md", "The transform"), names)

    assert np.mean(names["pixels"] != names["image"]) > 0.9
    assert 0 < np.abs(names["boxes"] - [300, 240, 312, 272]).max() < 5
