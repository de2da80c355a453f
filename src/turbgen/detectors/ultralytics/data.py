"""Rendered sets as ultralytics datasets, read in place: nothing is exported, cached or repaired."""

import random
from typing import Any

import numpy as np
from ultralytics.data.augment import Compose, RandomPerspective
from ultralytics.utils import IterableSimpleNamespace

from turbgen.augment.ultralytics import TurbulentDataset
from turbgen.detectors.coco_set import LabelledFrame
from turbgen.errors import TurbgenError


class YoloSetDataset(TurbulentDataset):
    """Takes a list of frames where ultralytics takes a folder."""

    def get_img_files(self, img_path: list[LabelledFrame]) -> list[str]:
        return [str(frame.path) for frame in img_path]

    def get_labels(self) -> list[dict[str, Any]]:
        classes = list(self.data["names"].values())
        return [
            {
                "im_file": str(frame.path),
                "shape": (frame.height, frame.width),
                "cls": np.array([classes.index(name) for name in frame.names], np.float32)[:, None],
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
        if not any(step.transform for step in steps):
            raise TurbgenError(
                "ultralytics could not set up albumentations and would train without it. "
                "Install turbgen[ultralytics]."
            )
        return transforms


class CropDataset(YoloSetDataset):
    """Small windows at the model's scale, most of them around an object.

    Most of a street frame is sky and road. A CPU learns several times faster without them.
    """

    window_px = 224
    crop_px = 160
    object_share = 0.8

    def select_region(self, image: np.ndarray, label: dict[str, Any], scale: float) -> np.ndarray:
        instances = label["instances"]
        size = np.array(image.shape[1::-1])
        window = np.minimum(round(self.window_px / scale), size)
        if len(instances) and random.random() < self.object_share:
            centre = random.choice(instances.bboxes).reshape(2, 2).mean(axis=0)
            centre = centre + [random.uniform(-0.25, 0.25) * side for side in window]
        else:
            centre = np.array([random.uniform(0, side) for side in size])
        left, top = np.clip(centre - window / 2, 0, size - window).astype(int)
        whole_areas = instances.bbox_areas
        instances.add_padding(-left, -top)
        instances.clip(*window)
        visible = instances.bbox_areas > 0.25 * whole_areas
        label["instances"], label["cls"] = instances[visible], label["cls"][visible]
        return image[top : top + window[1], left : left + window[0]]

    def build_transforms(self, hyp: IterableSimpleNamespace) -> Compose:
        transforms = super().build_transforms(hyp)
        transforms[0] = RandomPerspective(
            translate=hyp.translate, scale=hyp.scale, size=(self.crop_px, self.crop_px)
        )
        return transforms
