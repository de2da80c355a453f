import json
import shutil

import pytest
from evaluation.blob_scenes import Lab, replace_in

from turbgen.augment.recipes import AVERAGE_WITH_START, blur_control, recommended
from turbgen.benchmark.plan import plan_from_profile
from turbgen.benchmark.profile import read_profile
from turbgen.sets.manifest import read_manifest

ARMS = """
[arm.halfway]
like = "clean"
average_with_start = 0.25
train_options = ["--seed", "7"]
"""


@pytest.fixture(autouse=True)
def without_report(monkeypatch):
    monkeypatch.setattr("turbgen.cli.benchmark.print_report", lambda runs, workers: None)


def trainings(steps):
    return [step.removesuffix(": training") for step in steps if step.endswith("training")]


def new_lab(folder):
    lab = Lab.new(folder)
    replace_in(lab.profile, "steps = 4", f"steps = 1\nstart = {{ steps = 9 }}\n{ARMS}")
    replace_in(lab.profile, 'arms = ["clean"]', 'arms = ["clean", "halfway"]')
    return lab


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    lab = new_lab(tmp_path_factory.mktemp("lab"))
    steps = lab.steps_taken("--seeds", "0,1", "--parallel", 2)
    assert trainings(steps)[0] == "blob, start" and len(trainings(steps)) == 5
    return lab


def threshold(lab, job):
    (path,) = lab.runs.glob(f"blob/{job}-*/train/checkpoint.pt")
    return json.loads(path.read_text())["threshold"]


def test_every_arm_and_seed_begins_from_the_one_starting_model(finished):
    rows = [(r["arm"], r["seed"], r["start_steps"], r["steps"]) for r in finished.results()]
    assert rows[::2] == [("start", None, None, 9)] + [
        (arm, seed, 9, 1) for arm in ("clean", "halfway") for seed in (0, 1)
    ]
    start = threshold(finished, "start")
    for seed in (0, 1):
        tuned = threshold(finished, f"clean-seed{seed}")
        assert tuned != start
        assert threshold(finished, f"halfway-seed{seed}") == pytest.approx(start / 4 + tuned * 0.75)


def test_only_another_starting_model_trains_it_again(finished, tmp_path):
    lab = finished.copy(tmp_path)
    assert lab.steps_taken() == []
    replace_in(lab.profile, "0.25", "0.5")
    assert trainings(lab.steps_taken()) == ["blob, halfway, seed 0"]
    assert trainings(lab.steps_taken("--arms", "clean", "--steps", 2)) == ["blob, clean, seed 0"]
    again = lab.steps_taken("--arms", "clean", "--start-steps", 2)
    assert trainings(again) == ["blob, start", "blob, clean, seed 0"]


def test_the_recipes_are_averaged_only_with_a_starting_model(tmp_path):
    lab = new_lab(tmp_path)
    replace_in(lab.profile, '"clean", "halfway"', '"turbulent", "blur", "recommended"')
    replace_in(lab.profile, "start = { steps = 9", "train_options = ['-a']\nstart = { steps = 9")
    replace_in(lab.profile, "steps = 9", "steps = 9, train_options = ['-s']")
    jobs = plan_from_profile(read_profile(str(lab.profile))).jobs
    averaged = ("-a", "--average-with-start", f"{AVERAGE_WITH_START:g}")
    assert [job.train_options for job in jobs] == [("-s",), ("-a",), averaged, averaged]
    assert [job.recipe.turbulence for job in jobs] == [None, None, blur_control(), recommended()]
    replace_in(lab.profile, "start = {", "# {")
    jobs = plan_from_profile(read_profile(str(lab.profile))).jobs
    assert [job.train_options for job in jobs] == [("-a",)] * 3


def test_validation_needs_no_test_frame_and_keeps_its_results_apart(finished, tmp_path):
    lab = finished.copy(tmp_path)
    before = lab.results()
    shutil.rmtree(lab.source / "images_thermal_val")
    for folder in lab.runs.glob("sets/test-*"):
        shutil.rmtree(folder)
    assert trainings(lab.steps_taken("--on", "validation")) == []
    assert lab.results() == before
    record = json.loads((lab.runs / "validation/results.json").read_text())
    assert record["on"] == "validation"
    clean, turbulent = (
        read_manifest(lab.runs / "validation" / test["folder"]) for test in record["tests"].values()
    )
    assert clean == read_manifest(lab.runs / "sets/val-clean")
    assert (turbulent.recipe.split, turbulent.recipe.simulator["gamma"]) == ("val", 100)
    assert [f.source for f in turbulent.frames] == [f.source for f in clean.frames]


def test_a_leak_found_while_the_starting_model_trains_ends_it(tmp_path):
    lab = new_lab(tmp_path)
    replace_in(lab.adapter, "levels = []", "import time; time.sleep(600); levels = []")
    train = lab.source / "images_thermal_train/data/train-0.png"
    shutil.copy(lab.source / "images_thermal_val/data/val-0.png", train)
    assert "shares 1 frame" in lab.benchmark().stderr
    assert not list(lab.runs.rglob("checkpoint.pt"))


@pytest.mark.slow
def test_jobs_that_run_at_once_share_the_scoring_workers(finished, tmp_path, monkeypatch):
    monkeypatch.setattr("turbgen.benchmark.workers.WORTH_WORKERS_BYTES", 0)
    lab = finished.copy(tmp_path)
    assert lab.steps_taken("--seeds", "0,1", "--parallel", 5, "--jobs", 2) == []
    assert lab.results() == finished.results()
