"""A dataclass's parameters as a recipe's JSON values, and back."""

from dataclasses import MISSING, field, fields, is_dataclass
from typing import Any

import numpy as np

from turbgen.errors import TurbgenError

_BEFORE = "turbgen.before"


def added_parameter(default: Any, *, before: Any) -> Any:
    """A field that a stage gained after sets were made with it, when it acted as ``before``.

    A manifest leaves it out at that value, and one that lacks it means that value. So stored sets
    keep their digests and their random streams. Any other recipe that lacks it gets ``default``.
    """
    return field(default=default, kw_only=True, metadata={_BEFORE: before})


def earlier_values(kind: Any) -> dict[str, Any]:
    """What a manifest means by leaving a parameter out."""
    own = fields(kind) if is_dataclass(kind) else ()
    return {each.name: each.metadata[_BEFORE] for each in own if _BEFORE in each.metadata}


def parameters_of(instance: Any) -> dict[str, Any]:
    if not is_dataclass(instance):
        raise TurbgenError(f"{type(instance).__name__} must be a dataclass, to have a recipe.")
    values = {
        each: _as_json(getattr(instance, each.name)) for each in fields(instance) if each.init
    }
    return {
        each.name: value
        for each, value in values.items()
        if not value == each.default == each.metadata.get(_BEFORE, MISSING)
    }


def build(kind: Any, values: object) -> Any:
    """Keys that are left out take their defaults."""
    if not isinstance(values, dict):
        raise TurbgenError(f"{kind.__name__} needs a table of parameters, not {values!r}.")
    known = {each.name: each for each in fields(kind) if each.init}
    if unknown := [key for key in values if key not in known]:
        raise TurbgenError(
            f"{kind.__name__} has no parameter {unknown[0]!r}. It takes {', '.join(known)}."
        )
    required = [key for key, each in known.items() if each.default is each.default_factory]
    if missing := [key for key in required if key not in values]:
        raise TurbgenError(f"{kind.__name__} needs {' and '.join(missing)}.")
    return kind(**values)


def _as_json(value: Any) -> Any:
    if is_dataclass(value):
        return {key: item for key, item in parameters_of(value).items() if item is not None}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_as_json(item) for item in value] if isinstance(value, tuple | list) else value
