import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from evaluation.blob_scenes import Lab, edit_labels, replace_in, turbgen

from turbgen.benchmark.analysis import analyse
from turbgen.sets.manifest import read_manifest

EVERYTHING = [
    "blob, clean, seed 0: training",
    "blob, clean, seed 0: predicting on clean, geometric",
]


@pytest.fixture(autouse=True)
def without_report(monkeypatch):
    monkeypatch.setattr("turbgen.cli.benchmark.print_report", lambda runs, workers: None)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    lab = Lab.new(tmp_path_factory.mktemp("lab"))
    assert lab.steps_taken() == EVERYTHING
    return lab


@pytest.fixture
def lab(finished, tmp_path):
    return finished.copy(tmp_path)


def test_results_record_their_sets_seed_and_steps(finished):
    clean, geometric = finished.results()
    assert clean["scores"]["AP"] == pytest.approx(1)
    assert 0 < geometric["scores"]["AP"] < 0.9
    assert (geometric["seed"], geometric["steps"]) == (0, 4)
    assert geometric["set_digests"] == {
        name: read_manifest(finished.runs / "sets" / name).digest
        for name in ("train-clean", "val-clean", "test-geometric")
    }
    assert turbgen("verify", *(finished.runs / "sets").glob("[!.]*")).exit_code == 0


def test_a_finished_benchmark_does_nothing_even_in_another_folder(lab, finished):
    assert lab.steps_taken() == []
    assert lab.results() == finished.results()


def test_another_test_set_needs_no_training(lab):
    assert lab.steps_taken("--all-gammas") == [
        "blob, clean, seed 0: predicting on gamma25, gamma50, gamma150"
    ]


@pytest.mark.slow
def test_sets_from_make_train_and_make_test_are_reused(lab):
    where = "--source", lab.source, "--out", lab.folder / "datasets", "--jobs", 1
    where += "--boxes", "keep"
    assert turbgen("make-train", *where).exit_code == 0
    assert turbgen("make-test", "--sim", "all", *where).exit_code == 0
    written = {path: path.stat().st_mtime_ns for path in lab.folder.glob("datasets/*/*.json")}
    tests = "clean,geometric,zernike,p2s"
    steps = lab.steps_taken("--sets", where[3], "--arms", "clean,turbulent", "--tests", tests)
    assert steps[0] == "blob, clean, seed 0: predicting on zernike, p2s"
    assert written == {p: p.stat().st_mtime_ns for p in lab.folder.glob("datasets/*/*.json")}


def shift_a_box(coco):
    coco["annotations"][0]["bbox"][0] += 2


def test_a_changed_test_set_is_predicted_and_scored_again(lab):
    edit_labels(lab.source, "val", shift_a_box)
    for folder in lab.runs.glob("sets/test-*"):
        shutil.rmtree(folder)
    assert lab.steps_taken() == EVERYTHING[1:]
    assert lab.results()[0]["scores"]["AP"] < 0.99


def test_overwrite_does_all_the_work_again_and_keeps_the_model_that_it_replaces(lab):
    (model,) = lab.runs.glob("blob/*/train/checkpoint.pt")
    before = model.read_bytes()
    assert "reusing an earlier run on 2 sets" in lab.benchmark().stderr
    assert lab.steps_taken("--overwrite") == EVERYTHING
    assert (model.parents[1] / "replaced/checkpoint.pt").read_bytes() == before


def test_an_edit_to_the_binding_that_trains_a_detector_is_another_detector(tmp_path, monkeypatch):
    from turbgen.benchmark import fingerprint
    from turbgen.benchmark.profile import DetectorSettings

    copy = tmp_path / "turbgen"
    shutil.copytree(fingerprint.SHIPPED_CODE.parent, copy, ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(fingerprint, "SHIPPED_CODE", copy / "detectors")
    detector = DetectorSettings(adapter="yolov8", weights="random")
    before = fingerprint.code_digest(detector)
    with (copy / "augment/ultralytics.py").open("a") as file:
        file.write("EDITED = True\n")
    assert fingerprint.code_digest(detector) != before


@pytest.mark.parametrize("changed", ["train-clean", "val-clean"])
def test_a_changed_training_or_validation_set_is_trained_on_again(lab, changed):
    image_id = read_manifest(lab.runs / "sets" / changed).frames[0].id

    def edit(coco):
        next(box for box in coco["annotations"] if box["image_id"] == image_id)["bbox"][0] += 2

    edit_labels(lab.source, "train", edit)
    assert lab.steps_taken("--overwrite") == EVERYTHING


def test_other_steps_train_again_and_the_first_run_is_kept(lab):
    assert lab.steps_taken("--steps", 5) == EVERYTHING
    assert {result["steps"] for result in lab.results()} == {5}
    assert lab.steps_taken() == []


def test_another_seed_trains_only_itself(lab):
    assert lab.steps_taken("--seeds", "0,1") == [s.replace("seed 0", "seed 1") for s in EVERYTHING]
    assert [result["seed"] for result in lab.results()] == [0, 0, 1, 1]


def test_a_changed_adapter_trains_again(lab):
    replace_in(lab.adapter, "area >= 12", "area >= 60")
    assert lab.steps_taken() == EVERYTHING
    assert lab.results()[0]["scores"]["per_class"]["person"]["AP"] == 0


def test_changed_weights_train_again(lab):
    weights = lab.folder / "start.pt"
    for content, steps in [("a", EVERYTHING), ("a", []), ("b", EVERYTHING)]:
        weights.write_text(content)
        assert lab.steps_taken("--weights", weights) == steps


def test_a_replaced_checkpoint_is_predicted_from_again(lab):
    next(lab.runs.glob("blob/*/train/checkpoint.pt")).write_text('{"threshold": 255}')
    assert lab.steps_taken() == EVERYTHING[1:]
    assert lab.results()[0]["scores"]["AP"] == 0


@pytest.mark.slow
def test_a_changed_turbulence_recipe_trains_again(lab):
    steps = [step.replace("clean,", "mine,", 1) for step in EVERYTHING]
    assert lab.steps_taken("--arms", "mine") == steps
    replace_in(lab.profile, "p = 0.5", "p = 0.6")
    assert lab.steps_taken("--arms", "mine") == steps
    assert lab.results()[0]["turbulence"]["p"] == 0.6


@pytest.mark.slow
def test_with_epochs_added_arms_take_the_turbulent_arms_steps(lab):
    lab.steps_taken("--epochs", 1, "--on-the-fly", "--parallel", 2, "--tests", "clean")
    assert {result["arm"]: result["steps"] for result in lab.results()} == {
        "clean": 9,
        **dict.fromkeys(["turbulent", "control", "fly-geometric", "fly-p2s", "curriculum"], 45),
    }
    specs = {
        path.parent.name.partition("-seed")[0]: json.loads(path.read_text())
        for path in lab.runs.glob("blob/*/turbulence.json")
    }
    assert {arm: (s["simulator"]["name"], bool(s["curriculum"])) for arm, s in specs.items()} == {
        "fly-geometric": ("geometric", False),
        "fly-p2s": ("p2s", False),
        "curriculum": ("geometric", True),
    }


def test_a_prediction_that_failed_midway_is_not_taken_for_finished(lab, monkeypatch):
    crash = "; import os; assert not os.environ.get('CRASH'), 'out of memory'"
    replace_in(lab.adapter, "out.write_text(json.dumps(results))", f"out.write_text('[]'){crash}")
    monkeypatch.setenv("CRASH", "1")
    failed = lab.benchmark()
    assert failed.exit_code == 1
    assert "out of memory" in failed.stderr and "log.txt" in failed.stderr
    assert lab.results() == []
    monkeypatch.delenv("CRASH")
    assert lab.steps_taken() == EVERYTHING[1:]


def test_an_adapter_that_writes_wrong_ids_or_no_summary_is_named(lab):
    replace_in(lab.adapter, '"image_id": image_id', '"image_id": image_id + 500')
    assert "no image id 500" in lab.benchmark().stderr
    replace_in(lab.adapter, '"train.json"', '"summary.json"')
    assert "must leave checkpoint.pt, and a train.json" in lab.benchmark().stderr


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_an_adapter_that_outlives_a_killed_benchmark_is_waited_for_and_not_repeated(lab):
    started, go_on = lab.folder / "started", lab.folder / "go-on"
    pause = (
        f"import time; Path({str(started)!r}).touch(); end = time.time() + 90\n"
        f"    while not Path({str(go_on)!r}).exists() and time.time() < end: time.sleep(0.05)\n"
    )
    replace_in(lab.adapter, "levels = []", f"{pause}    levels = []")
    command = [sys.executable, "-m", "turbgen", "benchmark", "--profile", lab.profile]
    command += ["--source", lab.source, "--out", lab.runs]
    with subprocess.Popen(command) as first:
        while not started.exists() and first.poll() is None:
            time.sleep(0.05)
        first.send_signal(signal.SIGKILL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as second:
        assert any("Waiting for another process" in line for line in second.stderr)
        go_on.touch()
        rest = second.stderr.read()
    assert second.returncode == 0
    assert ": predicting" in rest and ": training" not in rest
    assert lab.results()[0]["scores"]["AP"] == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_ctrl_c_starts_no_further_job_and_leaves_no_process(lab):
    pause = "import time; (args.out / 'started').touch(); time.sleep(90)"
    replace_in(lab.adapter, "levels = []", f"{pause}; levels = []")
    command = [sys.executable, "-m", "turbgen", "benchmark", "--profile", lab.profile]
    command += ["--source", lab.source, "--out", lab.runs, "--seeds", "1,2,3", "--parallel", "2"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test runner that was started in the background ignores Ctrl-C, and passes that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(list(lab.runs.rglob("started"))) < 2 and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "Aborted" in stderr and "Traceback" not in stderr
    assert not list(lab.runs.glob("blob/clean-seed3-*"))
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


FETCH = """
import sys
from pathlib import Path
if sys.argv[1] == "fetch":
    path = Path(__file__).with_name(sys.argv[-1] + ".bin")
    sys.exit(print(path) if path.exists() else f"Download it and save it as {path}.")
"""


def test_missing_weights_stop_the_run_before_anything_is_rendered(tmp_path):
    lab = Lab.new(tmp_path)
    replace_in(lab.adapter, "import argparse", f"{FETCH}import argparse")
    second = '[detectors.other]\nadapter = "adapters/blob.py"\nweights = "coco"\nepochs = 9\n'
    replace_in(
        lab.profile, 'weights = "random"\nsteps = 4', f'weights = "imagenet"\nsteps = 4\n{second}'
    )
    done = lab.benchmark()
    assert done.exit_code == 1
    assert f"blob: Download it and save it as {lab.adapter.parent / 'imagenet.bin'}" in done.stderr
    assert f"other: Download it and save it as {lab.adapter.parent / 'coco.bin'}" in done.stderr
    assert not lab.runs.exists()


def test_a_detector_that_only_predicts_needs_no_training_sets(tmp_path):
    lab = Lab.new(tmp_path)
    shutil.rmtree(lab.source / "images_thermal_train")
    replace_in(lab.adapter, "import argparse", f"{FETCH}import argparse")
    replace_in(lab.adapter, "args.checkpoint.read", "Path(__file__).with_name('hub.bin').read")
    for threshold, ap in [(100, 1), (255, 0)]:
        lab.adapter.with_name("hub.bin").write_text(json.dumps({"threshold": threshold}))
        options = "--adapter", lab.adapter, "--weights", "hub", "--tests", "clean"
        assert lab.steps_taken(*options) == ["blob, pretrained: predicting on clean"]
        assert lab.results()[0]["scores"]["AP"] == pytest.approx(ap)
    assert "done: " in lab.benchmark(*options, "--plan").stdout


def test_test_frames_among_the_training_frames_are_refused(tmp_path):
    lab = Lab.new(tmp_path)
    shutil.copy(
        lab.source / "images_thermal_val/data/val-0.png",
        lab.source / "images_thermal_train/data/train-0.png",
    )
    assert "shares 1 frame" in lab.benchmark().stderr
    assert not (lab.runs / "blob").exists()


def test_the_plan_says_what_is_left_and_writes_nothing(lab):
    before = sorted(lab.runs.rglob("*"))
    plan = lab.benchmark("--plan", "--epochs", 2, "--equal-steps").stdout
    assert "train-clean: rendered" in plan and "train-gamma25: to render" in plan
    assert "blob, control, seed 0: the turbulent arm's steps" in plan
    assert plan.count("to train") == 3
    plan = lab.benchmark("--plan", "--seeds", "0,1").stdout
    assert plan.count("done: ") == plan.count("to train: ") == 1
    assert sorted(lab.runs.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--arms", "foggy"], "no arm 'foggy'"),
        (["--tests", "gamma-5"], "no test set 'gamma-5'"),
        (["--detectors", "yolo"], "no detector 'yolo'. It has blob"),
        (["--steps", 1, "--epochs", 1], "steps or epochs, not both"),
        (["--seeds", "0,x"], "'x' is not a valid integer"),
        (["--python", "no-such-python"], "no interpreter no-such-python"),
        (["--adapter", __file__], "--adapter needs --weights"),
        (["--profile", "papre"], "no profile 'papre'"),
        (["--source", "no-such-folder"], "no-such-folder"),
        (["--limit", 3], "another recipe"),
    ],
)
def test_bad_options_get_one_message_and_lose_nothing(finished, options, message):
    before = finished.results()
    done = finished.benchmark(*options)
    assert done.exit_code != 0 and message in done.stderr
    assert finished.results() == before


def test_a_profile_that_needs_a_gpu_stops_before_it_renders(tmp_path):
    lab = Lab.new(tmp_path)
    replace_in(lab.profile, "steps = 4", "steps = 4\nneeds_gpu = true")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\n[ "$3" = gpus ] && echo 0 || exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    done = lab.benchmark("--python", python)
    assert done.exit_code == 1 and "needs a GPU for blob" in done.stderr
    assert not lab.runs.exists()
    assert lab.steps_taken("--python", python, "--allow-cpu") == EVERYTHING
    assert lab.steps_taken("--python", python) == []


def test_the_adapters_step_lines_give_a_forecast(lab, monkeypatch):
    monkeypatch.setattr("turbgen.benchmark.length.TIMED_FOR_S", 0)
    monkeypatch.setattr("turbgen.benchmark.adapter.POLL_S", 0.02)
    report = "import time; print(f'Step {step} of {steps}: x', flush=True); time.sleep(0.1)"
    replace_in(lab.adapter, "_, pixels, boxes = frames", f"{report}; _, pixels, boxes = frames")
    assert lab.benchmark().stderr.count("s a step, about") == 1


def test_a_finished_set_of_other_frames_is_scored_and_checked_for_leaks(lab):
    other = lab.folder / "other"
    where = "--source", lab.source, "--out", other, "--jobs", 1
    assert turbgen("make-test", "--sim", "geometric", "--limit", 3, *where).exit_code == 0
    steps = lab.steps_taken("--test-set", other / "test-geometric")
    assert steps == ["blob, clean, seed 0: predicting on test-geometric"]
    replace_in(lab.profile, "arms =", 'test_sets = ["other/test-geometric"]\narms =')
    assert lab.steps_taken() == []
    assert [result["test"] for result in lab.results()] == ["clean", "geometric", "test-geometric"]
    analysis = analyse(lab.runs)
    assert analysis.tests_of_clean_frames == ["geometric"]
    assert analysis.record.tests["test-geometric"].boxes == "follow"
    assert "does not hold validation frames" in lab.benchmark("--on", "validation").stderr
    assert "shares 9 frames" in lab.benchmark("--test-set", lab.runs / "sets/train-clean").stderr


PLUGIN = """
from dataclasses import dataclass
from turbgen.simulators import Frame, Stage

@dataclass(frozen=True)
class Dusk(Stage):
    name = "dusk"

    def apply(self, pixels, shot):
        return Frame(pixels / 4)
"""


@pytest.mark.slow
def test_a_profile_names_a_plugin_and_chains_it(lab):
    (lab.folder / "dusk_stage.py").write_text(PLUGIN)
    replace_in(lab.profile, "arms =", 'plugins = ["dusk_stage.py"]\narms =')
    with lab.profile.open("a") as file:
        file.write('[simulators.dark]\nstages = [{ name = "geometric" }, { name = "dusk" }]')
    command = [sys.executable, "-m", "turbgen", "benchmark", "--profile", lab.profile]
    command += ["--source", lab.source, "--out", lab.runs, "--tests", "clean,dark"]
    subprocess.run(command, check=True)
    assert [result["scores"]["AP"] for result in lab.results()] == pytest.approx([1, 0])
