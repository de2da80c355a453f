"""A report's figures, as wide as a paper's page, with a panel for each detector."""

import io
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from turbgen.benchmark.analysis import Analysis, Arm
from turbgen.benchmark.report.document import arm_label
from turbgen.benchmark.results import START
from turbgen.evaluation.bootstrap import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = ("gain", "strength", "curves")
# With no date, the same results give the same files.
FORMATS: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
WIDTH_IN = 6.8
POINTS_FOR_A_CURVE = 3
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vPX*"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "turbgen",
}
Series = list[tuple[Arm, Callable[[str], Estimate]]]
"""Arms, each with the estimate to draw for a test set."""


def figure_files(analysis: Analysis) -> dict[str, dict[str, bytes]]:
    """By name and format, those of ``FIGURES`` that the results allow."""
    from matplotlib import rc_context

    ap: Series = [(arm, arm.ap) for arm in analysis.arms]
    gains: Series = [
        (pair.arm, pair.gain)
        for pair in analysis.comparisons()
        if pair.baseline.name == analysis.clean_arm(pair.arm.detector)
    ]
    with rc_context(STYLE):
        figures = {"strength": _by_test(analysis, ap, "AP, %", least=0)}
        if gains:
            figures["gain"] = _by_test(analysis, gains, "Gain over clean training, points of AP")
        if ladders := _ladders(analysis):
            figures["curves"] = _curves(analysis, ap, ladders)
        return {name: {kind: saved(one, kind) for kind in FORMATS} for name, one in figures.items()}


def _by_test(
    analysis: Analysis, series: Series, quantity: str, least: float | None = None
) -> "Figure":
    """Test sets run down the side, where their names have room however many there are."""
    tests, groups = analysis.tests, _by_detector(series)
    row_in = max(0.3, 0.08 * (1 + max(map(len, groups))))
    figure, grid = _panels(analysis, groups, 1, 0.6 + row_in * len(tests))
    for (panel,), group in zip(grid, groups, strict=True):
        for index, (arm, estimate_of) in enumerate(group):
            value, low, high = in_percent([estimate_of(test) for test in tests])
            y = np.arange(len(tests)) + (index + 1) / (len(group) + 1) - 0.5
            style = _style(analysis, arm)
            panel.hlines(y, low, high, color=style["color"], linewidth=1)
            panel.plot(value, y, linestyle="none", **style)
        for row in range(0, len(tests), 2):
            panel.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=0, linewidth=0)
        panel.axvline(0, color="0.3", linewidth=0.8)
        panel.set_yticks(range(len(tests)), [shortened(analysis.label_of(test)) for test in tests])
        panel.set(ylim=(len(tests) - 0.5, -0.5), xlabel=f"{quantity}, with 95% intervals")
        panel.set_xlim(left=least)
        panel.grid(axis="x")
    return with_legend(figure)


def _ladders(analysis: Analysis) -> dict[str, dict[str, float]]:
    """For each axis with enough points, the test sets on it by rising value."""
    ladders: dict[str, dict[str, float]] = {}
    for name, test in analysis.record.tests.items():
        for axis, value in test.position.items():
            ladders.setdefault(axis, {})[name] = value
    return {
        axis: dict(sorted(ladder.items(), key=lambda item: item[1]))
        for axis, ladder in ladders.items()
        if len(ladder) >= POINTS_FOR_A_CURVE
    }


def _curves(analysis: Analysis, series: Series, ladders: dict[str, dict[str, float]]) -> "Figure":
    groups = _by_detector(series)
    figure, grid = _panels(analysis, groups, len(ladders), 2.6)
    for panels, group in zip(grid, groups, strict=True):
        for panel, (axis, ladder) in zip(panels, ladders.items(), strict=True):
            values = np.array(list(ladder.values()))
            for index, (arm, estimate_of) in enumerate(group):
                # Side by side, so that the intervals do not hide each other.
                x = values + (index - (len(group) - 1) / 2) * np.ptp(values) / 120
                value, low, high = in_percent([estimate_of(test) for test in ladder])
                style = _style(analysis, arm)
                panel.vlines(x, low, high, color=style["color"], linewidth=0.8, alpha=0.6)
                panel.plot(x, value, **style)
            panel.set(xlabel=axis, ylabel="AP, %, with 95% intervals", ylim=(0, None))
            panel.grid()
    return with_legend(figure)


def _by_detector(series: Series) -> list[Series]:
    detectors = dict.fromkeys(arm.detector for arm, _ in series)
    return [[each for each in series if each[0].detector == name] for name in detectors]


def _panels(
    analysis: Analysis, groups: list[Series], columns: int, height_in: float
) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(WIDTH_IN, 0.4 + height_in * len(groups)), layout="constrained")
    grid = figure.subplots(len(groups), columns, squeeze=False)
    for first, group in zip(grid[:, 0], groups, strict=True):
        first.set_title(shortened(group[0][0].label, 60), loc="left", fontweight="bold")
        if analysis.record.on == "validation":
            first.set_title("validation frames", loc="right")
    return figure, grid


def _style(analysis: Analysis, arm: Arm) -> dict[str, Any]:
    """An arm looks the same in every figure."""
    style = {"markersize": 4, "label": shortened(arm_label(arm.name)), "clip_on": False}
    if arm.name == START:
        return style | {"color": "0.5", "marker": "x"}
    index = list(dict.fromkeys(a.name for a in analysis.arms if a.name != START)).index(arm.name)
    return style | {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def with_legend(figure: "Figure") -> "Figure":
    lines = {str(line.get_label()): line for panel in figure.axes for line in panel.lines}
    handles = [line for label, line in lines.items() if not label.startswith("_")]
    columns = len(handles) if len(handles) <= 5 and max(map(len, lines)) <= 16 else 3
    figure.legend(handles=handles, loc="outside upper center", ncols=columns, frameon=False)
    return figure


def shortened(label: str, width: int = 26) -> str:
    return textwrap.fill(label, width, max_lines=2, placeholder="…")


def in_percent(estimates: list[Estimate]) -> np.ndarray:
    return 100 * np.array([(each.value, each.low, each.high) for each in estimates]).T


def saved(figure: "Figure", kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=150, metadata=FORMATS[kind])
    return file.getvalue()
