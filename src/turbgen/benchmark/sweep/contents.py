"""What a sweep's report says, in order."""

from dataclasses import replace

from turbgen.benchmark.analysis import Arm
from turbgen.benchmark.report.document import Document, Row, Section, percent, with_interval
from turbgen.benchmark.report.methods import intervals_text, sets_section
from turbgen.benchmark.resampling import WHOLE, Part
from turbgen.benchmark.sweep.curves import Curves
from turbgen.benchmark.sweep.plot import MOST_ROWS
from turbgen.benchmark.sweep.wording import failure_cell, finding, level_text, shift_cell
from turbgen.errors import counted

SIZES_TEXT = (
    "Small objects cover under 32 × 32 pixels, and large ones over 96 × 96. Sizes are those in the "
    "source's frames, so each curve follows the same objects to every range."
)


def sweep_contents(curves: Curves) -> Document:
    analysis, record = curves.analysis, curves.analysis.record
    warnings = list(curves.ladder.notes)
    if len(record.results) < record.planned:
        warnings.insert(0, "Not every model is scored yet. Run the sweep again to finish it.")
    labels = analysis.labels["clean"]
    many = len(curves.parts("class")) > MOST_ROWS
    classes_text = f"The figure shows the first {MOST_ROWS}, and curves.csv holds all."
    return Document(
        title=f"AP against {_quantity(curves)}",
        finding=finding(curves),
        warnings=warnings,
        paragraphs=[
            f"Scored on {counted(len(labels.images), 'frame')} of {record.source}, with "
            f"{counted(len(labels.box), 'label')}. AP is COCO's average precision, in percent. "
            "Brackets and shaded bands hold 95% intervals."
        ],
        sections=[
            _curves_section(curves),
            *([_shifts_section(curves)] if len(curves.models) > 1 else []),
            _parts_section(curves, "class", "classes", [classes_text] * many),
            _parts_section(curves, "size", "sizes", [SIZES_TEXT]),
            _with_method(curves, sets_section(analysis)),
        ],
    )


def _quantity(curves: Curves) -> str:
    name = curves.axis.name
    return name.lower() if name in ("Range", "Strength") else name


def _fails_at(curves: Curves) -> str:
    return f"Fails at, {curves.axis.unit}" if curves.axis.unit else f"Fails at {_quantity(curves)}"


def _curves_section(curves: Curves) -> Section:
    rows = [
        Row(
            [
                *(model.label, air),
                *map(with_interval, curves.curve(model, air)),
                _failure(curves, model, air, WHOLE),
            ]
        )
        for model in curves.models
        for air in curves.airs
    ]
    return Section(
        title="The curves",
        paragraphs=[
            f"A model fails where its AP first falls to {level_text(curves)}. “No turbulence” has "
            "the same range, lens and sensor, so the gap to it is what the air costs."
        ],
        header=[
            "Model",
            "Air",
            *map(curves.axis.at, map(curves.axis.step, curves.ladder.values)),
            _fails_at(curves),
        ],
        rows=rows,
        figures={"curves": f"AP against {_quantity(curves)}"},
    )


def _failure(curves: Curves, model: Arm, air: str, part: Part) -> str:
    if air not in curves.falling_airs:
        return ""
    return failure_cell(curves, curves.failure(model, air, part).span())


def _shifts_section(curves: Curves) -> Section:
    first, *others = curves.models
    rows = [
        Row(
            [
                *(model.label, air),
                failure_cell(curves, curves.failure(first, air).span()),
                failure_cell(curves, curves.failure(model, air, level_of=first).span()),
                shift_cell(curves, curves.shift(model, air).span()),
            ]
        )
        for model in others
        for air in curves.falling_airs
    ]
    return Section(
        title=f"Against {first.label}",
        paragraphs=[
            f"The {_quantity(curves)} at which each model falls to the same AP, "
            f"{percent(curves.level(first)[0])}. The shift's interval is paired: both models are "
            "scored on the same resamples."
        ],
        header=["Model", "Air", "The first fails at", "This one fails at", "Shift"],
        rows=rows,
    )


def _parts_section(curves: Curves, kind: str, figure: str, paragraphs: list[str]) -> Section:
    airs = curves.falling_airs
    rows = [
        Row(
            [
                *(model.label, part.name, with_interval(curves.ap(model, "clean", part))),
                *(_failure(curves, model, air, part) for air in airs),
            ]
        )
        for model in curves.models
        for part in curves.parts(kind)
    ]
    unit = f", in {curves.axis.unit}," if curves.axis.unit else ""
    where = (
        f"The {_quantity(curves)}{unit} at which each {kind}'s AP falls to {level_text(curves)}."
    )
    return Section(
        title=f"By {kind}",
        paragraphs=[" ".join([where, *paragraphs])],
        header=["Model", kind.capitalize(), "Clean AP", *airs],
        rows=rows,
        figures={figure: f"AP by {kind}"},
    )


def _with_method(curves: Curves, sets: Section) -> Section:
    scale = "logarithmic" if curves.axis.is_logarithmic else "linear"
    between = (
        f"Between steps, AP is taken as straight on a {scale} axis. A failure point's interval "
        "does not cover the error of that: more steps near it reduce it."
    )
    method = [curves.ladder.camera, intervals_text(curves.analysis), between]
    return replace(sets, title="Method and sets", paragraphs=[*method, *sets.paragraphs])
