"""What tells one mmdet detector from another: its model, augmentations and schedule."""

from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

from turbgen.errors import TurbgenError

Step = dict[str, Any]
_AROUND_TRAINING = ("LoadImageFromFile", "LoadAnnotations", "Turbulence", "PackDetInputs")


def read_config(file: Path) -> Any:
    """An mmdet config is a Python program, so only one that the user names is ever read."""
    from mmengine import Config

    try:
        config = Config.fromfile(file)
        config.model.backbone.init_cfg = None  # It names a download.
    except Exception as error:  # whatever that program raises
        raise TurbgenError(f"{file} is not an mmdet config ({error}). Check --config.") from error
    return config


def kind_of(step: Step) -> str:
    """A config gives a step's type as a class, or as a name that may have its library before it."""
    return str(getattr(step["type"], "__name__", step["type"])).rpartition(".")[2]


def pipeline_of(config: Any) -> list[Step]:
    """The steps that a config takes a test frame through, from loading to packing."""
    dataset = config.test_dataloader.dataset
    while "pipeline" not in dataset:
        dataset = dataset.get("dataset") or dataset.datasets[0]
    return dataset.pipeline


@dataclass(frozen=True)
class DetectorRecipe(ABC):
    """A user's ``config_file`` gives the model and its pipelines, and the recipe the rest."""

    variant: str | None
    imgsz: int | None
    config_file: Path | None = None

    adapter: ClassVar[str]
    config_files: ClassVar[dict[str, str]]  # The first is the recipe for a user's model.
    new_head_lr: ClassVar[float]  # for one GPU, when there is no trained detector to start from
    ema_momentum: ClassVar[float | None] = None

    @cached_property
    def stock_config(self) -> Any:
        """mmdet's own config for this variant."""
        name = self.config_files[self.variant or next(iter(self.config_files))]
        # `mmdet::` paths would need pkg_resources, which setuptools has dropped.
        return read_config(Path(str(files("mmdet"))) / ".mim" / "configs" / name)

    @cached_property
    def config(self) -> Any:
        if self.config_file is None:
            if self.variant is None:
                raise TurbgenError("This checkpoint does not name its model. Give its --config.")
            return self.stock_config
        config = read_config(self.config_file)
        if config.model.type != self.stock_config.model.type:
            raise TurbgenError(
                f"{self.config_file} describes a {config.model.type}, and {self.adapter} trains "
                f"only a {self.stock_config.model.type}. Check --config."
            )
        return config

    @property
    def sides(self) -> tuple[int, int]:
        """The most that a frame's short and long side may measure."""
        if self.imgsz:
            return self.imgsz, self.imgsz
        for step in pipeline_of(self.config):
            if "scale" in step:
                return min(step["scale"]), max(step["scale"])
        raise TurbgenError(f"{self.config_file} resizes frames to no scale. Give --imgsz.")

    @property
    def load_step(self) -> Step:
        """How frames are read, which decides their depth and channels."""
        own = pipeline_of(self.config)[0] if self.config_file else {}
        kept: Step = {key: own[key] for key in ("color_type", "to_float32") if key in own}
        return {"type": "LoadImageFromFile", **kept}

    def training_steps(self, final_stage: bool, augment: bool) -> list[Step]:
        """Between loading and packing: a user's own, if any, unless the size is changed."""
        steps: list[Step] = []
        is_own = self.config_file and not self.imgsz
        if augment and is_own and (loader := self.config.get("train_dataloader")):
            dataset = loader.dataset
            while dataset:
                steps = [*dataset.get("pipeline", ()), *steps]
                dataset = dataset.get("dataset") or next(iter(dataset.get("datasets", ())), None)
            for hook in self.config.get("custom_hooks") or () if final_stage else ():
                steps = hook.get("switch_pipeline", steps)
        elif augment and self.load_step.get("color_type", "color") == "color":
            steps = self.train_pipeline(final_stage)
        else:
            steps = pipeline_of(self.config) if is_own else self.test_pipeline()
        return [step for step in steps if kind_of(step) not in _AROUND_TRAINING]

    def inference_config(self, classes: int) -> Any:
        """All that mmdet's `init_detector` and `inference_detector` read."""
        from mmengine import Config

        model = deepcopy(self.config.model)
        model.bbox_head.num_classes = classes
        self.adjust_model(model)
        pack = {"type": "PackDetInputs", "meta_keys": ("ori_shape", "img_shape", "scale_factor")}
        pipeline = [self.load_step, *self.test_pipeline(), pack]
        if self.config_file and not self.imgsz:
            pipeline = pipeline_of(self.config)
        dataset = {"type": "CocoDataset", "pipeline": pipeline}
        imports = {key: self.config[key] for key in ["custom_imports"] if key in self.config}
        return Config({"model": model, "test_dataloader": {"dataset": dataset}, **imports})

    @property
    @abstractmethod
    def reference_batch(self) -> int:
        """The total batch that the stock config's learning rate assumes."""

    @abstractmethod
    def adjust_model(self, model: Any) -> None:
        """Change the model's config in place."""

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
