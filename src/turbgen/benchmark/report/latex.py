"""A report's tables for a paper."""

from itertools import groupby

from turbgen.benchmark.report.document import Document, Section, value_and_interval
from turbgen.markup import latex_text

PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}."
SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def latex_tables(document: Document) -> str:
    notes = [f"% {latex_text(text)}" for text in (document.title, *document.warnings)]
    tables = [_table(section, document.in_every_caption) for section in document.sections]
    return "\n\n".join(["\n".join([*notes, PREAMBLE]), *tables]) + "\n"


def _table(section: Section, caption_end: str) -> str:
    """Models head their rows and take no column, which leaves the width to the numbers."""
    caption = latex_text(" ".join([f"{section.title}.", *section.paragraphs, caption_end]))
    first = int(section.header[0] == "Model")
    header, text_columns = section.header[first:], section.text_columns - first
    lines = []
    for model, rows in groupby(section.rows, lambda row: row.cells[:first]):
        lines.append(r"\midrule")
        for name in model:
            lines.append(
                _line([rf"\multicolumn{{{len(header)}}}{{l}}{{\itshape {latex_text(name)}}}"])
            )
        lines += [line for row in rows for line in _lines(row.cells[first:], text_columns)]
    return "\n".join(
        [
            r"\begin{table*}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{caption}}}\smallskip",
            SHRINK_TO_FIT,
            rf"\begin{{tabular}}{{{'l' * text_columns}{'r' * (len(header) - text_columns)}}}",
            r"\toprule",
            _line([_stacked(cell) for cell in header]),
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    )


def _stacked(heading: str) -> str:
    lines = r"\\".join(map(latex_text, heading.split(", ")))
    return rf"\shortstack[r]{{{lines}}}" if ", " in heading else lines


def _lines(cells: list[str], text_columns: int) -> list[str]:
    """Intervals go on a line of their own, under their values."""
    values, intervals = zip(*map(value_and_interval, cells[text_columns:]), strict=True)
    lines = [_line([latex_text(cell) for cell in (*cells[:text_columns], *values)])]
    if any(intervals):
        small = [rf"{{\scriptsize {latex_text(interval)}}}" for interval in intervals]
        lines.append(_line([""] * text_columns + small))
    return lines


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
