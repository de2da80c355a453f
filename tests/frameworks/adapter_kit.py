"""Runs the adapters' real command lines in this process, which saves importing torch each time."""

import json
import os
import runpy
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch

from turbgen.detectors import checkpoints, shipped
from turbgen.detectors.yolov8 import isolate_ultralytics
from turbgen.sets.plan import Settings, plan_test, plan_train
from turbgen.sets.render import render_sets
from turbgen.sources.source import Source

ADAPTERS = Path(__file__).parents[2] / "scripts" / "adapters"
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
isolate_ultralytics()

SMALL = {"yolov8": "n", "rtmdet": "tiny", "dino": "tiny"}
COCO_BICYCLE, COCO_CAR = 1, 2
HEIGHT, WIDTH = 192, 256
# In OpenCV's channel order. A person is a red box and a car a blue one.
COLOURS = {"person": (0, 0, 255), "car": (255, 0, 0)}


def run(adapter, *arguments):
    """Returns 0, or the message or status that the adapter exits with."""
    script = str(ADAPTERS / f"{adapter}.py")
    with patch.object(sys, "argv", [script, *map(str, arguments)]):
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as stop:
            return stop.code


def train_arguments(adapter, sets, out, **options):
    defaults = {"model": SMALL[adapter], "weights": "random", "steps": 2, "imgsz": 128}
    given = {"train": sets / "train-clean", "val": sets / "val-clean", "out": out}
    options = defaults | given | options
    return ["train", *(f"--{key}={value}" for key, value in options.items() if value is not None)]


def train(adapter, sets, out, *flags, **options):
    assert run(adapter, *train_arguments(adapter, sets, out, **options), *flags) == 0
    return weights_in(out / "checkpoint.pt")


def weights_in(file):
    content = torch.load(file, weights_only=False)
    return content["state_dict"] if "state_dict" in content else content["model"].state_dict()


def predict(adapter, checkpoint, folder, out, *options):
    arguments = ["--checkpoint", checkpoint, "--set", folder, "--out", out, *options]
    assert run(adapter, "predict", *arguments) == 0
    return json.loads(out.read_bytes())


def painted_sets(root, *, classes=("person", "car"), zoom=1):
    """Sets of noisy frames with one person and one car each, ``zoom`` times the usual size."""

    def frames(seed, count):
        rng = np.random.default_rng(seed)
        for _ in range(count):
            image = rng.integers(60, 120, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, axis=2)
            corners = rng.permutation([10, 135]) + rng.integers(0, 40, 2), rng.integers(10, 90, 2)
            boxes = []
            for name, x, y, w, h in zip(COLOURS, *corners, (44, 76), (84, 52), strict=True):
                image[y : y + h, x : x + w] = COLOURS[name]
                boxes.append((name, [int(zoom * side) for side in (x, y, w, h)]))
            yield image.repeat(zoom, axis=0).repeat(zoom, axis=1), boxes

    return sets_of(root, frames(0, 6), frames(1, 2), classes=classes, video_frames=2)


def sets_of(root, training, testing, *, classes=("person", "car"), video_frames=1):
    """Render clean sets from (image, boxes) pairs. One training video goes to validation."""
    ids = {"car": 3, "person": 1}
    for split, frames in (("train", training), ("val", testing)):
        folder = root / "source" / f"images_thermal_{split}"
        (folder / "data").mkdir(parents=True)
        images, annotations = [], []
        for index, (image, boxes) in enumerate(frames):
            file = f"data/video-{split}{index // video_frames}-frame-{index:06}-x.png"
            cv2.imwrite(str(folder / file), image)
            height, width = image.shape[:2]
            images.append({"id": 10 + index, "file_name": file, "height": height, "width": width})
            for name, box in boxes:
                owner = {"id": len(annotations) + 1, "image_id": 10 + index}
                annotations.append({**owner, "category_id": ids[name], "bbox": box})
        categories = [{"id": id_, "name": name} for name, id_ in ids.items()]
        coco = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "coco.json").write_text(json.dumps(coco))
    source, settings = Source(root / "source", classes=classes), Settings()
    plans = plan_train(source, root, [], settings) + plan_test(source, root, [None], settings)
    render_sets(plans, jobs=1)
    return root


def coco_checkpoint(adapter, variant, path):
    """Save an 80-class model as its framework does, sure of "car" and of no other class.

    Returns its weights. Its BatchNorm statistics are those of a real batch, not the initial ones.
    """
    torch.manual_seed(0)
    batch = torch.rand(2, 3, 128, 128)
    if adapter == "yolov8":
        from ultralytics.nn.tasks import DetectionModel
        from ultralytics.utils import ROOT, YAML

        model = DetectionModel(f"yolov8{variant}.yaml", verbose=False)
        model.names = YAML.load(ROOT / "cfg" / "datasets" / "coco.yaml")["names"]
        adopt_statistics(model, lambda: model(batch))
        _favour_car(branch[-1] for branch in model.model[-1].cv3)
        torch.save({"model": model.half(), "train_args": {}}, path)
        return model.float().state_dict()

    from turbgen.detectors.mmdet.model import MODELS

    # isort: split
    from mmengine.logging import HistoryBuffer, MessageHub
    from mmengine.model import revert_sync_batchnorm

    model = revert_sync_batchnorm(MODELS.build(recipe(adapter, variant).inference_config(80).model))
    model.init_weights()
    adopt_statistics(model, lambda: model.extract_feat(batch))
    head = model.bbox_head
    _favour_car(head.rtm_cls if adapter == "rtmdet" else head.cls_branches)
    logs = {"log_scalars": {"train/loss": HistoryBuffer([1.0], [1])}, "best": np.float64(0.5)}
    logs["whole"] = MessageHub("logs")
    logs["whole"].update_scalar("train/loss", 1.0)
    content = {"meta": {"epoch": 1}, "state_dict": model.state_dict(), "message_hub": logs}
    # mmdet publishes in torch's older format.
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return model.state_dict()


def recipe(adapter, variant, imgsz=None):
    name = {"rtmdet": "RTMDet", "dino": "DINO"}[adapter]
    return getattr(shipped(adapter), name)(variant, imgsz)


def is_backbone(adapter, name):
    return int(name.split(".")[1]) < 10 if adapter == "yolov8" else name.startswith("backbone.")


@contextmanager
def training_batches():
    """Records what reaches a model in training: BGR pixels, box centres and class indices."""
    seen = []

    def record(module, arguments):
        if type(module).__name__ == "DetectionModel" and isinstance(arguments[0], dict):
            batch = arguments[0]
            for index, image in enumerate(batch["img"]):
                own = batch["batch_idx"] == index
                centres = batch["bboxes"][own, :2] * torch.tensor(image.shape[:0:-1])
                seen.append((image.flip(0) * 255, centres, batch["cls"][own, 0].int()))
        elif type(module).__name__ == "DetDataPreprocessor" and arguments[1]:
            for image, sample in zip(
                *(arguments[0][k] for k in ("inputs", "data_samples")), strict=True
            ):
                truth = sample.gt_instances
                seen.append((image.float(), truth.bboxes.centers, truth.labels))

    with torch.nn.modules.module.register_module_forward_pre_hook(record):
        yield seen


@contextmanager
def stopped_after_its_first_save(monkeypatch):
    save = checkpoints.save

    def save_and_die(path, content):
        save(path, content)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save", save_and_die)
        yield


def adopt_statistics(model, forward):
    norms = {m: m.momentum for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)}
    for norm in norms:
        norm.momentum = 1.0
    with torch.no_grad():
        model.train()
        forward()
    for norm, momentum in norms.items():
        norm.momentum = momentum


@torch.no_grad()
def _favour_car(layers):
    for layer in layers:
        layer.weight.mul_(0.1)
        layer.bias.fill_(-20)
        layer.bias[COCO_CAR] = 0
        layer.bias[COCO_BICYCLE] = -4
