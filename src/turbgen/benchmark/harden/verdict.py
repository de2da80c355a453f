"""AP before and after hardening, and whether the result is better."""

from dataclasses import dataclass

import numpy as np

from turbgen.benchmark.analysis import Analysis
from turbgen.benchmark.harden.plan import ARM
from turbgen.benchmark.report.document import percent, with_interval
from turbgen.benchmark.report.pages import plain_table
from turbgen.benchmark.results import UNTRAINED
from turbgen.evaluation.bootstrap import MIN_VIDEOS, Estimate, estimate

MEAN = "Turbulent, mean"


@dataclass(frozen=True)
class Change:
    """On one test set. The gain is paired: both models are scored on the same resamples."""

    frames: str
    before: Estimate
    after: Estimate
    gain: Estimate


def changes_of(analysis: Analysis) -> list[Change]:
    """The clean frames come first. The last is for all the turbulent ones."""
    arms = {arm.name: next(iter(arm.resampled.values())) for arm in analysis.arms}
    turbulent = [test for test in analysis.tests if test != "clean"]
    groups = [(analysis.label_of(test), [test]) for test in ["clean", *turbulent]]
    groups += [(MEAN, turbulent)] * (len(turbulent) > 1)
    changes = []
    for label, tests in groups:
        before, after = (np.mean([arms[arm][t] for t in tests], axis=0) for arm in (UNTRAINED, ARM))
        changes.append(Change(label, *(estimate([x]) for x in (before, after, after - before))))
    return changes


def table(changes: list[Change]) -> str:
    rows = [
        [c.frames, with_interval(c.before), with_interval(c.after), with_interval(c.gain, "+.1f")]
        for c in changes
    ]
    return plain_table([["AP, % [95% interval]", "Before", "After", "Change"], *rows])


def verdict(changes: list[Change], has_too_few_frames: bool = False) -> str:
    """A change is clear only if its interval excludes zero."""
    if has_too_few_frames:
        return (
            f"Fewer than {MIN_VIDEOS} held-out frames are too few to tell whether the hardened "
            "model is better."
        )
    clean, turbulent = changes[0].gain, changes[-1].gain
    if turbulent.low > 0:
        text = f"The hardened model is better under turbulence, by {_points(turbulent)}."
    elif turbulent.high < 0:
        text = f"The hardened model is worse under turbulence, by {_points(turbulent)}."
    else:
        text = "The hardened model is no better under turbulence, as far as these frames can tell."
    if clean.low > 0 or clean.high < 0:
        text += f" On clean frames it {'gains' if clean.low > 0 else 'loses'} {_points(clean)}."
    else:
        text += " On clean frames there is no clear change."
    if clean.low > 0 and turbulent.low > 0:
        text += " So some of its gain may come from longer training alone."
    return text if turbulent.low > 0 else f"{text} Keep your own model, or try more --steps."


def _points(gain: Estimate) -> str:
    return f"{percent(abs(gain.value))} points of AP"
