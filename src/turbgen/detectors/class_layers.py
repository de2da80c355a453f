"""The layers of a trained detector that hold one row for each class."""

from collections.abc import Iterable
from typing import Any

import torch

from turbgen.detectors.job import TrainingJob, labels_by_name
from turbgen.labels.label import class_key


def with_trained_rows(
    fresh: torch.Tensor, classes: list[str], trained: torch.Tensor, known: list[str]
) -> torch.Tensor:
    """``fresh``, with the row of ``trained`` for each of ``classes`` that is also ``known``."""
    rows, row_of = fresh.detach().clone(), labels_by_name(known)
    for row, name in enumerate(classes):
        if class_key(name) in row_of:
            rows[row] = trained[row_of[class_key(name)]].detach()
    return rows


def spare_unlabelled_classes(layers: Iterable[torch.nn.Module], job: TrainingJob) -> None:
    """Take no gradient from classes that the sets do not label.

    The loss would otherwise teach the model that each of their objects is background.
    """
    in_sets = labels_by_name(job.val.classes)
    labelled = torch.tensor([class_key(name) in in_sets for name in job.classes])

    def detach_others(layer: torch.nn.Module, _: Any, scores: torch.Tensor) -> torch.Tensor:
        mask = labelled[:, None, None] if isinstance(layer, torch.nn.Conv2d) else labelled
        return torch.where(mask.to(scores.device), scores, scores.detach())

    if not labelled.all():
        for layer in layers:
            layer.register_forward_hook(detach_others)
