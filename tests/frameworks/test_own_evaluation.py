"""A model scores in `sweep` as in its own framework, which reads the source's files itself.

The weights are random, and the labels are half of what the framework finds. So any other pixel
gives other boxes, and another AP.
"""

import json
from contextlib import redirect_stdout
from copy import deepcopy
from io import StringIO

import cv2
import numpy as np
import pytest
import torch
from evaluation.blob_scenes import turbgen
from frameworks import adapter_kit as kit
from frameworks.test_adapter_huggingface import save_detr
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIDE, FRAMES = 128, 12


def write_frames(folder, dtype, low, high):
    (folder / "images").mkdir(parents=True)
    rng, files = np.random.default_rng(0), []
    for number in range(FRAMES):
        scene = cv2.GaussianBlur(rng.random((SIDE, SIDE)), (0, 0), 1)
        files.append(folder / f"images/{number:02}.png")
        cv2.imwrite(
            str(files[-1]), cv2.normalize(scene, None, low, high, cv2.NORM_MINMAX).astype(dtype)
        )
    return files


def label(files, found):
    """``found`` has each frame's boxes and scores, the surest first. Returns them as COCO's."""
    (files[0].parents[1] / "labels").mkdir()
    coco = {"info": {}, "images": [], "annotations": [], "categories": [{"id": 1, "name": "car"}]}
    results = []
    for number, (file, (boxes, scores)) in enumerate(zip(files, found, strict=True)):
        boxes = np.array(boxes, float).clip(0, SIDE)
        boxes[:, 2:] -= boxes[:, :2]
        about = {"image_id": number, "category_id": 1}
        results += [
            about | {"bbox": b, "score": float(s)}
            for b, s in zip(boxes.tolist(), scores, strict=True)
        ]
        # ultralytics' `val` does not clip its boxes to the frame.
        inside = (boxes.min(axis=1) > 1) & ((boxes[:, :2] + boxes[:, 2:]).max(axis=1) < SIDE - 1)
        kept = boxes[inside][:60:2].tolist()
        coco["images"].append({"id": number})
        for x, y, w, h in kept:
            own = {"id": len(coco["annotations"]) + 1, "area": w * h, "iscrowd": 0}
            coco["annotations"].append(about | own | {"bbox": [x, y, w, h]})
        rows = (
            f"0 {(x + w / 2) / SIDE} {(y + h / 2) / SIDE} {w / SIDE} {h / SIDE}"
            for x, y, w, h in kept
        )
        (file.parents[1] / f"labels/{file.stem}.txt").write_text("\n".join(rows))
    (files[0].parents[1] / "data.yaml").write_text("train: images\nval: images\nnames: [car]")
    return coco, results


def coco_ap(labels, results):
    with redirect_stdout(StringIO()):
        truth = COCO()
        truth.dataset = labels
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return evaluation.stats[0]


def save_yolo(path, channels=3):
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel("yolov8n.yaml", ch=channels, nc=1, verbose=False)
    model.names = {0: "car"}
    batch = torch.rand(4, channels, SIDE, SIDE) * 0.3 + 0.25
    kit.adopt_statistics(model, lambda: model(batch))
    for boxes, scores in zip(model.model[-1].cv2, model.model[-1].cv3, strict=True):
        boxes[-1].bias.data = -0.6 * torch.arange(16.0).repeat(4)
        scores[-1].bias.data.fill_(-3)
    torch.save({"model": model.eval(), "train_args": {"imgsz": SIDE}}, path)
    return path


def by_ultralytics(folder, files):
    from ultralytics import YOLO

    model = save_yolo(folder / "best.pt")
    found = YOLO(model).predict([str(file) for file in files], conf=0.001, device="cpu")
    label(files, [(each.boxes.xyxy.numpy(), each.boxes.conf) for each in found])
    settings = {"rect": False, "plots": False, "workers": 0, "device": "cpu", "project": folder}
    settings["max_det"] = 100  # COCO's
    return model, YOLO(model).val(data=files[0].parents[1] / "data.yaml", **settings).box.map


def save_dino(folder, is_grey=False):
    from turbgen.detectors.mmdet.model import MODELS, checkpoint_of

    config = kit.recipe("dino", "tiny", SIDE).inference_config(1)
    if is_grey:
        config.model.backbone.in_channels = 1
        config.model.data_preprocessor.update(mean=[110], std=[57], bgr_to_rgb=False)
        config.test_dataloader.dataset.pipeline[0]["color_type"] = "grayscale"
    model = MODELS.build(deepcopy(config.model))
    model.init_weights()
    (folder / "config.py").write_text(config.pretty_text)
    torch.save(checkpoint_of(model, ["car"]), folder / "model.pth")
    return folder / "config.py", folder / "model.pth"


def by_mmdet(folder, files):
    config, checkpoint = save_dino(folder)
    from mmdet.apis import inference_detector, init_detector

    model = init_detector(str(config), str(checkpoint), device="cpu")
    found = [inference_detector(model, str(file)).pred_instances for file in files]
    results = label(files, [(each.bboxes.numpy(), each.scores) for each in found])
    return f"{config},{checkpoint}", coco_ap(*results)


def by_transformers(folder, files):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection
    from transformers.image_utils import load_image

    model = AutoModelForObjectDetection.from_pretrained(save_detr(folder / "hub", ["car"]))
    model.bbox_predictor.layers[-1].weight.data.normal_(std=3)
    model.class_labels_classifier.weight.data.normal_(std=0.3)
    model.class_labels_classifier.bias.data.zero_()
    for name, weight in model.named_parameters():  # At its own scale, no frame sways it.
        if weight.ndim > 1 and "model." in name:
            torch.nn.init.kaiming_normal_(weight)
    model.save_pretrained(folder / "hub")
    processor, found = AutoImageProcessor.from_pretrained(folder / "hub"), []
    for file in files:
        with torch.no_grad():
            outputs = model(**processor(images=load_image(str(file)), return_tensors="pt"))
        (each,) = processor.post_process_object_detection(outputs, 0.001, [(SIDE, SIDE)])
        found.append((each["boxes"].numpy(), each["scores"]))
    return folder / "hub", coco_ap(*label(files, found))


def sweep(model, folder, *options):
    where = "--source", folder / "source/data.yaml", "--out", folder / "runs", "--jobs", 1
    return turbgen("sweep", "--model", model, *where, "--gamma", 1, "--frames", 0, *options)


def clean_ap(folder):
    return json.loads((folder / "runs/results.json").read_bytes())["results"][0]["scores"]["AP"]


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("evaluate", [by_ultralytics, by_mmdet, by_transformers])
def test_the_clean_ap_is_the_framework_s_own(evaluate, bits, tmp_path):
    torch.manual_seed(0)
    # transformers keeps the low counts of 16 bits, and the others the high byte.
    unit = 256 if bits == 16 and evaluate is not by_transformers else 1
    files = write_frames(tmp_path / "source", f"u{bits // 8}", 40 * unit, 160 * unit)
    model, expected = evaluate(tmp_path, files)

    done = sweep(model, tmp_path)

    assert done.exit_code == 0, done.output
    print(f"Its own: {100 * expected:.2f}. The sweep's: {100 * clean_ap(tmp_path):.2f}")
    assert 0.1 < expected < 0.9
    assert clean_ap(tmp_path) == pytest.approx(expected, abs=0.005)


def test_a_grey_mmdet_model_predicts_and_trains(tmp_path):
    config, checkpoint = save_dino(tmp_path, is_grey=True)
    cars = kit.painted_sets(tmp_path / "sets", classes=("car",))
    assert kit.predict("dino", checkpoint, cars / "test-clean", tmp_path / "p", "--config", config)
    own = {"model": None, "imgsz": None, "weights": checkpoint, "config": config, "steps": 1}
    assert kit.train("dino", cars, tmp_path / "run", **own)["backbone.conv1.weight"].shape[1] == 1


@pytest.mark.parametrize("channels", [2, 4])
def test_a_model_for_other_bands_is_refused(channels, tmp_path):
    model = save_yolo(tmp_path / "best.pt", channels)
    assert f"takes {channels} channels" in kit.run("yolov8", "classes", "--checkpoint", model)
