"""The parts that all adapters share: refusals, weights, schedules and the order of samples."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from frameworks import adapter_kit as kit  # isort: split

from turbgen import TurbgenError, detectors
from turbgen.augment.sample_stream import RoundSampler
from turbgen.detectors import checkpoints, machine
from turbgen.detectors.coco_set import read_set
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.starting_weights import Download


def job_on(sets, out, **changes):
    job = TrainingJob(
        adapter="yolov8",
        model="x",
        weights="detector",
        weights_file=None,
        classes=["person", "car"],
        train=[read_set(sets / "train-clean")],
        val=read_set(sets / "val-clean"),
        out=out,
        epochs=None,
        steps=10,
        seed=0,
        imgsz=None,
        batch=2,
        gpus=0,
        cores=1,
        augment=True,
        turbulence_spec=None,
    )
    return replace(job, **changes)


def refusal(sets, folder, **options):
    return kit.run("yolov8", *kit.train_arguments("yolov8", sets, **{"out": folder} | options))


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("val", "train-clean", "shares 4 frames"),
        ("test", "train-clean", "shares 4 frames"),
        ("test", "val-clean", "shares 2 frames"),
        ("val", "test-clean", "is a test set"),
        ("train", "test-clean", "is a test set"),
        ("train", "source", "no manifest.json"),
        ("out", "train-clean/run", "inside the set"),
        ("out", "source", "files that no adapter wrote"),
        ("turbulence", "train-clean/README.md", "not valid JSON"),
        ("turbulence", "train-clean/annotations.json", "not a recipe"),
        ("weights", "missing.pt", "is not available"),
    ],
)
def test_unfit_input_is_refused_before_anything_is_written(sets, tmp_path, option, name, message):
    before = sorted(sets.rglob("*"))

    assert message in refusal(sets, tmp_path / "run", **{option: sets / name})
    assert not (tmp_path / "run").exists()
    assert sorted(sets.rglob("*")) == before


def test_a_folder_serves_one_job_wherever_its_sets_lie(sets, tmp_path):
    kit.train("yolov8", sets, tmp_path / "run", steps=1)
    written = (tmp_path / "run" / "checkpoint.pt").stat().st_mtime_ns
    moved = shutil.copytree(sets, tmp_path / "moved")
    other = kit.painted_sets(tmp_path / "other", zoom=2)

    assert refusal(moved, tmp_path / "run", steps=1) == 0
    assert "differs in seed" in refusal(sets, tmp_path / "run", steps=1, seed=1)
    assert "differs in train, val" in refusal(other, tmp_path / "run", steps=1)
    assert (tmp_path / "run" / "checkpoint.pt").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("adapter", "model", "file"),
    [("yolov8", "x", "yolov8x.pt"), ("rtmdet", "x", "rtmdet_x_8xb32"), ("dino", "r50", "dino-4")],
)
def test_missing_coco_weights_stop_training(adapter, model, file, sets, tmp_path, monkeypatch):
    monkeypatch.setenv("TURBGEN_WEIGHTS", str(tmp_path / "weights"))
    arguments = kit.train_arguments(adapter, sets, tmp_path / "run", model=model, weights="coco")

    assert f"save it as {tmp_path / 'weights' / file}" in kit.run(adapter, *arguments)


def test_fetch_keeps_a_download_or_says_which_file_goes_where(tmp_path, monkeypatch):
    monkeypatch.setenv("TURBGEN_WEIGHTS", str(tmp_path / "weights"))
    origin = tmp_path / "origin.pt"
    download = Download("model.pt", origin.as_uri())

    with pytest.raises(TurbgenError, match=r"origin\.pt and save it as .*weights.model\.pt"):
        download.fetch()
    assert not list((tmp_path / "weights").iterdir())
    origin.write_bytes(b"weights")
    assert download.fetch().read_bytes() == b"weights"


def test_the_checkpoint_is_the_best_on_validation_not_the_last(sets, tmp_path, monkeypatch):
    job = job_on(sets, tmp_path)
    monkeypatch.setattr(checkpoints, "validation_ap", lambda job, detector: detector)
    for step, ap in enumerate([0.1, 0.3, 0.2]):
        checkpoints.keep_if_best(job, step, ap, {"step": step})

    assert checkpoints.load(job.checkpoint_file)["step"] == 1


def test_equal_steps_get_one_schedule_whatever_the_sets(sets, tmp_path):
    clean = job_on(sets, tmp_path, steps=2550)
    schedule = clean.schedule()

    assert replace(clean, train=clean.train * 5).schedule() == schedule
    assert [s for s in range(1, 2551) if clean.validates_after(s)] == [1000, 2000, 2550]
    assert [s for s in range(1, 2551) if replace(clean, choose="last").validates_after(s)] == [2550]
    assert replace(clean, train=clean.train * 5, steps=None, epochs=3).schedule().steps == 30


def test_learning_rates_follow_the_total_batch(sets, tmp_path):
    from turbgen.detectors.mmdet import training as mmdet_training
    from turbgen.detectors.ultralytics import training as yolo_training

    def rates(gpus):
        job = job_on(sets, tmp_path, gpus=gpus)
        recipes = kit.recipe("rtmdet", "x"), kit.recipe("dino", "r50")
        mmdet = [mmdet_training.optimiser(job, recipe)["optimizer"]["lr"] for recipe in recipes]
        return [*mmdet, yolo_training.settings(job)["lr0"]]

    assert rates(1) == pytest.approx([0.004 * 2 / 256, 1e-4 * 2 / 16, 0.01 * 2 / 64])
    assert rates(4) == pytest.approx([4 * rate for rate in rates(1)])


def test_schedules_stretch_with_the_run():
    rtmdet, dino = kit.recipe("rtmdet", "x"), kit.recipe("dino", "r50")
    for steps in (3600, 360_000):
        at = [steps // 2, steps * 3 // 4, steps - 1]
        assert [rtmdet.lr_factor(s, steps) for s in at] == pytest.approx([1, 0.525, 0.05], abs=1e-4)
        assert [dino.lr_factor(s, steps) for s in at] == [1, 1, 0.1]


def test_ranks_share_out_every_frame_once_a_pass():
    one = RoundSampler(frames=6, batch=4, steps=3, round_steps=3, seed=0)
    draws = list(one)
    first, second = (list(replace(one, rank=rank, ranks=2)) for rank in (0, 1))
    passes = [[d.sample for d in draws if d.epoch == epoch] for epoch in (0, 1)]

    assert (first, second) == (draws[::2], draws[1::2])
    assert sorted(passes[0]) == sorted(passes[1]) == list(range(6))
    assert passes[0] != passes[1]
    assert [d.progress for d in draws[::4]] == [0, 0.5, 1]


def test_make_benchmark_passes_a_path_as_text(tmp_path):
    source = 'a b/it\'s "$HOME" `date` $(shell touch ran); #x'
    stub = tmp_path / "turbgen"
    stub.write_text("#!/usr/bin/env python3\nimport json, sys\nprint(json.dumps(sys.argv[1:]))\n")
    stub.chmod(0o755)
    makefile = kit.ADAPTERS.parent / "detectors.mk"
    variables = [f"BIN={tmp_path}", "DETECTORS=", f"SOURCE={source}", "ARGS=--seeds 0,1"]
    command = ["make", "--silent", "--file", makefile, "benchmark", *variables]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout

    assert json.loads(printed)[3:] == ["--profile", "smoke", "--source", source, "--seeds", "0,1"]
    assert not (tmp_path / "ran").exists()


def test_the_focal_loss_that_cuda_would_use_equals_the_cpus():
    from mmdet.models.losses import focal_loss

    from turbgen.detectors.mmdet import mmcv_fallback  # noqa: F401

    logits, labels = torch.linspace(-3, 3, 8).reshape(4, 2), torch.tensor([0, 2, 1, 2])
    on_cuda = focal_loss.sigmoid_focal_loss(logits, labels, None, gamma=2.0, alpha=0.25)

    assert on_cuda == focal_loss.FocalLoss()(logits, labels) > 0


def test_mmdet_builds_models_where_python_has_no_find_loader():
    code = """
import pkgutil, torch
vars(pkgutil).pop("find_loader", None)
import turbgen.detectors.mmdet.mmcv_fallback
from mmengine.model import revert_sync_batchnorm
assert not isinstance(revert_sync_batchnorm(torch.nn.SyncBatchNorm(1)), torch.nn.SyncBatchNorm)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_gpu_that_cannot_compute_is_not_counted(monkeypatch):
    def too_old(*args, **kwargs):
        raise RuntimeError("no kernel image is available\nFor debugging consider ...")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert machine.training_gpus() == 0

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    assert machine.usable_gpus() == 0
    with pytest.raises(TurbgenError, match=r"\(no kernel image is available\)"):
        machine.training_gpus()


@pytest.mark.parametrize(("threads", "workers"), [("", 3), ("4", 2), ("1", 1), ("64", 3)])
def test_loaders_share_the_cores_that_the_job_may_use(threads, workers, sets, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: set(range(6)), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)

    assert job_on(sets, sets, gpus=2, cores=machine.cores()).workers == workers


@pytest.mark.parametrize("adapter", ["yolov8", "rtmdet"])
def test_training_reports_its_first_steps(adapter, sets, tmp_path, capsys):
    kit.train(adapter, sets, tmp_path, steps=3)

    assert re.findall(r"^Step (\d+) of 3\b", capsys.readouterr().err, re.M) == ["1", "2", "3"]


def test_a_new_detector_is_one_module_and_its_name(sets, tmp_path, monkeypatch):
    (tmp_path / "corner.py").write_text("""
import numpy as np
from turbgen.detectors import contract
from turbgen.detectors.prediction import FoundBoxes

class Corner:
    classes = ["car", "person"]
    def __call__(self, image):
        return FoundBoxes(np.array([[0, 0, 8, 8]]), np.ones(1), np.zeros(1, int))

EXTRA, VARIANTS = "torch", {}
COMMANDS = contract.model_commands(lambda checkpoint, device: Corner())
""")
    monkeypatch.setattr(detectors, "__path__", [*detectors.__path__, str(tmp_path)])
    monkeypatch.setattr(detectors, "SHIPPED", (*detectors.SHIPPED, "corner"))
    options = ["--checkpoint=none", f"--set={sets / 'test-clean'}", f"--out={tmp_path / 'p'}"]
    monkeypatch.setattr(sys, "argv", ["detectors", "corner", "predict", *options])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_module("turbgen.detectors", run_name="__main__")

    assert [d["category_id"] for d in json.loads((tmp_path / "p").read_bytes())] == [2, 2]
