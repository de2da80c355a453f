"""Profiles: TOML files that name a benchmark's detectors, arms and test sets."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from turbgen.detectors import SHIPPED
from turbgen.errors import TurbgenError
from turbgen.sets.recipe import Boxes

# Names become folder names.
Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*\Z")]
Count = Annotated[int, msgspec.Meta(ge=1)]
Seed = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
NOT_EMPTY = msgspec.Meta(min_length=1)
RESERVED_NAMES = ("sets", "source", "report", "validation")
SHIPPED_PROFILES = Path(__file__).with_name("profiles")
MAX_BYTES = 2**16
MAX_DEPTH = 16
MAX_DOTS_IN_A_LINE = 500  # The parser's cost grows with the square of a dotted key's length.


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class StartSettings(_Table, frozen=True, kw_only=True):
    """The model that every arm begins from. Its ``train_options`` replace the detector's."""

    steps: Count
    train_options: tuple[str, ...] | None = None


class DetectorSettings(_Table, frozen=True, kw_only=True):
    """``adapter`` is a shipped name or a file. With neither steps nor epochs it only predicts."""

    adapter: str
    weights: str
    model: str | None = None
    label: str | None = None
    steps: Count | None = None
    epochs: Count | None = None
    start: StartSettings | None = None
    train_options: tuple[str, ...] = ()
    predict_options: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    needs_gpu: bool = False

    def __post_init__(self) -> None:
        if self.steps and self.epochs:
            raise ValueError("Give steps or epochs, not both")
        if self.start and not self.steps:
            raise ValueError("Arms that begin from a starting model need steps, to be equal")

    @property
    def trains(self) -> bool:
        return bool(self.steps or self.epochs)


class ArmSettings(_Table, frozen=True, kw_only=True):
    """Changes an arm, or makes a new one that trains on the same frames as the arm ``like``."""

    like: Name | None = None
    train_options: tuple[str, ...] = ()
    average_with_start: Share | None = None


class DemoSize(_Table, frozen=True, kw_only=True):
    train_videos: Count = 20
    test_videos: Count = 10
    frames_per_video: Count = 4


class Profile(_Table, frozen=True, kw_only=True):
    """The keys of a profile file; docs/benchmark.md explains each."""

    name: str
    detectors: Annotated[dict[Name, DetectorSettings], NOT_EMPTY]
    arms: Annotated[tuple[Name, ...], NOT_EMPTY] = ("clean", "turbulent")
    tests: Annotated[tuple[Name, ...], NOT_EMPTY] | None = None
    test_sets: tuple[str, ...] = ()
    seeds: Annotated[tuple[Seed, ...], NOT_EMPTY] = (0,)
    classes: Annotated[tuple[str, ...], NOT_EMPTY] | None = None
    boxes: Boxes = "follow"
    limit: Count | None = None
    parallel: Count = 1
    caveat: str = ""
    plugins: tuple[str, ...] = ()
    demo: DemoSize = DemoSize()
    arm: dict[Name, ArmSettings] = {}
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
        profile = msgspec.convert({"name": path.stem, **_read_toml(path)}, Profile)
    except UnicodeDecodeError as error:
        raise TurbgenError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise TurbgenError(f"{path} is not a valid profile: {error}.") from error
    folder = path.parent
    return msgspec.structs.replace(
        profile,
        detectors={name: _anchored(one, folder) for name, one in profile.detectors.items()},
        test_sets=tuple(_absolute(name, folder) for name in profile.test_sets),
        plugins=tuple(_absolute(p, folder) if p.endswith(".py") else p for p in profile.plugins),
    )


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 2**10} KiB. Check that it is the file")
    too_deep = ValueError(f"it nests more than {MAX_DEPTH} tables or lists in one another")
    text = path.read_text("utf-8-sig")
    if any(line.partition("=")[0].count(".") > MAX_DOTS_IN_A_LINE for line in text.split("\n")):
        raise too_deep
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [table]
    for _ in range(MAX_DEPTH + 1):
        inner = (v for one in level for v in (one.values() if isinstance(one, dict) else one))
        level = [value for value in inner if isinstance(value, dict | list)]
    if level:
        raise too_deep
    return table


def _anchored(detector: DetectorSettings, folder: Path) -> DetectorSettings:
    return msgspec.structs.replace(
        detector,
        adapter=anchored_adapter(detector.adapter, folder),
        weights=anchored_weights(detector.weights, folder),
        depends_on=tuple(_absolute(name, folder) for name in detector.depends_on),
    )


def anchored_adapter(adapter: str, folder: Path = Path()) -> str:
    return adapter if adapter in SHIPPED else _absolute(adapter, folder)


def anchored_weights(weights: str, folder: Path = Path()) -> str:
    return _absolute(weights, folder) if is_local(weights, folder) else weights


def is_local(weights: str, folder: Path = Path()) -> bool:
    """Whether ``weights`` is a path. A dataset folder that happens to be called coco is not."""
    return weights not in ("coco", "imagenet", "random") and (folder / weights).exists()


def _absolute(path: str, folder: Path) -> str:
    return str((folder / path).resolve())
