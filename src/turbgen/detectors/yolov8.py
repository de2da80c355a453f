"""YOLOv8, or any other YOLO detector from its .pt file, run by ultralytics (AGPL-3.0)."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import click

from turbgen.detectors import contract
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.prediction import Predictor
from turbgen.detectors.starting_weights import RESNET18_IMAGENET, published
from turbgen.errors import TurbgenError

_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
VARIANTS = {
    **{
        size: contract.Variant({"coco": published(f"{_RELEASE}/yolov8{size}.pt")})
        for size in "nsmlx"
    },
    "resnet18": contract.Variant({"imagenet": RESNET18_IMAGENET}, batch=8),
}


@cache
def isolate_ultralytics() -> None:
    """Keep ultralytics off the network, out of the user's settings and from unpickling code.

    It reads these variables as it is imported.
    """
    settings_folder = tempfile.mkdtemp(prefix="turbgen-ultralytics-")
    atexit.register(shutil.rmtree, settings_folder, ignore_errors=True)
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_VERBOSE="0",  # its progress bar would write a line to the log at every step
        YOLO_AUTOINSTALL="0",
        YOLO_CONFIG_DIR=settings_folder,
        ULTRALYTICS_SAFE_LOAD="1",
    )
    from ultralytics import settings

    loggers = ("clearml", "comet", "dvc", "mlflow", "raytune", "tensorboard", "wandb")
    settings.update(dict.fromkeys(("sync", *loggers), False))


def train(job: TrainingJob) -> int:
    isolate_ultralytics()
    from turbgen.detectors.ultralytics.training import train_job

    return train_job(job)


def inspect(file: Path) -> contract.TrainedModel:
    isolate_ultralytics()
    from turbgen.detectors.ultralytics.model import read_checkpoint

    return read_checkpoint(file)[1]


def load(checkpoint: str, device: str) -> Predictor:
    isolate_ultralytics()
    from turbgen.detectors.ultralytics.model import YoloPredictor, read_checkpoint

    if Path(checkpoint).suffix.lower() == ".onnx":
        from turbgen.detectors.ultralytics.onnx_export import onnx_predictor

        return onnx_predictor(Path(checkpoint), device)
    model, trained = read_checkpoint(Path(checkpoint))
    return YoloPredictor.of_model(model, trained.imgsz, device)


def require_trainable(checkpoint: str) -> None:
    from turbgen.detectors.ultralytics.model import read_trainable

    read_trainable(Path(checkpoint))


def _checked_rate(
    context: click.Context, option: click.Parameter, rate: float | None
) -> float | None:
    if rate is not None and not 0 < rate <= 1:  # click's own range lets NaN through
        raise TurbgenError(f"--learning-rate is {rate}. Give one between 0 and 1.")
    return rate


_CROP = click.Option(
    ["--crop"], type=click.IntRange(min=64), help="resnet18: the side of its training crops."
)
_LEARNING_RATE = click.Option(
    ["--learning-rate"],
    type=float,
    callback=_checked_rate,
    help="The peak rate, in place of the recipe's.",
)
EXTRA = "ultralytics"
COMMANDS = [
    contract.fetch_command(VARIANTS),
    contract.train_command("yolov8", VARIANTS, train, inspect, _CROP, _LEARNING_RATE),
    *contract.model_commands(load, require_trainable=require_trainable),
]
