"""Compiles the pixel loops."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Never with fast-math: the order of operations fixes every bit, at any vector width.

    Each kind of array that a loop makes adds to the first launch, so hand it its scratch space.
    """
    try:
        return numba.njit(function, cache=True, nogil=True)
    except RuntimeError:  # No folder to cache in, as in a read-only container.
        return numba.njit(function, nogil=True)
