import csv
import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from evaluation.blob_scenes import BLOB_ADAPTER, turbgen, write_source

from turbgen import P2S, Chain, Sensor
from turbgen.benchmark.given_model import given_model
from turbgen.benchmark.resampling import WHOLE, Part, resampled_parts
from turbgen.benchmark.sweep.crossing import crossing
from turbgen.calibration.models import optical_model
from turbgen.cli.grid_choice import chosen_grid
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.errors import TurbgenError
from turbgen.optics.cameras import CAMERAS

MWIR = CAMERAS["long-range-mwir"]
LADDER = "--source-range-m", 100, "--range-m", "100,130,400", "--gamma", 5


def blob(folder, name, threshold):
    (folder / name).write_text(json.dumps({"threshold": threshold}))
    return "--model", f"{BLOB_ADAPTER},{folder / name}"


def sweep(folder, *options):
    where = "--source", folder / "source", "--out", folder / "runs", "--jobs", 1
    return turbgen("sweep", *where, *options)


def prose(done):
    return " ".join(done.stdout.split())


def table(folder, name):
    with (folder / "runs/report" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    write_source(folder / "source")
    done = sweep(folder, *blob(folder, "a.pt", 100), *LADDER)
    assert done.exit_code == 0, done.output
    return folder, done


def test_the_curves_are_the_scores_and_the_failure_lies_between_their_steps(swept):
    folder, done = swept
    results = json.loads((folder / "runs/results.json").read_text("utf-8"))
    scores = {result["test"]: result["scores"]["AP"] for result in results["results"]}
    rows = [row for row in table(folder, "curves.csv") if row["by"] == "all"]
    ladder = results["ladder"]
    for air, tests in [("No turbulence", ladder["calm"]), ("γ = 5", ladder["curves"]["γ = 5"])]:
        curve = [float(row["AP"]) for row in rows if row["air"] == air]
        assert curve == pytest.approx([scores[test] for test in tests], abs=1e-6)
    assert curve[1] > scores["clean"] / 2 > curve[2]
    way = (curve[1] - scores["clean"] / 2) / (curve[1] - curve[2])
    failure = table(folder, "failures.csv")[1]
    assert float(failure["range_m"]) == pytest.approx(130 * (400 / 130) ** way, abs=0.01)
    assert float(failure["low"]) < float(failure["range_m"]) < float(failure["high"])
    assert f"that level at {float(failure['range_m']):.0f} m (95% interval" in prose(done)
    assert "keep their size" not in done.output
    assert (folder / "runs/report/sizes.pdf").stat().st_size


@pytest.mark.slow
def test_a_second_model_reuses_the_work_and_is_compared_at_the_first_ones_level(swept, tmp_path):
    folder = shutil.copytree(swept[0], tmp_path / "copy")
    written = {path: path.stat().st_mtime_ns for path in folder.glob("runs/sets/*/*/images/*")}
    done = sweep(folder, *blob(folder, "a.pt", 100), *blob(folder, "=b.pt", 200), *LADDER)
    predicted = [line for line in done.stderr.splitlines() if "predicting" in line]
    assert len(predicted) == 1 and "=b.pt: predicting" in predicted[0]
    assert written == {p: p.stat().st_mtime_ns for p in folder.glob("runs/sets/*/*/images/*")}
    # It misses most objects even on clean frames, which must not count as lasting longer.
    shifts = json.loads((folder / "runs/report/sweep.json").read_bytes())["shifts"]
    assert all(shift["high"] < 0 for shift in shifts)
    assert "fails clearly sooner" in prose(done)


@pytest.mark.slow
def test_a_level_outside_the_ladder_is_said_to_be(swept, tmp_path):
    folder = shutil.copytree(swept[0], tmp_path / "copy")
    done = sweep(folder, *blob(folder, "a.pt", 100), "--gamma", "1,2", "--level", 5)
    assert "still above 5 at γ = 2, where the ladder ends" in prose(done)
    failure = table(folder, "failures.csv")[0]
    assert (failure["where"], failure["gamma"], failure["high"]) == ("beyond", "", "")
    assert "above 5 at γ = 2" in prose(turbgen("report", folder / "runs", "--frames", 0))
    assert "image/jpeg" not in (folder / "runs/report/report.html").read_text("utf-8")


def test_crossings_are_interpolated_and_never_extrapolated():
    ap = np.array([[0.8, 0.4, 0.2], [0.4, 0.3, 0.1], [0.9, 0.8, 0.7], [0.6, 0.4, 0.9]]).T
    found = crossing([100, 1000, 2000], ap, np.full(4, 0.5), is_logarithmic=True)
    assert found.least == pytest.approx([100 * 10**0.75, 0, 2000, 100 * 10**0.5])
    assert found.most == pytest.approx([100 * 10**0.75, 100, math.inf, 100 * 10**0.5])
    assert (found.span().low, found.span().high) == (0, math.inf)
    linear = crossing([100, 1000, 2000], ap, np.full(4, 0.5), is_logarithmic=False)
    assert linear.span().value == pytest.approx(775)
    assert math.isnan(crossing([1, 2, 3], 0 * ap, np.zeros(4), False).span().low)


def test_objects_keep_their_size_class_at_a_longer_range(swept):
    runs = swept[0] / "runs"
    record = json.loads((runs / "results.json").read_text("utf-8"))
    files = runs / record["tests"]["clean"]["folder"], runs / record["results"][0]["predictions"]
    # Had the scene been shrunk to a fifth, a person was 20 × 60 px and a car 70 × 35.
    for scale, size in ((1, "small"), (0.2, "medium")):
        parts = resampled_parts(*files, scale)
        assert [part.name for part in parts if part.kind == "size"] == [size]
        assert parts[Part("size", size)] == pytest.approx(parts[WHOLE])


def grid_of(ranges=(), **given):
    return chosen_grid(SimulatorChoice(given), None, ranges, as_ladder=True)


def test_a_grid_follows_the_physics_and_passes_strong_steps_to_zernike():
    camera = Chain([P2S(MWIR), Sensor(noise_grey=2)])
    grid = grid_of((4000, 500), recipe=camera.recipe(), cn2=(1e-14, 1e-12))
    steps = [(500, 1e-14), (4000, 1e-14), (500, 1e-12), (4000, 1e-12)]
    for point, (range_m, cn2) in zip(grid.points, steps, strict=True):
        assert point.position == {"range_m": range_m, "cn2": cn2}
        r0_m = (0.423 * (2 * math.pi / 4e-6) ** 2 * cn2 * range_m * 3 / 8) ** (-3 / 5)
        assert point.simulator.strength == pytest.approx(0.2 / r0_m)
        assert point.calm.strength == 0
        assert point.calm.stages[1] == point.simulator.stages[1] == Sensor(noise_grey=2)
    assert [point.simulator.main.name for point in grid.points][::3] == ["p2s", "zernike"]
    assert "keep their size" in grid.notes[0]
    assert "Zernike" in grid.notes[1] and "4,000 m, Cn² = 1e-12" in grid.notes[1]


def test_a_camera_that_states_r0_keeps_its_air_and_not_its_r0():
    recipe = P2S(replace(MWIR, cn2=None, r0_m=0.1)).recipe()
    near, far = grid_of((1500, 3000), recipe=recipe, source_range_m=1000).points
    assert [near.simulator.strength, far.simulator.strength] == pytest.approx([2 * 0.5**0.6, 2])
    assert [point.calm.stages[0].scale for point in (near, far)] == pytest.approx([2 / 3, 1 / 3])


def test_a_calibrated_recipe_gives_no_range_or_cn2_that_it_does_not_know():
    air = optical_model(None, 25, 0, 0).build(d_over_r0=2, wind_m_s=1, range_m=300)
    recipe = Chain([air, Sensor()]).filmed_at(None).recipe()
    for given in ({"ranges": (500, 1000)}, {"cn2": (1e-14,)}, {"source_range_m": 100}):
        with pytest.raises(TurbgenError, match="stand-in camera"):
            grid_of(recipe=recipe, **given)
    assert grid_of(recipe=recipe).points[2].position == {"d_over_r0": 2}
    assert len(grid_of((200, 300), recipe=recipe, aperture_m=0.03).points) == 2
    with pytest.raises(TurbgenError, match="holds no turbulence"):
        grid_of(recipe=Sensor(noise_grey=2).recipe())


def test_with_no_ladder_the_strengths_lie_around_the_simulators_own():
    assert [point.position["gamma"] for point in grid_of().points] == [25, 50, 100, 150, 200, 300]
    assert grid_of(preset="long-range-mwir").points[2].position == {"d_over_r0": 2.3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "long-range-mwir", "--cn2", "1e-14,1e-10"], "At Cn² = 1e-10: These optics"),
        (["--cn2", "1e-14,1e-13"], "depends on the camera"),
        (["--range-m", "500,1000"], "A range needs a camera"),
        (["--source-range-m", 600, "--range-m", "500,1000"], "At 500 m: The range"),
        (["--gamma", "0,50"], "above 0"),
        (["--gamma", 50, "--cn2", 1e-14], "no effect"),
        (["--level", 0.3], "in percent"),
        (["--share", "nan"], "between 0 and 1"),
        (["--model", "runs/best.pt"], "There is no file 'runs/best.pt'"),
        (["--classes", "dog"], "no class 'dog'"),
    ],
)
def test_a_sweep_that_cannot_work_stops_before_it_writes(tmp_path, options, message):
    write_source(tmp_path / "source", videos=2)
    done = sweep(tmp_path, *blob(tmp_path, "a.pt", 100), *options)
    assert done.exit_code == 1 and message in done.stderr
    assert not (tmp_path / "runs").exists()


def test_the_kind_of_model_is_found_without_running_it(tmp_path):
    config, weights = tmp_path / "config.py", tmp_path / "a,b.pth"
    config.write_text("_base_ = 'other.py'\nraise SystemExit")
    weights.write_bytes(b"bbox_head.rtm_cls")
    for text in (f"{config},{weights}", str(weights)):
        assert given_model(text).detector.adapter == "rtmdet"
    assert given_model(f"{config},{weights}").detector.predict_options == ("--config", str(config))
    assert given_model("facebook/detr-resnet-50").detector.adapter == "huggingface"
    assert given_model(str(BLOB_ADAPTER)).detector.adapter == str(BLOB_ADAPTER)
    (tmp_path / "notes.pt").write_text("text")
    for path, message in ((config, "needs a checkpoint"), (tmp_path / "notes.pt", "is no model")):
        with pytest.raises(TurbgenError, match=message):
            given_model(str(path))


def test_an_mmdet_model_depends_on_every_file_that_its_config_inherits(tmp_path):
    files = {
        "mine/config.py": "_base_ = ['../middle.py', 'mmdet::rtmdet/x.py']",
        "middle.py": "with read_base():\n    from .bases.top import *",
        "bases/top.py": "_base_ = '../middle.py'",
        "a.pth": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    model = given_model(f"{tmp_path / 'mine/config.py'},{tmp_path / 'a.pth'}")

    assert model.detector.depends_on == tuple(str(tmp_path / name) for name in list(files)[:3])
