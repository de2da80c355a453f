"""Which sets a command makes: their folders, recipes and frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from turbgen.errors import TurbgenError
from turbgen.files import stays_inside
from turbgen.sets.folder import read_contents
from turbgen.sets.recipe import Boxes, Depth, Recipe
from turbgen.sources.dataset import Dataset
from turbgen.sources.source import Source
from turbgen.sources.splits import SplitBy

if TYPE_CHECKING:
    from turbgen.simulators import Stage


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The choices that all sets of one command share. ``limit`` is frames in each set."""

    seed: int = 0
    split_by: SplitBy = "video"
    split_seed: int = 0
    limit: int | None = None
    boxes: Boxes = "follow"
    depth: Depth = 8

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise TurbgenError(f"The seed is {self.seed}. It must be 0 or more.")
        if self.limit is not None and self.limit < 1:
            raise TurbgenError(f"The limit is {self.limit}. It must be 1 or more.")


@dataclass(frozen=True, kw_only=True)
class SetPlan:
    """A set to be: every frame of ``dataset`` through ``simulator``, which is None if clean."""

    folder: Path
    recipe: Recipe
    dataset: Dataset
    simulator: "Stage | None"


DEFAULTS = Settings()


def plan_train(
    source: Source,
    out: Path,
    simulators: Sequence["Stage"],
    settings: Settings = DEFAULTS,
    name: str | None = None,
) -> list[SetPlan]:
    """train-clean, val-clean, and a training set for each simulator, in that order.

    Folders are ``train-gamma100``, ``train-gamma25-150``, ``train-p2s-dr2``, or ``train-p2s`` if
    the strength follows from the optics. ``name`` replaces that, or just ``train`` among several.
    """
    train, val, own_val = source.read_train_and_val(settings.split_by, settings.split_seed)
    split: dict[str, Any] = {"split_by": settings.split_by, "split_seed": settings.split_seed}
    if own_val:
        split = {"split_by": "source"}
    labels = _train_labels(simulators)
    clean = [
        _plan(source, train, Path(out, "train-clean"), None, settings, "train", **split),
        _plan(source, val, Path(out, "val-clean"), None, settings, "val", **split),
    ]
    turbulent = [
        _plan(source, train, Path(out, folder), simulator, settings, "train", **split)
        for simulator, folder in zip(simulators, _folders("train", labels, name), strict=True)
    ]
    return _step_aside(clean, name, always=not simulators) + turbulent


def plan_test(
    source: Source,
    out: Path,
    simulators: Sequence["Stage | None"],
    settings: Settings = DEFAULTS,
    name: str | None = None,
) -> list[SetPlan]:
    """A test set for each simulator, in order; None stands for the clean one.

    Folders are ``test-clean`` or ``test-p2s``, with the strength added if a simulator comes at
    several: ``test-gamma50``, ``test-p2s-dr2``. ``name`` acts as in ``plan_train``.
    """
    dataset = source.read("test")
    kinds = [simulator.name if simulator else "clean" for simulator in simulators]
    labels = [
        _strength_label(simulator) if simulator and kinds.count(kind) > 1 else kind
        for simulator, kind in zip(simulators, kinds, strict=True)
    ]
    return [
        _plan(source, dataset, Path(out, folder), simulator, settings, "test")
        for simulator, folder in zip(simulators, _folders("test", labels, name), strict=True)
    ]


def _plan(
    source: Source,
    dataset: Dataset,
    folder: Path,
    simulator: "Stage | None",
    settings: Settings,
    split: Literal["train", "val", "test"],
    **choices: Any,
) -> SetPlan:
    if simulator is not None:
        choices |= {
            "simulator": simulator.recipe(),
            "revision": simulator.revision,
            "seed": settings.seed,
            "boxes": settings.boxes,
        }
    if settings.limit is not None and settings.limit < len(dataset.frames):
        choices["limit"] = settings.limit
        dataset = replace(dataset, frames=dataset.frames[: settings.limit])
    recipe = Recipe(
        split=split,
        classes=dataset.classes,
        radiometric=source.radiometric,
        depth=settings.depth,
        **choices,
    )
    return SetPlan(folder=folder, recipe=recipe, dataset=dataset, simulator=simulator)


def usual_name(split: str, simulator: "Stage | None") -> str:
    """The folder that a set gets when it is made on its own."""
    if simulator is None:
        return f"{split}-clean"
    return f"{split}-{simulator.name if split == 'test' else _train_labels([simulator])[0]}"


def _train_labels(simulators: Sequence["Stage"]) -> list[str]:
    if len(simulators) == 1:
        recipe = simulators[0].recipe()
        optics = recipe.get("optics")
        if optics and optics.get("d_over_r0") is None and "strength_range" not in recipe:
            return [simulators[0].name]
    return [_strength_label(simulator) for simulator in simulators]


def _strength_label(simulator: "Stage") -> str:
    values = simulator.recipe().get("strength_range", [simulator.strength])
    if simulator.name == "geometric":
        return "gamma" + "-".join(f"{value:g}" for value in values)
    return f"{simulator.name}-dr" + "-".join(f"{value:.4g}" for value in values)


def _folders(prefix: str, labels: list[str], name: str | None) -> list[str]:
    if name is None:
        return [f"{prefix}-{label}" for label in labels]
    check_set_name(name)
    return [name] if len(labels) == 1 else [f"{name}-{label}" for label in labels]


def check_set_name(name: str) -> None:
    if "/" in name or name.startswith(".") or not stays_inside(name):
        raise TurbgenError(
            f"{name!r} cannot name a set. Give a plain folder name, and use --out for its place."
        )


def _step_aside(clean: list[SetPlan], name: str | None, *, always: bool) -> list[SetPlan]:
    """With a name, clean sets go to NAME-train-clean and NAME-val-clean if theirs are taken."""
    if name is None:
        return clean
    renamed = [replace(p, folder=p.folder.with_name(f"{name}-{p.folder.name}")) for p in clean]
    if always or renamed[0].folder.exists():
        return renamed
    taken = any(read_contents(p.folder).conflict(p.recipe, p.dataset) for p in clean)
    return renamed if taken else clean
