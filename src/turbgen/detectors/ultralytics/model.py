"""Building YOLOv8 models, giving them starting weights, and detecting with them."""

import math
from pathlib import Path

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file
from ultralytics.data.augment import LetterBox
from ultralytics.nn.tasks import DetectionModel, torch_safe_load
from ultralytics.utils.nms import non_max_suppression
from ultralytics.utils.ops import scale_boxes
from ultralytics.utils.torch_utils import initialize_weights

from turbgen.detectors import checkpoints
from turbgen.detectors.prediction import LOWEST_SCORE, MOST_DETECTIONS, FoundBoxes
from turbgen.errors import TurbgenError

DEFAULT_IMGSZ = 640
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])


def build_model(variant: str, classes: list[str]) -> DetectionModel:
    if variant == "resnet18":
        config = str(Path(__file__).with_name("yolov8-resnet18.yaml"))
    else:
        config = f"yolov8{variant}.yaml"
    model = DetectionModel(config, nc=len(classes), verbose=False)
    model.names = dict(enumerate(classes))
    if variant == "resnet18":
        for module in backbone(model).modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.eps = 1e-5  # as ResNet was trained; ultralytics sets 1e-3 everywhere
    return model


def backbone(model: DetectionModel) -> torch.nn.Sequential:
    return model.model[: len(model.yaml["backbone"])]


def load_imagenet_backbone(model: DetectionModel, file: Path) -> None:
    normalise, stages = backbone(model)
    normalise.running_mean.copy_(_IMAGENET_MEAN)
    normalise.running_var.copy_(_IMAGENET_STD**2)
    resnet = torchvision.models.resnet18()
    resnet.load_state_dict(load_file(file))
    stages.m.load_state_dict(torch.nn.Sequential(*list(resnet.children())[:-3]).state_dict())


def load_pretrained_detector(model: DetectionModel, file: Path) -> None:
    """Load an ultralytics checkpoint. Classes that it shares with ``model`` keep their weights."""
    try:
        checkpoint, _ = torch_safe_load(str(file), safe_only=True)
        source = checkpoint.get("ema") or checkpoint["model"]
        shapes = {name: value.shape for name, value in source.state_dict().items()}
    except (TypeError, KeyError, AttributeError, AssertionError, RuntimeError) as error:
        raise TurbgenError(
            f"{file} is damaged, is not an ultralytics .pt checkpoint, or holds objects that "
            "could run code when loaded. Get the file again."
        ) from error
    class_branch = f"model.{len(model.model) - 1}.cv3."
    for name, value in model.state_dict().items():
        if not name.startswith(class_branch) and shapes.get(name) != value.shape:
            raise TurbgenError(
                f"{file} is for another model ({name} does not fit). Check --model and --weights."
            )
    model.load(source, verbose=False)


def fit_class_branch(model: DetectionModel, width: int) -> None:
    """Give the head's class branch ``width`` channels.

    YOLOv8n's is 80 wide when it starts from COCO's 80 classes, and 64 when built for two.
    """
    head = model.model[-1]
    if head.cv3[0][-1].in_channels != width:
        channels = [branch[0].conv.in_channels for branch in head.cv2]
        wide = type(head)(nc=width, ch=channels).cv3
        for branch in wide:
            branch[-1] = torch.nn.Conv2d(width, head.nc, 1)
        head.cv3 = wide
        initialize_weights(head)


class YoloDetector:
    def __init__(self, model: DetectionModel, imgsz: int | None) -> None:
        self.model = model.eval()
        self.classes = list(model.names.values())
        self._letterbox = LetterBox(new_shape=(imgsz or DEFAULT_IMGSZ,) * 2, auto=True)

    @torch.no_grad()
    def __call__(self, image_bgr: np.ndarray) -> FoundBoxes:
        device = next(self.model.parameters()).device
        rgb = torch.from_numpy(self._letterbox(image=image_bgr)).to(device).flip(-1)
        batch = rgb[None].permute(0, 3, 1, 2) / 255
        (found,) = non_max_suppression(
            self.model(batch),
            conf_thres=LOWEST_SCORE,
            iou_thres=0.7,
            multi_label=True,
            max_det=MOST_DETECTIONS,
            max_time_img=math.inf,
        )
        found = found.cpu()
        boxes = scale_boxes(batch.shape[2:], found[:, :4], image_bgr.shape[:2])
        return FoundBoxes(boxes.numpy(), found[:, 4].numpy(), found[:, 5].int().numpy())


def load_detector(path: Path, adapter: str) -> YoloDetector:
    checkpoint = checkpoints.load_trained(path, adapter)
    model = build_model(checkpoint["model"], checkpoint["classes"])
    state = checkpoint["state_dict"]
    fit_class_branch(model, state[f"model.{len(model.model) - 1}.cv3.0.2.weight"].shape[1])
    model.load_state_dict(state)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = model.eval().fuse(verbose=False).to(device, memory_format=torch.channels_last)
    return YoloDetector(model, checkpoint["imgsz"])
