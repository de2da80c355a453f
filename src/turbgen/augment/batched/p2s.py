"""The P2S simulator on tensors. Every constant comes from the NumPy simulator."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor
from torch.nn import functional

from turbgen.augment.batched.tensors import on_device
from turbgen.errors import TurbgenError
from turbgen.optics.convolve import fft_size
from turbgen.optics.field_layout import field_layout
from turbgen.optics.tilt import mirrored
from turbgen.optics.transfer import SCENE_AND_REST_OTFS, RadialLookUp, mean_transfer
from turbgen.simulators import P2S

# What depends on strength is tabulated at this many steps of (D/r0)^(5/6), and interpolated.
_STEPS = 512


class BatchedP2S:
    def __init__(self, simulator: P2S, shape: tuple[int, int], device: torch.device) -> None:
        geometry, ranked = simulator.geometry, simulator.psfs()
        if geometry.smear:
            raise TurbgenError("The batched path renders instants. Leave exposure_s at 0.")
        move = partial(on_device, device=device)
        self._sampler = move(field_layout(geometry, shape, True).sampler)
        self.noise_shape = (self._sampler.noise_size, 2)
        self._shift_px_per_rad = simulator.optics.shift_px_per_rad
        self._top_amplitude = max(simulator.strength ** (5 / 6), 1e-6)
        self._network, self._window = move(ranked.network), move(ranked.window)
        sizes = fft_size(shape[0]), fft_size(shape[1])
        frequencies = [np.arange(size) / (2 * size) for size in sizes]
        nu = (each * simulator.optics.diffraction_px for each in frequencies)
        self._look_up = move(RadialLookUp.at(*nu))
        # The largest shift cannot be read without the host, so allow for seven sigmas.
        self._margin = math.ceil(7 * simulator.severity().tilt_px) + 2
        self._mirrored = [move(mirrored(size, self._margin)) for size in shape]
        self._fine = fine = simulator.samples_per_px
        self._cosines = [[move(each) for each in _cosine_transforms(size, fine)] for size in shape]
        self._diffraction = simulator.diffraction
        if not simulator.diffraction:
            self._split = [self._look_up(move(table)) for table in SCENE_AND_REST_OTFS]
            self._whole = [move(each) for size in shape for each in _cosine_transforms(size, 1)]
        self._tables = [move(table) for table in _tables(simulator)] + [
            move(_tabulate(simulator, partial(simulator.sharpening, each))) for each in frequencies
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

        unresolved, psf_otf, air_otf, constant, sharpen_rows, sharpen_columns = self._at(amplitude)
        otf = self._look_up(unresolved) * sharpen_rows[:, :, None] * sharpen_columns[:, None]
        (rows, rows_back), (columns, columns_back) = self._cosines
        if not self._diffraction:
            images, rest = self._scene_and_rest(images)
        planes = torch.cat([images, torch.ones_like(images[:, :1])], dim=1)
        spectrum = rows @ self._tilt(planes, shift_px) @ columns.T * otf[:, None]
        blurred = rows_back @ (spectrum * self._look_up(psf_otf)[:, None]) @ columns_back.T
        if not self._diffraction:
            rest = rows @ self._tilt(rest, shift_px) @ columns.T
            rest *= (otf * self._look_up(air_otf))[:, None]
            blurred[:, :-1] += rows_back @ rest @ columns_back.T
        light = blurred + self._scatter(rows_back @ spectrum @ columns_back.T, weights, constant)
        return light[:, :-1] / light[:, -1:], shift_px

    def _scene_and_rest(self, images: Tensor) -> list[Tensor]:
        rows, rows_back, columns, columns_back = self._whole
        spectrum = rows @ images @ columns.T
        return [rows_back @ (spectrum * otf) @ columns_back.T for otf in self._split]

    def _tilt(self, planes: Tensor, shift_px: Tensor) -> Tensor:
        """:func:`turbgen.optics.tilt.tilt`, for a batch."""
        margin, fine, (rows, columns) = self._margin, self._fine, self._mirrored
        sources, shift_px = (each[:, :, rows[:, None], columns] for each in (planes, shift_px))
        landing = (shift_px.clamp(2 - margin, margin - 2) + 0.5) * fine
        part, whole = landing - landing.floor(), landing.floor().long() + (fine * margin - 1)
        spline = (1 - part) ** 2 / 2, 0.75 - (part - 0.5) ** 2, part**2 / 2
        height, width = fine * (len(rows) + 2 * margin), fine * (len(columns) + 2 * margin)
        top = whole[:, :1] + fine * torch.arange(len(rows), device=planes.device)[:, None]
        left = whole[:, 1:] + fine * torch.arange(len(columns), device=planes.device)
        corner = (top * width + left).flatten(2).expand(-1, planes.shape[1], -1)
        out = planes.new_zeros((*planes.shape[:2], height * width))
        for down, row_share in enumerate(spline):
            row_light = sources * row_share[:, :1]
            for right, share in enumerate(spline):
                light = (row_light * share[:, 1:]).flatten(2)
                out[..., down * width + right :].scatter_add_(2, corner, light)
        frame = slice(2 * fine * margin, -2 * fine * margin)
        return out.unflatten(2, (height, width))[..., frame, frame]

    def _at(self, amplitude: Tensor) -> list[Tensor]:
        position = amplitude * (_STEPS / self._top_amplitude)
        index = position.long().clamp(max=_STEPS - 1)
        part = (position - index)[:, None]
        return [table[index].lerp(table[index + 1], part) for table in self._tables]

    def _scatter(self, planes: Tensor, weights: Tensor, constant: Tensor) -> Tensor:
        """Weigh, then convolve, once for each kernel."""
        height, width = planes.shape[-2:]
        total = torch.fft.rfft2(planes, self._padded) * self._spectra(constant)[:, None]
        dense = [(nodes - 1) * self._sampler.grid_px + 1 for nodes in weights.shape[-2:]]
        for nodes, kernel in zip(weights.split(1, dim=1), self._kernels, strict=True):
            weight = functional.interpolate(nodes, dense, mode="bilinear", align_corners=True)
            total += torch.fft.rfft2(planes * weight[..., :height, :width], self._padded) * kernel
        radius = self._window.radius_px
        scattered = torch.fft.irfft2(total, self._padded)
        return scattered[..., radius : radius + height, radius : radius + width]

    def _spectra(self, taps: Tensor) -> Tensor:
        size = 2 * self._window.radius_px + 1
        kernels = taps.new_zeros((len(taps), size, size))
        kernels[:, self._window.offsets[:, 0], self._window.offsets[:, 1]] = taps
        return torch.fft.rfft2(kernels, self._padded)


def _cosine_transforms(size: int, fine: int) -> tuple[NDArray, NDArray]:
    """Matrices for one axis: mirror out and transform, and transform back and crop."""
    mirror_out = np.pad(
        np.eye(fine * size), ((0, fine * (fft_size(size) - size)), (0, 0)), mode="symmetric"
    )
    back = fft.idct(np.eye(fft_size(size)), axis=0, norm="ortho")[:size]
    return fft.dct(mirror_out, axis=0, norm="ortho")[: fft_size(size)] * fine**0.5, back


def _tabulate(simulator: P2S, row: Callable[[float], NDArray]) -> NDArray:
    strengths = simulator.strength * np.linspace(0, 1, _STEPS + 1) ** (6 / 5)
    return np.array([row(strength) for strength in strengths])


@lru_cache(maxsize=4)
def _tables(simulator: P2S) -> list[NDArray]:
    transfer = mean_transfer(simulator.geometry)
    return [
        _tabulate(simulator, transfer.unresolved_otf),
        _tabulate(simulator, transfer.psf_otf),
        _tabulate(simulator, partial(transfer.psf_otf, diffraction=False)),
        simulator.psfs().mean - _tabulate(simulator, simulator.mean_taps),
    ]
