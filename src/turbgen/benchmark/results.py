"""RUNS/results.json: what the last benchmark asked for, and each result with its provenance."""

import os
from pathlib import Path
from typing import Any, Literal

import msgspec

from turbgen.errors import TurbgenError
from turbgen.sets.recipe import Boxes

HeldOut = Literal["test", "validation"]
RESULTS = "results.json"
UNTRAINED, START = "pretrained", "start"
"""The arms of a model that is scored as it comes, and of the one that others begin from."""


class ScoredSet(msgspec.Struct, frozen=True, kw_only=True):
    """``simulator`` is a recipe, or None if clean. Sets of equal ``frames_digest`` are paired."""

    label: str
    position: dict[str, float]
    folder: str
    digest: str
    frames_digest: str
    simulator: dict[str, Any] | None
    boxes: Boxes
    tilt_px: float
    blur_px: float
    notes: list[str] = []

    @property
    def scale(self) -> float:
        """How much a longer range has shrunk the scene."""
        first = self.simulator.get("stages", [self.simulator])[0] if self.simulator else {}
        return first["source_range_m"] / first["range_m"] if first.get("name") == "range" else 1.0


class Ladder(msgspec.Struct, frozen=True, kw_only=True):
    """What a sweep asked for. Each of ``curves``, and ``calm``, names a test for each value.

    ``calm`` has no turbulence. A model fails at the AP ``level``, or else at ``share`` of its
    clean AP.
    """

    axis: str
    values: list[float]
    curves: dict[str, list[str]]
    calm: list[str]
    share: float
    level: float | None
    camera: str
    notes: list[str]


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One detector, arm and training seed on one test set. ``seed`` is None if all share it."""

    detector: str
    label: str
    arm: str
    seed: int | None
    steps: int
    batch: int | None
    start_steps: int | None
    train_options: tuple[str, ...]
    test: str
    set_digests: dict[str, str]
    turbulence: dict[str, Any] | None
    adapter_digest: str
    weights_digest: str | None
    predictions: str
    predictions_digest: str
    scores: dict[str, Any]


class Results(msgspec.Struct, kw_only=True):
    """Fewer ``results`` than ``planned`` means that the benchmark has not finished.

    Paths are absolute, or relative to the folder of results.json.
    """

    profile: str
    on: HeldOut
    caveats: list[str]
    source: str
    terms: str
    tests: dict[str, ScoredSet]
    planned: int
    results: list[Result]
    ladder: Ladder | None = None


def results_folder(runs: Path, on: HeldOut) -> Path:
    """Scores on validation frames never replace, or mix with, those on test frames."""
    return runs if on == "test" else runs / on


def path_in_results(path: Path, runs: Path, folder: Path) -> str:
    """Relative to ``folder`` if it lies within ``runs``, so that those can be moved."""
    return Path(os.path.relpath(path, folder) if path.is_relative_to(runs) else path).as_posix()


def read_results(runs: Path) -> Results:
    path = runs / RESULTS
    if not path.is_file():
        inside = ", ".join(str(found.parent) for found in sorted(runs.glob(f"*/{RESULTS}")))
        remedy = f"Name one benchmark: {inside}" if inside else "Run `turbgen benchmark` first"
        raise TurbgenError(f"{runs} has no {RESULTS}. {remedy}.")
    try:
        return msgspec.json.decode(path.read_bytes(), type=Results)
    except msgspec.DecodeError as error:
        raise TurbgenError(
            f"{path} is damaged, or from another release ({error}). Run the benchmark again."
        ) from error
