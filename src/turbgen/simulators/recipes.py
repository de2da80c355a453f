"""Simulators, and chains of stages, from their JSON recipes."""

from typing import Any

from turbgen.errors import TurbgenError
from turbgen.optics.system import Optics
from turbgen.simulators.chain import Chain
from turbgen.simulators.one_of import CLEAN_RECIPE, OneOf
from turbgen.simulators.optical import OpticalSimulator, diffraction_for
from turbgen.simulators.p2s import P2S
from turbgen.simulators.parameters import build
from turbgen.simulators.registry import stage_class
from turbgen.simulators.stage import Stage
from turbgen.simulators.strength_range import StrengthRange


def simulator_from_recipe(recipe: dict[str, Any], p2s_model: bytes | None = None) -> Stage:
    """The inverse of ``simulator.recipe()``. Keys that are left out take their defaults."""
    if not isinstance(recipe, dict) or list(recipe) != ["stages"]:
        return _stage(recipe, p2s_model)
    if not isinstance(recipe["stages"], list | tuple):
        raise TurbgenError(f'"stages" must be a list of recipes, not {recipe["stages"]!r}.')
    return Chain([_stage(each, p2s_model) for each in recipe["stages"]])


def camera_recipe(simulator: Stage) -> dict[str, Any]:
    """Leaves open whether frames need the lens's blur, which is theirs to say, not the camera's."""
    recipe = simulator.recipe()
    for stage in recipe.get("stages", [recipe]):
        if "optics" in stage and stage.get("diffraction"):
            del stage["diffraction"]
    return recipe


def _stage(recipe: object, p2s_model: bytes | None) -> Stage:
    if not isinstance(recipe, dict) or "name" not in recipe:
        raise TurbgenError(
            'A recipe needs a "name", such as geometric, zernike or p2s, or only a list of '
            '"stages".'
        )
    values = dict(recipe)
    kind = stage_class(values.pop("name"))
    span = values.pop("strength_range", None)
    if span is not None and (not isinstance(span, list | tuple) or len(span) != 2):
        raise TurbgenError(f"A strength range is two numbers, low and high, not {span!r}.")
    if issubclass(kind, OpticalSimulator) and "optics" in values:
        optics = build(Optics, values["optics"])
        # The range replaces the optics' own strength, which the simulator might refuse.
        values["optics"] = optics.with_strength(0) if span else optics
        if values.get("diffraction") is None:  # Even a preset may stand for the user's camera.
            values["diffraction"] = diffraction_for(optics)
    if kind is OneOf and isinstance(values.get("options"), list | tuple):
        values["options"] = [
            None if each == CLEAN_RECIPE else simulator_from_recipe(each, p2s_model)
            for each in values["options"]
        ]
    wanted_model = None
    if issubclass(kind, P2S):
        wanted_model = values.pop("model_sha256", None)
        values["model"] = p2s_model
    stage = kind.from_parameters(values)
    if wanted_model is not None and wanted_model != stage.recipe()["model_sha256"]:
        raise TurbgenError(
            f"This recipe needs the P2S model whose SHA-256 is {wanted_model}. "
            "Pass that file as --p2s-model."
        )
    return StrengthRange(simulator=stage, low=span[0], high=span[1]) if span else stage
