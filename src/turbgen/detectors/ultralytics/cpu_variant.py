"""The resnet18 variant: its model, its crops and its training settings.

Its modules are ultralytics' and torchvision's alone, so that its checkpoints open without turbgen.
"""

import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file
from ultralytics.data.augment import Compose, RandomPerspective
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import IterableSimpleNamespace

from turbgen.detectors.job import TrainingJob
from turbgen.detectors.ultralytics.data import YoloSetDataset

NAME = "resnet18"
# What a checkpoint may hold beyond the classes that ultralytics' own safe loader allows.
BLOCKS = [torchvision.models.resnet.BasicBlock]
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])


def build_model(classes: int) -> DetectionModel:
    config = Path(__file__).with_name("yolov8-resnet18.yaml")
    model = DetectionModel(str(config), nc=classes, verbose=False)
    for module in model.model[:2].modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = 1e-5  # as ResNet was trained; ultralytics sets 1e-3 everywhere
    return model


def load_imagenet_backbone(model: DetectionModel, file: Path) -> None:
    normalise, stages = model.model[:2]
    normalise.running_mean.copy_(_IMAGENET_MEAN)
    normalise.running_var.copy_(_IMAGENET_STD**2)
    resnet = torchvision.models.resnet18()
    resnet.load_state_dict(load_file(file))
    stages.m.load_state_dict(torch.nn.Sequential(*list(resnet.children())[:-3]).state_dict())


def optimiser(job: TrainingJob) -> dict[str, Any]:
    """ultralytics' settings. Fine-tuning takes a quarter of a new head's rate."""
    rate = (0.0005 if job.weights == "detector" else 0.002) * max(job.gpus, 1)
    return {
        "optimizer": "AdamW",
        "lr0": rate,
        "warmup_bias_lr": 0.0,
        "momentum": 0.9,
        "weight_decay": 0.02,
    }


AUGMENTATION: dict[str, Any] = {"mosaic": 0.0, "scale": 0.3, "translate": 0.05, "hsv_v": 0.3}


class CropDataset(YoloSetDataset):
    """Small windows at the model's scale, most of them around an object.

    Most of a street frame is sky and road. A CPU learns several times faster without them.
    """

    window_px = 224
    crop_px = 160
    object_share = 0.8

    def select_region(self, image: np.ndarray, label: dict[str, Any], scale: float) -> np.ndarray:
        instances = label["instances"]
        size = np.array(image.shape[1::-1])
        window = np.minimum(round(self.window_px / scale), size)
        if len(instances) and random.random() < self.object_share:
            centre = random.choice(instances.bboxes).reshape(2, 2).mean(axis=0)
            centre = centre + [random.uniform(-0.25, 0.25) * side for side in window]
        else:
            centre = np.array([random.uniform(0, side) for side in size])
        left, top = np.clip(centre - window / 2, 0, size - window).astype(int)
        whole_areas = instances.bbox_areas
        instances.add_padding(-left, -top)
        instances.clip(*window)
        visible = instances.bbox_areas > 0.25 * whole_areas
        label["instances"], label["cls"] = instances[visible], label["cls"][visible]
        return image[top : top + window[1], left : left + window[0]]

    def build_transforms(self, hyp: IterableSimpleNamespace) -> Compose:
        transforms = super().build_transforms(hyp)
        transforms[0] = RandomPerspective(
            translate=hyp.translate, scale=hyp.scale, size=(self.crop_px, self.crop_px)
        )
        return transforms
