"""A report's contents as Markdown and as HTML. All text is escaped here."""

from base64 import b64encode
from html import escape
from importlib.resources import files
from string import Template

from turbgen.benchmark.report.contents import Contents, Section
from turbgen.markup import markdown_text

PLOT_TEXT = "AP of each detector and arm on each test set"
HAS_FRAMES = "This page embeds test frames, which fall under their source's terms. See its end."


def markdown(contents: Contents, plot_file: str) -> str:
    blocks = [f"# {markdown_text(contents.title)}"]
    blocks += [f"> **{markdown_text(warning)}**" for warning in contents.warnings]
    blocks += map(markdown_text, contents.paragraphs)
    for section in contents.sections:
        blocks += [f"## {markdown_text(section.title)}", *map(markdown_text, section.paragraphs)]
        if section.has_plot:
            blocks.append(f"![{PLOT_TEXT}]({plot_file})")
        blocks.append(_markdown_table(section))
    return "\n\n".join(blocks) + "\n"


def _markdown_table(section: Section) -> str:
    rule = ["---" if i < section.text_columns else "--:" for i in range(len(section.header))]
    header, *rows = (
        [markdown_text(cell) for cell in cells]
        for cells in (section.header, *(row.cells for row in section.rows))
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def html_page(contents: Contents, plot_png: bytes, gallery: str) -> str:
    """``gallery`` is HTML already."""
    warnings = [*contents.warnings, *([HAS_FRAMES] if gallery else [])]
    body = [f'<p class="warning">{escape(warning)}</p>' for warning in warnings]
    body += [f"<p>{escape(paragraph)}</p>" for paragraph in contents.paragraphs]
    for section in contents.sections:
        body.append(f"<h2>{escape(section.title)}</h2>")
        body += [f"<p>{escape(paragraph)}</p>" for paragraph in section.paragraphs]
        if section.has_plot:
            body.append(f'<img alt="{PLOT_TEXT}" src="{data_url(plot_png, "png")}">')
        body.append(_html_table(section))
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(title=escape(contents.title), body="\n".join([*body, gallery]))


def data_url(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"


def _html_table(section: Section) -> str:
    def line(tag: str, cells: list[str], classes: str = "") -> str:
        inner = "".join(
            f'<{tag} class="{"text" if i < section.text_columns else "number"}">'
            f"{escape(cell)}</{tag}>"
            for i, cell in enumerate(cells)
        )
        return f'<tr class="{classes}">{inner}</tr>\n'

    rows = "".join(line("td", row.cells, "published" * row.published) for row in section.rows)
    return f'<div class="scroll"><table>\n{line("th", section.header)}{rows}</table></div>'
