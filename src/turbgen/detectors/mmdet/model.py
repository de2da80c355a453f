"""Building mmdet models, reading and writing their files, and detecting with them."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import turbgen.detectors.mmdet.mmcv_fallback  # noqa: F401

# isort: split

import torch
from mmcv.transforms import Compose
from mmdet.datasets import CocoDataset
from mmdet.registry import MODELS
from mmdet.utils import register_all_modules
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm

from turbgen.detectors import checkpoints
from turbgen.detectors.class_layers import with_trained_rows
from turbgen.detectors.contract import TrainedModel
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.mmdet.recipe import DetectorRecipe, kind_of, pipeline_of, read_config
from turbgen.detectors.prediction import FoundBoxes
from turbgen.errors import TurbgenError

register_all_modules()
MMLogger.get_instance("turbgen", log_level="ERROR")  # It would list every weight.

_CLASS_LAYERS = ("rtm_cls", "cls_branches")  # RTMDet's and DINO's

# What mmengine pickles beside the weights: its logs, as NumPy arrays and bound statistics.
_LOG_OBJECTS = [
    "mmengine.logging.message_hub.MessageHub",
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


def read_checkpoint(
    file: Path, recipe: type[DetectorRecipe]
) -> tuple[dict[str, torch.Tensor], TrainedModel]:
    with torch.serialization.safe_globals([(_Ignored, name) for name in _LOG_OBJECTS]):
        checkpoint = checkpoints.load(file)
    made_by, meta = checkpoint.get("turbgen", {}), checkpoint.get("meta", {})
    if made_by.get("detector", recipe.adapter) != recipe.adapter:
        raise TurbgenError(f"{file} is for another model. Use the {made_by['detector']} detector.")
    # Where mmdet's own init_detector looks for the names, in its order.
    names = {key.lower(): value for key, value in meta.get("dataset_meta", meta).items()}
    classes = list(names.get("classes") or CocoDataset.METAINFO["classes"])
    trained = TrainedModel(
        classes, made_by.get("model"), made_by.get("imgsz"), made_by.get("augment", True)
    )
    return checkpoint.get("state_dict", checkpoint), trained


def checkpoint_of(model: torch.nn.Module, classes: list[str]) -> dict[str, Any]:
    """What `init_detector` opens."""
    return {"meta": {"dataset_meta": {"classes": classes}}, "state_dict": model.state_dict()}


def starting_model(job: TrainingJob, recipe: DetectorRecipe) -> Any:
    """The classes that a trained model shares with the job keep their weights."""
    model = MODELS.build(recipe.inference_config(len(job.classes)).model)
    model.init_weights()
    if job.weights_file is None:
        recipe.adjust_random_weights(model)
        return model
    state, trained = read_checkpoint(job.weights_file, type(recipe))
    for name, fresh in model.state_dict().items():
        per_class = any(f".{part}." in name for part in (*_CLASS_LAYERS, "label_embedding"))
        if per_class and name in state and state[name].shape[1:] == fresh.shape[1:]:
            known = trained.classes[: len(state[name])]
            state[name] = with_trained_rows(fresh, job.classes, state[name], known)
    _load(model, state, job.weights_file)
    return model


def class_layers(model: Any) -> list[torch.nn.Module]:
    return [layer for name in _CLASS_LAYERS for layer in getattr(model.bbox_head, name, ())]


def _load(model: torch.nn.Module, state: dict[str, torch.Tensor], file: Path) -> None:
    """Every weight or none: mmdet's own loader would only warn."""
    for name, value in model.state_dict().items():
        if getattr(state.get(name), "shape", None) != value.shape:
            raise TurbgenError(
                f"{file} is for another model ({name} does not fit). Check --model or --config."
            )
    if spare := [name for name in state.keys() - model.state_dict() if name.endswith(".weight")]:
        raise TurbgenError(
            f"{file} is for another model ({min(spare)} has no place). Check --model or --config."
        )
    model.load_state_dict(state, strict=False)


class MMDetPredictor:
    def __init__(self, model: Any, config: Any, classes: list[str], device: str) -> None:
        self.model = revert_sync_batchnorm(deepcopy(model)).to(device).eval()
        self.classes = classes
        steps = [step for step in pipeline_of(config) if kind_of(step) != "LoadAnnotations"]
        self._pipeline = Compose(steps)

    @torch.no_grad()
    def __call__(self, file: Path) -> FoundBoxes:
        packed = self._pipeline({"img_path": str(file), "img_id": 0})
        (sample,) = self.model.test_step({key: [value] for key, value in packed.items()})
        found = sample.pred_instances.cpu().numpy()
        return FoundBoxes(found.bboxes, found.scores, found.labels)


def load_predictor(
    file: Path, recipe: type[DetectorRecipe], config_file: Path | None, device: str
) -> MMDetPredictor:
    state, trained = read_checkpoint(file, recipe)
    if config_file:
        config = read_config(config_file)
    else:
        config = recipe(trained.variant, trained.imgsz).inference_config(len(trained.classes))
    model = MODELS.build(config.model)
    _load(model, state, file)
    return MMDetPredictor(model, config, trained.classes, device)
