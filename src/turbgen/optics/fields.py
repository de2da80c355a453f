"""Draw correlated Zernike coefficients over a frame: tilt at every pixel, the rest on a grid.

The spectrum is split three ways, so that none of it is dropped and none wraps around:

- what is far slower than the frame becomes one offset;
- the slow band is a sum of waves at frequencies that crowd towards zero;
- the fast band is an FFT, on a grid padded by more than that band's correlation length.

What is faster than a field's grid is left out here, and returns as blur (see ``transfer``).
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.convolve import fft_size
from turbgen.optics.modes import (
    MODES,
    ORDER_INDEX,
    ORDERS,
    TILTS,
    angular,
    covariance_root,
    mode_covariance,
)
from turbgen.optics.spectrum import PathSpectrum, path_spectrum
from turbgen.optics.system import Profile

# A NumPy array, or a torch tensor once the batched path has moved it.
Array = Any

# Tilt leaves here as (row, column), which is Noll's (3, 2).
_TILT_MODES = np.array([1, 0])
_HIGHER_MODES = np.arange(TILTS, len(MODES))


@dataclass(frozen=True)
class Geometry:
    """All that the fields depend on. Strength only scales them, by (D/r0)^(5/6).

    ``outer_scale``, and ``smear``, the air's travel in an exposure, are in pupil diameters.
    """

    profile: Profile
    apertures_per_px: float
    grid_px: int
    outer_scale: float = math.inf
    smear: float = 0.0

    @property
    def spectrum(self) -> PathSpectrum:
        """Of one instant."""
        return path_spectrum(self.profile, self.outer_scale)

    def resolved_covariance(self) -> NDArray:
        """The (35, 35) covariance, at D/r0 = 1, that the grids carry."""
        spectrum = path_spectrum(self.profile, self.outer_scale, self.smear)
        orders = spectrum.below(0.5 / self.grid_px / self.apertures_per_px)
        to_square_edge = 0.5 / np.cos((np.arange(16) + 0.5) * np.pi / 64)
        orders[0, 0] = spectrum.below(to_square_edge / self.apertures_per_px)[:, 0, 0].mean()
        return mode_covariance(orders)

    def node_shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        """Nodes stand every ``grid_px`` from pixel 0 to beyond the last pixel."""
        return (shape[0] - 1) // self.grid_px + 2, (shape[1] - 1) // self.grid_px + 2


@dataclass(frozen=True)
class Band:
    """Turns complex white noise into the Fourier coefficients of several modes."""

    noise_index: Array  # (orders, rows, columns)
    root: Array  # (orders, orders, rows, columns)
    order_index: Array  # (modes,)
    direction: Array  # (modes, rows, columns)
    rows: Array  # (2, rows): the centres and widths of the cells, in cycles per pixel
    columns: Array  # (2, columns)

    def __call__(self, noise: Array) -> Array:
        white = noise[..., self.noise_index]
        radial = self.root[:, 0] * white[..., :1, :, :]
        for order in range(1, len(self.root)):
            radial += self.root[:, order] * white[..., order : order + 1, :, :]
        return radial[..., self.order_index, :, :] * self.direction


@dataclass(frozen=True)
class Waves:
    """The slow band and the offset of several modes, at the points of a grid."""

    band: Band
    offset_root: Array  # (modes, 35)
    down: Array  # (points, row frequencies), complex
    across: Array  # (2 × column frequencies, points): cosine and minus sine, interleaved

    def __call__(self, noise: Array) -> Array:
        coefficients = self.band(noise)
        offset = (self.offset_root * noise[..., None, -len(MODES) :].real).sum(-1)
        coefficients[..., 0, 0] = offset
        by_row = self.down @ coefficients
        return by_row.view(by_row.real.dtype) @ self.across


@dataclass(frozen=True)
class FieldSampler:
    """Fields at D/r0 = 1 for one frame size. Works on NumPy arrays and torch tensors alike."""

    noise_size: int
    padded: tuple[int, int]
    grid_px: int
    fast_tilt: Array
    fast_modes: Band
    slow_tilt: Waves
    slow_modes: Waves
    offset_frequency: float

    @property
    def tilt_cells(self) -> tuple[NDArray, NDArray]:
        """The rows and columns of ``fast_tilt``, as a :class:`Band` has them."""
        return _lattice(self.padded)

    def __call__(self, noise: Array, fft: Any) -> tuple[Array, Array]:
        """Tilt (..., 2, H, W), down then right, and modes 4-36 (..., 33, *nodes), in radians.

        ``noise`` is (..., noise_size) complex, with unit variance in each part.
        ``fft`` is ``scipy.fft`` or ``torch.fft``.
        """
        lattice = self.fast_tilt.shape[-2:]
        white = noise[..., : math.prod(lattice)].reshape(*noise.shape[:-1], 1, *lattice)
        tilt, modes = self.slow_tilt(noise), self.slow_modes(noise)
        for field, spectrum, width in (
            (tilt, self.fast_tilt * white, self.padded[1]),
            (modes, self.fast_modes(noise), self.padded[1] // self.grid_px),
        ):
            rows = fft.ifft(spectrum, None, -2, "forward")[..., : field.shape[-2], :]
            field += fft.irfft(rows, width, -1, "forward")[..., : field.shape[-1]]
        return tilt, modes


@lru_cache(maxsize=2)
def field_sampler(geometry: Geometry, shape: tuple[int, int]) -> FieldSampler:
    grid = geometry.grid_px
    nodes = geometry.node_shape(shape)
    span_px = max(*shape, 4 * grid, 128)
    pad_px = span_px / 10
    cells = [
        fft_size(max(count, math.ceil(max(size + pad_px, 4 * pad_px) / grid)))
        for size, count in zip(shape, nodes, strict=True)
    ]
    padded = (cells[0] * grid, cells[1] * grid)
    used = 0

    def fresh_noise(*dimensions: int) -> NDArray:
        nonlocal used
        used += math.prod(dimensions)
        return np.arange(used - math.prod(dimensions), used).reshape(dimensions)

    def slow_share(frequency: NDArray) -> NDArray:
        return np.exp(-np.square(np.square(frequency * pad_px)))

    def band(down: NDArray, across: NDArray, area: NDArray, index: NDArray, slow: bool) -> Band:
        rows, columns = down[0], across[0]
        tilt_only = len(index) == 1
        frequency = np.sqrt(rows[:, None] ** 2 + columns**2)
        frequency[0, 0] = 1.0
        share = area * (slow_share(frequency) if slow else 1 - slow_share(frequency))
        share[0, 0] = 0.0
        if tilt_only:
            modes = _TILT_MODES
            direction = np.stack(np.broadcast_arrays(rows[:, None], columns)) * (2**0.5 / frequency)
        else:
            modes = _HIGHER_MODES
            direction = angular(np.arctan2(rows[:, None], columns))[modes]
            share *= frequency * grid < 0.5 - 1e-9
        scale = 1 / geometry.apertures_per_px
        root = geometry.spectrum.root(frequency * scale, len(index))
        root = np.ascontiguousarray(root.transpose(2, 3, 0, 1)) * (np.sqrt(share) * scale)
        turn = np.array([1, 1j, -1, -1j])[(ORDER_INDEX[modes] + 1) % 4]
        return Band(index, root, ORDER_INDEX[modes], turn[:, None, None] * direction, down, across)

    # An inverse real FFT doubles every column but the first and, if there is one, the Nyquist.
    rows, columns = _lattice(padded)
    area = np.where((columns[0] == 0) | (columns[0] > 0.5 - 1e-9), 1.0, 0.5) / math.prod(padded)
    tilt_index = fresh_noise(1, rows.shape[1], columns.shape[1])
    tilt = band(rows, columns, area, tilt_index, slow=False)

    # The node grid's frequencies are a corner of the same lattice, and share tilt's noise there.
    kept_rows = np.rint(np.fft.fftfreq(cells[0]) * cells[0]).astype(np.int64)
    kept = cells[1] // 2 + 1
    index = np.concatenate(
        [tilt_index[:, kept_rows, :kept], fresh_noise(ORDERS - 1, cells[0], kept)]
    )
    fast_modes = band(rows[:, kept_rows], columns[:, :kept], area[:kept], index, slow=False)

    columns = np.stack(_slow_frequencies(span_px, highest=1.6 / pad_px))
    rows = np.hstack([columns, columns[:, 1:] * [[-1], [1]]])
    area = np.outer(rows[1], np.where(columns[0] > 0, 2, 1) * columns[1])
    index = fresh_noise(ORDERS, *area.shape)
    # The cell around zero is a square; the offset takes the disc of the same area.
    offset_frequency = float(columns[1, 0]) / math.sqrt(math.pi) / geometry.apertures_per_px
    offset = covariance_root(mode_covariance(geometry.spectrum.below(offset_frequency)))

    def waves(index: NDArray, modes: NDArray, points: tuple[int, int], step_px: int) -> Waves:
        down = np.exp(2j * np.pi * step_px * np.outer(np.arange(points[0]), rows[0]))
        across = np.exp(-2j * np.pi * step_px * np.outer(np.arange(points[1]), columns[0]))
        slow = band(rows, columns, area, index, slow=True)
        return Waves(slow, offset[modes], down, np.ascontiguousarray(across.view(np.float64).T))

    return FieldSampler(
        noise_size=used + len(MODES),
        padded=padded,
        grid_px=grid,
        fast_tilt=tilt.root[0] * tilt.direction,
        fast_modes=fast_modes,
        slow_tilt=waves(index[:1], _TILT_MODES, shape, 1),
        slow_modes=waves(index, _HIGHER_MODES, nodes, grid),
        offset_frequency=offset_frequency,
    )


def _lattice(padded: tuple[int, int]) -> tuple[NDArray, NDArray]:
    rows, columns = np.fft.fftfreq(padded[0]), np.fft.rfftfreq(padded[1])
    return np.stack([rows, 0 * rows + 1 / padded[0]]), np.stack(
        [columns, 0 * columns + 1 / padded[1]]
    )


def _slow_frequencies(span_px: int, highest: float) -> tuple[NDArray, NDArray]:
    """Centres and widths of cells from zero upwards, which widen until a frame could tell."""
    edges = [1 / (24 * span_px)]
    while edges[-1] < highest:
        edges.append(edges[-1] + min(0.4 * edges[-1], 1 / (1.5 * span_px)))
    low, high = np.array(edges[:-1]), np.array(edges[1:])
    return np.append(0, (low + high) / 2), np.append(2 * edges[0], high - low)
