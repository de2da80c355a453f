"""Building mmdet models, giving them starting weights, and detecting with them."""

from pathlib import Path
from typing import Any

import turbgen.detectors.mmdet.mmcv_fallback  # noqa: F401

# isort: split

import numpy as np
import torch
from mmcv.transforms import Compose
from mmdet.datasets import CocoDataset
from mmdet.registry import MODELS
from mmdet.utils import register_all_modules
from mmengine.model import revert_sync_batchnorm

from turbgen.detectors import checkpoints
from turbgen.detectors.mmdet.recipe import DetectorRecipe
from turbgen.detectors.prediction import FoundBoxes
from turbgen.errors import TurbgenError

register_all_modules()

# What mmengine pickles beside the weights: its logs, as NumPy arrays and bound statistics.
_LOG_OBJECTS = [
    "mmengine.logging.history_buffer.HistoryBuffer",
    *(
        f"mmengine.logging.history_buffer.HistoryBuffer.{f}"
        for f in ("min", "max", "mean", "current")
    ),
    "builtins.getattr",
    "numpy.ndarray",
    "numpy.dtype",
    *(
        f"numpy.{core}.multiarray.{f}"
        for core in ("core", "_core")
        for f in ("_reconstruct", "scalar")
    ),
]


class _Ignored:
    """Stands in for those objects, so that torch's weights_only check can stay on."""

    def __init__(self, *args: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


def build_model(recipe: DetectorRecipe, classes: int, frozen: bool) -> torch.nn.Module:
    return MODELS.build(recipe.model(classes, frozen))


def load_pretrained_detector(model: torch.nn.Module, file: Path, classes: list[str]) -> None:
    """Load an mmdet checkpoint. Classes that it shares with ``classes`` keep their weights."""
    with torch.serialization.safe_globals([(_Ignored, name) for name in _LOG_OBJECTS]):
        checkpoint = checkpoints.load(file)
    source = checkpoint.get("state_dict", checkpoint)
    known = checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes")
    known = [name.casefold() for name in known or checkpoint.get("classes") or _coco_classes()]
    shared = {i: known.index(c.casefold()) for i, c in enumerate(classes) if c.casefold() in known}

    state = {}
    for name, value in model.state_dict().items():
        per_class = any(
            part in name for part in (".rtm_cls.", ".cls_branches.", ".label_embedding.")
        )
        shape = (len(known), *value.shape[1:]) if per_class else value.shape
        if name not in source or source[name].shape != shape:
            raise TurbgenError(
                f"{file} is for another model ({name} does not fit). Check --model and --weights."
            )
        state[name] = source[name]
        if per_class:
            state[name] = value.to("cpu", copy=True)
            state[name][list(shared)] = source[name][list(shared.values())].to(value.dtype)
    model.load_state_dict(state)


def _coco_classes() -> tuple[str, ...]:
    return CocoDataset.METAINFO["classes"]


class MMDetDetector:
    def __init__(self, model: torch.nn.Module, recipe: DetectorRecipe, classes: list[str]) -> None:
        self.model = model.eval()
        self.classes = classes
        pack = {"type": "PackDetInputs", "meta_keys": ("ori_shape", "img_shape", "scale_factor")}
        self._pipeline = Compose([*recipe.test_pipeline(), pack])

    @torch.no_grad()
    def __call__(self, image_bgr: np.ndarray) -> FoundBoxes:
        packed = self._pipeline({"img": image_bgr, "ori_shape": image_bgr.shape[:2]})
        (sample,) = self.model.test_step({key: [value] for key, value in packed.items()})
        found = sample.pred_instances.cpu().numpy()
        return FoundBoxes(found.bboxes, found.scores, found.labels)


def load_detector(path: Path, recipe_class: type[DetectorRecipe]) -> MMDetDetector:
    checkpoint = checkpoints.load_trained(path, recipe_class.adapter)
    recipe = recipe_class(checkpoint["model"], checkpoint["imgsz"])
    model = revert_sync_batchnorm(build_model(recipe, len(checkpoint["classes"]), frozen=True))
    model.load_state_dict(checkpoint["state_dict"])
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return MMDetDetector(model.to(device), recipe, checkpoint["classes"])
