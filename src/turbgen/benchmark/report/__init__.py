"""A benchmark's report: one self-contained page, Markdown, CSV, LaTeX tables and figures."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import msgspec

from turbgen.benchmark.analysis import analyse
from turbgen.benchmark.published import read_published
from turbgen.benchmark.report.contents import report_contents
from turbgen.benchmark.report.gallery import gallery_html
from turbgen.benchmark.report.latex import latex_tables
from turbgen.benchmark.report.pages import html_page, markdown
from turbgen.benchmark.report.plot import FIGURES, FORMATS, figure_files
from turbgen.benchmark.report.spreadsheet import gains_csv, scores_csv
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically

DEFAULT_FRAMES = 2


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise TurbgenError("The report's figures need matplotlib. Run `pip install matplotlib`.")


def write_report(
    runs: Path, frames: int = DEFAULT_FRAMES, progress: bool = False, workers: int | None = None
) -> list[Path]:
    """Write the report into ``runs``/report, and return its files, the Markdown first."""
    require_matplotlib()
    analysis = analyse(runs, progress, workers)
    published = read_published()
    if analysis.record.on == "validation":  # The study printed the scores of test frames.
        published = msgspec.structs.replace(published, scores=[])
    document = report_contents(analysis, published)
    figures = figure_files(analysis)
    svgs = {name: by_format["svg"] for name, by_format in figures.items()}
    files = {
        "report.md": markdown(document, figures).encode(),
        "report.html": html_page(document, svgs, gallery_html(analysis, frames, workers)).encode(),
        "tables.tex": latex_tables(document).encode(),
        "scores.csv": scores_csv(analysis, published),
        "gains.csv": gains_csv(analysis),
    }
    return write_files(runs, files, figures, FIGURES)


def write_files(
    runs: Path, files: dict[str, bytes], figures: dict[str, dict[str, bytes]], known: Iterable[str]
) -> list[Path]:
    """``known`` names every figure that this kind of report can have."""
    files = files | {f"{name}.{kind}": figures[name][kind] for name in figures for kind in FORMATS}
    out = runs / "report"
    out.mkdir(exist_ok=True)
    for name, data in files.items():
        write_atomically(out / name, data)
    for name in {f"{name}.{kind}" for name in known for kind in FORMATS} - files.keys():
        (out / name).unlink(missing_ok=True)  # It shows earlier results.
    return [out / name for name in files]
