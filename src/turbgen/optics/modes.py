"""Zernike modes 2 to 36 in Noll's order: two tilts, then 33 higher modes."""

import math

import numpy as np
from numpy.typing import NDArray

ORDERS = 7
TILTS = 2


def _noll_modes() -> list[tuple[int, int, bool]]:
    pairs = [
        (n, m)
        for n in range(1, ORDERS + 1)
        for m in range(n % 2, n + 1, 2)
        for _ in range(2 if m else 1)
    ]
    return [(n, m, m > 0 and j % 2 == 1) for j, (n, m) in enumerate(pairs, start=2)]


# Radial order, azimuthal order, and whether it is a sine mode. Index 0 is Noll's j = 2.
MODES = _noll_modes()
ORDER_INDEX = np.array([n - 1 for n, _, _ in MODES])
HIGHER_MODES = len(MODES) - TILTS


def angular(theta: NDArray) -> NDArray:
    """Each mode's angular factor, of unit mean square: shape (35, *theta.shape).

    ``theta`` runs from the column axis towards the row axis.
    """
    return np.stack(
        [math.sqrt(2 if m else 1) * (np.sin if sine else np.cos)(m * theta) for _, m, sine in MODES]
    )


def zernike(row: NDArray, column: NDArray) -> NDArray:
    """The modes at points of the unit disc: shape (35, *row.shape)."""
    rho = np.hypot(row, column)
    powers = [rho**power for power in range(ORDERS + 1)]
    radial = [
        math.sqrt(n + 1)
        * sum(
            (-1) ** k
            * math.comb(n - k, k)
            * math.comb(n - 2 * k, (n - m) // 2 - k)
            * powers[n - 2 * k]
            for k in range((n - m) // 2 + 1)
        )
        for n, m, _ in MODES
    ]
    return np.stack(radial) * angular(np.arctan2(row, column))


def mode_covariance(order_covariance: NDArray) -> NDArray:
    """The (35, 35) covariance of isotropic turbulence, from that of its (7, 7) radial orders."""
    n, m, sine = np.array(MODES).T
    coupled = (m[:, None] == m) & (sine[:, None] == sine)
    sign = np.where((n[:, None] - n) % 4 == 0, 1, -1)
    return coupled * sign * order_covariance[ORDER_INDEX[:, None], ORDER_INDEX]


def covariance_root(covariance: NDArray) -> NDArray:
    """Cholesky factors of (..., N, N) matrices that may be singular.

    Unlike eigenvectors, these do not change with the BLAS kernel.
    """
    scale = np.sqrt(np.einsum("...ii->...i", covariance)) + 1e-100
    correlation = covariance / scale[..., :, None] / scale[..., None, :]
    return scale[..., :, None] * np.linalg.cholesky(correlation + 1e-8 * np.eye(scale.shape[-1]))
