"""What tells one mmdet detector from another: its model, augmentations and schedule."""

import importlib.util
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import contract
from job import Job
from prediction import Detector

Step = dict[str, Any]


@dataclass(frozen=True)
class Recipe(ABC):
    variant: str
    imgsz: int | None

    adapter: ClassVar[str]
    config_files: ClassVar[dict[str, str]]
    reference_batch: ClassVar[int]  # the total batch that the config's learning rate assumes
    new_head_lr: ClassVar[float]  # for one GPU, when there is no trained detector to start from
    ema_momentum: ClassVar[float | None] = None

    def config(self) -> Any:
        """mmdet's own config for this variant."""
        from mmengine import Config

        # `mmdet::` paths would need pkg_resources, which setuptools has dropped.
        package = Path(importlib.util.find_spec("mmdet").origin).parent
        return Config.fromfile(package / ".mim" / "configs" / self.config_files[self.variant])

    @abstractmethod
    def model(self, classes: int, frozen: bool) -> Any:
        """The model's config."""

    @abstractmethod
    def train_pipeline(self, final_stage: bool) -> list[Step]:
        """The steps between loading and packing a frame."""

    @abstractmethod
    def test_pipeline(self) -> list[Step]: ...

    @abstractmethod
    def lr_factor(self, step: int, steps: int) -> float: ...

    def adjust_random_weights(self, model: Any) -> None:  # noqa: B027
        """Change mmdet's initialisation, for a run that starts from it."""

    def is_final_stage(self, progress: float) -> bool:
        return False


def commands(recipe: type[Recipe], variants: dict[str, contract.Variant]) -> list[Any]:
    def train(job: Job) -> int:
        from mmdet_training import train_job

        return train_job(job, recipe(job.model, job.imgsz))

    def load(checkpoint: str) -> Detector:
        from mmdet_model import load_detector

        return load_detector(Path(checkpoint), recipe)

    return [
        contract.fetch_command(variants),
        contract.train_command(recipe.adapter, variants, train),
        contract.predict_command(load),
    ]
