"""Geometric and P2S turbulence for whole batches of torch tensors, on any device."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from turbgen.augment.batched.geometric import BatchedGeometric
from turbgen.augment.batched.p2s import BatchedP2S
from turbgen.errors import TurbgenError
from turbgen.simulators import P2S, Geometric, Stage, StrengthRange

__all__ = ["Batch", "BatchedTurbulence"]

Renderer = BatchedGeometric | BatchedP2S


class Batch(NamedTuple):
    """Rendered ``images``, with ``shift_px`` (B, 2, H, W) and each sample's ``strength``."""

    images: Tensor
    shift_px: Tensor
    strength: Tensor


class BatchedTurbulence(torch.nn.Module):
    """A simulator as a torch module. It is differentiable with respect to the images.

    Constants go to the device once for each frame size; after that a batch never visits the host.

    Parameters
    ----------
    simulator
        ``Geometric``, ``P2S``, or a ``StrengthRange`` of either. P2S's basis is ranked for the
        simulator's own D/r0, which no sample may exceed.
    """

    def __init__(self, simulator: Stage) -> None:
        super().__init__()
        self.low = self.high = simulator.strength
        if isinstance(simulator, StrengthRange):
            self.low, self.high, simulator = simulator.low, simulator.high, simulator.simulator
        if not isinstance(simulator, Geometric | P2S):
            raise TurbgenError(f"The batched path takes Geometric or P2S, not {simulator.name}.")
        for note in simulator.notes():
            warnings.warn(note, stacklevel=2)
        self.simulator = simulator
        self._renderers: dict[tuple[tuple[int, int], torch.device], Renderer] = {}

    def forward(
        self,
        images: Tensor,
        strength: Tensor | Sequence[float] | float | None = None,
        generator: torch.Generator | None = None,
    ) -> Batch:
        """Distort float or uint8 ``images``, (B, C, H, W), by one strength or one for each."""
        if images.ndim != 4 or 0 in images.shape:
            raise TurbgenError(f"A batch must be shaped (B, C, H, W), not {tuple(images.shape)}.")
        if not images.is_floating_point() and images.dtype != torch.uint8:
            raise TurbgenError(f"A batch must be float or uint8, not {images.dtype}.")
        strengths = self._strengths(strength, images, generator)
        renderer = self.renderer((images.shape[2], images.shape[3]), images.device)
        # Half precision cannot place a pixel in a frame, so autocast must not reach in here.
        autocast_device = "cpu" if images.is_meta else images.device.type
        with torch.autocast(autocast_device, enabled=False):
            noise = torch.randn(
                (len(images), *renderer.noise_shape),
                generator=generator,
                device=images.device,
                dtype=torch.float32,
            )
            rendered, shift_px = renderer(images.float(), noise, strengths)
        if images.dtype == torch.uint8:
            rendered = rendered.round().clamp(0, 255)
        return Batch(rendered.to(images.dtype), shift_px, strengths)

    def renderer(self, shape: tuple[int, int], device: torch.device) -> Renderer:
        """The function of images, white noise and strengths for one frame size and device."""
        if (shape, device) not in self._renderers:
            if len(self._renderers) >= 16:
                del self._renderers[next(iter(self._renderers))]
            # Constants made during validation must still serve a later backward pass.
            with torch.inference_mode(False):
                self._renderers[shape, device] = (
                    BatchedP2S(self.simulator, shape, device)
                    if isinstance(self.simulator, P2S)
                    else BatchedGeometric(self.simulator, shape, device)
                )
        return self._renderers[shape, device]

    def _strengths(
        self,
        given: Tensor | Sequence[float] | float | None,
        images: Tensor,
        generator: torch.Generator | None,
    ) -> Tensor:
        count, device = len(images), images.device
        if given is None:
            draw = torch.rand(count, generator=generator, device=device, dtype=torch.float32)
            return self.low + (self.high - self.low) * draw
        strength = torch.as_tensor(given, dtype=torch.float32)
        if strength.shape not in ((), (count,)):
            raise TurbgenError(f"Give one strength or {count}, not {tuple(strength.shape)}.")
        most = self.high * (1 + 1e-6) if isinstance(self.simulator, P2S) else 1e6
        valid = ((strength >= 0) & (strength <= most)).all()
        message = (
            f"Strengths must be from 0 to {most:.4g}. For stronger P2S turbulence, build the "
            "module from simulator.with_strength(the highest)."
        )
        if strength.device.type != "cpu":
            torch._assert_async(valid, message)  # Reading the answer would stall the device.
        elif not valid:
            raise TurbgenError(message)
        return strength.to(device, non_blocking=True).expand(count)
