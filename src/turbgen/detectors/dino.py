"""DINO-4scale, trained by mmdet."""

from typing import Any, ClassVar

from turbgen.detectors import contract
from turbgen.detectors.mmdet.commands import commands
from turbgen.detectors.mmdet.recipe import DetectorRecipe, Step
from turbgen.detectors.starting_weights import published

_ZOO = "https://download.openmmlab.com/mmdetection/v3.0/dino"
_COCO_WEIGHTS = {
    "r50": f"{_ZOO}/dino-4scale_r50_8xb2-12e_coco/"
    "dino-4scale_r50_8xb2-12e_coco_20221202_182705-55b2bba2.pth",
    "r50-improved": f"{_ZOO}/dino-4scale_r50_improved_8xb2-12e_coco/"
    "dino-4scale_r50_improved_8xb2-12e_coco_20230818_162607-6f47a913.pth",
}
VARIANTS = {
    "tiny": contract.Variant(),
    **{name: contract.Variant({"coco": published(url)}) for name, url in _COCO_WEIGHTS.items()},
}


class DINO(DetectorRecipe):
    adapter = "dino"
    config_files: ClassVar = {
        "r50": "dino/dino-4scale_r50_8xb2-36e_coco.py",
        "r50-improved": "dino/dino-4scale_r50_improved_8xb2-12e_coco.py",
        "tiny": "dino/dino-4scale_r50_8xb2-36e_coco.py",
    }
    reference_batch = 16
    new_head_lr = 0.0002

    def adjust_model(self, model: Any) -> None:
        if model.backbone.type == "ResNet":
            # The job decides whether the backbone learns.
            model.backbone.update(frozen_stages=-1, norm_eval=False)
        if self.variant == "tiny" and self.config_file is None:
            model.backbone.update(depth=18, base_channels=24, stem_channels=24)
            model.neck.in_channels = [48, 96, 192]
            model.num_queries = 60
            model.dn_cfg.group_cfg.num_dn_queries = 30
            model.test_cfg.max_per_img = 60
            for part, layers in ((model.encoder, 1), (model.decoder, 2)):
                part.num_layers = layers
                part.layer_cfg.ffn_cfg.feedforward_channels = 256

    def train_pipeline(self, final_stage: bool) -> list[Step]:
        short, long = self.sides

        def scaled(*sides: int) -> tuple[int, ...]:
            return tuple(round(side * short / 800) for side in sides)

        def resize(sides: tuple[int, ...], limit: int) -> Step:
            scales = [(side, limit) for side in sides]
            return {"type": "RandomChoiceResize", "scales": scales, "keep_ratio": True}

        final_size = resize(scaled(*range(480, 801, 32)), long)
        crop = {
            "type": "RandomCrop",
            "crop_type": "absolute_range",
            "crop_size": scaled(384, 600),
            "allow_negative_crop": True,
        }
        cropped = [resize(scaled(400, 500, 600), 4200), crop, final_size]
        return [
            {"type": "RandomFlip", "prob": 0.5},
            {"type": "RandomChoice", "transforms": [[final_size], cropped]},
        ]

    def test_pipeline(self) -> list[Step]:
        return [{"type": "Resize", "scale": self.sides, "keep_ratio": True}]

    def lr_factor(self, step: int, steps: int) -> float:
        return 1.0 if step < steps * 30 / 36 else 0.1


EXTRA = "mmdet"
COMMANDS = commands(DINO, VARIANTS)
