"""The mean optical transfer function, split into what the grids resolve and what they do not.

Frequencies ``nu`` are in units of the cut-off, D/λ.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.fields import Array, Geometry
from turbgen.optics.modes import TILTS, zernike
from turbgen.optics.spectrum import PHASE_STRUCTURE, phase_structure

_STEPS = 256
# Crowded towards zero, where strong turbulence puts all of the OTF.
NU = np.linspace(0, 1, _STEPS + 1) ** 2


def diffraction_otf(nu: NDArray) -> NDArray:
    return 2 / np.pi * (np.arccos(nu) - nu * np.sqrt(1 - nu**2))


DIFFRACTION_OTF = diffraction_otf(NU)
# A source that has the camera's diffraction is split in two. The first OTF undoes diffraction where
# that takes a gain under 3, which gives the scene. The second keeps the rest: the finest detail.
_SCENE_OTF = (1 + 0.2**4) * DIFFRACTION_OTF**3 / (DIFFRACTION_OTF**4 + 0.2**4)
SCENE_AND_REST_OTFS = (_SCENE_OTF, 1 - _SCENE_OTF * DIFFRACTION_OTF)


@dataclass(frozen=True)
class RadialLookUp:
    """Linear interpolation of tables over :data:`NU` onto an array of frequencies."""

    index: Array
    part: Array

    @classmethod
    def at(cls, rows_nu: NDArray, columns_nu: NDArray) -> "RadialLookUp":
        position = np.sqrt(np.sqrt(rows_nu[:, None] ** 2 + columns_nu**2)).clip(max=1) * _STEPS
        index = position.astype(np.int64).clip(max=_STEPS - 1)
        return cls(index, position - index)

    def __call__(self, table: Array) -> Array:
        rise = table[..., 1:] - table[..., :-1]
        return table[..., self.index] + self.part * rise[..., self.index]


def radial_filters(tables: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    """The first of ``tables``, and its product with each other one, over a frame's frequencies.

    ``rows`` and ``columns`` are (2, N): the frequencies along that axis, and a gain at each.
    It is :class:`RadialLookUp` in one pass, since a strength range needs new filters each frame.
    """
    width = columns.shape[1]
    out = np.empty((len(tables), rows.shape[1], width), tables.dtype)
    index, part = np.empty(width, np.uint32), np.empty(width, tables.dtype)
    _look_up(tables, tables[:, 1:] - tables[:, :-1], rows, columns, index, part, out)
    return out


@compiled
def _look_up(
    tables: NDArray,
    rises: NDArray,
    rows: NDArray,
    columns: NDArray,
    index: NDArray,
    part: NDArray,
    out: NDArray,
) -> None:
    width, real = columns.shape[1], tables.dtype.type
    for y in range(rows.shape[1]):
        squared, gain = rows[0, y] * rows[0, y], rows[1, y]
        for x in range(width):
            root = np.sqrt(np.sqrt(squared + columns[0, x] * columns[0, x]))
            position = min(root, real(1)) * real(_STEPS)
            whole = min(np.floor(position), real(_STEPS - 1))
            index[x], part[x] = np.int32(whole), position - whole
        for number in range(len(tables)):
            line, table, rise = out[number, y], tables[number], rises[number]
            for x in range(width):
                line[x] = table[index[x]] + part[x] * rise[index[x]]
            if number:
                for x in range(width):
                    line[x] *= out[0, y, x]
            else:
                for x in range(width):
                    line[x] *= gain * columns[1, x]


@dataclass(frozen=True)
class MeanTransfer:
    """Phase structure functions at D/r0 = 1, for each ``NU`` and point of the pupils' overlap."""

    _all_modes: NDArray
    _higher_modes: NDArray
    _weights: NDArray
    _share_of_kolmogorov: NDArray | float

    def psf_otf(self, d_over_r0: float, diffraction: bool = True) -> NDArray:
        """Mean OTF of the resolved, tilt-free PSFs."""
        air = np.exp(self._log_mean(self._higher_modes, d_over_r0))
        return DIFFRACTION_OTF * air if diffraction else air

    def unresolved_otf(self, d_over_r0: float) -> NDArray:
        """The blur of all phase that the grids leave out, the modes past 36 included."""
        whole = -0.5 * PHASE_STRUCTURE * (d_over_r0 * NU) ** (5 / 3) * self._share_of_kolmogorov
        return np.exp(whole - self._log_mean(self._all_modes, d_over_r0))

    def _log_mean(self, structure: NDArray, d_over_r0: float) -> NDArray:
        exponent = -0.5 * d_over_r0 ** (5 / 3) * structure
        peak = exponent.max(axis=1)
        return peak + np.log((self._weights * np.exp(exponent - peak[:, None])).sum(axis=1))


@lru_cache(maxsize=8)
def mean_transfer(geometry: Geometry) -> MeanTransfer:
    # Gauss points in one quarter of the lens in which two pupils, 2 nu radii apart, overlap.
    points, weights = np.polynomial.legendre.leggauss(16)
    points, weights = points[8:], weights[8:]
    nu = NU.clip(max=1 - 1e-6)[:, None, None]
    row = np.sqrt(1 - nu**2) * points[:, None]
    half_width = np.sqrt(1 - row**2) - nu
    row, column = np.broadcast_arrays(row, half_width * points)
    share = (half_width * weights[:, None] * weights).reshape(len(NU), -1)
    step = (zernike(row, column + nu) - zernike(row, column - nu)).reshape(-1, *share.shape)
    covariance = geometry.resolved_covariance()

    def structure(first: int) -> NDArray:
        return (np.tensordot(covariance[first:, first:], step[first:], 1) * step[first:]).sum(0)

    weights = share / share.sum(axis=1, keepdims=True)
    bounded: NDArray | float = 1.0
    if geometry.outer_scale < math.inf:
        bounded = phase_structure(geometry.profile, geometry.outer_scale, NU)
        bounded /= PHASE_STRUCTURE * NU.clip(1e-9) ** (5 / 3)
    return MeanTransfer(structure(0), structure(TILTS), weights, bounded)


def gaussian_width_px(otf: NDArray, diffraction_px: float) -> float:
    """σ of the Gaussian whose OTF falls to one half at the same frequency.

    If ``otf`` stays above one half, they are matched at the cut-off instead.
    """
    if otf.min() >= 0.5:
        return float(np.sqrt(abs(np.log(otf[-1])) / 2) / np.pi * diffraction_px)
    past = int(np.argmax(otf < 0.5))
    half_nu = np.interp(0.5, otf[[past, past - 1]], NU[[past, past - 1]])
    return float(np.sqrt(np.log(2) / 2) / np.pi * diffraction_px / half_nu)
