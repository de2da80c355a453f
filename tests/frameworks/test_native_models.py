"""Models go in and come out in their framework's own form, and can be fine-tuned."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from frameworks import adapter_kit as kit

from turbgen.detectors.coco_set import read_set
from turbgen.files import sha256_of_file


@pytest.fixture(scope="module", params=kit.SMALL)
def coco(request, tmp_path_factory):
    """An 80-class model as its framework saves it, and the options that go with the file."""
    adapter, folder = request.param, tmp_path_factory.mktemp("coco")
    weights = kit.coco_checkpoint(adapter, kit.SMALL[adapter], folder / "coco.pt")
    options = []
    if adapter != "yolov8":
        kit.recipe(adapter, "tiny", 128).inference_config(80).dump(folder / "config.py")
        options = ["--config", folder / "config.py"]
    return SimpleNamespace(
        adapter=adapter, file=folder / "coco.pt", weights=weights, options=options
    )


def fine_tune(start, sets, out, *flags, **options):
    options = {"model": None, "weights": start.file, "steps": 2} | options
    return kit.train(start.adapter, sets, out, *start.options, *flags, **options)


def classes_in(adapter, file):
    content = torch.load(file, weights_only=False)
    if adapter == "yolov8":
        return list(content["model"].names.values())
    return content["meta"]["dataset_meta"]["classes"]


def assert_same_without_turbgen(adapter, run, sets):
    test_set = read_set(sets / "test-clean")
    frame, name_of = test_set.frames[0], {v: k for k, v in test_set.category_ids.items()}
    ours = kit.predict(adapter, run / "checkpoint.pt", test_set.folder, run / "p.json")
    ours = [d for d in ours if d["image_id"] == frame.id]
    # ultralytics cannot read a path with an apostrophe.
    (run / "frame.png").write_bytes(frame.path.read_bytes())
    command = [sys.executable, Path(__file__).with_name("native_predict.py"), "checkpoint.pt"]
    command += ["frame.png", *([] if adapter == "yolov8" else ["config.py"])]
    ordinary = {k: v for k, v in os.environ.items() if k != "ULTRALYTICS_SAFE_LOAD"}
    printed = subprocess.check_output(command, cwd=run, env=ordinary)
    names, scores, corners = zip(*json.loads(printed.splitlines()[-1]), strict=True)
    boxes = np.clip(corners, 0, [frame.width, frame.height] * 2)
    boxes[:, 2:] -= boxes[:, :2]

    assert len(ours) > 5
    assert [name_of[d["category_id"]] for d in ours] == list(names)
    assert [d["score"] for d in ours] == pytest.approx(scores, abs=1e-6)
    assert np.array([d["bbox"] for d in ours]) == pytest.approx(boxes, abs=0.006)


@pytest.mark.parametrize(
    ("adapter", "model"), [("yolov8", "resnet18"), *kit.SMALL.items()], ids=str
)
def test_a_trained_model_detects_the_same_without_turbgen(
    adapter, model, sets, tmp_path, monkeypatch
):
    monkeypatch.setattr("turbgen.detectors.contract.device", lambda: "cpu")
    kit.train(adapter, sets, tmp_path, model=model, steps=3)

    assert_same_without_turbgen(adapter, tmp_path, sets)


def test_an_ordinary_checkpoint_predicts_the_classes_that_the_set_has(coco, sets, tmp_path):
    found = kit.predict(coco.adapter, coco.file, sets / "test-clean", tmp_path / "p", *coco.options)

    assert {d["category_id"] for d in found if d["score"] > 0.1} == {2}


def test_kept_classes_stay_in_order_and_those_without_labels_are_not_unlearnt(coco, sets, tmp_path):
    before = sha256_of_file(coco.file)
    end = fine_tune(coco, sets, tmp_path, "--keep-classes")
    classes = classes_in(coco.adapter, tmp_path / "checkpoint.pt")
    biases = [name for name, value in end.items() if "cls" in name or ".cv3." in name]
    biases = [name for name in biases if end[name].shape == (80,) and ".bn." not in name]
    moved = sum((end[name] - coco.weights[name]).abs() for name in biases)

    assert (len(classes), classes[:3]) == (80, ["person", "bicycle", "car"])
    assert moved[kit.COCO_BICYCLE] < moved[kit.COCO_CAR] / 1000  # weight decay alone
    assert sha256_of_file(coco.file) == before


def test_a_class_without_labels_gives_no_gradient():
    from turbgen.detectors.class_layers import spare_unlabelled_classes

    job = SimpleNamespace(classes=["Car", "dog", "person"], val=SimpleNamespace(classes=["car"]))
    for layer, shape in (
        (torch.nn.Conv2d(4, 3, 1), (1, 4, 3, 3)),
        (torch.nn.Linear(4, 3), (3, 3, 4)),
    ):
        spare_unlabelled_classes([layer], job)
        layer(torch.ones(shape)).sum().backward()

        assert layer.bias.grad.tolist() == [9, 0, 0]


def test_averaging_mixes_every_weight_and_statistic_with_the_start(coco, sets, tmp_path):
    kit.train(coco.adapter, sets, tmp_path / "first", steps=1)
    start = SimpleNamespace(adapter=coco.adapter, file=tmp_path / "first/checkpoint.pt", options=[])
    first = kit.weights_in(start.file)
    tuned = fine_tune(start, sets, tmp_path / "tuned", imgsz=None)
    mixed = fine_tune(start, sets, tmp_path / "mixed", "--average-with-start=0.25", imgsz=None)
    moved = [
        n for n in first if first[n].is_floating_point() and not torch.equal(first[n], tuned[n])
    ]
    job = json.loads((tmp_path / "mixed/job.json").read_bytes())

    assert (job["model"], job["imgsz"]) == (kit.SMALL[coco.adapter], 128)
    assert len(moved) > 20
    assert coco.adapter == "dino" or any(name.endswith("running_var") for name in moved)
    for name in moved:
        expected = 0.25 * first[name].double() + 0.75 * tuned[name].double()
        assert torch.allclose(mixed[name].double(), expected, rtol=2e-7, atol=1e-9), name


def test_averaging_is_refused_when_the_classes_change(coco, sets, tmp_path):
    def refusal(*flags, **options):
        arguments = kit.train_arguments(coco.adapter, sets, tmp_path / "run", **options)
        return kit.run(coco.adapter, *arguments, *flags)

    assert "Add --keep-classes" in refusal("--average-with-start=0.5", weights=coco.file)
    assert "needs a trained detector" in refusal("--average-with-start=0.5")
    assert "from 0 to 1" in refusal("--average-with-start=nan", weights=coco.file)
    assert not (tmp_path / "run").exists()


def test_a_model_is_never_written_over(coco, sets):
    before = sha256_of_file(coco.file)
    training = kit.train_arguments(coco.adapter, sets, coco.file.parent, weights=coco.file)
    predicting = ["predict", "--checkpoint", coco.file, "--set", sets / "test-clean"]

    assert "lies in the run's folder" in kit.run(coco.adapter, *training)
    assert "checkpoint itself" in kit.run(coco.adapter, *predicting, "--out", coco.file)
    assert sha256_of_file(coco.file) == before


@pytest.mark.parametrize(("architecture", "channels"), [("yolo11n", 1), ("yolo26n", 3)])
def test_other_yolo_architectures_are_fine_tuned(architecture, channels, sets, tmp_path):
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{architecture}.yaml", ch=channels, nc=3, verbose=False)
    model.names = {0: "dog", 1: "Car", 2: "cat"}
    for branch in model.model[-1].cv3:
        branch[-1].bias.data[:] = torch.tensor([-20, 0, -20])
    torch.save({"model": model, "train_args": {"imgsz": 160}}, tmp_path / "own.weights")
    options = {"model": None, "imgsz": None, "weights": tmp_path / "own.weights"}
    kit.train("yolov8", sets, tmp_path / "run", "--keep-classes", **options)
    result = tmp_path / "run/checkpoint.pt"
    found = kit.predict("yolov8", result, sets / "test-clean", tmp_path / "p")

    assert classes_in("yolov8", result) == ["dog", "Car", "cat", "person"]
    assert {d["category_id"] for d in found if d["score"] > 0.1} == {2}
    assert torch.load(result, weights_only=False)["train_args"]["imgsz"] == 160


def test_an_mmdet_checkpoint_needs_its_config_and_never_runs_the_one_inside_it(sets, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    torch.save({"state_dict": {}, "meta": {"cfg": trap}}, tmp_path / "own.pth")
    rest = [
        "--checkpoint",
        tmp_path / "own.pth",
        "--set",
        sets / "test-clean",
        "--out",
        tmp_path / "p",
    ]

    assert "Give its --config" in kit.run("rtmdet", "predict", *rest)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("adapter", kit.SMALL)
def test_a_checkpoint_in_the_first_releases_format_is_named(adapter, sets, tmp_path):
    torch.save({"adapter": adapter, "model": "n", "state_dict": {}}, tmp_path / "old.pt")
    rest = [
        "--checkpoint",
        tmp_path / "old.pt",
        "--set",
        sets / "test-clean",
        "--out",
        tmp_path / "p",
    ]

    assert "0.1's own format" in kit.run(adapter, "predict", *rest)


def test_rt_detr_predicts_but_is_not_trained(sets, tmp_path):
    from ultralytics.nn.tasks import RTDETRDetectionModel

    layers = [[-1, 1, "Conv", [16, 3, 2]] for _ in range(3)]
    head = [[[1, 2], 1, "RTDETRDecoder", ["nc"]]]
    model = RTDETRDetectionModel({"nc": 2, "backbone": layers, "head": head}, verbose=False)
    model.names = {0: "car", 1: "person"}
    for layer in model.model[-1].dec_score_head:
        layer.bias.data[:] = torch.tensor([20, -20])
    file = tmp_path / "rtdetr.pt"
    torch.save({"model": model, "train_args": {"imgsz": 128}}, file)
    found = kit.predict("yolov8", file, sets / "test-clean", tmp_path / "p")
    training = kit.train_arguments("yolov8", sets, tmp_path / "run", model=None, weights=file)

    assert {d["category_id"] for d in found} == {2}
    assert "cannot be trained here" in kit.run("yolov8", *training)
