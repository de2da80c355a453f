"""Simulators from their JSON recipes."""

from typing import Any

from turbgen.errors import TurbgenError
from turbgen.optics.system import Optics
from turbgen.simulators.base import Simulator
from turbgen.simulators.geometric import Geometric
from turbgen.simulators.strength_range import StrengthRange


def simulator_from_recipe(recipe: dict[str, Any], p2s_model=None) -> Simulator:
    fields = dict(recipe); fields.pop("name"); span = fields.pop("strength_range", None)
    simulator = Geometric(**fields)
    return StrengthRange(simulator=simulator, low=span[0], high=span[1]) if span else simulator
