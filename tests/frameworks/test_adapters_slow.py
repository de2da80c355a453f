"""Learning, the full models and the launchers. Run by `make test-slow`."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from frameworks import adapter_kit as kit

from turbgen.benchmark.profile import read_profile
from turbgen.demo.street import Street
from turbgen.evaluation.scoring import match_file, score
from turbgen.sets.manifest import read_manifest

pytestmark = pytest.mark.slow
PAPER = [(name, detector.model) for name, detector in read_profile("paper").detectors.items()]


def ap50_on_its_training_set(adapter, sets, folder, *flags, **options):
    kit.train(adapter, sets, folder / "run", *flags, **options)
    kit.predict(adapter, folder / "run" / "checkpoint.pt", sets / "train-clean", folder / "p.json")
    ap50 = score(match_file(sets / "train-clean", folder / "p.json"))["AP50"]
    print(f"{adapter}: AP50 {ap50:.3f}")
    return ap50


def window_of(scene, left):
    """A 256-pixel window at the horizon, and the boxes in it as (class, [x, y, w, h]).

    Boxes under 8 pixels a side go unlabelled. They fall between the detectors' finest anchors, and
    without augmentation to move them they would never be assigned to one.
    """
    corner, boxes = np.array([left, 128]), []
    for name, (x, y, w, h) in scene.boxes:
        start, end = np.clip(np.array([[x, y], [x + w, y + h]], float) - corner, 0, 256)
        if np.prod(end - start) > w * h / 2 and min(end - start) >= 8:
            boxes.append((name, [*start, *(end - start)]))
    return scene.image[128:384, left : left + 256], boxes


@pytest.fixture(scope="module")
def demo_sets(tmp_path_factory):
    """Four training scenes with several people, cut down. Shrinking them would lose the people."""
    scenes = [Street(f"street {number}").frame(0) for number in range(12)]

    def people(window):
        return sum(name == "person" for name, _ in window[1])

    windows = [max((window_of(s, left) for left in range(0, 385, 64)), key=people) for s in scenes]
    windows.sort(key=people, reverse=True)
    sets = kit.sets_of(tmp_path_factory.mktemp("demo"), windows[:5], windows[5:6])
    assert min(read_manifest(sets / "train-clean").box_counts.values()) >= 8
    return sets


@pytest.mark.parametrize(("adapter", "steps"), [("yolov8", 100), ("rtmdet", 80)])
def test_a_small_detector_overfits_a_few_demo_scenes(adapter, steps, demo_sets, tmp_path):
    options = {"steps": steps, "imgsz": 256, "batch": 4}

    assert ap50_on_its_training_set(adapter, demo_sets, tmp_path, "--no-augment", **options) > 0.5


def test_a_small_dino_overfits_painted_boxes(sets, tmp_path):
    assert ap50_on_its_training_set("dino", sets, tmp_path, steps=200) > 0.5


@pytest.mark.parametrize(("adapter", "model"), PAPER)
def test_a_full_model_takes_a_step_from_random_weights(adapter, model, sets, tmp_path):
    state = kit.train(
        adapter, sets, tmp_path, model=model, steps=1, imgsz=320 if adapter == "dino" else 128
    )

    assert json.loads((tmp_path / "train.json").read_bytes())["steps"] == 1
    assert sum(value.numel() for value in state.values()) > 45e6


@pytest.mark.parametrize(
    ("adapter", "model"), [*PAPER, ("rtmdet", "x-p6"), ("dino", "r50-improved")]
)
def test_a_full_model_starts_from_80_classes(adapter, model, sets, tmp_path):
    start = kit.coco_checkpoint(adapter, model, tmp_path / "coco.pt")
    options = {
        "model": model,
        "weights": tmp_path / "coco.pt",
        "imgsz": 320 if adapter == "dino" else 128,
    }
    end = kit.train(adapter, sets, tmp_path / "run", steps=1, **options)
    found = kit.predict(
        adapter, tmp_path / "run/checkpoint.pt", sets / "test-clean", tmp_path / "p"
    )
    backbone = [name for name in end if kit.is_backbone(adapter, name)]

    assert len(backbone) > 200
    assert all(torch.equal(end[name], start[name]) for name in backbone)
    assert {d["category_id"] for d in found if d["score"] > 0.1} == {2}


def test_mmdet_trains_in_two_processes(sets, tmp_path, monkeypatch):
    """With no GPU, the two ranks share the CPU."""
    monkeypatch.setattr("turbgen.detectors.contract.training_gpus", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    kit.train("dino", sets, tmp_path, steps=None, epochs=2)
    summary = json.loads((tmp_path / "train.json").read_bytes())

    assert (summary["steps"], summary["batch"]) == (2, 4)


def test_the_job_survives_the_handover_to_ultralytics_launcher(sets, tmp_path, monkeypatch):
    """Its launcher needs GPUs, so the script that it would start in each process is run once."""
    from ultralytics.utils.dist import generate_ddp_command

    from turbgen.detectors.ultralytics.training import JobTrainer

    def launch(trainer):
        _, script = generate_ddp_command(trainer)
        subprocess.run([sys.executable, script], check=True)

    direct = kit.train("yolov8", sets, tmp_path / "direct")
    monkeypatch.setattr(JobTrainer, "train", launch)
    launched = kit.train("yolov8", sets, tmp_path / "launched")

    assert all(torch.allclose(launched[name], direct[name], atol=0.02) for name in direct)
