"""Simulated atmospheric turbulence for training and testing object detectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from turbgen.errors import TurbgenError

if TYPE_CHECKING:
    from turbgen.simulators import (
        P2S,
        Blur,
        Chain,
        Frame,
        Geometric,
        OneOf,
        Optics,
        Range,
        Sensor,
        Shot,
        Stage,
        StrengthRange,
        Zernike,
    )

__version__ = "0.2.0"
__all__ = [
    "P2S",
    "Blur",
    "Chain",
    "Frame",
    "Geometric",
    "OneOf",
    "Optics",
    "Range",
    "Sensor",
    "Shot",
    "Stage",
    "StrengthRange",
    "TurbgenError",
    "Zernike",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `turbgen --help` does not wait for NumPy and Numba.
    if name in __all__:
        return getattr(import_module("turbgen.simulators"), name)
    raise AttributeError(f"module 'turbgen' has no attribute {name!r}")
