"""The three simulators. They see arrays, never paths."""

from turbgen.optics.system import Optics
from turbgen.simulators.base import Frame, Severity, Simulator
from turbgen.simulators.geometric import Geometric
from turbgen.simulators.p2s import P2S
from turbgen.simulators.recipes import simulator_from_recipe
from turbgen.simulators.strength_range import StrengthRange
from turbgen.simulators.zernike import Zernike

__all__ = [
    "P2S",
    "Frame",
    "Geometric",
    "Optics",
    "Severity",
    "Simulator",
    "StrengthRange",
    "Zernike",
    "simulator_from_recipe",
]
