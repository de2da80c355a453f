"""The three simulators, and chains of stages. They see arrays, never paths."""

from turbgen.optics.system import Optics
from turbgen.simulators.blur import Blur
from turbgen.simulators.chain import Chain
from turbgen.simulators.geometric import Geometric
from turbgen.simulators.one_of import OneOf
from turbgen.simulators.p2s import P2S
from turbgen.simulators.parameters import added_parameter
from turbgen.simulators.range import Range, at_range
from turbgen.simulators.recipes import simulator_from_recipe
from turbgen.simulators.sensor import Sensor
from turbgen.simulators.stage import Frame, Severity, Shot, Stage
from turbgen.simulators.strength_range import StrengthRange
from turbgen.simulators.zernike import Zernike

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
    "Severity",
    "Shot",
    "Stage",
    "StrengthRange",
    "Zernike",
    "added_parameter",
    "at_range",
    "simulator_from_recipe",
]
