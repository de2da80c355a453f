"""The phase-to-space simulator (after Mao, Chimitt and Chan 2021)."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar

from turbgen.errors import TurbgenError
from turbgen.optics.cameras import TABLE_3
from turbgen.optics.fields import Geometry, sample_coefficients
from turbgen.optics.psf import PUPIL_SAMPLES
from turbgen.optics.system import Optics
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.p2s_basis import RankedBasis, pruned, ranked_basis
from turbgen.simulators.p2s_model import P2SModel, model_from_bytes, shipped_model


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
    def pupil_samples(self) -> int:
        return PUPIL_SAMPLES

    def psfs(self, exact: bool = True) -> RankedBasis:
        file, geometry, widest = self._model_file, self.geometry, self.fitted.d_over_r0
        ranked_for, diffraction_px = min(self.sizing_strength(), widest), self.optics.diffraction_px
        if exact:
            return ranked_basis(file, geometry, ranked_for, diffraction_px)
        pruned_for = min(self.sizing_strength(4), widest)
        return _pruned(file, geometry, ranked_for, diffraction_px, pruned_for)

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe()
        del recipe["model"]
        return {**recipe, "model_sha256": hashlib.sha256(self._model_file).hexdigest()}

    @property
    def _model_file(self) -> bytes:
        return shipped_model() if self.model is None else self.model


@lru_cache(maxsize=64)
def _pruned(
    file: bytes, geometry: Geometry, ranked_for: float, diffraction_px: float, strength: float
) -> RankedBasis:
    whole = ranked_basis(file, geometry, ranked_for, diffraction_px)
    return pruned(whole, sample_coefficients(geometry, strength, 2048))
