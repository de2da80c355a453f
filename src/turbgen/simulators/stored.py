"""A recipe as manifests hold it, and what besides the recipe decides its pixels."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from turbgen.files import sha256_of
from turbgen.simulators.one_of import CLEAN_RECIPE, OneOf
from turbgen.simulators.parameters import earlier_values
from turbgen.simulators.range import Range
from turbgen.simulators.registry import stage_class
from turbgen.simulators.sensor import Sensor
from turbgen.simulators.stage import LATEST_RENDERING, Stage

Values = dict[str, Any]


def stored_recipe(simulator: Stage) -> Values:
    """Without the parameters that stand at the values which they had before they were added."""

    def shorten(values: Values, earlier: Values) -> Values:
        return {key: each for key, each in values.items() if (key, each) not in earlier.items()}

    return _changed(simulator.recipe(), shorten)


def recipe_from_stored(stored: Values) -> Values:
    return _changed(stored, lambda values, earlier: earlier | values)


def versions_of(simulator: Stage) -> Values:
    """The keys that a set's recipe holds for its code. Each is there only where it can matter."""
    kinds = dict.fromkeys(_kinds(simulator))
    versions: Values = {"revision": simulator.revision}
    if any(issubclass(kind, Range | Sensor) for kind in kinds):
        versions["rendering"] = LATEST_RENDERING
    if plugins := [kind for kind in kinds if not kind.__module__.startswith("turbgen.")]:
        versions["plugins_sha256"] = sha256_of("".join(map(_code_of, plugins)).encode())
    return versions


def _changed(recipe: Any, change: Callable[[Values, Values], Values]) -> Any:
    """What is no recipe is passed on, for `simulator_from_recipe` to refuse."""
    if isinstance(recipe, list):
        return [_changed(each, change) for each in recipe]
    if not isinstance(recipe, dict) or recipe == CLEAN_RECIPE:
        return recipe
    if "name" not in recipe:
        return {key: _changed(each, change) for key, each in recipe.items()}
    if recipe["name"] == OneOf.name:
        return recipe | {"options": _changed(recipe.get("options"), change)}
    return change(recipe, earlier_values(stage_class(recipe["name"])))


def _kinds(simulator: Stage) -> Iterator[type[Stage]]:
    for stage in simulator.stages:
        if isinstance(stage, OneOf):
            yield from (kind for option in stage.options if option for kind in _kinds(option))
        else:
            yield stage_class(stage.name)


def _code_of(kind: type[Stage]) -> str:
    with suppress(OSError, TypeError):  # A notebook's class has no file.
        return inspect.getsource(inspect.getmodule(kind) or kind)
    return ""
