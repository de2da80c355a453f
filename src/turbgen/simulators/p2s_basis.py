"""The part of a P2S model that given optics need."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.fields import Geometry, sample_coefficients
from turbgen.optics.psf import PSF_TOLERANCE, Window, window_for
from turbgen.simulators.p2s_model import Network, layer, model_from_bytes

# What pruning the window, and pruning the network, may each add to a PSF's error.
PRUNING_TOLERANCE = PSF_TOLERANCE / 3
# Units are kept in runs that fill vector registers.
_UNITS_AT_ONCE = 8


@dataclass(frozen=True)
class RankedBasis:
    """A PSF is ``mean + network(a) @ basis``."""

    window: Window
    network: Network
    mean: NDArray
    basis: NDArray

    def __call__(self, coefficients: NDArray) -> NDArray:
        taps = self.network(coefficients) @ self.basis
        taps += self.mean
        return taps


@lru_cache(maxsize=32)
def ranked_basis(
    file: bytes, geometry: Geometry, strength: float, diffraction_px: float
) -> RankedBasis:
    model = model_from_bytes(file)
    coefficients = sample_coefficients(geometry, strength, 1024)
    window = window_for(model.psfs(coefficients[::8]), diffraction_px)
    kernels = window(model.basis)
    weights = model.network(coefficients)
    centre = weights.mean(axis=0)
    mean = centre @ kernels

    # Principal components of these optics' own PSFs. Only the subspace that they span reaches the
    # pixels, so their signs, which vary with LAPACK, do not matter.
    orthonormal, mixing = np.linalg.qr(kernels.T)
    _, spread, directions = np.linalg.svd((weights - centre) @ mixing.T, full_matrices=False)
    left_out = np.cumsum(spread[::-1] ** 2)[::-1] / len(weights)
    kept = directions[: max(1, int(np.sum(left_out > PSF_TOLERANCE**2 * (mean @ mean))))]
    output = model.network.output.copy()
    output[-1] -= centre
    network = replace(model.network, output=output @ mixing.T @ kept.T)
    return RankedBasis(window, network, mean, kept @ orthonormal.T)


def pruned(whole: RankedBasis, coefficients: NDArray) -> RankedBasis:
    """In single precision, without the taps and units that such coefficients hardly need."""
    taps = whole(coefficients)
    allowed = PRUNING_TOLERANCE**2 * np.sum(taps.mean(axis=0) ** 2)
    window = whole.window.narrowed(taps.var(axis=0), allowed)
    kept = whole.window.taps_in(window)
    network = _pruned_network(whole.network, coefficients, allowed)
    mean, basis = (
        np.ascontiguousarray(each[..., kept], "f4") for each in (whole.mean, whole.basis)
    )
    return RankedBasis(window, _single(network), mean, basis)


def _single(network: Network) -> Network:
    return Network(*(np.ascontiguousarray(each, "f4") for each in astuple(network)))


def _pruned_network(network: Network, coefficients: NDArray, allowed: float) -> Network:
    """The basis is orthonormal, so an error in the network's output is as large in the PSF."""
    wanted, single = network(coefficients), coefficients.astype("f4")

    def error(trial: Network) -> float:
        return float(np.sum((_single(trial)(single) - wanted) ** 2)) / len(wanted)

    sines = np.sin(layer(coefficients, network.phase))
    few_sines = _fewest_units(
        sines,
        layer(sines, network.field),
        lambda kept, field: Network(network.phase[:, kept], field, network.output),
        lambda trial: error(trial) <= allowed / 2,
    )
    squares = layer(np.sin(layer(coefficients, few_sines.phase)), few_sines.field) ** 2
    return _fewest_units(
        squares,
        wanted,
        lambda kept, output: Network(few_sines.phase, few_sines.field[:, kept], output),
        lambda trial: error(trial) <= allowed,
    )


def _fewest_units(
    units: NDArray,
    wanted: NDArray,
    build: Callable[[list[int], NDArray], Network],
    is_close: Callable[[Network], bool],
) -> Network:
    """Takes the most useful of a layer's ``units`` first, and fits the next layer to them anew."""
    centred = units - units.mean(axis=0)
    gram, products = centred.T @ centred, centred.T @ wanted
    # A little damping keeps the weights small enough for single precision.
    gram += (1e-9 * gram.diagonal().mean() + 1e-20) * np.eye(len(gram))
    order = _by_usefulness(gram, products)

    def with_first(count: int) -> Network:
        kept = order[:count]
        weights = np.linalg.solve(gram[np.ix_(kept, kept)], products[kept])
        bias = wanted.mean(axis=0) - units.mean(axis=0)[kept] @ weights
        return build(kept, np.vstack([weights, bias]))

    counts = range(_UNITS_AT_ONCE, len(order), _UNITS_AT_ONCE)
    failing = bisect_left(counts, True, key=lambda count: is_close(with_first(count)))
    return with_first((failing + 1) * _UNITS_AT_ONCE)


def _by_usefulness(gram: NDArray, products: NDArray) -> list[int]:
    """Forward selection: each unit is the one that explains most of what the earlier ones leave."""
    left, own, factors = products.copy(), gram.diagonal().copy(), np.zeros_like(gram)
    order: list[int] = []
    for step in range(len(gram)):
        gains = np.einsum("ij,ij->i", left, left) / np.maximum(own, 1e-300)
        gains[order] = -1
        order.append(best := int(gains.argmax()))
        column = gram[best] - factors[:step, best] @ factors[:step]
        factors[step] = column / np.sqrt(column[best])
        left -= np.outer(column / column[best], left[best])
        own -= factors[step] ** 2
    return order
