"""Rendered sets as one mmdet dataset, with class indices that do not depend on the JSON's order."""

import random
from collections.abc import Callable
from typing import Any

import turbgen.detectors.mmdet.mmcv_fallback

# isort: split

import cv2
import numpy as np
from mmcv.image.io import imread_flags
from mmcv.transforms import Compose
from mmdet.datasets.transforms import MixUp, Mosaic, PackDetInputs
from mmdet.registry import TRANSFORMS

import turbgen.augment.mmdet  # noqa: F401  (registers the Turbulence step)
from turbgen.augment import Draw
from turbgen.augment.sample_stream import seeded_by
from turbgen.detectors.job import TrainingJob, labels_by_name
from turbgen.detectors.mmdet.recipe import DetectorRecipe, Step, kind_of
from turbgen.errors import TurbgenError
from turbgen.labels.label import class_key

_Chance = tuple[Callable[..., Any], float]
_MOST_TRIES = 1000


class MMDetSetDataset:
    """Every frame of a mosaic or mix-up is read, and distorted, afresh.

    RTMDet's own CachedMosaic and CachedMixUp reuse what a worker last saw. That would repeat
    distortions and make the samples depend on the number of workers.
    """

    def __init__(self, job: TrainingJob, recipe: DetectorRecipe) -> None:
        self.frames, self.recipe = job.frames, recipe
        self._label_of = labels_by_name(job.classes)
        # Turbulence and noise act on all of a file's bits, as in a set.
        self._colours = recipe.load_step.get("color_type", "color")
        flags = imread_flags[self._colours] | cv2.IMREAD_ANYDEPTH
        load: list[Step] = [
            {"type": "LoadImageFromFile", "color_type": flags},
            {"type": "LoadAnnotations"},
        ]
        if job.turbulence_spec is not None:
            load.append({"type": "Turbulence", "recipe": job.turbulence_spec, "seed": job.seed})
        self._load = Compose([*load, self._as_loaded])
        self._steps = {
            final: [_built(step) for step in recipe.training_steps(final, job.augment)]
            for final in (False, True)
        }
        self._pack = PackDetInputs()

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        with seeded_by(draw):
            steps = self._steps[self.recipe.is_final_stage(draw.progress or 0)]
            return self._pack(self._augmented(draw.sample, steps))

    def _as_loaded(self, results: dict[str, Any]) -> dict[str, Any]:
        """As the config's own first step would give the frame."""
        if results["img"].dtype == np.uint16 and self._colours != "unchanged":
            results["img"] = (results["img"] >> 8).astype(np.uint8)
        if self.recipe.load_step.get("to_float32"):
            results["img"] = results["img"].astype(np.float32)
        return results

    def _augmented(self, index: int, steps: list[_Chance]) -> dict[str, Any]:
        """A step may reject a frame, such as a crop with no box in it. Another is then drawn."""
        for _ in range(_MOST_TRIES):
            if results := self._tried(index, steps):
                return results
            index = random.randrange(len(self))
        raise TurbgenError("The config's training pipeline rejects every frame. Check --config.")

    def _tried(self, index: int, steps: list[_Chance]) -> dict[str, Any] | None:
        frame = self.frames[index]
        instances = [
            {"bbox": box, "bbox_label": self._label_of[class_key(name)], "ignore_flag": 0}
            for box, name in zip(frame.boxes.tolist(), frame.names, strict=True)
        ]
        results = self._load({"img_path": str(frame.path), "instances": instances})
        for position, (step, chance) in enumerate(steps):
            if chance < 1 and random.random() >= chance:
                continue
            if isinstance(step, Mosaic | MixUp):
                results["mix_results"] = [
                    self._augmented(random.randrange(len(self)), steps[:position])
                    for _ in range(3 if isinstance(step, Mosaic) else 1)
                ]
            if (results := step(results)) is None:
                return None
            results.pop("mix_results", None)
        return results


def _built(step: Step) -> _Chance:
    if (kind := kind_of(step).removeprefix("Cached")) not in ("Mosaic", "MixUp"):
        return TRANSFORMS.build(step), 1.0
    values = {k: v for k, v in step.items() if k not in ("max_cached_images", "random_pop", "prob")}
    return TRANSFORMS.build(values | {"type": kind}), step.get("prob", 1.0)
