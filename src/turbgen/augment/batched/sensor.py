"""The sensor on tensors. Masks stand for the choices that :mod:`turbgen.optics.noise` makes."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from turbgen.augment.batched.blur import BatchedBlur
from turbgen.augment.batched.tensors import on_device
from turbgen.optics import noise
from turbgen.optics import noise_bounds as bounds
from turbgen.simulators.sensor import SHARPEN_SIGMA_PX, Sensor


class BatchedSensor:
    def __init__(self, sensor: Sensor, shape: tuple[int, int, int], device: torch.device) -> None:
        """``shape`` is one image's: (C, H, W)."""
        move = partial(on_device, device=device)
        channels, height, width = shape
        self._sensor, self._soften = sensor, BatchedBlur(SHARPEN_SIGMA_PX, shape[1:], device)
        self._measurable = min(height, width) >= noise.BLOCK
        self._mixing, self._cosines = move(noise.cosines(channels)), move(noise.COSINES)
        first = np.eye(channels)[0]
        self._take_grey, self._spread_grey = (
            move(np.diag(first)),
            move(np.tile(first, (channels, 1))),
        )
        self._unleak, self._taps_from_gains = move(noise.UNLEAK), move(noise.TAPS_FROM_GAINS)
        self._response, self._taps_from_response = (
            move(noise.RESPONSE),
            move(noise.TAPS_FROM_RESPONSE),
        )
        self._leak, self._spread = move(noise.LEAK), move(noise.SPREAD)
        self._copies, self._nearness = move(noise.COPIES), move(noise.NEARNESS)
        self._lowest_shares = move(noise.LOWEST_SHARES)
        self._above_lowest = move((np.add(*np.indices((noise.BLOCK,) * 2)) > 1).astype(float))
        self._waves = [
            move(np.cos(2 * np.pi * np.outer(frequencies, np.arange(noise.REACH + 1))))
            for frequencies in (np.fft.fftfreq(height), np.fft.rfftfreq(width))
        ]
        self._block_of = [
            move((np.arange(size) // noise.STRIDE).clip(max=(size + 1) // noise.STRIDE - 1))
            for size in (height, width)
        ]

    def __call__(
        self, source: Tensor, images: Tensor, is_rounded: bool, generator: torch.Generator | None
    ) -> Tensor:
        """Add noise to ``images``, which the atmosphere made of ``source``."""
        sensor, (count, _, height, width) = self._sensor, images.shape
        draw = partial(torch.randn, generator=generator, device=images.device, dtype=images.dtype)
        with torch.no_grad():
            added = self._temporal_noise(source, images, draw(images.shape), is_rounded)
        for rms, rows in ((sensor.fixed_pattern_grey, height), (sensor.column_grey, 1)):
            if rms:
                added += rms * draw((count, 1, rows, width))
        images = images + added
        if sensor.sharpen:
            images = images + sensor.sharpen * (images - self._soften(images))
        return images

    def _temporal_noise(
        self, source: Tensor, images: Tensor, white: Tensor, is_rounded: bool
    ) -> Tensor:
        is_grey = (source == source[:, :1]).flatten(1).all(1)[:, None, None]
        mixing = torch.where(is_grey, self._take_grey, self._mixing)
        rounding = noise.ROUNDING_VARIANCE if is_rounded else 0.0
        total = self._sensor.stated_grey(np.dtype("u1" if is_rounded else "f4"))
        if not self._measurable:
            added = white * math.sqrt(max((total or 0) ** 2 - rounding, 0))
        else:
            before, after = (_blocks(_mixed(mixing, each)) for each in (source, images))
            survey = _survey(before[:, 0])
            chosen = _flat_blocks(survey)
            had = self._spectrum(before, chosen)
            share = _share_of_noise(survey, had[:, 0], before[:, 0])[:, None, None, None]
            had, left = share * had, share * self._spectrum(after, chosen)
            if total is not None:
                variance = left.sum((2, 3), keepdim=True) / (noise.BLOCK**2 - 3)
                added = white * (total**2 - variance - rounding).clamp(min=0).sqrt()
            else:
                lost = _without_texture(
                    (had - left - rounding).clamp(min=0), had, rounding, survey[0]
                )
                by_level = self._gains(survey, chosen, _mixed(mixing[:, :1], images)[:, 0])
                by_place = _local_gains(survey, chosen)[
                    ..., self._block_of[0][:, None], self._block_of[1]
                ]
                whole, fine = by_place.minimum(by_level[:, None] * bounds.HEADROOM**0.5).split(1, 1)
                added = self._filtered(white, lost)
                finest = functional.pad(added, (1,) * 4, "replicate").diff(2, 2).diff(2, 3) / 16
                added = whole * added + (fine - whole) * finest
        return _mixed(torch.where(is_grey, self._spread_grey, self._mixing.T), added)

    def _spectrum(self, blocks: Tensor, chosen: Tensor) -> Tensor:
        blocks = (blocks - blocks[..., :1, :1]).flatten(2, 3)
        power = (self._cosines @ blocks @ self._cosines.T).square()
        weights = chosen / chosen.sum(1, keepdim=True).clamp(min=1)
        return (power * weights[:, None, :, None, None]).sum(2) * self._above_lowest

    def _filtered(self, white: Tensor, power: Tensor) -> Tensor:
        power[..., :2, :2] = self._lowest_shares * power[..., 1:2, 1:2]
        gains = (self._unleak @ power @ self._unleak.T).clamp(min=0).sqrt()
        taps = self._taps_from_gains @ gains @ self._taps_from_gains.T
        for _ in range(noise.CORRECTIONS):
            response = self._response @ taps @ self._response.T
            ratio = (power + 1e-30) / (self._leak @ response.square() @ self._leak.T + 1e-30)
            ratio = ratio.clamp(1 / noise.MOST_CORRECTION, noise.MOST_CORRECTION)
            wanted = response * (self._spread @ ratio @ self._spread.T).sqrt()
            taps = self._taps_from_response @ wanted @ self._taps_from_response.T
        energy = (taps.square() * self._copies).sum((2, 3), keepdim=True)
        scale = torch.where(energy > 0, power.mean((2, 3), keepdim=True) / energy, 0).sqrt()
        transfer = self._waves[0] @ (taps * scale * self._copies) @ self._waves[1].T
        return torch.fft.irfft2(torch.fft.rfft2(white) * transfer, white.shape[2:])

    def _gains(self, survey: list[Tensor], chosen: Tensor, plane: Tensor) -> Tensor:
        level, roughness, fineness, around = (each.flatten(1)[:, None] for each in survey)
        low, high = level.aminmax(dim=2, keepdim=True)
        span = torch.where(high > low, high - low, 1)
        bands = ((level - low) * (noise.BANDS / span)).long().clamp(max=noise.BANDS - 1)
        members = bands == torch.arange(noise.BANDS, device=plane.device)[:, None]
        members &= around.isfinite()
        flattest = _flattest(around, members, noise.FEWEST_BLOCKS // 2)
        usual_rough, usual_fine = (_middle(each, chosen[:, None]) for each in (roughness, fineness))
        ratio = _middle(fineness, flattest) / usual_fine
        measured = (members.sum(2, keepdim=True) >= noise.FEWEST_IN_BAND) & (usual_fine > 0)
        measured &= _middle(roughness, flattest) <= noise.TEXTURE * ratio * usual_rough
        gains = torch.where(measured, ratio.sqrt().clamp(max=noise.HIGHEST_GAIN), 0)
        table = (gains * self._nearness).sum(1) + noise.UNMEASURED
        table /= (measured * self._nearness).sum(1) + noise.UNMEASURED
        places = ((plane - low) * (noise.TABLE_SIZE / span)).long().clamp(0, noise.TABLE_SIZE - 1)
        return table.gather(1, places.flatten(1)).view_as(plane)


def _mixed(matrices: Tensor, images: Tensor) -> Tensor:
    return (matrices @ images.flatten(2)).unflatten(2, images.shape[2:])


def _blocks(images: Tensor) -> Tensor:
    return images.unfold(2, noise.BLOCK, noise.STRIDE).unfold(3, noise.BLOCK, noise.STRIDE)


def _survey(blocks: Tensor) -> list[Tensor]:
    """The fields of :class:`turbgen.optics.noise.NoiseSurvey`, each (B, rows, columns)."""
    across, down = blocks.diff(dim=4), blocks.diff(dim=3)
    level = blocks[..., :-1, :-1].mean((3, 4))
    roughness = (across[..., :-1, :].square() + down[..., :-1].square()).sum((3, 4))
    edged = functional.pad(level[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
    curvature = edged[:, :, 1:-1].diff(2, dim=1) + edged[:, 1:-1].diff(2, dim=2)
    busy = roughness + noise.CURVATURE_WEIGHT * curvature.square()
    around = _neighbours(busy) / _neighbours(torch.ones_like(busy)).clamp(min=1)
    constant = (roughness == 0).float()
    around = around.masked_fill(constant + _neighbours(constant) > 0, math.inf)
    return [level, roughness, across.diff(dim=3).square().sum((3, 4)), around]


def _neighbours(values: Tensor) -> Tensor:
    """The sum of the eight around each."""
    windows = functional.pad(values, (1, 1, 1, 1)).unfold(1, 3, 1).unfold(2, 3, 1).flatten(3)
    return windows[..., :4].sum(3) + windows[..., 5:].sum(3)


def _flat_blocks(survey: list[Tensor]) -> Tensor:
    _, roughness, _, around = (each.flatten(1) for each in survey)
    chosen = _flattest(around, around.isfinite(), noise.FEWEST_BLOCKS)
    return chosen & (roughness <= noise.OUTLIER * _middle(roughness, chosen))


def _share_of_noise(survey: list[Tensor], power: Tensor, blocks: Tensor) -> Tensor:
    varies = survey[1] > 0
    picture = varies.any(2, keepdim=True) & varies.any(1, keepdim=True)
    within = (picture & ~varies).sum((1, 2)) / picture.sum((1, 2)).clamp(min=1)
    overall = bounds.ramp((~varies).float().mean((1, 2)), bounds.PLAIN_FRAME)
    rms = (power.sum((1, 2)) / (noise.BLOCK**2 - 3)).sqrt()
    loud = bounds.ramp(rms / blocks.flatten(1).abs().amax(1).clamp(min=1e-30), bounds.LOUD)
    return 1 - bounds.ramp(within, bounds.PLAIN_PICTURE).maximum(overall) * loud


def _without_texture(lost: Tensor, had: Tensor, rounding: float, level: Tensor) -> Tensor:
    bands = (had[at].mean((2, 3), keepdim=True) for at in (bounds.MIDDLE, bounds.FINE))
    middle, fine = ((band - rounding).clamp(min=0) for band in bands)
    rise = (bounds.LEVEL_RISE * middle / fine.clamp(min=1e-30)).clamp(max=bounds.STEEPEST_RISE)
    span = (level.amax((1, 2)) - level.amin((1, 2)))[:, None, None, None]
    smoothed = (rise * middle).minimum((bounds.SMOOTH_SHARE * span).square())
    ceiling = (bounds.LEVEL_RISE * middle.maximum(fine)).maximum(smoothed)
    return lost.minimum((ceiling.square() / (lost + 1e-30)).maximum(middle))


def _local_gains(survey: list[Tensor], chosen: Tensor) -> Tensor:
    padded = functional.pad(torch.stack(survey[1:3], 1), (1,) * 4, "replicate")
    reach = bounds.REACH_BLOCKS
    highest = partial(functional.max_pool2d, kernel_size=2 * reach + 1, stride=1, padding=reach)
    floor = highest(-highest(-functional.avg_pool2d(padded, 3, 1)))
    weights = chosen / chosen.sum(1, keepdim=True).clamp(min=1)
    usual = (floor.flatten(2) * weights[:, None]).sum(2)[..., None, None]
    return torch.where(usual > 0, floor / usual, 0).sqrt() * (survey[1] > 0)[:, None]


def _flattest(around: Tensor, among: Tensor, fewest: int) -> Tensor:
    members = among.sum(-1, keepdim=True)
    count = (members * noise.FLAT_PERCENT // 100).clamp(min=fewest).minimum(members)
    return among & (around <= _ranked(around, among, count - 1))


def _middle(values: Tensor, among: Tensor) -> Tensor:
    return _ranked(values, among, among.sum(-1, keepdim=True) // 2)


def _ranked(values: Tensor, among: Tensor, rank: Tensor) -> Tensor:
    return torch.where(among, values, math.inf).sort(-1).values.gather(-1, rank.clamp(min=0))
