"""A sweep's report: a page, Markdown, its numbers as CSV and JSON, and figures."""

import math
from pathlib import Path
from textwrap import fill
from typing import Any

import msgspec

from turbgen.benchmark.analysis import analyse
from turbgen.benchmark.report import DEFAULT_FRAMES, require_matplotlib, write_files
from turbgen.benchmark.report.document import Document
from turbgen.benchmark.report.gallery import gallery_html
from turbgen.benchmark.report.pages import WIDTH, html_page, markdown, plain_table
from turbgen.benchmark.report.spreadsheet import csv_file
from turbgen.benchmark.sweep.contents import sweep_contents
from turbgen.benchmark.sweep.crossing import Span
from turbgen.benchmark.sweep.curves import Curves
from turbgen.benchmark.sweep.plot import FIGURES, figure_files

Rows = list[dict[str, Any]]


def write_sweep_report(
    runs: Path, frames: int = DEFAULT_FRAMES, progress: bool = False, workers: int | None = None
) -> list[Path]:
    """Write the report into ``runs``/report, and return its files, the summary first."""
    require_matplotlib()
    analysis = analyse(runs, progress, workers)
    assert analysis.record.ladder is not None
    curves = Curves(analysis, analysis.record.ladder)
    document, figures = sweep_contents(curves), figure_files(curves)
    svgs = {name: by_format["svg"] for name, by_format in figures.items()}
    tables = {"curves": _points(curves), "failures": _failures(curves)}
    whole = {"finding": document.finding, "notes": document.warnings, **tables}
    files = {
        "summary.txt": _summary(document).encode(),
        "report.md": markdown(document, figures).encode(),
        "report.html": html_page(document, svgs, gallery_html(analysis, frames, workers)).encode(),
        "sweep.json": msgspec.json.format(msgspec.json.encode(whole | {"shifts": _shifts(curves)})),
    }
    for name, rows in tables.items():
        files[f"{name}.csv"] = csv_file(list(rows[0]), [list(row.values()) for row in rows])
    return write_files(runs, files, figures, FIGURES)


def _summary(document: Document) -> str:
    """The curves' table and the finding. The notes were said before the work began."""
    curves = document.sections[0]
    table = plain_table([curves.header, *(row.cells for row in curves.rows)])
    return "\n\n".join([table, *(fill(text, WIDTH) for text in document.finding)])


def _points(curves: Curves) -> Rows:
    """Each model's clean AP comes first, with no place on the axis."""
    values, axis = curves.ladder.values, curves.ladder.axis
    steps = [
        (air, *s) for air, tests in curves.airs.items() for s in zip(values, tests, strict=True)
    ]
    return [
        {"model": model.label, "air": air, "by": part.kind, "objects": part.name, axis: value}
        | {"AP": ap.value, "low": ap.low, "high": ap.high}
        for model in curves.models
        for part in curves.parts()
        for air, value, test in [("Clean", None, "clean"), *steps]
        for ap in [curves.ap(model, test, part)]
    ]


def _failures(curves: Curves) -> Rows:
    return [
        {"model": model.label, "air": air, "by": part.kind, "objects": part.name}
        | {"level": float(curves.level(model, part)[0]), "where": _where(span)}
        | {curves.ladder.axis: span.value, "low": span.low or None, "high": _finite(span.high)}
        for model in curves.models
        for part in curves.parts()
        for air in curves.falling_airs
        for span in [curves.failure(model, air, part).span()]
    ]


def _shifts(curves: Curves) -> Rows:
    return [
        {"model": model.label, "against": curves.models[0].label, "air": air}
        | {curves.ladder.axis: span.value, "low": _finite(span.low), "high": _finite(span.high)}
        for model in curves.models[1:]
        for air in curves.falling_airs
        for span in [curves.shift(model, air).span()]
    ]


def _where(span: Span) -> str | None:
    if math.isnan(span.least):
        return None
    return "within" if span.value else "before" if span.least == 0 else "beyond"


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
