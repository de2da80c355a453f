"""`sweep` and `harden` on models as their frameworks save them."""

import json

import numpy as np
import pytest
import torch
from evaluation.blob_scenes import turbgen
from frameworks import adapter_kit as kit
from frameworks.test_adapter_huggingface import save_detr

from turbgen.benchmark.given_model import given_model


def test_an_onnx_export_finds_what_its_model_finds(sets, tmp_path):
    from ultralytics import YOLO

    model = tmp_path / "best.pt"
    kit.coco_checkpoint("yolov8", "n", model)
    content = torch.load(model, weights_only=False) | {"train_args": {"imgsz": kit.WIDTH}}
    for branch in content["model"].model[-1].cv3:  # So that no two boxes tie.
        branch[-1].weight.data[kit.COCO_CAR].normal_(std=0.1)
        branch[-1].bias.data[kit.COCO_CAR] = -3
    torch.save(content, model)
    export = YOLO(model).export(format="onnx", imgsz=(kit.HEIGHT, kit.WIDTH), simplify=False)
    best = []
    for file in (model, export):
        assert given_model(str(file)).detector.adapter == "yolov8"
        found = kit.predict("yolov8", file, sets / "test-clean", tmp_path / "found.json")
        best.append([[d["image_id"], d["category_id"], d["score"], *d["bbox"]] for d in found[:3]])
    assert np.array(best[1]) == pytest.approx(np.array(best[0]), abs=0.05)

    pruning = YOLO(model).export(format="onnx", imgsz=128, simplify=False, nms=True)
    assert "without nms=True" in kit.run("yolov8", "classes", "--checkpoint", pruning)
    (tmp_path / "cut.onnx").write_bytes(model.with_suffix(".onnx").read_bytes()[:1000])
    assert "damaged" in kit.run("yolov8", "classes", "--checkpoint", tmp_path / "cut.onnx")


@pytest.mark.slow
def test_a_class_that_a_model_lacks_is_left_out_unless_none_is_left(sets, tmp_path):
    where = "--source", sets / "source", "--out", tmp_path / "runs", "--gamma", 50, "--jobs", 1
    model = save_detr(tmp_path / "model", ["dog", "Car"])
    done = turbgen("sweep", "--model", model, *where)
    assert done.exit_code == 0 and "left out: person (2 labelled)" in done.stderr
    results = json.loads((tmp_path / "runs/results.json").read_bytes())["results"]
    assert [list(result["scores"]["per_class"]) for result in results] == [["car"]] * 2

    done = turbgen("sweep", "--model", model, *where, "--classes", "person")
    assert done.exit_code == 1 and "knows none of the classes" in done.stderr
