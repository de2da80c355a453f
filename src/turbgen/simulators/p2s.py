"""The phase-to-space simulator (after Mao, Chimitt and Chan 2021)."""

import hashlib
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics.cameras import TABLE_3
from turbgen.optics.fields import Geometry, sample_coefficients
from turbgen.optics.psf import PSF_TOLERANCE, PUPIL_SAMPLES, Window, window_for
from turbgen.optics.system import Optics
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.p2s_model import Network, P2SModel, model_from_bytes, shipped_model


@dataclass(frozen=True)
class RankedBasis:
    """The part of the basis that given optics need: a PSF is ``mean + network(a) @ basis``."""

    window: Window
    network: Network
    mean: NDArray
    basis: NDArray

    @cached_property
    def single(self) -> "RankedBasis":
        """The same in single precision."""
        layers = (layer.astype("f4") for layer in astuple(self.network))
        return RankedBasis(
            self.window, Network(*layers), *(a.astype("f4") for a in (self.mean, self.basis))
        )


@dataclass(frozen=True)
class P2S(OpticalSimulator):
    """Dense tilt, and PSFs that a network mixes from a basis of fixed kernels.

    The blur is a sum of invariant convolutions, one for each kernel. On a CPU it is quicker to mix
    the kernels first and scatter once, which gives the same sum.

    The default optics are the study's Table 3.

    Parameters
    ----------
    model
        The content of a file from ``turbgen fit-p2s``. By default the shipped one.
    """

    name: ClassVar[str] = "p2s"
    finest_grid_px: ClassVar[int] = 8

    optics: Optics = TABLE_3
    model: bytes | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strength > (fitted := self.fitted.d_over_r0) * (1 + 1e-6):
            raise TurbgenError(
                f"P2S is fitted up to D/r0 = {fitted:g}, and these optics have "
                f"{self.strength:.3g}. Use the Zernike simulator (--sim zernike), or fit a wider "
                "model with `turbgen fit-p2s --d-over-r0` and pass it as --p2s-model."
            )

    @property
    def fitted(self) -> P2SModel:
        return model_from_bytes(self._model_file)

    @property
    def ranked(self) -> RankedBasis:
        strength = min(self.sizing_strength, self.fitted.d_over_r0)
        return _ranked(self._model_file, self.geometry, strength, self.optics.diffraction_px)

    @property
    def pupil_samples(self) -> int:
        return PUPIL_SAMPLES

    @property
    def window(self) -> Window:
        return self.ranked.window

    def psf_taps(self, coefficients: NDArray) -> NDArray:
        ranked = self.ranked.single if coefficients.dtype == np.float32 else self.ranked
        taps = ranked.network(coefficients) @ ranked.basis
        taps += ranked.mean
        return taps

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe()
        del recipe["model"]
        return {**recipe, "model_sha256": hashlib.sha256(self._model_file).hexdigest()}

    @property
    def _model_file(self) -> bytes:
        return shipped_model() if self.model is None else self.model


@lru_cache(maxsize=32)
def _ranked(file: bytes, geometry: Geometry, strength: float, diffraction_px: float) -> RankedBasis:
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
