"""Checks on the coefficient fields, and on the PSFs that P2S makes of them."""

import math

import numpy as np
from numpy.typing import NDArray

from turbgen.optics.psf import PSF_TOLERANCE, centre_crop, exact_psfs
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.p2s import P2S
from turbgen.validation.checks import Check, mean_check
from turbgen.validation.theory import Theory, noll_covariance, noll_orders

_SHAPE = (256, 320)
_DRAWS = 300
_ALLOWANCE = 0.03
_PAIRS = (
    *((j, j) for j in (2, 3, 4, 5, 7, 11, 22, 36)),
    *((2, 8), (3, 7), (4, 11), (5, 13), (11, 22), (2, 3), (4, 5)),
)
# The shipped model's median error at D/r0 = 0, 1, ... 8, as `turbgen fit-p2s` printed it.
_SHIPPED_PSF_ERRORS = (0.001, 0.003, 0.007, 0.014, 0.028, 0.044, 0.070, 0.101, 0.132)
# The median of 200 PSFs has a standard error of about 4%.
_PSF_MARGIN = 1.15


def noll_checks(
    simulator: OpticalSimulator, rng: np.random.Generator, exact: bool = True
) -> list[Check]:
    """Covariances at D/r0 = 1. Each is divided by the share of it that its grid resolves."""
    theory, grid = Theory.of(simulator.optics), simulator.geometry.grid_px

    def products() -> list[float]:
        tilt, modes = simulator.draw_fields(_SHAPE, rng, exact=exact)
        tilt = tilt[::-1, ::grid, ::grid]
        a = np.concatenate([tilt, modes[:, : tilt.shape[1], : tilt.shape[2]]])
        return [np.mean(a[i - 2] * a[j - 2]) for i, j in _PAIRS]

    checks = []
    for (i, j), samples in zip(
        _PAIRS, np.array([products() for _ in range(_DRAWS)]).T, strict=True
    ):
        expected = noll_covariance(i, j)
        if j <= 3:
            share = theory.tilt_share_on_pixels
        else:
            share = float(theory.share_below(noll_orders(i)[0], noll_orders(j)[0], 0.5 / grid))
        allowance = _ALLOWANCE * abs(expected)
        checks.append(
            mean_check("Noll covariance", f"{i}, {j}", samples / share, expected, allowance)
        )
    return checks


def psf_check(simulator: P2S, rng: np.random.Generator, exact: bool = True) -> Check:
    """Median relative L2 error of the ranked basis and network, for this simulator's own fields.

    It may be the shipped model's at this strength, with what a shortened basis is allowed to add.
    """
    corners = np.array(
        [simulator.draw_fields((8, 8), rng, exact=exact)[1][:, 0, 0] for _ in range(200)]
    )
    coefficients = corners * simulator.strength ** (5 / 6)
    window, psfs = simulator.psfs().window, simulator.psfs(exact)
    true: NDArray = window(centre_crop(exact_psfs(coefficients.astype(float)), 33))
    # Beyond a narrowed window, every node gets the mean PSF.
    rendered = np.tile(simulator.mean_taps(simulator.strength), (len(true), 1))
    rendered[:, window.taps_in(psfs.window)] = psfs(coefficients)
    miss = rendered - true
    error = np.median(np.linalg.norm(miss, axis=1) / np.linalg.norm(true, axis=1))
    fitted = np.interp(simulator.strength, range(len(_SHIPPED_PSF_ERRORS)), _SHIPPED_PSF_ERRORS)
    bound = _PSF_MARGIN * math.hypot(fitted, PSF_TOLERANCE)
    return Check("P2S PSF error", "median", float(error), 0.0, bound)
