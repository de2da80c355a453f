import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from pycocotools import mask as coco_mask
from scipy import ndimage
from tiny_sources import read_json, snapshot, write_flir

from turbgen import P2S, Blur, Chain, Geometric, OneOf, Range, Sensor, StrengthRange, TurbgenError
from turbgen.augment import Turbulence
from turbgen.cli import main
from turbgen.labels.follow import encoded_mask
from turbgen.labels.label import Label
from turbgen.labels.shrink import shrink_labels
from turbgen.optics.cameras import CAMERAS
from turbgen.simulators import at_range, simulator_from_recipe
from turbgen.simulators.presets import RECOMMENDED_MIX

MWIR = CAMERAS["long-range-mwir"]


def farther(times, **others):
    return Range(source_range_m=1000, range_m=1000 * times, **others)


def render(stage, image, seed=0):
    return stage(image, np.random.default_rng(seed)).image


def target():
    """A box 120 wide and 80 high, 100 above its background and off the middle."""
    image = np.full((241, 320), 50, np.float32)
    image[40:120, 150:270] = 150
    return image


@pytest.mark.parametrize("times", [1.1, 1.5, 2, 3.7, 8])
def test_size_and_place_follow_one_over_range(times):
    share = (render(farther(times), target()) - 50) / 100
    row, column = (round(each) for each in ndimage.center_of_mass(share))

    assert share[row].sum() == pytest.approx(120 / times, rel=0.01)
    assert share[:, column].sum() == pytest.approx(80 / times, rel=0.01)
    middle = np.add(ndimage.center_of_mass(share), 0.5)
    assert middle == pytest.approx([120.5 - 40.5 / times, 160 + 50 / times], abs=0.05)


@pytest.mark.parametrize("times", [2, 4])
def test_contrast_follows_the_extinction_law_towards_the_path_s_brightness(times):
    left = math.exp(-0.3 * (times - 1))
    for path_grey, air in [(200, 200), (None, target().mean())]:
        image = render(farther(times, extinction_per_km=0.3, path_grey=path_grey), target())
        inside, outside = image[int(120 - 40 / times), int(160 + 50 / times)], image[230, 10]

        assert inside - outside == pytest.approx(100 * left, rel=0.002)
        assert outside == pytest.approx(air + left * (50 - air), rel=0.002)


@pytest.mark.parametrize(("cycles_per_px", "kept"), [(0.15, 1), (0.75, 0), (1.1, 0), (1.4, 0)])
def test_stripes_too_fine_for_the_new_pixels_vanish_and_coarse_ones_stay(cycles_per_px, kept):
    stripes = np.tile(np.sin(2 * np.pi * cycles_per_px / 3 * np.arange(600)), (12, 1))
    scene = render(farther(3), stripes)[6, 220:380]

    assert scene.std() / stripes.std() == pytest.approx(kept, abs=0.02)


def test_the_margin_has_no_edge_and_no_copy_of_an_object():
    image = np.tile(np.linspace(20, 220, 200, dtype=np.float32)[:, None], (1, 300))
    plain = render(farther(4), image)
    image[90:110, 20:40] += 100
    with_object = render(farther(4), image)
    margin = np.ones(image.shape, bool)
    margin[75:125, 112:188] = False

    # The scene's own slope is 4 greys a pixel.
    assert max(np.abs(np.diff(plain, axis=axis)).max() for axis in (0, 1)) < 4.5
    assert np.abs(with_object - plain)[margin].max() < 1


def test_the_source_s_own_range_changes_nothing_and_a_shorter_one_is_refused():
    assert np.array_equal(render(farther(1, extinction_per_km=1), target()), target())
    with pytest.raises(TurbgenError, match="shorter than the source's"):
        farther(0.9)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (5, 2, 3), (33, 47, 4)])
@pytest.mark.parametrize("times", [1.001, 3, 1000])
def test_any_frame_keeps_its_shape_and_a_flat_one_its_level(shape, times):
    image = np.full(shape, 30000, np.uint16)
    chain = Chain([farther(times, extinction_per_km=0.1), Sensor()])

    np.testing.assert_array_equal(render(chain, image), image, strict=True)


@pytest.mark.parametrize("times", [1.2, 2, 4])
@pytest.mark.parametrize("between", [[], [Blur().with_strength(1.5)]])
@pytest.mark.parametrize(("sensor", "rms"), [(Sensor(), 4), (Sensor(noise_grey=6), 6)])
def test_the_sensor_gives_scene_and_margin_the_same_noise(times, between, sensor, rms):
    scene = np.full((400, 480), 100, np.float32)
    # Where the flat blocks were, this stands after shrinking.
    scene[:, :180] += 40 * np.sin(np.arange(180) / 3)
    noisy = scene + np.random.default_rng(1).normal(0, 4, scene.shape).astype(np.float32)
    before = [farther(times, extinction_per_km=0.1), *between]

    noise = render(Chain([*before, sensor]), noisy) - render(Chain(before), scene)

    assert noise[155:245, 185:295].std() == pytest.approx(rms, rel=0.06)
    assert noise[:25].std() == pytest.approx(rms, rel=0.06)


def test_a_chain_goes_by_its_atmosphere_whose_draws_stay_the_same():
    air = Geometric(gamma=70)
    chain = Chain([farther(2), air, Sensor()])
    frames = [each(target(), np.random.default_rng(3)) for each in (chain, air)]

    assert (chain.main, chain.strength, frames[0].strength) == (air, 70, 70)
    assert chain.with_strength(20) == Chain([farther(2), Geometric(gamma=20), Sensor()])
    assert np.array_equal(frames[0].shift_px, frames[1].shift_px)
    assert simulator_from_recipe(chain.recipe()) == chain
    assert RECOMMENDED_MIX.stage(chain).name == "range+one-of+sensor"
    with pytest.raises(TurbgenError, match="before the atmosphere"):
        render(Chain([air, farther(2)]), target())


@pytest.mark.parametrize("boxes", ["keep", "follow"])
def test_the_transform_s_labels_lie_on_the_shrunken_target(boxes):
    air = StrengthRange(simulator=Geometric(), low=5, high=10)
    result = Turbulence(Chain([farther(2), air]), boxes=boxes)(target())
    rows, columns = ndimage.find_objects((result.image > 100).astype(int))[0]
    seen = [columns.start, rows.start, columns.stop, rows.stop]

    assert 5 <= result.strength <= 10
    assert result.boxes([[150, 40, 270, 120]])[0] == pytest.approx(seen, abs=1)
    assert result.points([[150, 40]])[0] == pytest.approx(seen[:2], abs=1)
    assert (result.mask(target() > 100) != (result.image > 100)).sum() <= 60


def test_every_part_of_a_label_shrinks_and_a_tiny_one_stays():
    mask = np.zeros((100, 200), np.uint8)
    mask[10:30, 20:60] = 1
    label = Label(
        category_id=1,
        bbox=(20, 10, 40, 20),
        area=800,
        iscrowd=0,
        segmentation=encoded_mask(mask)[0],
        keypoints=[20, 10, 2, 0, 0, 0],
    )

    (half,), (tiny,) = (shrink_labels([label], scale, mask.shape) for scale in (0.5, 0.001))

    assert (half.bbox, half.area) == ((60, 30, 20, 10), 200)
    assert half.keypoints == [60, 30, 2, 0, 0, 0]
    assert coco_mask.toBbox(half.segmentation).tolist() == [60, 30, 20, 10]
    assert (tiny.bbox[2:], tiny.area) == ((0.04, 0.02), 1)
    label.segmentation = [[20, 10, 60, 10, 60, 30]]
    (outlined,) = shrink_labels([label], 0.5, mask.shape)
    assert (outlined.segmentation, outlined.area) == ([[60, 30, 80, 30, 80, 40]], 200)


def test_a_set_s_labels_shrink_even_if_kept_and_survive_a_second_run(tmp_path):
    source, out = write_flir(tmp_path / "flir"), tmp_path / "sets"
    command = f"make-test --source {source} --out {out} --sim geometric --boxes keep"
    command += " --source-range-m 100 --range-m 400"
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    first = snapshot(out)
    next((out / "test-geometric" / "images").iterdir()).unlink()
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    label = read_json(out / "test-geometric" / "annotations.json")["annotations"][0]

    assert snapshot(out) == first
    assert (label["bbox"], label["area"]) == ([19, 13.5, 2.25, 3], 9 * 12 / 16)


def test_at_range_moves_optics_and_targets_together_in_the_same_air():
    camera = Chain([P2S(MWIR).with_strength(1), Sensor()])
    near = at_range(camera, 1000, source_range_m=500, extinction_per_km=0.1)
    far = at_range(near, 2000)

    assert far.stages[0] == Range(source_range_m=500, range_m=2000, extinction_per_km=0.1)
    assert far.main.optics.range_m == 2000
    assert far.main.optics.peak_cn2 == pytest.approx(camera.main.optics.peak_cn2, rel=1e-6, abs=0)
    assert at_range(far, 900, cn2=1e-15).main.optics.cn2 == 1e-15
    assert at_range(camera, 1000).name == "p2s+sensor"
    mixed = OneOf([None, StrengthRange(simulator=P2S(MWIR), low=1, high=2)])
    assert at_range(mixed, MWIR.range_m / 2).options[1].low == pytest.approx(0.5**0.6)
    with pytest.raises(TurbgenError, match="no optics"):
        at_range(Geometric(), 1000, cn2=1e-15)


def described(*options):
    return CliRunner().invoke(main, ["describe", "--json", *map(str, options)])


def test_options_put_the_range_first_and_move_a_recipe_s(tmp_path):
    camera = ["--preset", "long-range-mwir", "--range-m", 2000, "--cn2", 1e-15]
    recipe = tmp_path / "camera.json"
    recipe.write_text(described(*camera, "--source-m-per-px", 500 * MWIR.pixel_angle_rad).stdout)

    result = described("--recipe", recipe, "--range-m", 1500, "--extinction-per-km", 0.2)
    first, air, last = simulator_from_recipe(json.loads(result.stdout)).stages

    assert first == Range(source_range_m=500, range_m=1500, extinction_per_km=0.2, source_haze_m=0)
    assert (air.optics.range_m, last) == (1500, Sensor())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--preset long-range-mwir --extinction-per-km 1", "Give --source-range-m"),
        ("--sim geometric --source-range-m 10", "Give --range-m too"),
        ("--sim geometric --source-m-per-px 1 --range-m 10", "pixel angle"),
        ("--source-m-per-px 1 --source-range-m 10", "Give one of them"),
    ],
)
def test_options_that_cannot_give_a_range_are_refused(options, message):
    assert message in described(*options.split()).stderr


@pytest.mark.parametrize("columns", [np.s_[260:380], np.s_[:120], np.s_[520:]])
def test_an_object_that_the_border_cuts_ends_within_a_few_pixels(columns):
    image = np.full((512, 640), 40, np.float32)
    image[412:, columns] = 220
    bright = np.argwhere(render(farther(2), image) > 60)
    assert bright[:, 0].max() < 384 + 8
    assert 160 - 8 < bright[:, 1].min() <= bright[:, 1].max() < 480 + 8


def test_haze_is_the_same_through_any_lens(tmp_path):
    view = "--range-m", 5000, "--source-m-per-px", 0.05, "--extinction-per-km", 0.2
    camera = "--preset", "long-range-mwir", "--cn2", 1e-15, *view
    (tmp_path / "camera.json").write_text(described(*camera).stdout)
    for start in (camera, ("--recipe", tmp_path / "camera.json")):
        for focal_length_m in (0.3, 1.0):
            recipe = described(*start, "--focal-length-m", focal_length_m).stdout
            first = simulator_from_recipe(json.loads(recipe)).stages[0]
            assert first.transmission == pytest.approx(np.exp(-1))
            assert first.scale == pytest.approx(0.05 / (5000 * 10e-6 / focal_length_m))
