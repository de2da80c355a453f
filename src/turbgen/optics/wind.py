"""Frozen flow: the wind carries every layer of air across the path, unchanged.

A field is a sum of waves, each driven by one white-noise sample (see ``fields``). The wind turns
a wave's phase at a steady rate, which depends on the layer that made it. So each wave is given a
few layers, drawn by their share of it. The noise is then white at any one time, has the path's
correlation between times, and can be evaluated at any time without the frames before it.

Distances that the air travels are in pupil diameters, and rates are in turns for each of them.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.field_layout import Layout
from turbgen.optics.layers import LayerTable, layer_table
from turbgen.optics.modes import MODES, ORDER_INDEX, angular

# The fewer waves a band has, the more layers each needs, or a clip would sway to a few beats.
_NODE_LAYERS = 4
_SLOW_LAYERS = 12
_OFFSET_LAYERS = 1024


@compiled
def _turn(start: NDArray, rates: NDArray, travel: float, out: NDArray) -> None:
    # Series for the half angle, good to 1e-7: they vectorise, and agree on every machine.
    for wave in range(len(rates)):
        turns = -rates[wave] * travel
        x = math.pi * (turns - np.rint(turns))
        y = x * x
        s = x * (1 - y * (1 / 6) * (1 - y * (1 / 20) * _series(y, 1 / 42, 1 / 72, 1 / 110)))
        c = 1 - y * 0.5 * (
            1 - y * (1 / 12) * (1 - y * (1 / 30) * _series(y, 1 / 56, 1 / 90, 1 / 132))
        )
        cosine, sine = c * c - s * s, 2 * s * c
        real, imaginary = start[2 * wave], start[2 * wave + 1]
        out[2 * wave] = real * cosine - imaginary * sine
        out[2 * wave + 1] = real * sine + imaginary * cosine


@compiled
def _series(y: float, a: float, b: float, c: float) -> float:
    return 1 - y * a * (1 - y * b * (1 - y * c))


@compiled
def _mix(turned: NDArray, weights: NDArray, index: NDArray, noise: NDArray) -> None:
    waves, layers, parts = weights.shape
    for wave in range(waves):
        for part in range(parts):
            real = imaginary = 0.0
            for layer in range(layers):
                weight, each = np.float64(weights[wave, layer, part]), turned[wave * layers + layer]
                real += weight * each.real
                imaginary += weight * each.imag
            noise[index[wave, part]] = complex(real, imaginary)


@dataclass(frozen=True)
class Turning:
    """Complex normal samples, as pairs of floats, each of which turns at its own rate."""

    start: NDArray[np.float32]
    rates: NDArray[np.float64]

    @classmethod
    def drawn(cls, rates: NDArray, smear: float, rng: np.random.Generator) -> "Turning":
        start = rng.standard_normal((rates.size, 2), np.float32)
        if smear:
            # The mean over an exposure of a steady turn.
            start *= np.sinc(rates.reshape(-1, 1) * smear)
        return cls(start.ravel(), rates.ravel())

    def write(self, travel: float, out: NDArray[np.complex64]) -> NDArray[np.complex64]:
        _turn(self.start, self.rates, travel, out.view(np.float32))
        return out


@dataclass(frozen=True)
class LayeredNoise:
    """The noise at ``index``, (waves, parts), as sums over layers: (waves, layers, parts)."""

    index: NDArray
    weights: NDArray[np.float32]
    layers: Turning


@dataclass(frozen=True)
class MovingAir:
    """The noise that a :class:`FieldSampler` needs, all through one clip."""

    noise_size: int
    tilt: Turning
    bands: tuple[LayeredNoise, ...]

    def noise(self, travel: float) -> NDArray[np.complex64]:
        noise = np.empty(self.noise_size, np.complex64)
        self.tilt.write(travel, noise[: len(self.tilt.rates)])
        for band in self.bands:
            turned = band.layers.write(travel, np.empty(len(band.layers.rates), np.complex64))
            _mix(turned, band.weights, band.index, noise)
        # Odd orders are a quarter turn out of step with even ones.
        noise[-len(MODES) :][ORDER_INDEX % 2 == 0] *= 1j
        return noise


def heading(direction_deg: float) -> NDArray:
    """A unit (row, column) vector: 0° is to the right of the frame, and 90° is up."""
    angle = math.radians(direction_deg)
    return np.array([-math.sin(angle), math.cos(angle)])


@lru_cache(maxsize=2)
def moving_air(layout: Layout, direction_deg: float, seed: int) -> MovingAir:
    geometry, rng = layout.geometry, np.random.default_rng(seed)
    table, wind = layer_table(geometry.profile, geometry.outer_scale), heading(direction_deg)

    def waves(rows: NDArray, columns: NDArray, layers: int) -> tuple[NDArray, NDArray]:
        """Frequencies, and their cosines with the wind, from anywhere in each wave's cell.

        At the cells' centres, waves across the wind would stand still, and the rest would bring
        the same air round again.
        """
        cells = (rows.shape[1], columns.shape[1], layers)
        down = rows[0, :, None, None] + rows[1, :, None, None] * rng.uniform(-0.5, 0.5, cells)
        right = columns[0, :, None] + columns[1, :, None] * rng.uniform(-0.5, 0.5, cells)
        length = np.sqrt(down**2 + right**2)
        cosine = (down * wind[0] + right * wind[1]) / length
        return length.reshape(-1, layers) / geometry.apertures_per_px, cosine.reshape(-1, layers)

    frequency, cosine = waves(*layout.tilt_cells, 1)
    tilt = Turning.drawn(table.draw_for_tilt(frequency, rng) * cosine, geometry.smear, rng)
    bands = []
    for cells, places, layers in (
        (layout.node_cells, layout.node_noise(), _NODE_LAYERS),
        (layout.slow_cells, layout.slow_noise(), _SLOW_LAYERS),
    ):
        frequency, cosine = waves(*cells, layers)
        rates, weights = table.draw(frequency, rng)
        index = places.reshape(len(places), -1).T
        bands.append(_layered(index, weights, rates * cosine, geometry.smear, rng))
    bands.append(_offset(layout, table, wind, geometry.smear, rng))
    return MovingAir(layout.noise_size, tilt, tuple(bands))


def _offset(
    layout: Layout, table: LayerTable, wind: NDArray, smear: float, rng: np.random.Generator
) -> LayeredNoise:
    """What moves the frame as a whole: waves of every direction that are far wider than it."""
    rates, orders = table.draw_below(layout.offset_frequency, _OFFSET_LAYERS, rng)
    angle = rng.uniform(0, 2 * np.pi, _OFFSET_LAYERS)
    modes = angular(angle) * orders.T[ORDER_INDEX] * (-1.0) ** ((ORDER_INDEX[:, None] + 1) // 2)
    rates *= np.sin(angle) * wind[0] + np.cos(angle) * wind[1]
    index = np.arange(layout.noise_size - len(MODES), layout.noise_size)
    weights = np.linalg.solve(layout.offset_root, modes).T[None]
    return _layered(index[None], weights, rates, smear, rng)


def _layered(
    index: NDArray, weights: NDArray, rates: NDArray, smear: float, rng: np.random.Generator
) -> LayeredNoise:
    weights = np.ascontiguousarray(weights / math.sqrt(weights.shape[1]), np.float32)
    return LayeredNoise(np.ascontiguousarray(index), weights, Turning.drawn(rates, smear, rng))
