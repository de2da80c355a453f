"""Fit P2S's basis and network. The only part of the simulators that needs torch."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from numpy.typing import NDArray

from turbgen.optics.modes import TILTS, zernike
from turbgen.simulators.p2s_model import PSF_SIZE, Network, P2SModel, training_pairs

_PUPIL_POINTS = 96
_SQUARES = 256
_BATCH = 256
_LEARNING_RATE = 4e-3
_BASIS_SAMPLES = 20_000
# PSF weights are small; the network learns them at a size near 1.
_OUTPUT_SCALE = 30.0


def fit_p2s(
    *,
    d_over_r0: float,
    components: int,
    samples: int,
    steps: int,
    seed: int,
    progress: Callable[[range], Iterable[int]] = iter,
) -> P2SModel:
    """Fit to exact PSFs with D/r0 uniform from 0 to ``d_over_r0``, minimising relative L2 error."""
    rng = np.random.default_rng(seed)
    coefficients, psfs = training_pairs(rng.uniform(0, d_over_r0, samples), rng)
    psfs = psfs.reshape(samples, -1)
    norms = np.linalg.norm(psfs, axis=1)
    unit = (psfs[:_BASIS_SAMPLES] / norms[:_BASIS_SAMPLES, None]).astype(np.float64)
    basis = np.linalg.eigh(unit.T @ unit)[1].T[::-1][:components].astype(np.float32)

    inputs, targets, sizes = (
        torch.tensor(array, dtype=torch.float32)
        for array in (coefficients, psfs @ basis.T * _OUTPUT_SCALE, norms * _OUTPUT_SCALE)
    )
    layers = [
        torch.tensor(array, dtype=torch.float32, requires_grad=True)
        for array in (
            _pupil_layer(),
            _random_layer(2 * _PUPIL_POINTS, _SQUARES, rng),
            _random_layer(_SQUARES, components, rng),
        )
    ]
    network = Network(*layers)
    optimiser = torch.optim.Adam(layers, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.1)
    for _ in progress(range(steps)):
        batch = torch.from_numpy(rng.integers(samples, size=_BATCH))
        miss = network(inputs[batch], torch.sin) - targets[batch]
        optimiser.zero_grad()
        (miss.norm(dim=1) / sizes[batch]).mean().backward()
        optimiser.step()
        schedule.step()

    phase, field, output = (layer.detach().numpy() for layer in layers)
    fitted = Network(phase, field, output / _OUTPUT_SCALE)
    return P2SModel(fitted, basis.reshape(-1, PSF_SIZE, PSF_SIZE), d_over_r0)


def _pupil_layer() -> NDArray:
    """Starts the sines as the cosine and sine of the phase at points spread over the pupil."""
    point = np.arange(_PUPIL_POINTS)
    rho, theta = np.sqrt((point + 0.5) / _PUPIL_POINTS), point * math.pi * (3 - math.sqrt(5))
    modes = zernike(rho * np.sin(theta), rho * np.cos(theta))[TILTS:]
    return np.vstack([np.tile(modes, 2), np.repeat([math.pi / 2, 0], _PUPIL_POINTS)])


def _random_layer(inputs: int, outputs: int, rng: np.random.Generator) -> NDArray:
    return rng.uniform(-1, 1, (inputs + 1, outputs)) / math.sqrt(inputs)
