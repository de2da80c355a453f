"""Moves the NumPy simulators' constants to a device."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import torch

from turbgen.optics.field_layout import OnDemand

_SINGLE = {"f": torch.float32, "c": torch.complex64, "i": torch.int64}


def on_device(value: Any, device: torch.device) -> Any:
    """An array as a single-precision tensor, or a dataclass with all of its arrays made so."""
    if isinstance(value, np.ndarray):
        return torch.tensor(value, dtype=_SINGLE[value.dtype.kind]).contiguous().to(device)
    if isinstance(value, tuple | OnDemand):
        return tuple(on_device(each, device) for each in value)
    if is_dataclass(value) and not isinstance(value, type):
        moved = {each.name: on_device(getattr(value, each.name), device) for each in fields(value)}
        return replace(value, **moved)
    return value
