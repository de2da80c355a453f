import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from turbgen import P2S, Geometric, Sensor, Zernike
from turbgen.cli import COMMANDS, main
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.optics.cameras import CAMERAS, STAND_IN
from turbgen.simulators import simulator_from_recipe
from turbgen.simulators.p2s_model import shipped_model

RECIPES = Path(__file__).parents[2] / "manifests" / "recipes"

CAMERA = "--aperture-m 0.15 --wavelength-m 4e-6 --range-m 3000"


def describe(options):
    return CliRunner().invoke(main, ["describe", *options.split()])


def chosen(options):
    result = describe(f"--json {options}")
    assert result.exit_code == 0, result.output
    recipe = json.loads(result.stdout)
    for stage in recipe.get("stages", [recipe]):
        if "optics" in stage:
            stage.setdefault("diffraction", True)
    return simulator_from_recipe(recipe)


def stage_names(options):
    return [stage.name for stage in chosen(options).stages]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_listed_command_loads(command):
    assert CliRunner().invoke(main, [command, "--help"]).exit_code == 0


def test_the_recipe_files_are_the_study_s_defaults():
    expected = {f"geometric-gamma{g}": Geometric(gamma=g) for g in (25, 50, 100, 150)}
    expected |= {
        "zernike-table2": Zernike(CAMERAS["table2"]),
        "zernike-calibrated": Zernike(),
        "p2s-table3": P2S(),
    }
    expected |= {"geometric-literal": chosen("--preset literal")}

    assert {file.stem: chosen(f"--recipe {file}") for file in RECIPES.iterdir()} == expected


def test_describe_calls_table_2_negligible():
    text = describe("--preset table2").stdout
    for words in ("3.688 m", "0.00786", "Isoplanatic angle", "0.015 px", "negligible"):
        assert words in text


def test_describe_gives_table_3_s_tilt_at_nyquist_and_on_the_camera_s_own_pixels():
    assert "1.52 px" in describe("").stdout
    assert "0.21 px" in describe("--preset flir-tau2").stdout


def test_options_replace_the_preset_s_parameters():
    optics = chosen("--preset long-range-mwir --range-m 500 --r0-m 0.05").stages[0].optics
    assert (optics.range_m, optics.strength, optics.wavelength_m) == (500, 4, 4e-6)
    assert chosen("--sim zernike --cn2-profile 1e-13,0,2e-13").optics.path_profile == (0.5, 0, 1)
    assert chosen("--sim p2s --preset table3 --aperture-m 1 --d-over-r0 3").strength == 3
    assert chosen("--sigma-d-px 5 --gamma 30") == Geometric(gamma=30, sigma_d_px=5)


def test_a_profile_keeps_its_shape_at_another_strength():
    optics = chosen("--sim zernike --cn2-profile 1e-13,0,2e-13 --d-over-r0 3").optics
    assert (optics.path_profile, optics.strength) == ((0.5, 0, 1), 3)


def test_describe_shows_what_each_simulator_would_take_from_its_own_table():
    ranges = re.findall(r"range (\d+) m", describe("--cn2 1e-13").stdout)
    assert ranges == ["2000", "4000"]


def test_a_users_camera_is_the_same_for_both_optical_simulators():
    zernike, p2s = (chosen(f"--sim {sim} {CAMERA} --cn2 1e-14") for sim in ("zernike", "p2s"))
    assert zernike.stages[0].optics == p2s.stages[0].optics


def test_a_list_after_cn2_is_a_ladder():
    weak, strong = SimulatorChoice({"cn2": (1e-14, 1e-13)}).simulators("zernike")
    assert strong.strength / weak.strength == pytest.approx(10 ** (3 / 5))


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("--sim p2s", ["p2s"]),
        ("--sim p2s --preset table3", ["p2s"]),
        ("--sim p2s --preset flir-tau2", ["p2s", "sensor"]),
        (f"--sim p2s {CAMERA} --cn2 1e-14", ["p2s", "sensor"]),
        ("--sim p2s --preset long-range-mwir --no-sensor", ["p2s"]),
        ("--gamma 50 --sensor", ["geometric", "sensor"]),
        ("--gamma 50 --stage blur --noise-grey 3", ["geometric", "blur", "sensor"]),
        ("--preset recommended", ["one-of", "one-of"]),
        ("--preset recommended --no-sensor", ["one-of"]),
    ],
)
def test_cameras_get_a_sensor_and_the_study_does_not(options, names):
    assert stage_names(options) == names


def test_a_stand_in_camera_takes_no_cn2(tmp_path):
    (tmp_path / "fitted.json").write_text(json.dumps(Zernike(STAND_IN).recipe()))
    recipe = f"--recipe {tmp_path / 'fitted.json'}"
    assert "stand-in camera" in describe(f"{recipe} --cn2 1e-14").output
    assert chosen(f"{recipe} --d-over-r0 2").strength == 2


def test_sensor_options_reach_a_sensor_that_only_some_frames_get():
    _, mixture = chosen("--preset recommended --noise-grey 3").stages
    assert mixture.options[-1].noise_grey == 3


def test_sensor_options_change_a_recipe_s_own_sensor(tmp_path):
    (tmp_path / "camera.json").write_text(describe("--json --preset long-range-lwir").stdout)
    _, sensor = chosen(f"--recipe {tmp_path / 'camera.json'} --netd-k 0.05 --grey-per-k 40").stages
    assert sensor.netd_k * sensor.grey_per_k == 2


def test_a_recipe_s_camera_serves_both_optical_simulators():
    recipe = chosen("--preset long-range-mwir").recipe()
    choice = SimulatorChoice({"recipe": recipe})
    choice.check_used(["p2s"])
    first, sensor = choice.simulators("p2s")[0].recipe()["stages"]
    assert (first["name"], first["optics"]) == ("p2s", recipe["stages"][0]["optics"])
    assert sensor == recipe["stages"][1]


def test_a_given_model_replaces_the_recipe_s():
    recipe = P2S().recipe() | {"model_sha256": "another"}
    (simulator,) = SimulatorChoice({"recipe": recipe, "p2s_model": shipped_model()}).simulators(
        "p2s"
    )
    assert simulator.recipe() == P2S().recipe()


def test_training_defaults_to_the_study_s_ladder():
    ladder = SimulatorChoice({}).simulators("geometric", ladder=True)
    assert [each.strength for each in ladder] == [25, 50, 100, 150]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gamma -5", "gamma must be"),
        ("--gamma ten", "not a number"),
        ("--sim p2s --gamma 5", "no effect"),
        ("--sim geometric --preset flir-tau2", "no effect"),
        ("--r0-m 0.1 --cn2 1e-14", "set the same thing"),
        ("--focal-length-m 0.5 --cn2 1e-14", "--pixel-pitch-m"),
        (CAMERA, "needs a strength"),
        ("--range-m 500", "needs a strength"),
        ("--preset flir-tau2 --aperture-m 0.1", "needs a strength"),
        ("--aperture-m 0.1 --cn2 1e-14", "also needs --wavelength-m and --range-m"),
        ("--cn2 1e-14 --cn2-profile 1e-14,2e-14", "set the same thing"),
        ("--no-sensor --noise-grey 3", "no effect"),
        ("--correlation-time-s 0.1", "--fps"),
        ("--sim fog", "no simulator or stage called 'fog'"),
        ("--strength-range 3,1", "backwards"),
        ("--strength-range 3", "two numbers"),
        ("--sim p2s --d-over-r0 9", "fitted up to"),
        ("--d-over-r0 -1", "D/r0 must be"),
        ("--json --sim p2s --d-over-r0 1,2", "one strength"),
    ],
)
def test_bad_options_give_one_message(options, message):
    result = describe(options)
    assert result.exit_code != 0
    assert message in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a recipe"),
        ('{"stages": []}', "not a recipe"),
        ('{"name": "geometric", "gamma": 5, "gamma": 6}', "sets 'gamma' twice"),
        pytest.param("[" * 5000, "a recipe's limit", id="deep"),
        pytest.param(" " * (2**20 + 1), "over 1 MiB", id="large"),
        ('{"name": "geometric", "gama": 5}', "no parameter 'gama'"),
        ('{"name": "p2s", "optics": {"r0_m": 1}}', "needs aperture_m"),
        ('{"name": "p2s", "optics": 3}', "table of parameters"),
    ],
)
def test_bad_recipes_give_one_message(tmp_path, text, message):
    (tmp_path / "recipe.json").write_text(text)
    assert message in describe(f"--recipe {tmp_path / 'recipe.json'}").stderr


def test_stated_noise_replaces_the_recipe_s_however_that_was_stated(tmp_path):
    (file := tmp_path / "camera.json").write_text(
        describe("--json --gamma 9 --noise-grey 3").stdout
    )
    file.write_text(describe(f"--json --recipe {file} --netd-k 0.05 --grey-per-k 40").stdout)
    assert chosen(f"--recipe {file}").stages[1] == Sensor(netd_k=0.05, grey_per_k=40)
    assert chosen(f"--recipe {file} --noise-grey 1").stages[1] == Sensor(noise_grey=1)


def test_a_recipe_written_by_hand_renders_as_the_same_options_do(tmp_path):
    by_options = chosen("--sim p2s --preset long-range-lwir --no-sensor")
    recipe = {"name": "p2s", "optics": by_options.recipe()["optics"]}
    (tmp_path / "camera.json").write_text(json.dumps(recipe))
    assert chosen(f"--recipe {tmp_path / 'camera.json'}") == by_options
