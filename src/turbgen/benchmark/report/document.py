"""The parts of a report, as plain text, and how its numbers are written."""

import math
from dataclasses import dataclass, field

from turbgen.benchmark.results import START, UNTRAINED
from turbgen.evaluation.bootstrap import Estimate

NO_VALUE = "–"
ARM_LABELS = {
    UNTRAINED: "As it comes",
    START: "Starting model",
    "clean": "Clean only",
    "control": "Clean only, longer",
    "turbulent": "Study's recipe",
    "blur": "Blur control",
    "recommended": "Recommended",
    "fly-geometric": "Geometric on the fly",
    "fly-p2s": "P2S on the fly",
    "curriculum": "Curriculum",
}


@dataclass(frozen=True)
class Row:
    cells: list[str]
    published: bool = False


@dataclass(frozen=True, kw_only=True)
class Section:
    """The first ``text_columns`` of its table hold words, and the others numbers.

    ``figures`` maps the name of each figure's files to what it shows.
    """

    title: str
    paragraphs: list[str]
    header: list[str]
    rows: list[Row]
    text_columns: int = 2
    figures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Document:
    """Nothing in it is escaped: each format does that in its own way."""

    title: str
    finding: list[str]
    warnings: list[str]
    paragraphs: list[str]
    sections: list[Section]
    in_every_caption: str = ""
    """What a table must still say when it is copied out alone."""


def arm_label(name: str) -> str:
    return ARM_LABELS.get(name, name)


def percent(fraction: float | None, form: str = ".1f") -> str:
    if fraction is None or math.isnan(fraction):
        return NO_VALUE
    return f"{100 * fraction:{form}}".replace("-", "−")


def with_interval(estimate: Estimate, form: str = ".1f") -> str:
    if math.isnan(estimate.value):
        return NO_VALUE
    value, low, high = (percent(x, form) for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]"


def value_and_interval(cell: str) -> tuple[str, str]:
    """Formats that can stack the two do so, which halves a table's width."""
    value, bracket, rest = cell.partition(" [")
    return value, bracket.lstrip() + rest
