"""The geometric simulator on tensors."""

import torch
from torch import Tensor
from torch.nn import functional

from turbgen.augment.batched.blur import BatchedBlur
from turbgen.augment.batched.tensors import on_device
from turbgen.optics import separable
from turbgen.simulators import Geometric


class BatchedGeometric:
    def __init__(self, simulator: Geometric, shape: tuple[int, int], device: torch.device) -> None:
        self.noise_shape = (2, *separable.noise_shape(shape, simulator.sigma_d_px))
        self._rms_px_per_gamma = simulator.rms_px_per_gamma
        self._rows, self._columns = (
            on_device(separable.noise_axis(size, simulator.sigma_d_px).matrix(), device)
            for size in shape
        )
        self._blur = BatchedBlur(simulator.sigma_b_px, shape, device)

    def __call__(self, images: Tensor, noise: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
        noise = noise * (gamma * self._rms_px_per_gamma)[:, None, None, None]
        shift_px = self._rows @ noise @ self._columns.T
        return _warp(self._blur(images), shift_px), shift_px


def _warp(images: Tensor, shift_px: Tensor) -> Tensor:
    height, width = images.shape[-2:]
    rows, columns = (
        torch.arange(size, device=images.device) + (1 - size) / 2 for size in (height, width)
    )
    across = (columns - shift_px[:, 1]) * (2 / width)
    down = (rows[:, None] - shift_px[:, 0]) * (2 / height)
    grid = torch.stack([across, down], dim=-1)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
