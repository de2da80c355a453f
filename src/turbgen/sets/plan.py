"""Which sets a command makes: their folders, recipes and frames."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from turbgen.errors import TurbgenError
from turbgen.files import stays_inside
from turbgen.sets import clips
from turbgen.sets.folder import read_contents, sets_in
from turbgen.sets.recipe import CLIP_TONE_RULE, Boxes, Depth, Recipe
from turbgen.sources.dataset import FIRST_READING, Dataset
from turbgen.sources.groups import SplitBy
from turbgen.sources.source import Source
from turbgen.sources.splits import SplitRule, split_dataset
from turbgen.sources.tones import Window

if TYPE_CHECKING:
    from turbgen.simulators import Stage


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The choices that all sets of one command share. ``limit`` is frames in each set."""

    seed: int = 0
    split_by: SplitBy = "video"
    split_seed: int = 0
    test_share: float | None = None
    """Pool the source's frames, and hold out this share of them for testing."""
    limit: int | None = None
    boxes: Boxes = "follow"
    depth: Depth = 8
    is_video: bool = False
    """Whether a clean set is the twin of filmed ones, and so gets their steady greys."""
    own_rates: bool = False
    """Film each video at the rate that the source states, where that is not the simulator's."""

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise TurbgenError(f"The seed is {self.seed}. It must be 0 or more.")
        if self.test_share is not None and not 0 < self.test_share < 1:
            raise TurbgenError(f"The test share is {self.test_share}. It must be between 0 and 1.")
        if self.limit is not None and self.limit < 1:
            raise TurbgenError(f"The limit is {self.limit}. It must be 1 or more.")


@dataclass(frozen=True, kw_only=True)
class SetPlan:
    """A set to be: every frame of ``dataset`` through ``simulator``, which is None if clean."""

    folder: Path
    recipe: Recipe
    dataset: Dataset
    simulator: "Stage | None"
    source: Source | None = None
    """None for a reproduction, whose frames its manifest chose."""
    windows: dict[str, Window] = field(default_factory=dict)
    """By clip, the values that become black and white."""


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
    parts = _training_parts(source, Path(out), settings)
    clean = [parts[split].plan(Path(out, f"{split}-clean"), None) for split in ("train", "val")]
    folders = _folders("train", _train_labels(simulators), name)
    turbulent = [
        parts["train"].plan(Path(out, folder), simulator)
        for simulator, folder in zip(simulators, folders, strict=True)
    ]
    return _renamed_if_taken(clean, name, always=not simulators) + turbulent


def plan_test(
    source: Source,
    out: Path,
    simulators: Sequence["Stage | None"],
    settings: Settings = DEFAULTS,
    name: str | None = None,
    *,
    split: Literal["val", "test"] = "test",
) -> list[SetPlan]:
    """A test set for each simulator, in order; None stands for the clean one.

    Folders are ``test-clean`` or ``test-p2s``, with the strength added if a simulator comes at
    several: ``test-gamma50``, ``test-p2s-dr2``. ``name`` acts as in ``plan_train``. With
    ``split="val"`` they are made of the validation frames, for choosing between recipes.
    """
    if any(simulator and simulator.fps for simulator in simulators):
        settings = replace(settings, is_video=True)
    if split == "val" or settings.test_share:
        part = _training_parts(source, Path(out), settings)[split]
    else:
        if settings.split_by == "video":
            source.refuse_shared_videos()
        part = _Part(source, settings, source.read("test"), {"split": "test"})
    kinds = [_kind(simulator) for simulator in simulators]
    labels = [
        _strength_label(simulator) if simulator and kinds.count(kind) > 1 else kind
        for simulator, kind in zip(simulators, kinds, strict=True)
    ]
    return [
        part.plan(Path(out, folder), simulator)
        for simulator, folder in zip(simulators, _folders(split, labels, name), strict=True)
    ]


@dataclass
class _Part:
    """The frames of one split. ``choices`` is what a recipe says of how they were chosen."""

    source: Source
    settings: Settings
    dataset: Dataset
    choices: dict[str, Any]

    def __post_init__(self) -> None:
        limit, frames = self.settings.limit, self.dataset.frames
        if limit is not None and limit < len(frames):
            self.dataset = replace(self.dataset, frames=frames[:limit])
            self.choices["limit"] = limit
        if self.dataset.reading > FIRST_READING:
            self.choices["reading"] = self.dataset.reading

    def plan(self, folder: Path, simulator: "Stage | None") -> SetPlan:
        choices = dict(self.choices)
        if simulator is not None:
            from turbgen.simulators.stored import stored_recipe, versions_of

            if simulator.fps:
                choices |= self._timing(simulator.fps)
            choices |= versions_of(simulator) | {
                "simulator": stored_recipe(simulator),
                "seed": self.settings.seed,
                "boxes": self.settings.boxes,
            }
        is_video = simulator.fps if simulator else self.settings.is_video
        if windows := self._windows if is_video else {}:
            choices["tone_rule"] = CLIP_TONE_RULE
        recipe = Recipe(
            classes=self.dataset.classes,
            radiometric=self.source.radiometric,
            depth=self.settings.depth,
            **choices,
        )
        return SetPlan(
            folder=folder,
            recipe=recipe,
            dataset=self.dataset,
            simulator=simulator,
            source=self.source,
            windows=windows,
        )

    @cached_property
    def _windows(self) -> dict[str, Window]:
        return clips.clip_windows(self.dataset, self.settings.depth)

    def _timing(self, fps: float) -> dict[str, Any]:
        clips.refuse_unordered_clips(self.dataset)
        self.dataset.notes.extend(clips.notes_on_steps(self.dataset, fps))
        rates = clips.other_rates(self.dataset, fps)
        if rates and self.settings.own_rates:
            return {"own_rates": True}
        self.dataset.notes.extend(
            f"The source states {rate:g} frames a second, and --fps is {fps:g}." for rate in rates
        )
        return {}


def refuse_unused_settings(plans: Collection[SetPlan], settings: Settings) -> None:
    """A source's own splits take no seed. Only their check for shared videos can be waived."""
    ways = {plan.recipe.split_by for plan in plans}
    unused = ["--split-seed"] * (settings.split_seed != DEFAULTS.split_seed)
    unused += ["--split-by"] * ("source" in ways and settings.split_by != DEFAULTS.split_by)
    if settings.depth != DEFAULTS.depth and all(p.dataset.reading == FIRST_READING for p in plans):
        raise TurbgenError("--depth would have no effect, as the source has 8 bits. Leave it out.")
    if unused and ways <= {None, "source"}:
        raise TurbgenError(
            f"{' and '.join(unused)} would have no effect, as the source's own splits are used. "
            "Give --test-share to split it anew, or leave that out."
        )


def _training_parts(source: Source, out: Path, settings: Settings) -> dict[str, _Part]:
    """Train and val, and with a test share, test."""
    choices: dict[str, Any] = {"split_by": settings.split_by, "split_seed": settings.split_seed}
    if settings.test_share:
        choices["test_share"] = settings.test_share
        datasets = split_dataset(source.read_all(), _split_rule(out, settings))
    else:
        train, val = source.read("train"), source.read_own_validation()
        if val or settings.split_by == "video":
            source.refuse_shared_videos()
        if val:
            datasets, choices = {"train": train, "val": val}, {"split_by": "source"}
        else:
            datasets = split_dataset(train, _split_rule(out, settings))
    return {
        split: _Part(source, settings, dataset, {"split": split, **choices})
        for split, dataset in datasets.items()
    }


def _split_rule(out: Path, settings: Settings) -> SplitRule:
    """Frames stay where the sets in ``out`` that were split in the same way have them."""
    frames: dict[str, str] = {}
    videos: dict[str, str] = {}
    way = settings.split_by, settings.split_seed, settings.test_share
    for _, recipe, origins in sets_in(out):
        if (recipe.split_by, recipe.split_seed, recipe.test_share or None) == way:
            frames |= {origin.file_name: recipe.split for origin in origins}
            videos |= {video: recipe.split for origin in origins if (video := origin.video)}
    return SplitRule(
        by=way[0], seed=way[1], test_share=way[2], placed_frames=frames, placed_videos=videos
    )


def usual_name(split: str, simulator: "Stage | None") -> str:
    """The folder that a set gets when it is made on its own."""
    if simulator and split == "train":
        return f"train-{_train_labels([simulator])[0]}"
    return f"{split}-{_kind(simulator)}"


def _kind(simulator: "Stage | None") -> str:
    """A chain is called after its main stage, so that a sensor renames no set."""
    if simulator is None:
        return "clean"
    from turbgen.simulators.presets import RECOMMENDED

    return "recommended" if simulator == RECOMMENDED else simulator.main.name


def _train_labels(simulators: Sequence["Stage"]) -> list[str]:
    if len(simulators) == 1:
        recipe = simulators[0].main.recipe()
        strength = recipe.get("gamma", recipe.get("optics", {}).get("d_over_r0"))
        if strength is None and "strength_range" not in recipe:
            return [_kind(simulators[0])]
    return [_strength_label(simulator) for simulator in simulators]


def _strength_label(simulator: "Stage") -> str:
    recipe, kind = simulator.main.recipe(), _kind(simulator)
    values = recipe.get("strength_range", [simulator.strength])
    if kind == "geometric":
        return "gamma" + "-".join(f"{value:g}" for value in values)
    unit = "dr" if "optics" in recipe else ""
    return f"{kind}-{unit}" + "-".join(f"{value:.4g}" for value in values)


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


def _renamed_if_taken(clean: list[SetPlan], name: str | None, *, always: bool) -> list[SetPlan]:
    """With a name, clean sets go to NAME-train-clean and NAME-val-clean if theirs are taken."""
    if name is None:
        return clean
    renamed = [replace(p, folder=p.folder.with_name(f"{name}-{p.folder.name}")) for p in clean]
    if always or renamed[0].folder.exists():
        return renamed
    return renamed if any(map(_is_taken, clean)) else clean


def _is_taken(plan: SetPlan) -> bool:
    contents = read_contents(plan.folder)
    return bool(
        contents.foreign_files
        or (contents.recipe and contents.recipe.differences(plan.recipe))
        or contents.entries.keys() - {frame.name for frame in plan.dataset.frames}
    )
