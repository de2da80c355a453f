"""Lets mmdet run on mmcv-lite, which has no compiled operators. Import it before mmdet.

RTMDet and DINO need three of them. NMS goes to torchvision; deformable attention and focal loss
go to the PyTorch forms that mmdet uses on a CPU. Compiled mmcv is left as it is.
"""

import importlib.machinery
import importlib.util
import pkgutil
import sys
import types
from collections.abc import Callable
from typing import Any

import torch
import torchvision


def _nms(boxes: torch.Tensor, scores: torch.Tensor, iou_threshold: float, offset: int) -> Any:
    return torchvision.ops.nms(
        boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold
    )


def _missing_operator(name: str) -> Callable[..., None]:
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"This model needs {name} from compiled mmcv, not mmcv-lite.")

    return refuse


def _install() -> None:
    extension: Any = types.ModuleType("mmcv._ext")
    extension.__spec__ = importlib.machinery.ModuleSpec(extension.__name__, None)
    extension.nms = _nms
    extension.__getattr__ = _missing_operator
    sys.modules[extension.__name__] = extension

    from mmcv.ops import multi_scale_deform_attn
    from mmdet.models.losses import focal_loss

    def sigmoid_focal_loss(
        pred: torch.Tensor, target: torch.Tensor, *args: Any, **kwargs: Any
    ) -> Any:
        classes = pred.size(1)
        one_hot = torch.nn.functional.one_hot(target, classes + 1)[:, :classes]
        return focal_loss.py_sigmoid_focal_loss(pred, one_hot, *args, **kwargs)

    # On CUDA both would pick the compiled operator.
    multi_scale_deform_attn.IS_CUDA_AVAILABLE = False
    focal_loss.sigmoid_focal_loss = sigmoid_focal_loss


def _find_loader(name: str) -> Any:
    return getattr(importlib.util.find_spec(name), "loader", None)


# mmengine looks for compiled mmcv with this function, which Python 3.14 removes.
vars(pkgutil).setdefault("find_loader", _find_loader)
if importlib.util.find_spec("mmcv._ext") is None:
    _install()
