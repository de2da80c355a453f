"""The resnet18 variant: its model and its optimiser.

Its modules are ultralytics' and torchvision's alone, so that its checkpoints open without turbgen.
"""

from pathlib import Path
from typing import Any

import torch
import torchvision
from safetensors.torch import load_file
from ultralytics.nn.tasks import DetectionModel

from turbgen.detectors.job import TrainingJob

NAME = "resnet18"
CROP_PX = 128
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
    # ultralytics weighs a box by the sixth power of its overlap. Its first guesses are so large
    # that small objects would teach nothing, so these start at about two strides wide.
    head = model.model[-1]
    for boxes, scores in zip(head.cv2, head.cv3, strict=True):
        boxes[-1].bias.data = -0.6 * torch.arange(head.reg_max).repeat(4)
        scores[-1].bias.data.fill_(-5.5)  # crops hold more objects than ultralytics expects
    return model


def load_imagenet_backbone(model: DetectionModel, file: Path) -> None:
    normalise, stages = model.model[:2]
    normalise.running_mean.copy_(_IMAGENET_MEAN)
    normalise.running_var.copy_(_IMAGENET_STD**2)
    resnet = torchvision.models.resnet18()
    resnet.load_state_dict(load_file(file))
    stages.m.load_state_dict(torch.nn.Sequential(*list(resnet.children())[:-3]).state_dict())


def optimiser(job: TrainingJob) -> dict[str, Any]:
    """ultralytics' settings. Fine-tuning takes a third of a new head's rate.

    The backbone needs no lower one: these ImageNet weights are several times the size of a new
    layer's, so the same step changes them less.
    """
    rate = (0.001 if job.weights == "detector" else 0.003) * max(job.gpus, 1)
    return {
        "optimizer": "AdamW",
        "lr0": rate,
        "warmup_bias_lr": 0.0,
        "momentum": 0.9,
        "weight_decay": 0.05,
    }
