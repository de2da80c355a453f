"""The P2S simulator on tensors. Every constant comes from the NumPy simulator."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor
from torch.nn import functional

from turbgen.augment.batched.tensors import filter_both_axes, mirrored_index, on_device, spline_warp
from turbgen.optics.fields import field_sampler
from turbgen.optics.transfer import mean_transfer
from turbgen.optics.warp import SPLINE_PREFILTER
from turbgen.simulators import P2S
from turbgen.simulators.optical import cosine_frequencies

# What depends on strength is tabulated at this many steps of (D/r0)^(5/6), and interpolated.
_STEPS = 512


class BatchedP2S:
    def __init__(self, simulator: P2S, shape: tuple[int, int], device: torch.device) -> None:
        geometry, ranked = simulator.geometry, simulator.ranked
        move = partial(on_device, device=device)
        self._sampler = move(field_sampler(geometry, shape))
        self.noise_shape = (self._sampler.noise_size, 2)
        self._shift_px_per_rad = simulator.optics.shift_px_per_rad
        self._top_amplitude = max(simulator.strength ** (5 / 6), 1e-6)
        self._network, self._window = move(ranked.network), move(ranked.window)
        self._look_up = move(cosine_frequencies(shape, simulator.optics.diffraction_px))
        self._mirrored = [mirrored_index(size, SPLINE_PREFILTER, device) for size in shape]
        self._cosines = [move(fft.dct(np.eye(size), axis=0, norm="ortho")) for size in shape]
        self._tables = [move(table) for table in _tables(simulator)] + [
            move(_tabulate(simulator, partial(simulator.sharpening, size))) for size in shape
        ]
        reach = 2 * ranked.window.radius_px
        self._padded = [fft.next_fast_len(size + reach, real=True) for size in shape]
        self._kernels = self._spectra(move(ranked.basis))

    def __call__(self, images: Tensor, noise: Tensor, d_over_r0: Tensor) -> tuple[Tensor, Tensor]:
        amplitude = d_over_r0 ** (5 / 6)
        tilt, modes = self._sampler(torch.view_as_complex(noise), torch.fft)
        shift_px = tilt * (amplitude * self._shift_px_per_rad)[:, None, None, None]
        coefficients = (modes * amplitude[:, None, None, None]).movedim(1, -1)
        weights = self._network(coefficients, torch.sin).movedim(-1, 1)

        unresolved, psf_otf, constant, sharpen_rows, sharpen_columns = self._at(amplitude)
        otf = self._look_up(unresolved) * sharpen_rows[:, :, None] * sharpen_columns[:, None]
        rows, columns = self._cosines
        warped = spline_warp(filter_both_axes(images, SPLINE_PREFILTER, self._mirrored), shift_px)
        spectrum = rows @ warped @ columns.T * otf[:, None]
        source = rows.T @ spectrum @ columns
        blurred = rows.T @ (spectrum * self._look_up(psf_otf)[:, None]) @ columns
        light, cover = self._scatter(source, weights, constant)
        return (blurred + light) / (1 + cover), shift_px

    def _at(self, amplitude: Tensor) -> list[Tensor]:
        position = amplitude * (_STEPS / self._top_amplitude)
        index = position.long().clamp(max=_STEPS - 1)
        part = (position - index)[:, None]
        return [table[index].lerp(table[index + 1], part) for table in self._tables]

    def _scatter(self, source: Tensor, weights: Tensor, constant: Tensor) -> tuple[Tensor, Tensor]:
        """Weigh, then convolve, once for each kernel: the images, and a plane of ones."""
        height, width = source.shape[-2:]
        planes = torch.cat([source, torch.ones_like(source[:, :1])], dim=1)
        total = torch.fft.rfft2(planes, self._padded) * self._spectra(constant)[:, None]
        dense = [(nodes - 1) * self._sampler.grid_px + 1 for nodes in weights.shape[-2:]]
        for nodes, kernel in zip(weights.split(1, dim=1), self._kernels, strict=True):
            weight = functional.interpolate(nodes, dense, mode="bilinear", align_corners=True)
            total += torch.fft.rfft2(planes * weight[..., :height, :width], self._padded) * kernel
        radius = self._window.radius_px
        scattered = torch.fft.irfft2(total, self._padded)
        scattered = scattered[..., radius : radius + height, radius : radius + width]
        return scattered[:, :-1], scattered[:, -1:]

    def _spectra(self, taps: Tensor) -> Tensor:
        size = 2 * self._window.radius_px + 1
        kernels = taps.new_zeros((len(taps), size, size))
        kernels[:, self._window.offsets[:, 0], self._window.offsets[:, 1]] = taps
        return torch.fft.rfft2(kernels, self._padded)


def _tabulate(simulator: P2S, row: Callable[[float], NDArray]) -> NDArray:
    strengths = simulator.strength * np.linspace(0, 1, _STEPS + 1) ** (6 / 5)
    return np.array([row(strength) for strength in strengths])


@lru_cache(maxsize=4)
def _tables(simulator: P2S) -> list[NDArray]:
    transfer = mean_transfer(simulator.geometry)
    return [
        _tabulate(simulator, transfer.unresolved_otf),
        _tabulate(simulator, transfer.psf_otf),
        simulator.ranked.mean - _tabulate(simulator, simulator.mean_taps),
    ]
