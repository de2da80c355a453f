"""The three simulators. They see arrays, never paths."""

from turbgen.optics.system import Optics
from turbgen.simulators.base import Frame, Severity, Simulator
from turbgen.simulators.geometric import Geometric
from turbgen.simulators.recipes import simulator_from_recipe
from turbgen.simulators.strength_range import StrengthRange

__all__ = ["Frame", "Geometric", "Optics", "Severity", "Simulator", "StrengthRange", "simulator_from_recipe"]
