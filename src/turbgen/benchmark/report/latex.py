"""A report's tables for a paper."""

from turbgen.benchmark.report.document import Document, Row, Section, value_and_interval
from turbgen.markup import latex_text

PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}."
SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def latex_tables(document: Document) -> str:
    notes = [f"% {latex_text(text)}" for text in (document.title, *document.warnings)]
    return "\n\n".join(["\n".join([*notes, PREAMBLE]), *map(_table, document.sections)]) + "\n"


def _table(section: Section) -> str:
    caption = latex_text(" ".join([f"{section.title}.", *section.paragraphs]))
    columns = "l" * section.text_columns + "r" * (len(section.header) - section.text_columns)
    return "\n".join(
        [
            r"\begin{table*}[htbp]",
            r"\centering\small",
            rf"\caption{{{caption}}}",
            SHRINK_TO_FIT,
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            _line([latex_text(cell) for cell in section.header]),
            r"\midrule",
            *(line for row in section.rows for line in _lines(row, section.text_columns)),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    )


def _lines(row: Row, text_columns: int) -> list[str]:
    """Intervals go on a line of their own, under their values."""
    values, intervals = zip(*map(value_and_interval, row.cells[text_columns:]), strict=True)
    lines = [_line([latex_text(cell) for cell in (*row.cells[:text_columns], *values)])]
    if any(intervals):
        small = [rf"{{\scriptsize {latex_text(interval)}}}" for interval in intervals]
        lines.append(_line([""] * text_columns + small))
    return lines


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
