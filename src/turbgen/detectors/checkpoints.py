"""Saving checkpoints, loading them so that they run no code, and choosing the one to keep."""

import json
import sys
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch

from turbgen.detectors.job import TrainingJob
from turbgen.detectors.prediction import Predictor, predict_set
from turbgen.errors import TurbgenError
from turbgen.evaluation.detections import detections_from_results
from turbgen.evaluation.labels import read_labels
from turbgen.evaluation.matching import match
from turbgen.evaluation.scoring import score
from turbgen.files import atomic_file, write_atomically


def save(path: Path, content: dict[str, Any]) -> None:
    with atomic_file(path) as file:
        torch.save(content, file)


def _tensors_only(path: Path) -> Any:
    return torch.load(path, map_location="cpu", weights_only=True)


def load(path: Path, read: Callable[[Path], Any] = _tensors_only) -> dict[str, Any]:
    """``read`` must keep torch's weights_only check on."""
    if torch.__version__ < "2.6":
        raise TurbgenError("A checkpoint can run code in PyTorch before 2.6. Upgrade torch.")
    if not path.is_file():
        raise TurbgenError(f"{path} is not a file. Give a checkpoint.")
    try:
        checkpoint = {**read(path)}
    except Exception as error:  # which one depends on the bytes that the unpickler meets
        raise TurbgenError(
            f"{path} is damaged, is no checkpoint of this detector's framework, or holds objects "
            "that could run code when loaded. Check the detector's name, or get the file again."
        ) from error
    if "adapter" in checkpoint:
        raise TurbgenError(f"{path} is in turbgen 0.1's own format. Use 0.1, or train it again.")
    return checkpoint


def steps_taken(job: TrainingJob) -> int:
    return load(job.resume_file)["step"] if job.resume_file.exists() else 0


def candidate(job: TrainingJob, trained: torch.nn.Module, start: torch.nn.Module) -> Any:
    """A copy of ``start`` with the weights of ``trained``, or with an average of the two.

    A copy carries none of the hooks, losses and settings that a trainer attaches to its model.
    """
    state = {name: value.cpu() for name, value in trained.state_dict().items()}
    for name, value in start.state_dict().items():
        if job.average_with_start and value.is_floating_point():
            state[name] = state[name].lerp(value, job.average_with_start)
    model = deepcopy(start).eval()
    model.load_state_dict(state)
    return model


def keep_if_best(
    job: TrainingJob, step: int, predictor: Predictor, content: dict[str, Any]
) -> None:
    """Score ``predictor`` on the validation set, and keep ``content`` if none has done better."""
    ap = validation_ap(job, predictor)
    print(f"AP {ap:.4f} on {job.val.folder.name} after step {step}", file=sys.stderr)
    kept = job.checkpoint_file.exists() and job.best_file.exists()
    if not kept or ap >= json.loads(job.best_file.read_bytes())["val_AP"]:
        variant = None if job.config else job.model
        made_by = {
            "detector": job.adapter,
            "model": variant,
            "imgsz": job.imgsz,
            "augment": job.augment,
        }
        save(job.checkpoint_file, {**content, "turbgen": made_by})
        write_atomically(job.best_file, json.dumps({"best_step": step, "val_AP": ap}).encode())


def validation_ap(job: TrainingJob, predictor: Predictor) -> float:
    labels = read_labels(job.val.folder)
    detections = detections_from_results(predict_set(predictor, job.val), labels)
    return score(match(labels, detections))["AP"]
