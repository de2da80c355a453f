"""Lays out the waves of ``fields`` for one frame size, and gives each its share of the spectrum."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Generic, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from turbgen.optics.convolve import fft_size, pieces
from turbgen.optics.fields import PIECE, Band, FieldSampler, Geometry, Waves
from turbgen.optics.modes import (
    HIGHER_MODES,
    MODES,
    ORDER_INDEX,
    ORDERS,
    TILTS,
    angular,
    covariance_root,
    mode_covariance,
)
from turbgen.optics.noise import white_noise

# Tilt leaves here as (row, column), which is Noll's (3, 2).
_TILT_MODES = np.array([1, 0])
_HIGHER_MODES = np.arange(TILTS, len(MODES))
# What a process keeps of its tables. Those of a frame that needs more are made anew each time.
_KEPT_BYTES = 160 << 20

T = TypeVar("T")


@dataclass(frozen=True)
class OnDemand(Generic[T]):
    make: Callable[[slice], T]
    runs: list[slice]

    def __iter__(self) -> Iterator[T]:
        return map(self.make, self.runs)


class Layout:
    """Cells are (2, N): their centres and widths along one axis, in cycles per pixel.

    Unless ``exact``, the tables are in single precision, and a long frame is padded less.
    """

    def __init__(self, geometry: Geometry, shape: tuple[int, int], exact: bool) -> None:
        self.geometry, self.shape, grid = geometry, shape, geometry.grid_px
        self._exact = exact
        self._real, self._complex = ("f8", "c16") if exact else ("f4", "c8")
        least_px = max(4 * grid, 128)
        span_px = max(*shape, least_px)
        # The slow band takes what is longer than a tenth of this.
        scale_px = span_px if exact else min(span_px, max(1.25 * math.prod(shape) ** 0.5, least_px))
        self._pad_px = pad_px = scale_px / 10
        self._nodes = geometry.node_shape(shape)
        cells = [
            fft_size(max(count, math.ceil(max(size + pad_px, 4 * pad_px) / grid)))
            for size, count in zip(shape, self._nodes, strict=True)
        ]
        self.padded = (cells[0] * grid, cells[1] * grid)
        self.tilt_cells = rows, columns = _lattice(self.padded)

        # The node grid's frequencies are a corner of that lattice, and share tilt's noise there.
        self._node_rows = np.rint(np.fft.fftfreq(cells[0]) * cells[0]).astype(np.int64) % len(
            rows.T
        )
        self.node_cells = rows[:, self._node_rows], columns[:, : cells[1] // 2 + 1]

        down, across = (
            _slow_cells(span_px, max(size, scale_px), highest=1.6 / pad_px) for size in shape
        )
        self.slow_cells = np.hstack([down, down[:, 1:] * [[-1], [1]]]), across
        self._tilt_count, self._node_count, self._slow_count = (
            len(rows.T) * len(columns.T)
            for rows, columns in (self.tilt_cells, self.node_cells, self.slow_cells)
        )
        self._fast_size = self._tilt_count + (ORDERS - 1) * self._node_count
        self.noise_size = self._fast_size + ORDERS * self._slow_count + len(MODES)
        # The cell around zero is a square; the offset takes the disc of the same area.
        self.offset_frequency = float(across[1, 0]) / math.sqrt(math.pi) / geometry.apertures_per_px
        below = geometry.spectrum.below(self.offset_frequency)
        self.offset_root = covariance_root(mode_covariance(below))

    @property
    def table_bytes(self) -> int:
        for_node = ORDERS * (ORDERS + 2) + 2 * HIGHER_MODES
        return np.dtype(self._real).itemsize * (4 * self._tilt_count + for_node * self._node_count)

    def node_noise(self, run: slice = slice(None)) -> NDArray:
        """Which noise drives each order of some columns of node cells: (7, rows, columns)."""
        columns = np.arange(len(self.node_cells[1].T))
        shared = self._node_rows[:, None] * len(self.tilt_cells[1].T) + columns[run]
        rows = np.arange((ORDERS - 1) * len(self._node_rows)).reshape(ORDERS - 1, -1, 1)
        return np.concatenate([shared[None], self._tilt_count + rows * len(columns) + columns[run]])

    def slow_noise(self) -> NDArray:
        places = np.arange(self._fast_size, self.noise_size - len(MODES))
        return places.reshape(ORDERS, len(self.slow_cells[0].T), -1)

    def still_noise(self, rng: np.random.Generator) -> NDArray[np.complex64]:
        if self._exact:
            return rng.standard_normal(2 * self.noise_size, np.float32).view(np.complex64)
        # Where many waves add up, each may lack a normal's far tails. Slow tilt has only a few.
        noise = white_noise((self.noise_size, 2), rng)
        slow_tilt = noise[self._fast_size :][: self._slow_count]
        for few in (slow_tilt, noise[-len(MODES) :]):
            rng.standard_normal(dtype=np.float32, out=few)
        return noise.view(np.complex64).ravel()

    @cached_property
    def sampler(self) -> FieldSampler:
        def tables(
            make: Callable[[slice], T], cells: tuple[NDArray, ...], modes: int
        ) -> Iterable[T]:
            each = OnDemand(make, pieces(len(cells[1].T), modes * len(cells[0].T), PIECE))
            return tuple(each) if self.table_bytes < _KEPT_BYTES else each

        return FieldSampler(
            noise_size=self.noise_size,
            padded=self.padded,
            grid_px=self.geometry.grid_px,
            fast_tilt=tables(self._fast_tilt, self.tilt_cells, TILTS),
            fast_modes=tables(self._fast_modes, self.node_cells, HIGHER_MODES),
            slow_tilt=self._waves(_TILT_MODES, self.shape, 1),
            slow_modes=self._waves(_HIGHER_MODES, self._nodes, self.geometry.grid_px),
        )

    def _fast_tilt(self, run: slice) -> NDArray:
        root, direction = self._gains(self.tilt_cells, run, _TILT_MODES, slow=False)
        return (root[0] * direction).astype(self._complex, copy=False)

    def _fast_modes(self, run: slice) -> Band:
        gains = self._gains(self.node_cells, run, _HIGHER_MODES, slow=False)
        return self._band(self.node_noise(run), _HIGHER_MODES, *gains)

    def _waves(self, modes: NDArray, points: tuple[int, int], step_px: int) -> Waves:
        rows, columns = self.slow_cells
        down = np.exp(2j * np.pi * step_px * np.outer(np.arange(points[0]), rows[0]))
        across = np.exp(-2j * np.pi * step_px * np.outer(np.arange(points[1]), columns[0]))
        gains = self._gains(self.slow_cells, slice(None), modes, slow=True)
        return Waves(
            self._band(self.slow_noise()[: len(gains[0])], modes, *gains),
            self.offset_root[modes].astype(self._real),
            down.astype(self._complex),
            np.ascontiguousarray(across.view(np.float64).T, self._real),
        )

    def _band(self, index: NDArray, modes: NDArray, root: NDArray, direction: NDArray) -> Band:
        root, direction = np.ascontiguousarray(root, self._real), direction.astype(self._complex)
        return Band(index, root, ORDER_INDEX[modes], direction)

    def _gains(
        self, cells: tuple[NDArray, NDArray], run: slice, modes: NDArray, slow: bool
    ) -> tuple[NDArray, NDArray]:
        """A :class:`Band`'s root and direction, for a run of the cells' columns."""
        (rows, heights), (columns, widths) = cells[0], cells[1][:, run]
        frequency = np.sqrt(rows[:, None] ** 2 + columns**2)
        is_offset = frequency == 0
        frequency[is_offset] = 1.0
        share = np.exp(-np.square(np.square(frequency * self._pad_px)))
        if slow:
            share *= np.outer(heights, np.where(columns > 0, 2, 1) * widths)
        else:
            # An inverse real FFT doubles every column but the first and, if any, the Nyquist.
            area = np.where((columns == 0) | (columns > 0.5 - 1e-9), 1.0, 0.5)
            share = area / math.prod(self.padded) * (1 - share)
        share[is_offset] = 0.0
        if is_tilt := modes is _TILT_MODES:
            direction = np.stack(np.broadcast_arrays(rows[:, None], columns)) * (2**0.5 / frequency)
        else:
            direction = angular(np.arctan2(rows[:, None], columns))[modes]
            share *= frequency * self.geometry.grid_px < 0.5 - 1e-9
        scale = 1 / self.geometry.apertures_per_px
        root = self.geometry.spectrum.root(frequency * scale, 1 if is_tilt else ORDERS)
        turn = np.array([1, 1j, -1, -1j])[(ORDER_INDEX[modes] + 1) % 4]
        return root.transpose(2, 3, 0, 1) * (np.sqrt(share) * scale), turn[
            :, None, None
        ] * direction


def _kept_bytes(layout: Layout) -> int:
    # Small frames count as 2 MB, for their slow waves.
    return min(max(layout.table_bytes, 2 << 20), _KEPT_BYTES)


@cached(LRUCache(_KEPT_BYTES, _kept_bytes), lock=Lock())
def field_layout(geometry: Geometry, shape: tuple[int, int], exact: bool) -> Layout:
    return Layout(geometry, shape, exact)


def common_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """Rounded up to one of eight sizes in each octave, so that frames share their tables."""
    rows, columns = (size + -size % max(1 << size.bit_length() >> 4, 16) for size in shape)
    return rows, columns


def _lattice(padded: tuple[int, int]) -> tuple[NDArray, NDArray]:
    rows, columns = np.fft.fftfreq(padded[0]), np.fft.rfftfreq(padded[1])
    return np.stack([rows, 0 * rows + 1 / padded[0]]), np.stack(
        [columns, 0 * columns + 1 / padded[1]]
    )


def _slow_cells(span_px: int, side_px: float, highest: float) -> NDArray:
    """From zero upwards. They widen until a frame with that side could tell."""
    edges = [1 / (24 * span_px)]
    while edges[-1] < highest:
        edges.append(edges[-1] + min(0.4 * edges[-1], 1 / (1.5 * side_px)))
    low, high = np.array(edges[:-1]), np.array(edges[1:])
    return np.stack([np.append(0, (low + high) / 2), np.append(2 * edges[0], high - low)])
