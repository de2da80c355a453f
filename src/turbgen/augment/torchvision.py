"""`Turbulence` as a torchvision v2 transform."""

from typing import Any

import numpy as np
import PIL.Image
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from turbgen.augment.draw import Draw, next_draw
from turbgen.augment.turbulence import Distorted, Turbulence
from turbgen.errors import TurbgenError

if not hasattr(tv_tensors, "KeyPoints"):
    raise ImportError("This binding needs torchvision 0.23. Run: pip install 'torchvision>=0.23'")

_LABELS = (tv_tensors.BoundingBoxes, tv_tensors.Mask, tv_tensors.KeyPoints)
_PIL_MODES = ("L", "RGB", "RGBA", "I;16", "F")


class TurbulenceTransform(v2.Transform):
    """Transforms a sample's one image, PIL or a CPU tensor, with its boxes, masks and keypoints."""

    def __init__(self, turbulence: Turbulence) -> None:
        super().__init__()
        self.turbulence = turbulence

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        images = [item for item in flat_inputs if not isinstance(item, _LABELS)]
        if len(images) != 1:
            raise TurbgenError(f"TurbulenceTransform takes one image a sample, not {len(images)}.")
        draw = next_draw() or Draw(sample=int(torch.randint((1 << 63) - 1, ())))
        return {"distorted": self.turbulence(_to_array(images[0]), draw)}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        distorted: Distorted = params["distorted"]
        if isinstance(inpt, _LABELS):
            return inpt if distorted.followed is None else _follow(inpt, distorted)
        if not distorted.strength:
            return inpt
        if isinstance(inpt, PIL.Image.Image):
            return PIL.Image.fromarray(distorted.image)
        pixels = _to_tensor(distorted.image).contiguous()
        return tv_tensors.wrap(pixels, like=inpt) if isinstance(inpt, tv_tensors.Image) else pixels


def _to_array(image: Any) -> np.ndarray:
    if isinstance(image, PIL.Image.Image):
        if image.mode not in _PIL_MODES:
            raise TurbgenError(f"Convert this PIL image from {image.mode} to one of {_PIL_MODES}.")
        return np.asarray(image)
    if image.ndim not in (2, 3) or image.device.type != "cpu" or image.requires_grad:
        raise TurbgenError(
            f"TurbulenceTransform takes one (C, H, W) image on the CPU, without gradients, not "
            f"{tuple(image.shape)} on {image.device}. For batches use turbgen.augment.batched."
        )
    return np.moveaxis(image.numpy(), (-2, -1), (0, 1))


def _to_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.moveaxis(array, (0, 1), (-2, -1)))


def _follow(label: Any, distorted: Distorted) -> Any:
    if isinstance(label, tv_tensors.Mask):
        mask = distorted.mask(np.moveaxis(label.numpy(), (-2, -1), (0, 1)))
        return tv_tensors.wrap(_to_tensor(mask).contiguous(), like=label)
    if isinstance(label, tv_tensors.KeyPoints):
        moved = torch.from_numpy(distorted.points(label.numpy()))
    elif tv_tensors.is_rotated_bounding_format(label.format):
        raise TurbgenError('Rotated boxes cannot follow the turbulence. Use boxes="keep".')
    else:
        convert, xyxy = v2.functional.convert_bounding_box_format, tv_tensors.BoundingBoxFormat.XYXY
        corners = convert(label.as_subclass(torch.Tensor).double(), label.format, xyxy)
        moved = convert(torch.from_numpy(distorted.boxes(corners.numpy())), xyxy, label.format)
    moved = moved if label.is_floating_point() else moved.round()
    return tv_tensors.wrap(moved.to(label.dtype), like=label)
