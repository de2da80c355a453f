"""Everything that decides a set's pixels and labels, besides the source."""

import json
from typing import Annotated, Any, Literal

import msgspec

TONE_RULE = "linear-0.5-99.5"
"""How frames of more than 8 bits become greys: linearly, between these percentiles."""

Boxes = Literal["keep", "follow"]
Depth = Literal[8, 16]


class Recipe(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """What cannot affect a set is None, so clean sets serve every seed."""

    split: Literal["train", "val", "test"]
    classes: tuple[str, ...]
    simulator: dict[str, Any] | None = None
    revision: int | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] | None = None
    boxes: Boxes = "keep"
    split_by: Literal["video", "frame", "source"] | None = None
    split_seed: int | None = None
    limit: int | None = None
    radiometric: bool = False
    depth: Depth = 8
    tone_rule: str = TONE_RULE

    def as_dict(self) -> dict[str, Any]:
        return json.loads(canonical_json(msgspec.to_builtins(self)))

    def differences(self, wanted: "Recipe") -> list[str]:
        """How this recipe differs from ``wanted``, one phrase for each value."""
        ours, theirs = _flatten(self.as_dict()), _flatten(wanted.as_dict())
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        if "simulator.name" in keys:
            keys = ["simulator.name"]
        return [f"{key} is {_show(ours.get(key))}, not {_show(theirs.get(key))}" for key in keys]


def canonical_json(value: Any) -> bytes:
    """Sorted keys, no spaces, ASCII, and whole numbers without a point."""
    return json.dumps(_whole(value), sort_keys=True, separators=(",", ":")).encode()


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        is_table = isinstance(value, dict)
        flat |= _flatten(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat


def _show(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)
