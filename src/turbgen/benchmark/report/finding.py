"""A report's opening sentences. Which arms and sets they name never depends on the scores."""

import math
from collections.abc import Sequence

from turbgen.benchmark.analysis import STUDY_MEAN, Analysis, Arm, Comparison
from turbgen.benchmark.report.document import arm_label, percent, with_interval
from turbgen.benchmark.results import START, UNTRAINED

MOST_NAMED = 2
_RECIPES = {
    "turbulent": "the study's recipe",
    "recommended": "the recommended recipe",
    "blur": "the blur control",
}
_PLACES = {
    "clean": "clean frames",
    STUDY_MEAN: "the study's turbulent sets",
    "camera": "the camera set",
}


def finding(analysis: Analysis) -> list[str]:
    """A few sentences for each detector, then how far they can be trusted."""
    tests = _headline_tests(analysis)
    detectors = dict.fromkeys(arm.detector for arm in analysis.arms)
    sentences = [each for name in detectors for each in _of_detector(analysis, name, tests)]
    return [*sentences, _basis(analysis)]


def _headline_tests(analysis: Analysis) -> list[str]:
    tests = analysis.tests
    others = [STUDY_MEAN] if STUDY_MEAN in tests else [t for t in tests if t not in _PLACES]
    return [*others[-MOST_NAMED:], *(test for test in ("camera", "clean") if test in tests)]


def _of_detector(analysis: Analysis, detector: str, tests: list[str]) -> list[str]:
    arms = {arm.name: arm for arm in analysis.arms if arm.detector == detector}
    clean = analysis.clean_arm(detector)
    sentences = [_level(analysis, arms.get(clean) or next(iter(arms.values())), tests)]
    named: list[str] = [name for name in ("turbulent", "recommended") if name in arms]
    named += [name for name in arms if name not in (*named, "clean", "control", START)]
    for name in named[:MOST_NAMED]:
        if pair := analysis.compare(detector, name, clean):
            effect = _effect(analysis, pair, tests)
            sentences.append(f"Against clean training, {_recipe(name)} {effect}")
    for rival in ("turbulent", "blur"):
        if pair := analysis.compare(detector, "recommended", rival):
            effect = _effect(analysis, pair, [t for t in tests if t != "clean"] or tests)
            sentences.append(f"Against {_recipe(rival)}, {_recipe('recommended')} {effect}")
    return sentences


def _level(analysis: Analysis, arm: Arm, tests: list[str]) -> str:
    how = {UNTRAINED: "As it comes"} | dict.fromkeys(
        ("clean", "control", START), "Trained on clean frames only"
    )
    scores = [
        f"{percent(arm.ap(test).value)}{' AP' * (index == 0)} on {_place(analysis, test)}"
        for index, test in enumerate(sorted(tests, key=lambda test: test != "clean"))
    ]
    trained = how.get(arm.name, f"Trained by {_recipe(arm.name)}")
    return f"{trained}, {arm.label} scores {_listed(scores)}."


def _effect(analysis: Analysis, pair: Comparison, tests: list[str]) -> str:
    clauses: dict[str, list[str]] = {}
    for test in tests:
        gain = pair.gain(test)
        if math.isnan(gain.value):
            verdict = "cannot be compared"
        elif gain.low > 0 or gain.high < 0:
            verdict = "is better" if gain.low > 0 else "is worse"
        else:
            verdict = "makes no clear difference"
        place = f"on {_place(analysis, test)} ({with_interval(gain, '+z.1f')})"
        clauses.setdefault(verdict, []).append(place)
    text = ", and ".join(f"{verdict} {_listed(places)}" for verdict, places in clauses.items())
    unequal = "; the two trained for unequal steps or batches, which alone may explain this"
    return f"{text}{'' if pair.equal_steps else unequal}."


def _basis(analysis: Analysis) -> str:
    counts = sorted({len(labels.images) for labels in analysis.labels.values()})
    frames = " or ".join(f"{count:,}" for count in counts)
    text = f"Scored on {frames} {analysis.record.on} frames."
    if STUDY_MEAN in analysis.tests:
        text += " For the study's turbulent sets, figures are the mean of the three."
    if not any(analysis.comparisons()):
        return text
    seeds = min(len(arm.results) for arm in analysis.arms if None not in arm.results)
    text += " Differences are points of AP with 95% intervals, and are clear if those exclude 0."
    if seeds == 1:
        text += " They rest on one training seed, so another run may fall outside them."
    if not all(each.by_video for each in analysis.resamplings.values()):
        text += " The frames come from few known videos, so the intervals are optimistic."
    return text


def _recipe(arm: str) -> str:
    return _RECIPES.get(arm, f"the arm “{arm_label(arm)}”")


def _place(analysis: Analysis, test: str) -> str:
    return _PLACES.get(test, f"the set “{analysis.label_of(test)}”")


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
