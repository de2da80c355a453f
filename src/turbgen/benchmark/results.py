"""RUNS/results.json: what the last benchmark asked for, and each result with its provenance."""

import re
from pathlib import Path
from typing import Any

import msgspec

from turbgen.errors import TurbgenError

RESULTS = "results.json"
UNTRAINED = "pretrained"


class TestSet(msgspec.Struct, frozen=True, kw_only=True):
    """``folder`` is relative to the runs, and ``simulator`` is a recipe, or None if clean."""

    __test__ = False

    folder: str
    digest: str
    simulator: dict[str, Any] | None
    tilt_px: float
    blur_px: float
    notes: list[str] = []


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One detector, arm and training seed on one test set. Paths are relative to the runs."""

    detector: str
    label: str
    arm: str
    seed: int | None
    steps: int
    batch: int | None
    test: str
    set_digests: dict[str, str]
    turbulence: dict[str, Any] | None
    adapter_digest: str
    weights_digest: str | None
    predictions: str
    predictions_digest: str
    scores: dict[str, Any]


class Results(msgspec.Struct, kw_only=True):
    """Fewer ``results`` than ``planned`` means that the benchmark has not finished."""

    profile: str
    caveats: list[str]
    source: str
    terms: str
    tests: dict[str, TestSet]
    planned: int
    results: list[Result]


def gamma_of_test(name: str) -> float | None:
    """γ of a test set that the geometric simulator renders with its defaults."""
    if found := re.fullmatch(r"gamma(\d+(\.\d+)?)", name):
        return float(found[1])
    return 100.0 if name == "geometric" else None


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
            f"{path} is damaged ({error}). Run the benchmark again: it keeps finished steps."
        ) from error
