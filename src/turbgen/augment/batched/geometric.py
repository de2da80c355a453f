"""The geometric simulator on tensors."""

import torch
from torch import Tensor

from turbgen.augment.batched.tensors import filter_both_axes, mirrored_index, on_device, warp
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
        self._taps = separable.gaussian_taps(simulator.sigma_b_px)
        self._mirrored = [mirrored_index(size, self._taps, device) for size in shape]

    def __call__(self, images: Tensor, noise: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
        noise = noise * (gamma * self._rms_px_per_gamma)[:, None, None, None]
        shift_px = self._rows @ noise @ self._columns.T
        return warp(filter_both_axes(images, self._taps, self._mirrored), shift_px), shift_px
