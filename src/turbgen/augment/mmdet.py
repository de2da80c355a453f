"""`Turbulence` as an mmdet pipeline step. Importing this module registers the names below."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import DATASETS, HOOKS, TRANSFORMS
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop

from turbgen.augment.dataset import SeededDataset
from turbgen.augment.turbulence import Distorted, Turbulence
from turbgen.errors import TurbgenError
from turbgen.simulators import Range


@TRANSFORMS.register_module(name="Turbulence")
class TurbulenceStep(BaseTransform):
    """Stands straight after ``LoadAnnotations``. ``recipe`` is `Turbulence.recipe`'s."""

    def __init__(self, recipe: Mapping[str, Any], seed: int = 0) -> None:
        self.turbulence = Turbulence.from_recipe(recipe, seed=seed)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        has_range = any(isinstance(stage, Range) for stage in self.turbulence.simulator.stages)
        follow = self.turbulence.boxes == "follow" or has_range
        if (
            "img" not in results
            or results["img"].shape[:2] != tuple(results.get("ori_shape", results["img"].shape[:2]))
            or (follow and "gt_ignore_flags" not in results and "gt_seg_map" not in results)
        ):
            raise TurbgenError(
                "Put the Turbulence step straight after LoadImageFromFile and LoadAnnotations: "
                "it acts on the source's own pixels, before any resize, crop or mosaic."
            )
        distorted = self.turbulence(results["img"])
        results["img"] = distorted.image
        if distorted.followed is not None:
            _follow(results, distorted)
        return results

    def __repr__(self) -> str:
        return repr(self.turbulence)


def _follow(results: dict[str, Any], distorted: Distorted) -> None:
    boxes, masks = results.get("gt_bboxes"), results.get("gt_masks")
    if isinstance(boxes, np.ndarray):
        results["gt_bboxes"] = distorted.boxes(boxes).astype(boxes.dtype)
    elif boxes is not None:
        results["gt_bboxes"] = type(boxes)(distorted.boxes(boxes.numpy()), dtype=boxes.dtype)
    if masks is not None:
        if isinstance(masks.masks, np.ndarray):
            moved: Any = [distorted.mask(mask) for mask in masks.masks]
        else:
            moved = [
                [distorted.points(polygon.reshape(-1, 2)).ravel() for polygon in polygons]
                for polygons in masks.masks
            ]
        results["gt_masks"] = type(masks)(moved, masks.height, masks.width)
    if "gt_seg_map" in results:
        results["gt_seg_map"] = distorted.mask(results["gt_seg_map"])


@DATASETS.register_module(name="SeededDataset")
class SeededMMDataset(SeededDataset):
    """`SeededDataset` around a dataset's config. It must be the outermost wrapper."""

    def __init__(self, dataset: Any, seed: int = 0, epochs: int | None = None) -> None:
        built = DATASETS.build(dataset) if isinstance(dataset, Mapping) else dataset
        super().__init__(built, seed=seed, epochs=epochs)

    @property
    def pipeline(self) -> Any:
        return self.dataset.pipeline

    @pipeline.setter
    def pipeline(self, pipeline: Any) -> None:
        # RTMDet's PipelineSwitchHook assigns this.
        self.dataset.pipeline = pipeline


@HOOKS.register_module()
class SeededDatasetHook(Hook):
    """Tells the training dataset each epoch, so that a resumed run goes on where it stopped."""

    def before_train_epoch(self, runner: Any) -> None:
        # A loop by iterations is one long epoch. There the dataset counts its own reads.
        if isinstance(runner.train_loop, EpochBasedTrainLoop):
            runner.train_dataloader.dataset.set_epoch(runner.epoch)
