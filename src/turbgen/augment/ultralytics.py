"""Turbulence inside ultralytics' detection trainer. ultralytics is AGPL-3.0."""

import math
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import cv2
import numpy as np
from torch.utils.data import DataLoader
from ultralytics.data import YOLODataset
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import RANK, colorstr
from ultralytics.utils.instance import Instances
from ultralytics.utils.patches import imread
from ultralytics.utils.torch_utils import torch_distributed_zero_first

from turbgen.augment import Draw, Turbulence
from turbgen.augment.sample_stream import RoundSampler, seeded_by


def high_byte(image: np.ndarray) -> np.ndarray:
    """What ultralytics makes of 16 bits. Turbulence and noise come first, as in a set."""
    return (image >> 8).astype(np.uint8) if image.dtype == np.uint16 else image


class TurbulentDataset(YOLODataset):
    """Reads each frame afresh and distorts it at its own size, before resizing and mosaic.

    ultralytics' image buffer and caches hold resized frames, so none of them is used.
    """

    def __init__(self, *args: Any, turbulence: Turbulence | None, **kwargs: Any) -> None:
        self.turbulence = turbulence
        super().__init__(*args, cache=False, **kwargs)
        self.buffer = list(range(len(self)))  # where mosaic picks its other frames

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        with seeded_by(draw):
            return super().__getitem__(draw.sample)

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        label = deepcopy(self.labels[index])
        label.pop("shape", None)
        label = self.update_labels_info(label)
        # A grey frame stays one channel until the end: a third of the work.
        flags = cv2.IMREAD_ANYCOLOR if self.channels == 3 else self.cv2_flag
        image = imread(label["im_file"], flags | cv2.IMREAD_ANYDEPTH)
        height, width = image.shape[:2]
        scale = self.imgsz / max(height, width)
        instances: Instances = label["instances"]
        instances.convert_bbox("xyxy")
        instances.denormalize(width, height)

        if self.turbulence is not None:
            distorted = self.turbulence(image[..., 0] if image.shape[2] == 1 else image)
            image = distorted.image
            # Its augmentations rebuild each box from its polygon, if it has one.
            moved = distorted.boxes(instances.bboxes), distorted.points(instances.segments)
            instances.update(*(each.astype(np.float32) for each in moved))

        image = high_byte(image)
        height, width = image.shape[:2]
        instances.normalize(width, height)
        size = [min(math.ceil(side * scale), self.imgsz) for side in (width, height)]
        image = np.atleast_3d(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR))
        if image.shape[2] < self.channels:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        label.update(img=image, ori_shape=(height, width), resized_shape=image.shape[:2])
        label["ratio_pad"] = (size[1] / height, size[0] / width)
        return label


class _EpochLoader(DataLoader):
    """Starts its workers at an epoch's first batch, so they see that mosaic has been closed."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        yield from super().__iter__()

    def reset(self) -> None:
        """ultralytics calls this as it closes mosaic. Such a run restarts workers each epoch."""


class TurbulentTrainer(DetectionTrainer):
    """A detection trainer whose training frames pass through ``turbulence``."""

    turbulence: Turbulence | None = None
    dataset_class: type[TurbulentDataset] = TurbulentDataset

    def get_dataloader(
        self, dataset_path: str, batch_size: int = 16, rank: int = 0, mode: str = "train"
    ) -> DataLoader:
        if mode != "train":
            return super().get_dataloader(dataset_path, batch_size, rank, mode)
        with torch_distributed_zero_first(rank):
            dataset = self.training_set(dataset_path, batch_size)
        ranks = max(self.world_size, 1)
        per_epoch, steps = self.count_steps(len(dataset), batch_size * ranks)
        sampler = RoundSampler(
            frames=len(dataset),
            batch=batch_size * ranks,
            steps=steps,
            round_steps=per_epoch,
            seed=self.args.seed,
            rank=max(RANK, 0),
            ranks=ranks,
        )
        return _EpochLoader(
            dataset,
            batch_size=batch_size,
            sampler=sampler,
            num_workers=self.args.workers,
            # New workers would decode their frames and build their simulators' tables again.
            persistent_workers=self.args.workers > 0 and not self.args.close_mosaic,
            collate_fn=dataset.collate_fn,
            pin_memory=self.device.type == "cuda",
        )

    def training_set(self, dataset_path: str, batch_size: int) -> Any:
        return self.dataset_class(
            img_path=dataset_path,
            imgsz=self.args.imgsz,
            batch_size=batch_size,
            hyp=self.args,
            single_cls=self.args.single_cls,
            classes=self.args.classes,
            fraction=self.args.fraction,
            prefix=colorstr("train: "),
            data=self.data,
            turbulence=self.turbulence,
        )

    def count_steps(self, frames: int, batch: int) -> tuple[int, int]:
        """Batches in one epoch and in the whole run."""
        per_epoch = math.ceil(frames / batch)
        return per_epoch, per_epoch * self.epochs

    def _model_train(self) -> None:
        # Runs as each epoch starts. ultralytics itself tells the sampler only on several GPUs.
        super()._model_train()
        self.train_loader.sampler.set_epoch(self.epoch)


def turbulent_trainer(turbulence: Turbulence) -> type[TurbulentTrainer]:
    """The class to pass as ``YOLO(...).train(trainer=...)``."""
    return type("TurbulentTrainer", (TurbulentTrainer,), {"turbulence": turbulence})
