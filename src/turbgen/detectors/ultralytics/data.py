"""Rendered sets as ultralytics datasets, read in place: nothing is exported, cached or repaired."""

from typing import Any

import numpy as np
from ultralytics.data.augment import Compose
from ultralytics.utils import IterableSimpleNamespace

from turbgen.augment.ultralytics import TurbulentDataset
from turbgen.detectors.coco_set import LabelledFrame
from turbgen.detectors.job import labels_by_name
from turbgen.errors import TurbgenError
from turbgen.labels.label import class_key


class YoloSetDataset(TurbulentDataset):
    """Takes a list of frames where ultralytics takes a folder."""

    def get_img_files(self, img_path: list[LabelledFrame]) -> list[str]:
        return [str(frame.path) for frame in img_path]

    def get_labels(self) -> list[dict[str, Any]]:
        label_of = labels_by_name(list(self.data["names"].values()))
        return [
            {
                "im_file": str(frame.path),
                "shape": (frame.height, frame.width),
                "cls": np.array([label_of[class_key(name)] for name in frame.names], np.float32)[
                    :, None
                ],
                "bboxes": frame.boxes,
                "segments": [],
                "normalized": False,
                "bbox_format": "xyxy",
            }
            for frame in self.img_path
        ]

    def build_transforms(self, hyp: IterableSimpleNamespace) -> Compose:
        transforms = super().build_transforms(hyp)
        steps = [t for t in transforms.tolist() if type(t).__name__ == "Albumentations"]
        is_wanted = getattr(hyp, "augmentations", None) != []
        if is_wanted and not any(step.transform for step in steps):
            raise TurbgenError(
                "ultralytics could not set up albumentations and would train without it. "
                "Install turbgen[ultralytics]."
            )
        return transforms
