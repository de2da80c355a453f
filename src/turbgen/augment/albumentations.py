"""`Turbulence` as an albumentations transform."""

import multiprocessing
import random
from typing import Any

import numpy as np
from albumentations import DualTransform

from turbgen.augment.draw import Draw, next_draw
from turbgen.augment.turbulence import Distorted, Turbulence


class TurbulenceTransform(DualTransform):
    """Transforms images with their boxes, masks and keypoints.

    ``turbulence`` holds the probability. ``p`` is for albumentations' own use, as in ``OneOf``.
    """

    def __init__(self, turbulence: Turbulence | dict[str, Any], p: float = 1.0) -> None:
        super().__init__(p=p)
        if isinstance(turbulence, dict):  # as `A.load` passes it
            turbulence = Turbulence.from_recipe(turbulence["recipe"], seed=turbulence["seed"])
        self.turbulence = turbulence

    def get_transform_init_args(self) -> dict[str, Any]:
        """What `A.save` writes."""
        return {"turbulence": {"recipe": self.turbulence.recipe(), "seed": self.turbulence.seed}}

    def get_params_dependent_on_data(
        self, params: dict[str, Any], data: dict[str, Any]
    ) -> dict[str, Any]:
        # Every worker gets a copy of albumentations' generator, so they would repeat each other.
        generator: Any = random if multiprocessing.parent_process() else self.py_random
        draw = next_draw() or Draw(sample=generator.getrandbits(64))
        image = data["image"] if "image" in data else np.zeros(params["shape"], np.uint8)
        return {"draw": draw, "source": image, "distorted": self.turbulence(image, draw)}

    def apply(
        self, img: np.ndarray, draw: Draw, source: np.ndarray, distorted: Distorted, **params: Any
    ) -> np.ndarray:
        # Further images of the sample, and replays, look through the same air.
        return (distorted if img is source else self.turbulence(img, draw)).image

    def apply_to_mask(self, mask: np.ndarray, distorted: Distorted, **params: Any) -> np.ndarray:
        return distorted.mask(mask)

    def apply_to_bboxes(
        self, bboxes: np.ndarray, distorted: Distorted, shape: tuple[int, ...], **params: Any
    ) -> np.ndarray:
        if distorted.followed is None or not len(bboxes):
            return bboxes
        size_px, moved = np.array([shape[1], shape[0]] * 2), bboxes.copy()
        # They come as float32 fractions of the frame, in which 10 px is 9.9999998.
        moved[:, :4] = distorted.boxes(np.round(bboxes[:, :4] * size_px, 3)) / size_px
        return moved

    def apply_to_keypoints(
        self, keypoints: np.ndarray, distorted: Distorted, **params: Any
    ) -> np.ndarray:
        if distorted.followed is None or not len(keypoints):
            return keypoints
        moved = keypoints.copy()
        moved[:, :2] = distorted.points(keypoints[:, :2])
        return moved
