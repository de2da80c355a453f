"""Simulators from their JSON recipes."""

from dataclasses import MISSING, fields
from typing import Any

from turbgen.errors import TurbgenError
from turbgen.optics.system import Optics
from turbgen.simulators.base import Simulator
from turbgen.simulators.geometric import Geometric
from turbgen.simulators.p2s import P2S
from turbgen.simulators.strength_range import StrengthRange
from turbgen.simulators.zernike import Zernike

SIMULATORS = {"geometric": Geometric, "zernike": Zernike, "p2s": P2S}


def simulator_from_recipe(recipe: dict[str, Any], p2s_model: bytes | None = None) -> Simulator:
    """The inverse of ``simulator.recipe()``. Keys that are left out take their defaults."""
    if not isinstance(recipe, dict) or recipe.get("name") not in list(SIMULATORS):
        raise TurbgenError(f'A simulator recipe needs a "name" of {", ".join(SIMULATORS)}.')
    values = dict(recipe)
    kind = SIMULATORS[values.pop("name")]
    span = values.pop("strength_range", None)
    if span is not None and (not isinstance(span, list | tuple) or len(span) != 2):
        raise TurbgenError(f"A strength range is two numbers, low and high, not {span!r}.")
    if "optics" in values:
        optics = _build(Optics, values["optics"])
        # The range replaces the optics' own strength, which the simulator might refuse.
        values["optics"] = optics.with_strength(0) if span else optics
    wanted_model = None
    if kind is P2S:
        wanted_model = values.pop("model_sha256", None)
        values["model"] = p2s_model
    simulator = _build(kind, values)
    if wanted_model is not None and wanted_model != simulator.recipe()["model_sha256"]:
        raise TurbgenError(
            f"This recipe needs the P2S model whose SHA-256 is {wanted_model}. "
            "Pass that file as --p2s-model."
        )
    return StrengthRange(simulator=simulator, low=span[0], high=span[1]) if span else simulator


def _build(kind: Any, values: object) -> Any:
    if not isinstance(values, dict):
        raise TurbgenError(f"{kind.__name__} needs a table of parameters, not {values!r}.")
    known = {field.name: field.default for field in fields(kind)}
    if unknown := [key for key in values if key not in known]:
        raise TurbgenError(
            f"{kind.__name__} has no parameter {unknown[0]!r}. It takes {', '.join(known)}."
        )
    if missing := [key for key in known if known[key] is MISSING and key not in values]:
        raise TurbgenError(f"{kind.__name__} needs {' and '.join(missing)}.")
    return kind(**values)
