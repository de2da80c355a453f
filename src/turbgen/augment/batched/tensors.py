"""What both batched simulators need: constants on the device, filters and warps."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

_SINGLE = {"f": torch.float32, "c": torch.complex64, "i": torch.int64}


def on_device(value: Any, device: torch.device) -> Any:
    """An array as a single-precision tensor, or a dataclass with all of its arrays made so."""
    if isinstance(value, np.ndarray):
        return torch.tensor(value, dtype=_SINGLE[value.dtype.kind]).contiguous().to(device)
    if is_dataclass(value) and not isinstance(value, type):
        moved = {each.name: on_device(getattr(value, each.name), device) for each in fields(value)}
        return replace(value, **moved)
    return value


def mirrored_index(size: int, taps: NDArray, device: torch.device) -> Tensor:
    """The pixels along one axis, padded for a filter with ``taps``."""
    return on_device(np.pad(np.arange(size), len(taps) // 2, mode="symmetric"), device)


def filter_both_axes(images: Tensor, taps: NDArray, mirrored: list[Tensor]) -> Tensor:
    # Shifted sums, since cuDNN's convolutions round to 10 bits by default.
    for axis, index in enumerate(mirrored, start=2):
        size, padded = images.shape[axis], images.index_select(axis, index)
        images = padded.narrow(axis, 0, size) * float(taps[0])
        for start in range(1, len(taps)):
            images.add_(padded.narrow(axis, start, size), alpha=float(taps[start]))
    return images


def spline_warp(prefiltered: Tensor, shift_px: Tensor) -> Tensor:
    """A quadratic B-spline is a blend of two linear look-ups on each axis (de Boor)."""
    whole = (0.5 - shift_px).floor()
    part = 0.5 - shift_px - whole
    shifts = [(1 - part) / 2 - whole, -part / 2 - whole]
    upper, lower = (
        torch.lerp(
            warp(prefiltered, torch.stack([down[:, 0], shifts[0][:, 1]], dim=1)),
            warp(prefiltered, torch.stack([down[:, 0], shifts[1][:, 1]], dim=1)),
            part[:, 1:],
        )
        for down in shifts
    )
    return torch.lerp(upper, lower, part[:, :1])


def warp(images: Tensor, shift_px: Tensor) -> Tensor:
    """:func:`turbgen.optics.warp.warp` for (B, C, H, W) images and (B, 2, H, W) shifts."""
    height, width = images.shape[-2:]
    rows, columns = (
        torch.arange(size, device=images.device) + (1 - size) / 2 for size in (height, width)
    )
    across = (columns - shift_px[:, 1]) * (2 / width)
    down = (rows[:, None] - shift_px[:, 0]) * (2 / height)
    grid = torch.stack([across, down], dim=-1)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
