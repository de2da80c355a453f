"""Reads a recipe from the file that a user saved it in."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from turbgen.errors import TurbgenError
from turbgen.files import read_at_most

MAX_RECIPE_BYTES = 2**20
MAX_BRACKETS = 200
"""So that no recipe can nest deeper than Python can follow."""


def read_recipe(path: Path) -> dict[str, Any]:
    """One stage's recipe, or ``{"stages": [...]}``."""
    data = read_at_most(path, MAX_RECIPE_BYTES, "a recipe")
    if data.count(b"{") + data.count(b"[") > MAX_BRACKETS:
        raise TurbgenError(f"{path} has over {MAX_BRACKETS} lists and tables, a recipe's limit.")
    try:
        recipe = json.loads(data, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise TurbgenError(f"{path} is not valid JSON: {error}") from error
    is_chain = isinstance(recipe, dict) and list(recipe) == ["stages"]
    stages = recipe["stages"] if is_chain else [recipe]
    if not (
        isinstance(stages, list)
        and stages
        and all(isinstance(stage, dict) and isinstance(stage.get("name"), str) for stage in stages)
    ):
        raise TurbgenError(
            f'{path} is not a recipe: it needs a "name", such as geometric, zernike or p2s, or '
            'only a list of "stages" that each have one. `turbgen describe --json` writes one.'
        )
    return dict(recipe)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"it sets {key!r} twice.")
    return dict(pairs)
