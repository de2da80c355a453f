"""Rendered sets as one mmdet dataset, with class indices that do not depend on the JSON's order."""

import random
from collections.abc import Callable
from typing import Any

import turbgen.detectors.mmdet.mmcv_fallback

# isort: split

from mmcv.transforms import Compose
from mmdet.datasets.transforms import MixUp, Mosaic, PackDetInputs
from mmdet.registry import TRANSFORMS

import turbgen.augment.mmdet  # noqa: F401  (registers the Turbulence step)
from turbgen.augment import Draw
from turbgen.augment.sample_stream import seeded_by
from turbgen.detectors.job import TrainingJob, labels_by_name
from turbgen.detectors.mmdet.recipe import DetectorRecipe, Step
from turbgen.labels.label import class_key


class MMDetSetDataset:
    """Every frame of a mosaic or mix-up is read, and distorted, afresh.

    RTMDet's own CachedMosaic and CachedMixUp reuse what a worker last saw. That would repeat
    distortions and make the samples depend on the number of workers.
    """

    def __init__(self, job: TrainingJob, recipe: DetectorRecipe) -> None:
        self.frames, self.recipe = job.frames, recipe
        self._label_of = labels_by_name(job.classes)
        load: list[Step] = [{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations"}]
        if job.turbulence_spec is not None:
            load.append({"type": "Turbulence", "recipe": job.turbulence_spec, "seed": job.seed})
        self._load = Compose(load)
        self._steps = {}
        for final in (False, True):
            steps = recipe.train_pipeline(final) if job.augment else recipe.test_pipeline()
            self._steps[final] = [TRANSFORMS.build(step) for step in steps]
        self._pack = PackDetInputs()

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        with seeded_by(draw):
            steps = self._steps[self.recipe.is_final_stage(draw.progress or 0)]
            return self._pack(self._augmented(draw.sample, steps))

    def _augmented(self, index: int, steps: list[Callable[..., Any]]) -> dict[str, Any]:
        frame = self.frames[index]
        instances = [
            {"bbox": box, "bbox_label": self._label_of[class_key(name)], "ignore_flag": 0}
            for box, name in zip(frame.boxes.tolist(), frame.names, strict=True)
        ]
        results = self._load({"img_path": str(frame.path), "instances": instances})
        for position, step in enumerate(steps):
            if isinstance(step, Mosaic | MixUp):
                results["mix_results"] = [
                    self._augmented(random.randrange(len(self)), steps[:position])
                    for _ in range(3 if isinstance(step, Mosaic) else 1)
                ]
            results = step(results)
            results.pop("mix_results", None)
        return results
