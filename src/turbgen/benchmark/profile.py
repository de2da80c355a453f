"""Profiles: TOML files that name a benchmark's detectors, arms and test sets."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from turbgen.errors import TurbgenError
from turbgen.sources.coco import STUDY_CLASSES

# Names become folder names.
Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*\Z")]
Count = Annotated[int, msgspec.Meta(ge=1)]
Seed = Annotated[int, msgspec.Meta(ge=0)]
NOT_EMPTY = msgspec.Meta(min_length=1)
RESERVED_NAMES = ("sets", "source", "report")
SHIPPED_PROFILES = Path(__file__).with_name("profiles")


class Detector(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One adapter and its settings. With neither steps nor epochs it only predicts."""

    adapter: str
    weights: str
    model: str | None = None
    label: str | None = None
    steps: Count | None = None
    epochs: Count | None = None
    train_options: tuple[str, ...] = ()
    predict_options: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.steps and self.epochs:
            raise ValueError("Give steps or epochs, not both")

    @property
    def trains(self) -> bool:
        return bool(self.steps or self.epochs)


class DemoSize(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    train_videos: Count = 20
    test_videos: Count = 10
    frames_per_video: Count = 4


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a profile file; docs/benchmark.md explains each."""

    name: str
    detectors: Annotated[dict[Name, Detector], NOT_EMPTY]
    arms: Annotated[tuple[Name, ...], NOT_EMPTY] = ("clean", "turbulent")
    tests: Annotated[tuple[Name, ...], NOT_EMPTY] = ("clean", "geometric", "zernike", "p2s")
    seeds: Annotated[tuple[Seed, ...], NOT_EMPTY] = (0,)
    classes: Annotated[tuple[str, ...], NOT_EMPTY] = STUDY_CLASSES
    limit: Count | None = None
    parallel: Count = 1
    caveat: str = ""
    demo: DemoSize = DemoSize()
    on_the_fly: dict[Name, dict[str, Any]] = {}
    simulators: dict[Name, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        for name in self.detectors:
            if name.lower() in RESERVED_NAMES:
                raise ValueError(f"The folder {name!r} is taken. Name the detector otherwise")


def read_profile(name_or_file: str) -> Profile:
    """Read a shipped profile by name, or any by path. Its paths are relative to its own file."""
    shipped = {path.stem: path for path in sorted(SHIPPED_PROFILES.glob("*.toml"))}
    path = shipped.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        names = ", ".join(shipped)
        raise TurbgenError(f"There is no profile {name_or_file!r}. Give a TOML file, or {names}.")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        profile = msgspec.convert({"name": path.stem, **table}, Profile)
    except (ValueError, msgspec.ValidationError) as error:
        raise TurbgenError(f"{path} is not a valid profile: {error}.") from error
    detectors = {name: _anchored(one, path.parent) for name, one in profile.detectors.items()}
    return msgspec.structs.replace(profile, detectors=detectors)


def _anchored(detector: Detector, folder: Path) -> Detector:
    weights = folder / detector.weights
    return msgspec.structs.replace(
        detector,
        adapter=str((folder / detector.adapter).resolve()),
        weights=str(weights.resolve()) if is_local(detector.weights, folder) else detector.weights,
        depends_on=tuple(str((folder / name).resolve()) for name in detector.depends_on),
    )


def is_local(weights: str, folder: Path = Path()) -> bool:
    """Whether ``weights`` is a path. A dataset folder that happens to be called coco is not."""
    return weights not in ("coco", "imagenet", "random") and (folder / weights).exists()


def adjusted(
    profile: Profile,
    *,
    adapter: Path | None,
    detectors: tuple[str, ...],
    settings: dict[str, Any],
    **keys: Any,
) -> Profile:
    """The profile with the command line's choices.

    ``adapter`` replaces its detectors and ``detectors`` picks among them. ``settings`` override
    those of every detector, and ``keys`` the profile's own.
    """
    table = msgspec.to_builtins(profile) | keys
    if "weights" in settings and is_local(settings["weights"]):
        settings = settings | {"weights": str(Path(settings["weights"]).resolve())}
    if adapter:
        if "weights" not in settings:
            raise TurbgenError("--adapter needs --weights: a file, a model's name, or random.")
        table["detectors"] = {adapter.stem: {"adapter": str(adapter.resolve())}}
    for name in detectors:
        if name not in table["detectors"]:
            known = ", ".join(table["detectors"])
            raise TurbgenError(f"The profile has no detector {name!r}. It has {known}.")
    table["detectors"] = {
        name: _overridden(table["detectors"][name], settings, is_new=adapter is not None)
        for name in detectors or table["detectors"]
    }
    if settings and not adapter:
        changes = ", ".join(f"--{key}" for key in settings)
        table["caveat"] = f"{profile.caveat} The profile was changed by {changes}.".strip()
    try:
        return msgspec.convert(table, Profile)
    except msgspec.ValidationError as error:
        raise TurbgenError(f"The options do not fit the profile: {error}.") from error


def _overridden(detector: dict[str, Any], settings: dict[str, Any], is_new: bool) -> dict[str, Any]:
    detector = dict(detector)
    if "model" in settings:
        detector["label"] = None
    if {"steps", "epochs"} & settings.keys():
        trained = detector.pop("steps", None), detector.pop("epochs", None)
        if not any(trained) and not is_new:
            settings = {key: settings[key] for key in settings.keys() - {"steps", "epochs"}}
    return detector | settings
