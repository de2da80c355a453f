"""What tells one mmdet detector from another: its model, augmentations and schedule."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

Step = dict[str, Any]


@dataclass(frozen=True)
class DetectorRecipe(ABC):
    variant: str
    imgsz: int | None

    adapter: ClassVar[str]
    config_files: ClassVar[dict[str, str]]
    new_head_lr: ClassVar[float]  # for one GPU, when there is no trained detector to start from
    ema_momentum: ClassVar[float | None] = None

    @property
    @abstractmethod
    def reference_batch(self) -> int:
        """The total batch that the config's learning rate assumes."""

    def config(self) -> Any:
        """mmdet's own config for this variant."""
        from mmengine import Config

        # `mmdet::` paths would need pkg_resources, which setuptools has dropped.
        package = Path(str(files("mmdet")))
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
