"""RTMDet, trained by mmdet."""

import math
from typing import Any, ClassVar

from turbgen.detectors import contract
from turbgen.detectors.mmdet.commands import commands
from turbgen.detectors.mmdet.recipe import DetectorRecipe, Step
from turbgen.detectors.starting_weights import published

_ZOO = "https://download.openmmlab.com/mmdetection/v3.0/rtmdet"
_COCO_WEIGHTS = {
    "tiny": f"{_ZOO}/rtmdet_tiny_8xb32-300e_coco/"
    "rtmdet_tiny_8xb32-300e_coco_20220902_112414-78e30dcc.pth",
    "x": f"{_ZOO}/rtmdet_x_8xb32-300e_coco/rtmdet_x_8xb32-300e_coco_20220715_230555-cc79b9ae.pth",
    # The address that mmdet's own model index gives.
    "x-p6": "https://github.com/orange0-jp/orange-weights/releases/download/v0.1.0rtmdet-p6/"
    "rtmdet_x_p6_4xb8-300e_coco-bf32be58.pth",
}
VARIANTS = {name: contract.Variant({"coco": published(url)}) for name, url in _COCO_WEIGHTS.items()}
_PAD_GREY = 114


class RTMDet(DetectorRecipe):
    adapter = "rtmdet"
    config_files: ClassVar = {
        "x": "rtmdet/rtmdet_x_8xb32-300e_coco.py",
        "tiny": "rtmdet/rtmdet_tiny_8xb32-300e_coco.py",
        "x-p6": "rtmdet/rtmdet_x_p6_4xb8-300e_coco.py",
    }
    new_head_lr = 0.002
    ema_momentum = 0.0002

    @property
    def reference_batch(self) -> int:
        return 32 if self.variant == "x-p6" else 256

    @property
    def size(self) -> tuple[int, int]:
        return (self.sides[1],) * 2

    def adjust_model(self, model: Any) -> None:
        model.data_preprocessor.pad_size_divisor = max(model.bbox_head.anchor_generator.strides)

    def adjust_random_weights(self, model: Any) -> None:
        """Start with boxes two strides wide, as the larger models do.

        The tiny one starts at no size, and its losses pass over objects that nothing overlaps.
        """
        if not model.bbox_head.exp_on_reg:
            for layer in model.bbox_head.rtm_reg:
                layer.bias.data.fill_(1.0)

    def train_pipeline(self, final_stage: bool) -> list[Step]:
        size = self.size
        tiny = self.variant == "tiny"
        mosaic = [] if final_stage else [{"type": "Mosaic", "img_scale": size}]
        mixup = {"type": "MixUp", "img_scale": size, "ratio_range": (1.0, 1.0)}
        return [
            *mosaic,
            {
                "type": "RandomResize",
                "scale": size if final_stage else (2 * size[0], 2 * size[1]),
                "ratio_range": (0.5 if tiny else 0.1, 2.0),
                "keep_ratio": True,
            },
            {"type": "RandomCrop", "crop_size": size, "allow_negative_crop": True},
            {"type": "YOLOXHSVRandomAug"},
            {"type": "RandomFlip", "prob": 0.5},
            self._pad(),
            *([] if final_stage or tiny else [mixup]),
        ]

    def test_pipeline(self) -> list[Step]:
        return [{"type": "Resize", "scale": self.size, "keep_ratio": True}, self._pad()]

    def lr_factor(self, step: int, steps: int) -> float:
        """A warm-up, flat until half way, then a cosine down to 5%."""
        warmup = min((step + 1) / min(1000, steps / 10), 1)
        decay = max(2 * step / steps - 1, 0)
        return warmup * (0.05 + 0.95 * (1 + math.cos(math.pi * decay)) / 2)

    def is_final_stage(self, progress: float) -> bool:
        return progress > 280 / 300

    def _pad(self) -> Step:
        return {"type": "Pad", "size": self.size, "pad_val": {"img": (_PAD_GREY,) * 3}}


EXTRA = "mmdet"
COMMANDS = commands(RTMDet, VARIANTS)
