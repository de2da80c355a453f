"""The plot of AP against turbulence strength, one row of panels for each detector."""

import io
from typing import TYPE_CHECKING

import numpy as np

from turbgen.benchmark.analysis import Analysis, Arm
from turbgen.benchmark.report.contents import arm_label, label_of_test
from turbgen.benchmark.results import gamma_of_test

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vPX"


def strength_plot_png(analysis: Analysis) -> bytes:
    """The geometric sets lie on an axis of γ. Other simulators stand beside it, by tilt."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    tests = analysis.record.tests
    gammas = {"clean": 0.0} if "clean" in tests else {}
    gammas |= {name: gamma for name in tests if (gamma := gamma_of_test(name)) is not None}
    ladder = dict(sorted(gammas.items(), key=lambda item: item[1]))
    others = sorted(tests.keys() - ladder.keys(), key=lambda name: (tests[name].tilt_px, name))
    detectors = {arm.detector: arm.label for arm in analysis.arms}
    styles = list(dict.fromkeys(arm.name for arm in analysis.arms))
    widths = [width for width in (2.5 * bool(ladder), len(others)) if width]

    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(9.5, 0.9 + 2.3 * len(detectors)), layout="constrained")
        grid = figure.subplots(
            len(detectors),
            len(widths),
            width_ratios=widths,
            sharex="col",
            sharey="row",
            squeeze=False,
        )
        for panels, (detector, label) in zip(grid, detectors.items(), strict=True):
            for arm in (arm for arm in analysis.arms if arm.detector == detector):
                style = styles.index(arm.name)
                aside = (style - (len(styles) - 1) / 2) / max(len(styles), 4)
                if ladder:
                    at = {name: gamma + 6 * aside for name, gamma in ladder.items()}
                    _draw(panels[0], arm, at, style, line="-")
                if others:
                    at = {name: index + 0.6 * aside for index, name in enumerate(others)}
                    _draw(panels[-1], arm, at, style, line="none")
            panels[0].set_title(label, loc="left", fontweight="bold")
            panels[0].set(ylabel="AP, %", ylim=(0, max(panels[0].get_ylim()[1], 0.1)))

        if ladder:
            ticks = [_tick(analysis, name, f"γ = {gamma:g}") for name, gamma in ladder.items()]
            grid[-1, 0].set_xticks(list(ladder.values()), ticks)
            grid[-1, 0].set_xlabel("Geometric simulator; tilt / blur in pixels")
        if others:
            ticks = [_tick(analysis, name, label_of_test(name)) for name in others]
            grid[-1, -1].set_xticks(range(len(others)), ticks)
            grid[-1, -1].set(xlim=(-0.5, len(others) - 0.5), xlabel="Other test sets")
        lines = {line.get_label(): line for panel in figure.axes for line in panel.lines}
        figure.legend(
            handles=list(lines.values()), loc="outside upper center", ncols=6, frameon=False
        )
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=120)
    return png.getvalue()


def _tick(analysis: Analysis, name: str, label: str) -> str:
    test = analysis.record.tests[name]
    if test.simulator is None:
        return "Clean"
    return label.replace(" (", "\n(") + f"\n{test.tilt_px:.2f} / {test.blur_px:.2f}"


def _draw(panel: "Axes", arm: Arm, at: dict[str, float], style: int, line: str) -> None:
    estimates = [arm.ap(test) for test in at]
    value, low, high = 100 * np.array([(e.value, e.low, e.high) for e in estimates]).T
    colour, marker = COLOURS[style % len(COLOURS)], MARKERS[style % len(MARKERS)]
    x = list(at.values())
    panel.vlines(x, low, high, color=colour, linewidth=1, alpha=0.6)
    label = arm_label(arm.name)
    panel.plot(x, value, color=colour, marker=marker, ms=4.5, ls=line, label=label, clip_on=False)
    panel.grid(axis="y", color="0.9")
    panel.spines[["top", "right"]].set_visible(False)
