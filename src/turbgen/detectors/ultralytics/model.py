"""Building ultralytics models, reading and writing their files, and detecting with them."""

import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import ultralytics
from ultralytics.models.rtdetr import RTDETRPredictor
from ultralytics.models.yolo.detect import DetectionPredictor
from ultralytics.nn.autobackend import check_class_names
from ultralytics.nn.modules import Detect, RTDETRDecoder, v10Detect
from ultralytics.nn.tasks import DetectionModel, torch_safe_load
from ultralytics.utils.patches import imread

from turbgen.detectors import TRAINED_ON, checkpoints
from turbgen.detectors.class_layers import with_trained_rows
from turbgen.detectors.contract import TrainedModel
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.prediction import LOWEST_SCORE, MOST_DETECTIONS, FoundBoxes
from turbgen.detectors.ultralytics import cpu_variant
from turbgen.errors import TurbgenError

DEFAULT_IMGSZ = 640
_HEADS = (Detect, v10Detect, RTDETRDecoder)


def build_model(variant: str, classes: list[str]) -> DetectionModel:
    if variant == cpu_variant.NAME:
        model = cpu_variant.build_model(len(classes))
    else:
        model = DetectionModel(f"yolov8{variant}.yaml", nc=len(classes), verbose=False)
    model.names = dict(enumerate(classes))
    return model


def backbone(model: DetectionModel) -> torch.nn.Sequential:
    return model.model[: len(model.yaml["backbone"])]


def class_branches(model: DetectionModel) -> list[torch.nn.Sequential]:
    """Each ends in a layer with one row for each class. YOLOv10 and later have two sets."""
    head = model.model[-1]
    return [*head.cv3, *(getattr(head, "one2one_cv3", None) or ())]


def read_checkpoint(file: Path) -> tuple[DetectionModel, TrainedModel]:
    checkpoint = checkpoints.load(file, _known_classes_only)
    model = checkpoint.get("ema") or checkpoint.get("model")
    if not isinstance(model, DetectionModel) or type(model.model[-1]) not in _HEADS:
        raise TurbgenError(f"{file} holds no YOLO or RT-DETR model for the task detect. Give one.")
    model.names = check_class_names(model.names)
    model.criterion = None
    require_channels(file, model.yaml.get("channels", 3))
    # As `YOLO(path)` has them. A file of the model alone would have only stale ones.
    model.args = dict(checkpoint.get("train_args") or {})
    imgsz, made_by = model.args.get("imgsz"), checkpoint.get("turbgen", {})
    return model.float(), TrainedModel(
        classes=[model.names[label] for label in range(len(model.names))],
        variant=made_by.get("model"),
        augment=made_by.get("augment", True),
        imgsz=int(np.max(imgsz)) if imgsz else None,
    )


def require_channels(file: Path, channels: int) -> None:
    if channels not in (1, 3):
        raise TurbgenError(
            f"{file} takes {channels} channels, and sets hold grey or colour frames. Give a model "
            "for 1 or 3."
        )


def read_trainable(file: Path) -> tuple[DetectionModel, TrainedModel]:
    model, trained = read_checkpoint(file)
    head = model.model[-1]
    if isinstance(head, RTDETRDecoder) or head.cv2 is None:
        raise TurbgenError(
            f"{file} can predict, but its {type(head).__name__} head cannot be trained here. "
            "Give a YOLO detector as its training saved it, not fused."
        )
    return model, trained


def _known_classes_only(file: Path) -> Any:
    # ultralytics wants the suffix .pt, strips apostrophes from a path, then tries a download.
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(file, Path(folder) / "model.pt")
        with torch.serialization.safe_globals(cpu_variant.BLOCKS):
            return torch_safe_load(str(copy), safe_only=True)[0]


def checkpoint_of(model: DetectionModel, imgsz: int) -> dict[str, Any]:
    """What `YOLO(path)` opens. It stays float32, so that it is the model that was validated."""
    train_args = getattr(model, "args", {}) | {"task": "detect", "imgsz": imgsz}
    return {"model": model, "train_args": train_args, "version": ultralytics.__version__}


def starting_model(job: TrainingJob) -> DetectionModel:
    if job.weights_file and job.weights == "detector":
        model = _trained_model(job.weights_file, job.model, job.classes)
        if not job.is_own_model:
            model.args = {}
        name = Path(model.yaml.get("yaml_file", "model")).stem
        model.yaml["yaml_file"] = f"{name}{TRAINED_ON}{job.train[0].manifest.digest[:12]}.yaml"
        return model
    assert job.model is not None
    model = build_model(job.model, job.classes)
    if job.weights_file:
        cpu_variant.load_imagenet_backbone(model, job.weights_file)
    else:
        # At ultralytics' 0.03, the initial statistics would outweigh a short run's real ones.
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 0.1
    return model


def _trained_model(file: Path, variant: str | None, classes: list[str]) -> DetectionModel:
    """The model in ``file``, for ``classes``. Those that it knows keep their weights."""
    model, trained = read_trainable(file)
    head = model.model[-1]
    if variant and _body(build_model(variant, classes)) != _body(model):
        raise TurbgenError(f"{file} is for another model than {variant}. Leave out --model.")
    for level, branch in enumerate(class_branches(model)):
        old, new = branch[-1], torch.nn.Conv2d(branch[-1].in_channels, len(classes), 1)
        cells = (DEFAULT_IMGSZ / head.stride[level % head.nl]) ** 2
        new.bias.data.fill_(math.log(5 / len(classes) / cells))  # ultralytics' prior: 5 objects
        for fresh, learnt in zip(new.parameters(), old.parameters(), strict=True):
            fresh.data = with_trained_rows(fresh, classes, learnt, trained.classes)
        branch[-1] = new
    head.no += len(classes) - head.nc
    head.nc = model.nc = model.yaml["nc"] = len(classes)
    model.names = dict(enumerate(classes))
    model.class_weights = None
    return model


def _body(model: DetectionModel) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in model.model[:-1].state_dict().items()}


class YoloPredictor:
    """ultralytics' own predictor, on a copy of ``model``, or on the exported file that it names."""

    def __init__(self, model: DetectionModel | str, head: str, imgsz: Any, device: str) -> None:
        self._predict = (RTDETRPredictor if head == "RTDETRDecoder" else DetectionPredictor)(
            overrides={
                "mode": "predict",
                "imgsz": imgsz or DEFAULT_IMGSZ,
                "device": device,
                "conf": LOWEST_SCORE,
                "max_det": MOST_DETECTIONS,
                "batch": 1,
                "rect": True,
                "save": False,
                "verbose": False,
            }
        )
        threads = torch.get_num_threads()
        self._predict.setup_model(model, verbose=False)
        torch.set_num_threads(threads)  # ultralytics overrides OMP_NUM_THREADS
        names = self._predict.model.names
        self.classes = [names[label] for label in range(len(names))]

    @classmethod
    def of_model(cls, model: DetectionModel, imgsz: int | None, device: str) -> "YoloPredictor":
        return cls(model, type(model.model[-1]).__name__, imgsz, device)

    def __call__(self, file: Path) -> FoundBoxes:
        is_grey = getattr(self._predict.model, "channels", 3) == 1
        if (
            image := imread(str(file), cv2.IMREAD_GRAYSCALE if is_grey else cv2.IMREAD_COLOR)
        ) is None:
            raise TurbgenError(f"ultralytics cannot read {file}.")
        found = self._predict(image)[0].boxes.cpu().numpy()
        return FoundBoxes(found.xyxy, found.conf, found.cls.astype(int))
