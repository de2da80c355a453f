"""A report's numbers as CSV: fractions from 0 to 1, and empty where there is no value."""

import csv
import io
import math
from collections.abc import Iterable
from typing import Any

from turbgen.benchmark.analysis import Analysis
from turbgen.benchmark.published import Published
from turbgen.evaluation.bootstrap import Estimate
from turbgen.evaluation.scoring import METRICS

FORMULA_STARTS = ("=", "+", "-", "@")


def scores_csv(analysis: Analysis, published: Published) -> bytes:
    """One row for each result and class, and one for each published score."""
    rows: list[list[Any]] = []
    for result in analysis.record.results:
        for name, scores in [("all", result.scores), *result.scores["per_class"].items()]:
            rows.append(
                [
                    *("measured", result.test, result.label, result.arm),
                    *(result.seed, result.steps, name),
                    *(scores[metric] for metric in METRICS),
                    analysis.record.tests[result.test].digest,
                    " ".join(analysis.record.caveats),
                    analysis.record.on,
                    analysis.record.tests[result.test].boxes,
                ]
            )
    for row in published.scores:
        fractions = (row.percent[metric] / 100 for metric in METRICS)
        note = "From other implementations of the simulators."
        who = "published", row.test, row.model, row.arm, None, None, "all"
        rows.append([*who, *fractions, None, note, "test", "keep"])
    header = ["origin", "test", "model", "arm", "seed", "steps", "class"]
    return csv_file(
        [*header, *METRICS, "test_digest", "not_comparable_because", "frames", "boxes"], rows
    )


def gains_csv(analysis: Analysis) -> bytes:
    """Every estimate that has an interval: gains in AP, shares of clean AP kept, and AP itself."""
    tests = analysis.tests
    by_video = all(each.by_video for each in analysis.resamplings.values())
    units = "videos" if by_video else "blocks of frames (optimistic)"
    found: list[tuple[list[Any], Estimate]] = []
    for pair in analysis.comparisons():
        what = pair.arm.label, pair.arm.name, pair.baseline.name, pair.equal_steps, len(pair.seeds)
        found += [(["gain", test, *what], pair.gain(test)) for test in tests]
    for arm in analysis.arms:
        who = arm.label, arm.name, None, None, len(arm.results)
        found += [(["AP", test, *who], arm.ap(test)) for test in tests]
        found += [(["kept", test, *who], arm.kept(test)) for test in analysis.tests_of_clean_frames]
    header = ["quantity", "test", "model", "arm", "baseline", "equal_steps", "seeds"]
    return csv_file(
        [*header, "value", "low", "high", "resampled", "seed_sd", "frames"],
        [[*row, e.value, e.low, e.high, units, e.seed_sd, analysis.record.on] for row, e in found],
    )


def csv_file(header: list[str], rows: Iterable[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else f"{value:z.6f}"
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return f"'{value}"
    return value
