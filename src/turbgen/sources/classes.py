"""Which of a source's classes a set keeps, and their new ids."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from turbgen.errors import TurbgenError, some_of
from turbgen.files import folded
from turbgen.labels.label import class_key
from turbgen.sources.dataset import FIRST_READING
from turbgen.sources.listing import Category, Id, id_key

# What HIT-UAV, KITTI, KAIST and VisDrone call a place where nothing was labelled.
_IGNORED_REGIONS = {"dontcare", "ignore", "ignored", "ignoreregion", "ignoredregion"}


@dataclass(frozen=True)
class Classes:
    categories: list[dict[str, Any]]
    """The set's."""
    new_ids: dict[Id, int]
    """By the source's id, for those that are kept."""
    ignored: set[Id]
    """The source's ids that mark a region to ignore, whatever the class."""


def choose_classes(
    present: list[Category], asked: Sequence[str], uses: Counter[Id], reading: int
) -> Classes:
    """``asked`` is names, or ``["all"]``. ``uses`` counts the annotations of each id."""
    key = (lambda name: folded(name.strip())) if reading == FIRST_READING else class_key
    names: dict[Id, str] = {}
    for category in present:
        if names.setdefault(id_key(category.id), name := key(category.name)) != name:
            raise TurbgenError(f"two categories have id {category.id}. Give each its own.")
    refuse_shifted_ids(names, uses)
    regions = {old for old, name in names.items() if reading > FIRST_READING and _is_region(name)}
    wanted = list(dict.fromkeys(map(key, asked)))
    if not present:  # Frames with no labels. A manifest of theirs asks for no class.
        if wanted in ([], ["all"]):
            return Classes([], {}, set())
        raise TurbgenError("it has no labels. Leave out --classes.")
    if wanted == ["all"] and "all" not in names.values():
        dummy = {0} if any(category.is_dummy for category in present) else set()
        unreal = regions | (dummy - uses.keys())
        wanted = list(dict.fromkeys(name for old, name in names.items() if old not in unreal))
    if not wanted or (unknown := [name for name in wanted if name not in names.values()]):
        raise TurbgenError(
            f"it has no class {', '.join(map(repr, unknown)) if wanted else 'to keep'}. Choose "
            f"with --classes from: {some_of(sorted(set(names.values())), 100)}."
        )
    by_name = {names[id_key(category.id)]: category for category in present}
    new_ids = {name: new_id for new_id, name in enumerate(wanted, 1)}
    categories = []
    for name, new_id in new_ids.items():
        pose = {"keypoints": by_name[name].keypoints, "skeleton": by_name[name].skeleton}
        categories.append({"id": new_id, "name": name} | {k: v for k, v in pose.items() if v})
    kept = {old: new_ids[name] for old, name in names.items() if name in new_ids}
    return Classes(categories, kept, (regions & uses.keys()) - kept.keys())


def _is_region(name: str) -> bool:
    return "".join(filter(str.isalpha, name)).removesuffix("s") in _IGNORED_REGIONS


def refuse_shifted_ids(listed: Collection[Id], uses: Counter[Id]) -> None:
    """A stray annotation is left out. But ids that are off by one would mislabel the rest."""
    unlisted = [old for old in uses if old not in listed]
    numbers = [old for old in listed if isinstance(old, int)] or [0]
    first, last = min(numbers), max(numbers)
    is_shifted = (first - 1 in unlisted and not uses[last]) or (
        last + 1 in unlisted and not uses[first]
    )
    if is_shifted or 2 * sum(uses[old] for old in unlisted) > uses.total():
        raise TurbgenError(
            f'annotations have category_id {some_of(unlisted)}, which "categories" does not list. '
            "Check whether labels and class names both count from 0 or from 1, or add its name."
        )
