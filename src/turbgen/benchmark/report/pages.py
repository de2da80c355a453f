"""A report as Markdown, HTML and plain text. All text is escaped here."""

from base64 import b64encode
from collections.abc import Collection, Mapping
from html import escape
from importlib.resources import files
from string import Template

from turbgen.benchmark.report.document import Document, Section, value_and_interval
from turbgen.markup import markdown_text

HAS_FRAMES = "This page embeds test frames, which fall under their source's terms. See its end."
WIDTH = 100
"""Of a paragraph in a terminal."""


def markdown(document: Document, figures: Collection[str]) -> str:
    """``figures`` names those that were drawn, and lie beside it."""
    blocks = [f"# {markdown_text(document.title)}", *map(markdown_text, document.finding)]
    blocks += [f"> **{markdown_text(warning)}**" for warning in document.warnings]
    blocks += map(markdown_text, document.paragraphs)
    for section in document.sections:
        blocks += [f"## {markdown_text(section.title)}", *map(markdown_text, section.paragraphs)]
        blocks.append(_markdown_table(section))
        blocks += [f"![{text}]({n}.png)" for n, text in section.figures.items() if n in figures]
    return "\n\n".join(blocks) + "\n"


def _markdown_table(section: Section) -> str:
    rule = ["---" if i < section.text_columns else "--:" for i in range(len(section.header))]
    header, *rows = (
        [markdown_text(cell) for cell in cells]
        for cells in (section.header, *(row.cells for row in section.rows))
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def plain_table(rows: list[list[str]]) -> str:
    """For a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def html_page(document: Document, svgs: Mapping[str, bytes], gallery: str) -> str:
    """``svgs`` are the figures by name, and ``gallery`` is HTML already."""
    body = [f'<p class="finding">{escape(paragraph)}</p>' for paragraph in document.finding]
    body += [f'<p class="warning">{escape(warning)}</p>' for warning in document.warnings]
    paragraphs = [*document.paragraphs, *([HAS_FRAMES] if gallery else [])]
    body += [f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs]
    for section in document.sections:
        body.append(f"<h2>{escape(section.title)}</h2>")
        body += [f"<p>{escape(paragraph)}</p>" for paragraph in section.paragraphs]
        body.append(_html_table(section))
        body += [
            f'<div class="scroll"><img class="plot" alt="{escape(text)}" '
            f'src="{data_url(svgs[name], "svg+xml")}"></div>'
            for name, text in section.figures.items()
            if name in svgs
        ]
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(title=escape(document.title), body="\n".join([*body, gallery]))


def data_url(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"


def _html_table(section: Section) -> str:
    def cell(tag: str, column: int, text: str) -> str:
        if column < section.text_columns:
            return f'<{tag} class="text">{escape(text)}</{tag}>'
        value, interval = value_and_interval(text.replace(" = ", "\xa0=\xa0"))
        below = f" <small>{escape(interval)}</small>" if interval else ""
        return f'<{tag} class="number">{escape(value)}{below}</{tag}>'

    def line(tag: str, cells: list[str], classes: str = "") -> str:
        return (
            f'<tr class="{classes}">{"".join(cell(tag, *each) for each in enumerate(cells))}</tr>\n'
        )

    rows = "".join(line("td", row.cells, "published" * row.published) for row in section.rows)
    return f'<div class="scroll"><table>\n{line("th", section.header)}{rows}</table></div>'
