"""Geometric and P2S turbulence, and the sensor, for batches of torch tensors on any device."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from turbgen.augment.batched.geometric import BatchedGeometric
from turbgen.augment.batched.p2s import BatchedP2S
from turbgen.augment.batched.precision import full_precision
from turbgen.augment.batched.sensor import BatchedSensor
from turbgen.errors import TurbgenError
from turbgen.simulators import P2S, Geometric, Sensor, Stage, StrengthRange

__all__ = ["Batch", "BatchedTurbulence"]

Renderer = BatchedGeometric | BatchedP2S

# A batch is rendered in parts of about this many values, which bounds the working memory.
_VALUES_AT_ONCE = 4_000_000
# On smaller parts, a GPU waits for its kernels to be launched.
_VALUES_AT_ONCE_ON_GPU = 24_000_000
# A parameter that is not listed is refused, so that a new one cannot be ignored unnoticed.
_HONOURED: dict[type, str] = {
    Geometric: "gamma sigma_d_px sigma_b_px literal correlation_time_s",
    P2S: "optics grid_px model_sha256 diffraction sharp_shifts wind_m_s wind_direction_deg",
    Sensor: "noise_grey noise_bits netd_k grey_per_k fixed_pattern_grey column_grey sharpen",
}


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
        ``Geometric``, ``P2S``, or a ``StrengthRange`` of either, alone or in a ``Chain`` before a
        ``Sensor``. P2S's basis is ranked for the simulator's own D/r0, which no sample may exceed.
    """

    def __init__(self, simulator: Stage) -> None:
        super().__init__()
        whole, (simulator, *later) = simulator, simulator.stages
        self.low = self.high = simulator.strength
        if isinstance(simulator, StrengthRange):
            self.low, self.high, simulator = simulator.low, simulator.high, simulator.simulator
        # Exact types, since a subclass may render otherwise.
        if type(simulator) not in (Geometric, P2S) or [*map(type, later)] not in ([], [Sensor]):
            raise TurbgenError(
                f"The batched path takes Geometric or P2S, with or without a Sensor after it, not "
                f"{whole.name}. Use turbgen.augment.Turbulence for that."
            )
        for stage in (simulator, *later):
            honoured = ["name", *_HONOURED[type(stage)].split()]
            if others := [key for key in stage.recipe() if key not in honoured]:
                raise TurbgenError(
                    f"The batched path does not implement {stage.name}'s {others[0]}. Leave it "
                    "out, or use turbgen.augment.Turbulence."
                )
        for note in simulator.notes():
            warnings.warn(note, stacklevel=2)
        self.simulator: Stage = simulator
        self.sensor = next((stage for stage in later if isinstance(stage, Sensor)), None)
        self._prepared: dict[tuple[tuple[int, ...], torch.device], Any] = {}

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
        at_once = _VALUES_AT_ONCE_ON_GPU if images.is_cuda else _VALUES_AT_ONCE
        step = max(1, at_once // ((images.shape[1] + 1) * images[0, 0].numel()))
        parts = [
            self._render(*part, generator)
            for part in zip(images.split(step), strengths.split(step), strict=True)
        ]
        rendered, shift_px = (torch.cat(each) for each in zip(*parts, strict=True))
        return Batch(rendered, shift_px, strengths)

    def renderer(self, shape: tuple[int, int], device: torch.device) -> Renderer:
        """The function of images, white noise and strengths for one frame size and device."""
        kind = BatchedP2S if isinstance(self.simulator, P2S) else BatchedGeometric
        return self._once(kind, self.simulator, shape, device)

    def _render(
        self, images: Tensor, strengths: Tensor, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        device, source, is_rounded = images.device, images.float(), images.dtype == torch.uint8
        renderer = self.renderer((images.shape[2], images.shape[3]), device)
        shape = (len(images), *renderer.noise_shape)
        noise = torch.randn(shape, generator=generator, device=device, dtype=torch.float32)
        render = full_precision(device)(renderer)
        if source.requires_grad and torch.is_grad_enabled():
            # The backward pass renders each part again, rather than keep a weight for each kernel.
            rendered, shift_px = checkpoint(
                render, source, noise, strengths, use_reentrant=False, preserve_rng_state=False
            )
        else:
            rendered, shift_px = render(source, noise, strengths)
        if self.sensor is not None:
            sensor = self._once(BatchedSensor, self.sensor, tuple(images.shape[1:]), device)
            with full_precision(device):
                rendered = sensor(source, rendered, is_rounded, generator)
        if is_rounded:
            rendered = rendered.round().clamp(0, 255)
        return rendered.to(images.dtype), shift_px

    def _once(
        self, kind: Callable[..., Any], stage: Stage, shape: tuple[int, ...], device: torch.device
    ) -> Any:
        if (shape, device) not in self._prepared:
            if len(self._prepared) >= 16:
                del self._prepared[next(iter(self._prepared))]
            # Constants made during validation must still serve a later backward pass.
            with torch.inference_mode(False):
                self._prepared[shape, device] = kind(stage, shape, device)
        return self._prepared[shape, device]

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
        if not ((strength >= 0) & (strength <= most)).all():
            raise TurbgenError(
                f"Strengths must be from 0 to {most:.4g}. For stronger P2S turbulence, build the "
                "module from simulator.with_strength(the highest)."
            )
        return strength.to(device, non_blocking=True).expand(count)
