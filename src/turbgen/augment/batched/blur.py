"""Gaussian blur on tensors."""

import torch
from torch import Tensor

from turbgen.augment.batched.tensors import on_device
from turbgen.optics.separable import gaussian_taps
from turbgen.optics.tilt import mirrored


class BatchedBlur:
    def __init__(self, sigma_px: float, shape: tuple[int, int], device: torch.device) -> None:
        self._taps = gaussian_taps(sigma_px).tolist()
        self._mirrored = [on_device(mirrored(size, len(self._taps) // 2), device) for size in shape]

    def __call__(self, images: Tensor) -> Tensor:
        # Shifted sums, since cuDNN's convolutions round to 10 bits by default.
        for axis, index in enumerate(self._mirrored, start=2):
            size, padded = images.shape[axis], images.index_select(axis, index)
            images = padded.narrow(axis, 0, size) * self._taps[0]
            for start, tap in enumerate(self._taps[1:], start=1):
                images.add_(padded.narrow(axis, start, size), alpha=tap)
        return images
