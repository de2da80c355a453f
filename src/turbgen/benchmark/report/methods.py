"""The part of a report that says what was done: the arms, the test sets and the intervals."""

from turbgen.benchmark.analysis import STUDY_MEAN, Analysis, Arm
from turbgen.benchmark.report.document import NO_VALUE, Row, Section, arm_label
from turbgen.benchmark.results import START, ScoredSet
from turbgen.evaluation.bootstrap import MIN_VIDEOS, RESAMPLES

DIGEST_SHOWN = 16
LABELS_SCORED = {"follow": "follow the content", "keep": "kept in place"}


def intervals_text(analysis: Analysis) -> str:
    """What the intervals cover, and which labels were scored."""
    units = dict.fromkeys(
        f"the {each.units} {analysis.record.on} videos"
        if each.by_video
        else f"{each.units} blocks of consecutive frames"
        for each in analysis.resamplings.values()
    )
    text = f"Intervals come from {RESAMPLES:,} resamples of {' or '.join(units)}."
    if not all(each.by_video for each in analysis.resamplings.values()):
        text += (
            f" Intervals are optimistic: there are fewer than {MIN_VIDEOS} known videos, and "
            "blocks of one video resemble each other."
        )
    seeds = {len(arm.results) for arm in analysis.arms if None not in arm.results}
    if 1 in seeds:
        text += " With one seed they do not cover the spread between training runs."
    if seeds - {1}:
        text += (
            " With several seeds they also cover the error of the mean over seeds, by Student's t. "
            "A single training run can fall outside them."
        )
    if any(arm.name == START for arm in analysis.arms):
        text += " All seeds share one starting model, whose own randomness they do not cover."
    by_rule: dict[str, list[str]] = {}
    for test in analysis.record.tests.values():
        if test.simulator:
            by_rule.setdefault(test.boxes, []).append(f"“{test.label}”")
    for rule, names in by_rule.items():
        where = ", ".join(names) if len(by_rule) > 1 else "every degraded set"
        text += f" Labels {'are ' * (rule == 'keep')}{LABELS_SCORED[rule]} in {where}."
    return text


def arms_section(analysis: Analysis) -> Section:
    return Section(
        title="Arms",
        paragraphs=["How each was trained. results.json holds the whole of each recipe."],
        header=["Model", "Training", "Frames", "Options", "Steps", "Seeds"],
        rows=[_arm_row(arm) for arm in analysis.arms if any(arm.steps)],
        text_columns=4,
    )


def _arm_row(arm: Arm) -> Row:
    result = next(iter(arm.first_results.values()))
    frames = ", ".join(name for name in result.set_digests if name.startswith("train-"))
    if result.turbulence:
        frames += f"; degraded on the fly, labels {LABELS_SCORED[result.turbulence['boxes']]}"
    steps = " or ".join(f"{steps:,}" for steps in arm.steps)
    if result.start_steps:
        steps = f"{result.start_steps:,} + {steps}"
    options = " ".join(result.train_options) or NO_VALUE
    return Row([arm.label, arm_label(arm.name), frames, options, steps, str(len(arm.results))])


def sets_section(analysis: Analysis) -> Section:
    tests = {name: analysis.record.tests[name] for name in analysis.tests if name != STUDY_MEAN}
    rows = [_set_row(test, len(analysis.labels[name].images)) for name, test in tests.items()]
    digests = {k: v for result in analysis.record.results for k, v in result.set_digests.items()}
    rows += [
        Row([name, digest[:DIGEST_SHOWN], *[NO_VALUE] * 4])
        for name, digest in digests.items()
        if digest not in {test.digest for test in tests.values()}
    ]
    return Section(
        title="Sets",
        paragraphs=[
            "Tilt is how far content moves, as RMS per axis. Blur is the σ of a Gaussian that is "
            "as soft. Each digest is the start of that in the set's manifest."
        ],
        header=["Set", "Digest", "Labels", "Frames", "Tilt, px", "Blur, px"],
        rows=rows,
        text_columns=3,
    )


def _set_row(test: ScoredSet, frames: int) -> Row:
    labels = LABELS_SCORED[test.boxes] if test.simulator else "the source's"
    numbers = f"{frames:,}", f"{test.tilt_px:.2f}", f"{test.blur_px:.2f}"
    return Row([test.label, test.digest[:DIGEST_SHOWN], labels, *numbers])
