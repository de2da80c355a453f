"""What a report says: its tables, and the words that go with each."""

from collections.abc import Callable, Sequence
from statistics import mean

from turbgen.benchmark.analysis import STUDY_MEAN, Analysis, Arm, Comparison
from turbgen.benchmark.published import Published
from turbgen.benchmark.report.document import (
    NO_VALUE,
    Document,
    Row,
    Section,
    arm_label,
    percent,
    with_interval,
)
from turbgen.benchmark.report.finding import finding
from turbgen.benchmark.report.methods import arms_section, intervals_text, sets_section
from turbgen.evaluation.scoring import METRICS
from turbgen.simulators.study import TEST_SIMULATORS

PAPER_TABLES = {"clean": 5, "geometric": 6, "zernike": 7, "p2s": 8}
ON_VALIDATION = (
    "These scores are of validation frames, on which checkpoints and recipes are chosen. Use them "
    "to choose, and report the test frames' scores."
)


def report_contents(analysis: Analysis, published: Published) -> Document:
    record = analysis.record
    paragraphs = [
        f"Source: {record.source}. AP is COCO's average precision in percent, averaged over "
        "training seeds. An arm is one way of training a detector.",
        intervals_text(analysis),
    ]
    if STUDY_MEAN in analysis.tests:
        paragraphs[0] += " “Mean of three” is the mean over the study's turbulent test sets: "
        paragraphs[0] += "geometric at γ = 100, Zernike and P2S."
    sections = [
        *_gains(analysis, published),
        _ap(analysis),
        _spread(analysis),
        _kept(analysis, published),
        *(_scores(analysis, test, published) for test in analysis.tests if test != STUDY_MEAN),
        arms_section(analysis),
        sets_section(analysis),
    ]
    if any(row.published for section in sections for row in section.rows):
        paragraphs.append(
            f"Rows marked published are from {published.source}, which calls its two arms w/o and "
            "w/. They come from other implementations of the simulators, so their turbulent "
            "frames are not these."
        )
    on_validation = ", on validation frames" if record.on == "validation" else ""
    return Document(
        title=f"Detectors under turbulence: {record.profile}{on_validation}",
        finding=finding(analysis),
        warnings=_warnings(analysis, published),
        paragraphs=paragraphs,
        sections=[section for section in sections if section.rows],
        in_every_caption="Scored on validation frames." if on_validation else "",
    )


def _warnings(analysis: Analysis, published: Published) -> list[str]:
    record = analysis.record
    caveats = list(record.caveats)
    if record.on == "validation":
        warnings = [" ".join([ON_VALIDATION, *caveats])]
    else:
        if any(len(each.images) != published.test_frames for each in analysis.labels.values()):
            caveats.append(f"The test frames are not FLIR's {published.test_frames:,}.")
        warnings = [" ".join(["Not comparable with published scores.", *caveats])] * bool(caveats)
    if len(record.results) < record.planned:
        warnings.append(f"Unfinished: {len(record.results)} of {record.planned} results are in.")
    versions = {(result.detector, result.adapter_digest) for result in record.results}
    if len(versions) > len(dict(versions)):
        warnings.append("An adapter was edited between its arms. Run the benchmark again.")
    return warnings


def _gains(analysis: Analysis, published: Published) -> list[Section]:
    tests, pairs = analysis.tests, list(analysis.comparisons())

    def section(title: str, pairs: list[Comparison], more: list[Row], **figures: str) -> Section:
        rows = [
            Row([p.arm.label, _versus(p), *(with_interval(p.gain(t), "+z.1f") for t in tests)])
            for p in pairs
        ]
        text = "Points of AP, with paired 95% intervals."
        if not all(pair.equal_steps for pair in pairs):
            text += " Where steps or batches are unequal, a gain may come from the longer training."
        return Section(
            title=title,
            paragraphs=[text],
            header=["Model", "Comparison", *map(analysis.label_of, tests)],
            rows=_by_model(rows, more),
            figures=figures,
        )

    theirs, their_rows = _published_ap(published), []
    for model in dict.fromkeys(model for model, _ in theirs):
        with_, without = theirs[model, "turbulent"], theirs[model, "clean"]
        gains = [percent(with_[t] - without[t] if t in with_ else None, "+.1f") for t in tests]
        their_rows.append(Row([model, f"{arm_label('turbulent')} − {arm_label('clean')}", *gains]))
    over_clean = [pair for pair in pairs if pair.baseline.name in ("clean", "control")]
    return [
        section(
            "Gain over training on clean frames",
            over_clean,
            their_rows,
            gain="Each arm's gain in AP over clean training, on each test set",
        ),
        section("Other differences", [pair for pair in pairs if pair not in over_clean], []),
    ]


def _versus(pair: Comparison) -> str:
    unequal = "" if pair.equal_steps else " (unequal steps)"
    return f"{arm_label(pair.arm.name)} − {arm_label(pair.baseline.name)}{unequal}"


def _ap(analysis: Analysis) -> Section:
    return Section(
        title="AP on each test set",
        paragraphs=[
            "With 95% intervals. These are not paired, so two that overlap may still hide a clear "
            "gain."
        ],
        header=["Model", "Training", *map(analysis.label_of, analysis.tests)],
        rows=_rows_of_arms(analysis.arms, analysis.tests, lambda a, t: with_interval(a.ap(t))),
        figures={
            "strength": "AP of each detector and arm on each test set",
            "curves": "AP against the strength of the turbulence",
        },
    )


def _spread(analysis: Analysis) -> Section:
    tests = analysis.tests
    arms = [arm for arm in analysis.arms if len(arm.results) > 1]
    rows = _rows_of_arms(arms, tests, lambda arm, test: percent(arm.ap(test).seed_sd, ".2f"))
    rows += [
        Row([pair.arm.label, _versus(pair), *(percent(pair.gain(t).seed_sd, ".2f") for t in tests)])
        for pair in analysis.comparisons()
        if len(pair.seeds) > 1 and pair.equal_steps
    ]
    return Section(
        title="Spread between training seeds",
        paragraphs=["The standard deviation between seeds of each AP and difference, in points."],
        header=["Model", "Training", *map(analysis.label_of, tests)],
        rows=_by_model(rows, []),
    )


def _kept(analysis: Analysis, published: Published) -> Section:
    tests = analysis.tests_of_clean_frames
    arms = analysis.arms if tests else []
    rows = _rows_of_arms(arms, tests, lambda arm, test: with_interval(arm.kept(test), ".0f"))
    theirs = []
    for (model, arm), ap in _published_ap(published).items():
        shares = [percent(ap[t] / ap["clean"] if t in ap else None, ".0f") for t in tests]
        theirs.append(Row([model, arm_label(arm), *shares]))
    return Section(
        title="Share of clean AP kept",
        paragraphs=[
            "Percent of the same model's AP on the clean set, with paired 95% intervals. There is "
            "no share where clean AP is 0."
        ],
        header=["Model", "Training", *map(analysis.label_of, tests)],
        rows=_by_model(rows, theirs),
    )


def _scores(analysis: Analysis, test: str, published: Published) -> Section:
    rows = _rows_of_arms(analysis.arms, METRICS, lambda arm, m: percent(arm.mean_score(test, m)))
    theirs = [
        Row([row.model, arm_label(row.arm), *(f"{row.percent[m]:.1f}" for m in METRICS)])
        for row in published.scores
        if row.test == test
    ]
    table = f", as in the study's Table {PAPER_TABLES[test]}" if theirs else ""
    return Section(
        title=f"Test set: {analysis.label_of(test)}",
        paragraphs=[" ".join([f"COCO's metrics{table}.", *analysis.record.tests[test].notes])],
        header=["Model", "Training", *METRICS],
        rows=_by_model(rows, theirs),
    )


def _published_ap(published: Published) -> dict[tuple[str, str], dict[str, float]]:
    """As fractions, with the mean of the three turbulent sets."""
    return {
        key: {test: value / 100 for test, value in ap.items()}
        | {STUDY_MEAN: mean(ap[test] for test in TEST_SIMULATORS) / 100}
        for key, ap in published.ap().items()
    }


def _rows_of_arms(
    arms: list[Arm], columns: Sequence[str], cell: Callable[[Arm, str], str]
) -> list[Row]:
    return [Row([a.label, arm_label(a.name), *(cell(a, each) for each in columns)]) for a in arms]


def _by_model(ours: list[Row], theirs: list[Row]) -> list[Row]:
    """Published rows go right under ours of the same model, if they have anything to compare."""
    if not ours:
        return []
    rows = [(row.cells[0], row) for row in ours] + [
        (row.cells[0], Row([f"{row.cells[0]} (published)", *row.cells[1:]], published=True))
        for row in theirs
        if set(row.cells[2:]) != {NO_VALUE}
    ]
    models = list(dict.fromkeys(model for model, _ in rows))
    return [row for _, row in sorted(rows, key=lambda pair: models.index(pair[0]))]
