"""Small training crops, most of them on an object.

Most of a street frame is sky and road. A CPU learns several times faster without them.
"""

import math
import random
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset
from ultralytics.data import YOLODataset
from ultralytics.utils.ops import xyxy2xywh
from ultralytics.utils.patches import imread

from turbgen.augment import Draw, Turbulence
from turbgen.augment.sample_stream import seeded_by
from turbgen.augment.ultralytics import high_byte
from turbgen.detectors.coco_set import LabelledFrame
from turbgen.detectors.job import labels_by_name
from turbgen.errors import TurbgenError
from turbgen.labels.label import class_key

CACHE_BYTES = 2**30  # in each process that loads data
OBJECT_SHARE = 0.9
LARGEST_ZOOM = 1.4  # in or out
LARGEST_CONTRAST = 1.5  # up or down
LARGEST_BRIGHTNESS = 30  # grey levels
LEAST_VISIBLE = 0.3  # of a box's area; a smaller piece counts as background
MARGIN_PX = 8  # keeps a simulator's mirrored border out of the widest crop
_PADDING = (114, 114, 114)  # ultralytics' own, around a frame that it predicts on


class CropDataset(Dataset):
    """One square crop a draw, in the form of ultralytics' samples."""

    collate_fn = staticmethod(YOLODataset.collate_fn)

    def __init__(
        self,
        frames: list[LabelledFrame],
        classes: list[str],
        *,
        imgsz: int,
        crop_px: int,
        turbulence: Turbulence | None,
    ) -> None:
        self.frames, self.imgsz, self.crop_px, self.turbulence = frames, imgsz, crop_px, turbulence
        self._label_of = labels_by_name(classes)
        self._cache: dict[Path, np.ndarray] = {}
        self._cached_bytes = 0

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, draw: Draw) -> dict[str, torch.Tensor]:
        frame = self.frames[draw.sample]
        labels = np.array([self._label_of[class_key(name)] for name in frame.names], np.float32)
        size = np.array([frame.width, frame.height])
        plain_side = self.crop_px * size.max() / self.imgsz  # in the frame's pixels
        with seeded_by(draw):
            side = plain_side * LARGEST_ZOOM ** random.uniform(-1, 1)
            corner = _place(_centre(frame.boxes, labels, side, size), side, size)
            inside = (frame.boxes - np.tile(corner, 2)).clip(0, side)
            visible = _areas(inside) > LEAST_VISIBLE * _areas(frame.boxes)
            image, boxes = self._decoded(frame.path), frame.boxes[visible]

            if self.turbulence is not None:
                # Windows share one size, as simulators keep their tables for each size.
                window = math.ceil(plain_side * LARGEST_ZOOM) + 2 * MARGIN_PX
                left, top = origin = _place(corner + side / 2, window, size).clip(0).astype(int)
                distorted = self.turbulence(image[top : top + window, left : left + window])
                image, corner = distorted.image, corner - origin
                in_window = (frame.boxes - np.tile(origin, 2)).clip(0, window)
                if distorted.followed is not None and distorted.followed.scale < 1:
                    # A longer range draws the objects around the crop into it.
                    shrunken = distorted.boxes(in_window)
                    inside = (shrunken - np.tile(corner, 2)).clip(0, side)
                    seen = _areas(inside) * _areas(in_window)
                    visible = seen > LEAST_VISIBLE * _areas(shrunken) * _areas(frame.boxes)
                boxes = distorted.boxes(in_window[visible])

            image = _vary_tones(_cut(high_byte(image), corner, side, self.crop_px))
            boxes = ((boxes - np.tile(corner, 2)) / side).clip(0, 1)
            if random.random() < 0.5:
                image, boxes[:, [0, 2]] = cv2.flip(image, 1), 1 - boxes[:, [2, 0]]

        kept = _areas(boxes) > 0  # turbulence can move a box out
        rgb = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)
        return {
            "img": torch.from_numpy(rgb).permute(2, 0, 1),
            "bboxes": torch.from_numpy(xyxy2xywh(boxes[kept])).float(),
            "cls": torch.from_numpy(labels[visible][kept, None]),
            "batch_idx": torch.zeros(kept.sum()),
        }

    def _decoded(self, path: Path) -> np.ndarray:
        if path in self._cache:
            return self._cache[path]
        image = imread(str(path), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
        if image is None:
            raise TurbgenError(f"{path} is damaged. Run the command that rendered it again.")
        image = image[..., 0] if image.shape[2] == 1 else image
        if self._cached_bytes + image.nbytes <= CACHE_BYTES:
            self._cache[path] = image
            self._cached_bytes += image.nbytes
        return image


def _centre(boxes: np.ndarray, labels: np.ndarray, side: float, size: np.ndarray) -> np.ndarray:
    """Near an object, or anywhere. Each class in the frame is as likely, as AP weighs them so."""
    if len(boxes) == 0 or random.random() >= OBJECT_SHARE:
        return size * [random.random(), random.random()]
    low, high = random.choice(boxes[labels == random.choice(np.unique(labels))]).reshape(2, 2)
    room = np.maximum(side - (high - low), side / 4)
    return (low + high) / 2 + room * [random.uniform(-0.4, 0.4), random.uniform(-0.4, 0.4)]


def _place(centre: np.ndarray, side: float, size: np.ndarray) -> np.ndarray:
    """The corner of the square nearest ``centre`` that lies in the frame, or else covers it."""
    return np.clip(centre - side / 2, np.minimum(size - side, 0), np.maximum(size - side, 0))


def _cut(image: np.ndarray, corner: np.ndarray, side: float, crop_px: int) -> np.ndarray:
    scale = crop_px / side
    # OpenCV counts from a pixel's centre, and boxes from its edge.
    matrix = np.column_stack([scale * np.eye(2), scale * (0.5 - corner) - 0.5])
    # Linear interpolation would smooth away a third of the noise that prediction meets.
    return cv2.warpAffine(
        image, matrix, (crop_px, crop_px), flags=cv2.INTER_CUBIC, borderValue=_PADDING
    )


def _vary_tones(image: np.ndarray) -> np.ndarray:
    contrast = LARGEST_CONTRAST ** random.uniform(-1, 1)
    offset = image.mean() * (1 - contrast) + random.uniform(-1, 1) * LARGEST_BRIGHTNESS
    return cv2.LUT(
        image, (np.arange(256) * contrast + offset).round().clip(0, 255).astype(np.uint8)
    )


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
