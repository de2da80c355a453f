"""The fitted part of P2S: a basis of Nyquist PSFs, and a network that weighs it."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics.fields import Array
from turbgen.optics.modes import HIGHER_MODES, TILTS, covariance_root, mode_covariance
from turbgen.optics.psf import centre_crop, exact_psfs
from turbgen.optics.spectrum import path_spectrum

PSF_SIZE = 33
_MOST_BYTES = 256 << 20


@dataclass(frozen=True)
class Network:
    """Modes 4-36 to basis weights, through a layer of sines and a layer of squares.

    A PSF is the square of a linear function of the phase's sine and cosine, so these two
    activations fit it far better than general ones. Each layer's last row is its bias.
    """

    phase: Array
    field: Array
    output: Array

    def __call__(self, coefficients: Array, sin: Callable[[Array], Array] = np.sin) -> Array:
        field = layer(sin(layer(coefficients, self.phase)), self.field)
        return layer(field * field, self.output)


def layer(values: Array, weights: Array) -> Array:
    out = values @ weights[:-1]
    out += weights[-1]
    return out


@dataclass(frozen=True)
class P2SModel:
    """``basis`` is (components, 33, 33); the fit covers D/r0 from 0 to ``d_over_r0``."""

    network: Network
    basis: NDArray
    d_over_r0: float

    def psfs(self, coefficients: NDArray) -> NDArray:
        return np.tensordot(self.network(coefficients), self.basis, 1)

    def errors(self, d_over_r0: float, rng: np.random.Generator, count: int = 512) -> NDArray:
        """Relative L2 error against the exact PSF, for fresh Kolmogorov coefficients."""
        coefficients, exact = training_pairs(np.full(count, d_over_r0), rng)
        miss = self.psfs(coefficients) - exact
        return np.linalg.norm(miss, axis=(1, 2)) / np.linalg.norm(exact, axis=(1, 2))

    def to_bytes(self) -> bytes:
        arrays = {**asdict(self.network), "basis": self.basis, "d_over_r0": self.d_over_r0}
        file = io.BytesIO()
        np.savez(file, **{name: np.float32(array) for name, array in arrays.items()})  # type: ignore[arg-type]
        return file.getvalue()


def training_pairs(d_over_r0: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Coefficients (N, 33) at each D/r0, and their exact PSFs (N, 33, 33)."""
    noll = mode_covariance(path_spectrum((1.0,)).below(np.inf))[TILTS:, TILTS:]
    white = rng.standard_normal((len(d_over_r0), HIGHER_MODES))
    coefficients = white @ covariance_root(noll).T * d_over_r0[:, None] ** (5 / 6)
    chunks = np.array_split(coefficients, len(coefficients) // 128 + 1)
    psfs = [centre_crop(exact_psfs(chunk), PSF_SIZE).astype(np.float32) for chunk in chunks]
    return coefficients, np.concatenate(psfs)


@cache
def shipped_model() -> bytes:
    return resources.files(__package__).joinpath("p2s.npz").read_bytes()


@lru_cache(maxsize=2)
def model_from_bytes(data: bytes) -> P2SModel:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            if sum(member.file_size for member in file.zip.infolist()) > _MOST_BYTES:
                raise ValueError(f"it holds more than {_MOST_BYTES >> 20} MB")
            layers = (file[name].astype(np.float64) for name in ("phase", "field", "output"))
            basis = file["basis"].astype(np.float64)
            model = P2SModel(Network(*layers), basis, float(file["d_over_r0"]))
        trial = model.psfs(np.zeros((1, HIGHER_MODES)))
        if trial.shape != (1, PSF_SIZE, PSF_SIZE) or not np.isfinite(trial).all():
            raise ValueError(f"it does not give {PSF_SIZE}×{PSF_SIZE} PSFs")
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise TurbgenError(
            "The P2S model is damaged, or is not a file from `turbgen fit-p2s`. Fit it again."
        ) from error
    return model
