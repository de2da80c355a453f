"""Everything that decides a set's pixels and labels, besides the source."""

import json
from typing import Annotated, Any, Literal

import msgspec

TONE_RULE = "linear-0.5-99.5"
"""How frames of more than 8 bits become greys: see ``sources.tones``."""
CLIP_TONE_RULE = f"{TONE_RULE}-clip"
"""The same, once for all the frames of a clip."""

_IN_WORDS = {
    "reading": "labels or frames were read by other rules than the source now needs",
    "rendering": "range or sensor was rendered by an earlier release's rules",
    "plugins_sha256": "plugin has been edited since",
}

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
    # Fields added since format 1 are absent where they have no effect, so its digests stand.
    test_share: float | msgspec.UnsetType = msgspec.UNSET
    reading: int | msgspec.UnsetType = msgspec.UNSET
    """The revision of the rules for labels and deep pixels, if not the first."""
    rendering: int | msgspec.UnsetType = msgspec.UNSET
    """The same for range and the sensor."""
    plugins_sha256: str | msgspec.UnsetType = msgspec.UNSET
    """Of the code of any stages that are not turbgen's."""
    own_rates: bool | msgspec.UnsetType = msgspec.UNSET
    """Whether each video is filmed at the rate that the source states, not the simulator's."""

    @property
    def stages(self) -> str | None:
        """Such as ``p2s+sensor``."""
        chain = self.simulator.get("stages", [self.simulator]) if self.simulator else []
        return "+".join(str(stage.get("name")) for stage in chain) or None

    @property
    def moves_labels(self) -> bool:
        """Labels shrink with range, even if they otherwise keep their places."""
        return self.boxes == "follow" or b'"name":"range"' in canonical_json(self.simulator)

    def as_dict(self) -> dict[str, Any]:
        return json.loads(canonical_json(msgspec.to_builtins(self)))

    def differences(self, wanted: "Recipe") -> list[str]:
        """How this recipe differs from ``wanted``, one phrase for each value."""
        ours, theirs = _flatten(self.as_dict()), _flatten(wanted.as_dict())
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        if "simulator.name" in keys:
            ours["simulator.name"], theirs["simulator.name"] = self.stages, wanted.stages
            keys = ["simulator.name"]
        return [
            _IN_WORDS.get(key) or f"{key} is {_show(ours.get(key))}, not {_show(theirs.get(key))}"
            for key in keys
        ]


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
        value = dict(enumerate(value, 1)) if key == "stages" else value
        is_table = isinstance(value, dict)
        flat |= _flatten(value, f"{prefix}{key}.") if is_table else {f"{prefix}{key}": value}
    return flat


def _show(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)
