"""What a report says, as plain text and tables. Each format escapes it in its own way."""

import math
from dataclasses import dataclass, field

from turbgen.benchmark.analysis import Analysis, Arm
from turbgen.benchmark.published import Published
from turbgen.benchmark.results import TestSet, gamma_of_test
from turbgen.evaluation.bootstrap import MIN_VIDEOS, RESAMPLES, Estimate
from turbgen.evaluation.scoring import METRICS

ARM_LABELS = {
    "clean": "w/o",
    "turbulent": "w/",
    "fly-geometric": "on-the-fly geometric",
    "fly-p2s": "on-the-fly P2S",
}
TEST_LABELS = {
    "clean": "Clean",
    "zernike": "Zernike",
    "p2s": "P2S",
    "literal": "Equations as printed",
}
PAPER_TABLES = {"clean": 5, "geometric": 6, "zernike": 7, "p2s": 8}
CONTROL = " The control was trained on clean frames for as many steps as w/."
NO_VALUE = "–"


@dataclass(frozen=True)
class Row:
    cells: list[str]
    published: bool = False


@dataclass(frozen=True, kw_only=True)
class Section:
    """The first ``text_columns`` of its table hold words, and the others numbers."""

    title: str
    paragraphs: list[str]
    header: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    text_columns: int = 2
    has_plot: bool = False


@dataclass(frozen=True, kw_only=True)
class Contents:
    title: str
    warnings: list[str]
    paragraphs: list[str]
    sections: list[Section]


def arm_label(name: str) -> str:
    return ARM_LABELS.get(name, name)


def label_of_test(name: str) -> str:
    if (gamma := gamma_of_test(name)) is not None:
        return f"Geometric, γ = {gamma:g}"
    return TEST_LABELS.get(name, name)


def report_contents(analysis: Analysis, published: Published) -> Contents:
    record = analysis.record
    frames = len(analysis.resampling.unit_of_frame)
    caveats = list(record.caveats)
    if frames != published.test_frames:
        caveats.append(
            f"The test sets have {frames:,} frames, not FLIR's {published.test_frames:,}."
        )
    warnings = [" ".join(["Not comparable with published scores.", *caveats])] if caveats else []
    if len(record.results) < record.planned:
        warnings.append(f"Unfinished: {len(record.results)} of {record.planned} results are in.")
    versions = {(result.detector, result.adapter_digest) for result in record.results}
    if len(versions) > len(dict(versions)):
        warnings.append("An adapter was edited between its arms. Run the benchmark again.")
    has_control = any(arm.name == "control" for arm in analysis.arms)
    sections = [
        *(_scores(analysis, test, published) for test in record.tests),
        _gains(analysis, published),
        _kept(analysis, published),
        _intervals(analysis),
        _provenance(analysis),
    ]
    return Contents(
        title=f"Detectors under turbulence: {record.profile}",
        warnings=warnings,
        paragraphs=[
            f"Source: {record.source}. Scores are COCO's average precision in percent, averaged "
            "over training seeds. Under Aug, w/o was trained on clean frames, and w/ on those and "
            "on turbulent copies at four values of γ." + (CONTROL if has_control else ""),
            f"Rows marked published are from {published.source}. They come from other "
            "implementations of the simulators, so their turbulent frames are not these.",
        ],
        sections=[section for section in sections if section.rows],
    )


def _scores(analysis: Analysis, test: str, published: Published) -> Section:
    rows = [
        Row(
            [
                *(arm_label(arm.name), arm.label),
                *(_percent(arm.mean_score(test, metric)) for metric in METRICS),
                *(_steps(arm), str(len(arm.results)) if any(arm.steps) else NO_VALUE),
            ]
        )
        for arm in analysis.arms
    ]
    for row in published.scores:
        if row.test == test:
            numbers = [f"{row.percent[metric]:.1f}" for metric in METRICS]
            cells = [arm_label(row.arm), row.model, *numbers, NO_VALUE, NO_VALUE]
            rows.append(Row(cells, published=True))
    test_set = analysis.record.tests[test]
    table = f" (the paper's Table {PAPER_TABLES[test]})" if test in PAPER_TABLES else ""
    return Section(
        title=f"Test set: {label_of_test(test)}",
        paragraphs=[" ".join([f"{_severity(test_set)}{table}.", *test_set.notes])],
        header=["Aug", "Model", *METRICS, "Steps", "Seeds"],
        rows=_by_model(rows),
    )


def _severity(test: TestSet) -> str:
    if test.simulator is None:
        return "The source's own frames"
    return f"Tilt {test.tilt_px:.2f} px RMS per axis, blur {test.blur_px:.2f} px"


def _gains(analysis: Analysis, published: Published) -> Section:
    tests = list(analysis.record.tests)
    rows = []
    for pair in analysis.comparisons():
        steps = f"{_steps(pair.arm)} vs {_steps(pair.baseline)}"
        cells = [
            f"{arm_label(pair.arm.name)} − {arm_label(pair.baseline.name)}",
            pair.arm.label,
            f"equal: {_steps(pair.arm)}" if pair.equal_steps else f"unequal: {steps}",
            str(len(pair.seeds)),
        ]
        rows.append(Row(cells + [_interval(pair.gain(test), "+z.1f") for test in tests]))
    theirs = published.ap() if rows else {}
    for model in dict.fromkeys(model for model, _ in theirs):
        with_, without = theirs[model, "turbulent"], theirs[model, "clean"]
        gains = [f"{with_[t] - without[t]:+.1f}" if t in with_ else NO_VALUE for t in tests]
        rows.append(Row(["w/ − w/o", model, "not stated", NO_VALUE, *gains], published=True))
    return Section(
        title="Gain from augmentation",
        paragraphs=[
            "Points of AP, with paired 95% intervals. Where steps or batch sizes are unequal, a "
            "gain may come from the longer training and not from the turbulence.",
            _method(analysis),
        ],
        header=["Comparison", "Model", "Steps", "Seeds", *map(label_of_test, tests)],
        rows=_by_model(rows),
        text_columns=3,
    )


def _method(analysis: Analysis) -> str:
    resampling = analysis.resampling
    if resampling.by_video:
        frames = (
            f"Intervals come from {RESAMPLES:,} resamples of the {resampling.units} test videos."
        )
    else:
        frames = (
            f"Intervals are optimistic: with fewer than {MIN_VIDEOS} known videos, they come from "
            f"{RESAMPLES:,} resamples of {resampling.units} blocks of consecutive frames, which "
            "are not independent."
        )
    seeds = {len(arm.results) for arm in analysis.arms if any(arm.steps)}
    if 1 in seeds:
        frames += " With one seed they do not cover the spread between training runs."
    if seeds - {1}:
        frames += " With several seeds they include the spread between them, by Student's t."
    return frames


def _kept(analysis: Analysis, published: Published) -> Section:
    tests = [test for test in analysis.record.tests if test != "clean"]
    rows = [
        Row([arm_label(arm.name), arm.label, *(_interval(arm.kept(t), ".0f") for t in tests)])
        for arm in analysis.arms
        if tests and "clean" in analysis.record.tests
    ]
    for (model, arm), ap in published.ap().items() if rows else ():
        shares = [f"{100 * ap[t] / ap['clean']:.0f}" if t in ap else NO_VALUE for t in tests]
        rows.append(Row([arm_label(arm), model, *shares], published=True))
    return Section(
        title="Share of clean AP kept",
        paragraphs=[
            "Percent of the same model's AP on the clean set, with paired 95% intervals. There is "
            f"no share where clean AP is 0.{_optimistic(analysis)}"
        ],
        header=["Aug", "Model", *map(label_of_test, tests)],
        rows=_by_model(rows),
    )


def _intervals(analysis: Analysis) -> Section:
    tests = list(analysis.record.tests)
    return Section(
        title="AP against turbulence strength",
        paragraphs=[
            "AP with 95% intervals. These are not paired, so two that overlap may still hide a "
            f"clear gain.{_optimistic(analysis)}"
        ],
        header=["Aug", "Model", *map(label_of_test, tests)],
        rows=[
            Row([arm_label(arm.name), arm.label, *(_interval(arm.ap(t), ".1f") for t in tests)])
            for arm in analysis.arms
        ],
        has_plot=True,
    )


def _optimistic(analysis: Analysis) -> str:
    return "" if analysis.resampling.by_video else " " + _method(analysis)


def _provenance(analysis: Analysis) -> Section:
    digests: dict[str, str] = {}
    for result in analysis.record.results:
        digests |= result.set_digests
    return Section(
        title="Sets",
        paragraphs=["The digest of each set, as in its manifest."],
        header=["Set", "Digest"],
        rows=[Row([name, digest]) for name, digest in sorted(digests.items())],
    )


def _by_model(rows: list[Row]) -> list[Row]:
    """Put published rows right under ours of the same model, and say that they are published."""
    models = list(dict.fromkeys(row.cells[1] for row in rows))
    return [
        Row([row.cells[0], f"{row.cells[1]} (published)", *row.cells[2:]], published=True)
        if row.published
        else row
        for row in sorted(rows, key=lambda row: models.index(row.cells[1]))
    ]


def _steps(arm: Arm) -> str:
    return " or ".join(f"{steps:,}" for steps in arm.steps)


def _percent(fraction: float | None) -> str:
    return NO_VALUE if fraction is None else f"{100 * fraction:.1f}"


def _interval(estimate: Estimate, form: str) -> str:
    if math.isnan(estimate.value):
        return NO_VALUE
    value, low, high = (100 * x for x in (estimate.value, estimate.low, estimate.high))
    return f"{value:{form}} [{low:{form}}, {high:{form}}]"
