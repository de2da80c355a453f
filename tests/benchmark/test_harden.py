import json
import shutil

import cv2
import numpy as np
import pytest
from evaluation.blob_scenes import BLOB_ADAPTER, turbgen, with_defaults, write_source

from turbgen import P2S, Chain, Geometric, Range, Zernike
from turbgen.augment import Draw, Turbulence, recommended
from turbgen.benchmark.harden.plan import training_turbulence
from turbgen.benchmark.harden.verdict import Change, verdict
from turbgen.cli.grid_choice import chosen_grid
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.evaluation.bootstrap import Estimate
from turbgen.files import sha256_of_file
from turbgen.optics.cameras import CAMERAS
from turbgen.sets.manifest import read_manifest

TOO_HIGH = json.dumps({"threshold": 220})


def harden(folder, *options, out="hardened.pt", air=("--gamma", 30)):
    usual = {"--source": folder / "source", "--runs": folder / "runs", "--jobs": 1, "--steps": 6}
    model = "--model", f"{BLOB_ADAPTER},{folder / 'best.pt'}", "-o", folder / out
    return turbgen("harden", *model, *air, *with_defaults(options, usual))


def chains_of(folder, out):
    """What it trained on, and what it was scored on."""
    record = json.loads((folder / f"{out}.json").read_bytes())
    tests = json.loads((folder / "runs/results.json").read_bytes())["tests"].values()
    scored = [test["simulator"] for test in tests if test["simulator"]]
    return record["turbulence"]["simulator"], scored


@pytest.fixture(scope="module")
def hardened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harden")
    write_source(folder / "source")
    (folder / "best.pt").write_text(TOO_HIGH)
    done = harden(folder)
    assert done.exit_code == 0, done.output
    return folder, done


@pytest.fixture
def folder(hardened, tmp_path):
    return shutil.copytree(hardened[0], tmp_path / "copy")


def test_it_writes_a_model_with_its_record_and_scores_it_on_the_sources_own_split(hardened):
    folder, done = hardened
    record = json.loads((folder / "hardened.pt.json").read_bytes())
    assert (folder / "best.pt").read_text() == TOO_HIGH
    assert record["sha256"] == sha256_of_file(folder / "hardened.pt")
    assert record["start"]["sha256"] == sha256_of_file(folder / "best.pt")
    assert (record["steps"], record["average_with_start"]) == (6, 0.4)
    (spec,) = folder.glob("runs/*/*/turbulence.json")
    assert record["turbulence"] == json.loads(spec.read_bytes())

    results = json.loads((folder / "runs/results.json").read_bytes())["results"]
    after, before = (r["scores"]["AP"] for r in results if r["test"] == "clean")
    assert record["scores"][0]["gain"]["value"] == pytest.approx(after - before)
    assert f"{100 * (after - before):+.1f} [" in done.stdout.splitlines()[1]
    assert "is better under turbulence" in done.stdout
    for path in folder.glob("runs/sets/*/[!.]*"):
        splits = {frame.source.split("/")[1][:3] for frame in read_manifest(path).frames}
        assert splits == {"val" if path.name.startswith("test-") else "tra"}


def test_run_again_it_trains_nothing(folder, hardened):
    done = harden(folder)
    assert done.stdout == hardened[1].stdout
    assert ": training" not in done.stderr and "predicting" not in done.stderr


@pytest.mark.slow
def test_it_replaces_a_file_only_when_asked_and_never_the_input(folder):
    earlier = (folder / "hardened.pt").read_bytes()
    refused = harden(folder, "--steps", 3)
    assert "hardened.pt exists" in refused.stderr and ": training" not in refused.stderr
    assert (folder / "hardened.pt").read_bytes() == earlier
    assert harden(folder, "--steps", 3, "--overwrite").exit_code == 0
    assert (folder / "hardened.pt").read_bytes() != earlier

    (folder / "link.pt").symlink_to(folder / "best.pt")
    for out in ("best.pt", "link.pt"):
        assert "your model's own file" in harden(folder, "--overwrite", out=out).stderr
    assert (folder / "best.pt").read_text() == TOO_HIGH


@pytest.mark.slow
def test_a_source_with_no_split_is_split_and_the_scores_are_doubted(folder):
    shutil.rmtree(folder / "source/images_thermal_val")
    done = harden(folder, out="other.pt")
    assert done.exit_code == 0 and "its scores are too good" in done.stderr
    assert "Scored on 2 held-out frames" in done.stdout and "too few to tell" in done.stdout


@pytest.mark.slow
def test_a_sweep_scores_it_only_on_frames_that_were_held_out(folder):
    unsplit = "--source", folder / "source/images_thermal_train/coco.json"
    assert harden(folder, *unsplit, "--runs", folder / "new", out="other.pt").exit_code == 0
    sweep = "sweep", "--model", f"{BLOB_ADAPTER},{folder / 'other.pt'}", "--gamma", 30, "--jobs", 1
    sweep += *unsplit, "--out", folder / "swept", "--frames", 0
    refused = turbgen(*sweep)
    assert refused.exit_code == 1 and "was hardened on 7 of these 10 frames" in refused.stderr
    advised = refused.stderr.rpartition(", and ")[2].strip(".\n").split()
    assert turbgen(*sweep, *advised).exit_code == 0


def test_a_model_that_cannot_be_trained_is_refused(tmp_path):
    done = turbgen("harden", "--model", "facebook/detr-resnet-50", "-o", tmp_path / "out.pt")
    assert done.exit_code == 1 and "cannot be trained further" in done.stderr


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        ((0.02, 0.01, 0.03), "is better"),
        ((0.02, -0.01, 0.05), "no better"),
        ((-2, -3, -1), "worse"),
    ],
)
def test_only_a_clear_gain_counts_as_better(gain, words):
    ap = Estimate(0.5, 0.4, 0.6)
    loss = Change("Clean", ap, ap, Estimate(-0.03, -0.04, -0.02))
    text = verdict([loss, Change("Turbulent", ap, ap, Estimate(*gain))])
    assert words in text and "loses 3.0 points" in text
    assert ("Keep your own model" in text) == (words != "is better")


def test_training_spans_the_ranges_and_the_sources_own():
    choice = SimulatorChoice({"source_range_m": 100, "gamma": (50,)})
    points = chosen_grid(choice, None, (200, 400), as_ladder=False).points
    recipe = training_turbulence([point.simulator for point in points]).recipe()
    turbulence, image = Turbulence.from_recipe(recipe), np.zeros((16, 16), np.uint8)
    scales = {turbulence(image, Draw(sample=sample)).followed.scale for sample in range(20)}
    assert scales == {1, 0.5, 0.25}


@pytest.mark.parametrize("sensor", [[], ["--noise-grey", 3]])
def test_it_trains_with_the_sensor_that_it_is_scored_with_or_with_none(folder, sensor):
    assert harden(folder, *sensor, out="other.pt").exit_code == 0
    trained, (scored,) = chains_of(folder, "other.pt")
    assert trained.get("stages", [trained])[1:] == scored.get("stages", [scored])[1:]


def test_a_sensor_option_alone_keeps_the_default_camera(folder):
    done = harden(folder, "--noise-grey", 3, "--limit", 2, out="other.pt", air=())
    trained, scored = chains_of(folder, "other.pt")
    assert "MWIR camera, D/r0 = 3" in done.stdout and "optics" in json.dumps(trained)
    assert [chain["stages"][-1]["noise_grey"] for chain in (trained, *scored)] == [3] * 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("given", "most"), [(3, 4.8), (7, 11.2), (25, 32)])
def test_it_trains_at_and_around_a_strength_beyond_what_p2s_can_render(given, most):
    camera = (P2S if given < 8 else Zernike)(CAMERAS["long-range-mwir"].with_strength(given))
    options = recommended(camera).simulator.main.options
    strengths = [each.strength for each in options if isinstance(each, P2S | Zernike)]
    assert (min(strengths), max(strengths)) == pytest.approx((0.4 * given, most))
    assert given in strengths


def test_a_limit_cuts_the_frames_that_are_scored_and_not_those_that_train(folder):
    shutil.rmtree(folder / "runs")
    done = harden(folder, "--limit", 3, out="other.pt")
    (training,) = folder.glob("runs/sets/*/train-clean")
    assert "Scored on 3 held-out frames" in done.stdout
    assert len(read_manifest(training).frames) == 9


@pytest.mark.slow
def test_a_second_hardening_is_not_scored_on_the_first_one_s_frames_and_remembers_them(folder):
    shutil.copy(folder / "hardened.pt", folder / "best.pt")
    shutil.copy(folder / "hardened.pt.json", folder / "best.pt.json")
    assert "was hardened on" in harden(folder, "--test-share", 0.5, out="again.pt").stderr

    other = write_source(folder / "other")
    for file in other.rglob("*.png"):
        cv2.imwrite(str(file), cv2.imread(str(file), 0) + 1)
    for file in other.rglob("coco.json"):
        file.write_text(file.read_text().replace('"video_id": "', '"video_id": "other-'))
    assert (
        harden(folder, "--source", other, "--runs", folder / "new", out="again.pt").exit_code == 0
    )
    first = "--annotations", folder / "source/images_thermal_train/coco.json"
    done = turbgen(
        "sweep", "--model", f"{BLOB_ADAPTER},{folder / 'again.pt'}", *first, "--out", folder / "s"
    )
    assert "was hardened on 9 of these 10 frames" in done.stderr


@pytest.mark.parametrize("sim", ["clean", "geometric"])
def test_its_frames_are_known_again_in_a_set_that_was_made_of_them(folder, sim):
    training = "--annotations", folder / "source/images_thermal_train/coco.json"
    turbgen("make-test", "--sim", sim, *training, "--out", folder / "sets", "--jobs", 1)
    model = "--model", f"{BLOB_ADAPTER},{folder / 'hardened.pt'}", "--out", folder / "swept"
    done = turbgen("sweep", *model, "--source", folder / f"sets/test-{sim}", "--jobs", 1)
    assert "was hardened on 9 of these 10 frames" in done.stderr


def test_a_hazy_source_s_own_range_is_trained_on_with_no_haze_added():
    hazy = Range(source_range_m=500, range_m=2000, extinction_per_km=1, source_haze_m=1000)
    _, own = training_turbulence([Chain([hazy, Geometric()])]).simulator.options
    assert own.stages[0].transmission == 1
