"""A profile with a caller's choices laid over it."""

from pathlib import Path
from typing import Any

import msgspec

from turbgen.benchmark.profile import Profile, anchored_adapter, anchored_weights
from turbgen.errors import TurbgenError

DETECTOR_KEYS = ("model", "weights", "steps", "epochs", "start_steps")
_LENGTHS = {"steps", "epochs", "start_steps"}


def adjusted(
    profile: Profile | None,
    *,
    adapter: str | None = None,
    detectors: tuple[str, ...] = (),
    **choices: Any,
) -> Profile:
    """``adapter`` replaces the profile's detectors, and ``detectors`` picks among them.

    ``choices`` are keys of the profile or, if among ``DETECTOR_KEYS``, of every detector. With no
    ``profile``, all else takes its default.
    """
    settings = {key: choices.pop(key) for key in DETECTOR_KEYS if key in choices}
    blank = {"name": Path(adapter or "").stem}
    table: dict[str, Any] = (msgspec.to_builtins(profile) if profile else blank) | choices
    if "weights" in settings:
        settings["weights"] = anchored_weights(settings["weights"])
    if adapter:
        if "weights" not in settings:
            raise TurbgenError("--adapter needs --weights: a file, a model's name, or random.")
        table["detectors"] = {Path(adapter).stem: {"adapter": anchored_adapter(adapter)}}
    for name in detectors:
        if name not in table["detectors"]:
            known = ", ".join(table["detectors"])
            raise TurbgenError(f"The profile has no detector {name!r}. It has {known}.")
    table["detectors"] = {
        name: _overridden(table["detectors"][name], settings, is_new=adapter is not None)
        for name in detectors or table["detectors"]
    }
    if profile and settings and not adapter:
        changes = ", ".join(f"--{key.replace('_', '-')}" for key in settings)
        table["caveat"] = f"{profile.caveat} The profile was changed by {changes}.".strip()
    try:
        return msgspec.convert(table, Profile)
    except msgspec.ValidationError as error:
        raise TurbgenError(f"The options do not fit the profile: {error}.") from error


def _overridden(detector: dict[str, Any], settings: dict[str, Any], is_new: bool) -> dict[str, Any]:
    detector, settings = dict(detector), dict(settings)
    if not (is_new or detector["steps"] or detector["epochs"]):  # It only predicts.
        settings = {key: settings[key] for key in settings.keys() - _LENGTHS}
    if "model" in settings:
        detector["label"] = None
    if {"steps", "epochs"} & settings.keys():
        detector |= {"steps": None, "epochs": None}
    if (steps := settings.pop("start_steps", None)) is not None:
        detector["start"] = (detector.get("start") or {}) | {"steps": steps} if steps else None
    return detector | settings
