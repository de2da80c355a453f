"""Checkpoints that hold only tensors and plain values, so that loading one runs no code."""

import sys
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
from turbgen.files import atomic_file


def save(path: Path, content: dict[str, Any]) -> None:
    with atomic_file(path) as file:
        torch.save(content, file)


def load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return {**torch.load(file, map_location="cpu", weights_only=True)}
        except Exception as error:  # which one depends on the bytes that the unpickler meets
            raise TurbgenError(
                f"{path} is damaged, is no checkpoint, or holds objects that could run code when "
                "loaded. Get the file again, or save only its state_dict."
            ) from error


def load_trained(path: Path, adapter: str) -> dict[str, Any]:
    checkpoint = load(path)
    if checkpoint.get("adapter") != adapter:
        raise TurbgenError(
            f"{path} was not written by the {adapter} adapter. "
            "Pass the checkpoint.pt that its `train` command wrote."
        )
    return checkpoint


def steps_taken(job: TrainingJob) -> int:
    return load(job.resume_file)["step"] if job.resume_file.exists() else 0


def keep_if_best(job: TrainingJob, step: int, detector: Predictor, model: torch.nn.Module) -> None:
    """Score ``detector`` on the validation set, and keep ``model`` if none has done better."""
    ap = validation_ap(job, detector)
    print(f"Step {step}: AP {ap:.4f} on {job.val.folder.name}", file=sys.stderr)
    if not job.checkpoint_file.exists() or ap >= load(job.checkpoint_file)["val_AP"]:
        save(
            job.checkpoint_file,
            {
                "adapter": job.adapter,
                "model": job.model,
                "imgsz": job.imgsz,
                "classes": job.classes,
                "step": step,
                "val_AP": ap,
                "state_dict": dict(model.state_dict()),
            },
        )


def validation_ap(job: TrainingJob, detector: Predictor) -> float:
    labels = read_labels(job.val.folder)
    detections = detections_from_results(predict_set(detector, job.val), labels)
    return score(match(labels, detections))["AP"]
