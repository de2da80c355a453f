"""A benchmark's report: Markdown, CSV and one self-contained page."""

from importlib.util import find_spec
from pathlib import Path

from turbgen.benchmark.analysis import analyse
from turbgen.benchmark.published import read_published
from turbgen.benchmark.report.contents import report_contents
from turbgen.benchmark.report.gallery import gallery_html
from turbgen.benchmark.report.pages import html_page, markdown
from turbgen.benchmark.report.plot import strength_plot_png
from turbgen.benchmark.report.spreadsheet import gains_csv, scores_csv
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically

DEFAULT_FRAMES = 2


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise TurbgenError("The report's plot needs matplotlib. Run `pip install matplotlib`.")


def write_report(runs: Path, frames: int = DEFAULT_FRAMES, progress: bool = False) -> list[Path]:
    """Write the report into ``runs``/report, and return its files, the Markdown first."""
    require_matplotlib()
    analysis = analyse(runs, progress)
    published = read_published()
    contents = report_contents(analysis, published)
    plot = strength_plot_png(analysis)
    files = {
        "report.md": markdown(contents, plot_file="strength.png").encode(),
        "report.html": html_page(contents, plot, gallery_html(analysis, frames)).encode(),
        "scores.csv": scores_csv(analysis, published),
        "gains.csv": gains_csv(analysis),
        "strength.png": plot,
    }
    out = runs / "report"
    out.mkdir(exist_ok=True)
    for name, data in files.items():
        write_atomically(out / name, data)
    return [out / name for name in files]
