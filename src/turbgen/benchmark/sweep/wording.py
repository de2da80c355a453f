"""A sweep's failure points in words."""

import math

from turbgen.benchmark.analysis import Arm
from turbgen.benchmark.report.document import NO_VALUE, percent, with_interval
from turbgen.benchmark.sweep.crossing import Span
from turbgen.benchmark.sweep.curves import CALM_CURVE, Curves
from turbgen.evaluation.bootstrap import MIN_VIDEOS


def level_text(curves: Curves) -> str:
    level, share = curves.ladder.level, curves.ladder.share
    if level is not None:
        return percent(level, "g")
    return f"{'half' if share == 0.5 else percent(share, 'g') + '%'} of its clean value"


def failure_cell(curves: Curves, span: Span) -> str:
    if math.isnan(span.least):
        return NO_VALUE
    number, values = curves.axis.number, curves.ladder.values
    below, beyond = f"under {curves.axis.step(values[0])}", f"over {curves.axis.step(values[-1])}"
    low = below if span.low == 0 else beyond if span.low >= values[-1] else number(span.low)
    high = beyond if span.high == math.inf else below if span.high <= values[0] else None
    high = high or number(span.high)
    middle = number(span.value) if span.value else below if span.least == 0 else beyond
    return middle if low == high == middle and not span.value else f"{middle} [{low}, {high}]"


def shift_cell(curves: Curves, span: Span) -> str:
    """A shift from or to a point outside the ladder is known only on one side."""
    if math.isnan(span.least) or span.least < 0 < span.most:
        return NO_VALUE

    def signed(value: float) -> str:
        return "open" if math.isinf(value) else "+−"[value < 0] + curves.axis.number(abs(value))

    middle = signed(span.least if span.least >= 0 else span.most)
    bound = "" if span.value is not None else "over " if span.least >= 0 else "under "
    return f"{bound}{middle} [{signed(span.low)}, {signed(span.high)}]"


def finding(curves: Curves) -> list[str]:
    paragraphs = [_of_model(curves, model) for model in curves.models]
    if curves.analysis.has_too_few_frames:
        return [*paragraphs, f"With fewer than {MIN_VIDEOS} frames, no interval can be trusted."]
    return paragraphs + [_against_first(curves, model) for model in curves.models[1:]]


def _of_model(curves: Curves, model: Arm) -> str:
    clean = curves.ap(model, "clean")
    opening = f"{model.label} has an AP of {with_interval(clean)} on the clean frames."
    if clean.value <= (curves.ladder.level or 0):
        return f"{opening} That is too low to fall to {level_text(curves)}."
    sentences = [
        f"{_in_air(air)} it {_falls(curves, curves.failure(model, air).span(), number == 0)}."
        for number, air in enumerate(curves.falling_airs)
    ]
    if CALM_CURVE not in curves.falling_airs and (calm := curves.ladder.calm[0]) != "clean":
        still = with_interval(curves.ap(model, calm))
        opening += f" Through the camera alone, with no turbulence, it has {still}."
    return " ".join([opening, *sentences])


def _falls(curves: Curves, span: Span, is_first: bool) -> str:
    axis, values = curves.axis, curves.ladder.values
    level = level_text(curves) if is_first else "that level"
    if span.value:
        interval = failure_cell(curves, span).partition(" [")[2].removesuffix("]")
        place = axis.at(axis.number(span.value))
        return f"falls to {level} at {place} (95% interval: {_to(interval)})"
    if span.least == 0:
        return (
            f"is under {level} already at {axis.at(axis.step(values[0]))}, where the ladder starts"
        )
    return f"is still above {level} at {axis.at(axis.step(values[-1]))}, where the ladder ends"


def _against_first(curves: Curves, model: Arm) -> str:
    first = curves.models[0]
    level = percent(curves.level(first)[0])
    sentences = [
        f"{_in_air(air)} it {_shifted(curves, curves.shift(model, air).span())}."
        for air in curves.falling_airs
    ]
    opening = f"{model.label} against {first.label}, where each falls to an AP of {level}."
    return " ".join([opening, *sentences])


def _shifted(curves: Curves, span: Span) -> str:
    axis = curves.axis
    if (cell := shift_cell(curves, span)) == NO_VALUE:
        return "cannot be compared within this ladder"
    change = f"{cell}{f' {axis.unit}' if axis.unit else f' in {axis.name}'}"
    if span.low > 0 or span.high < 0:
        return f"fails clearly {'later' if span.low > 0 else 'sooner'}: {change}"
    return f"shows no clear difference: {change}"


def _in_air(air: str) -> str:
    return f"With {air.lower()}" if air in (CALM_CURVE, "Turbulence") else f"At {air}"


def _to(interval: str) -> str:
    return interval.replace(", ", " to ")
