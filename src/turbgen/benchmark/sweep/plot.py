"""A sweep's figures: a column for each state of the air, and a row for each class or size."""

from typing import TYPE_CHECKING, Any

from turbgen.benchmark.report.plot import (
    COLOURS,
    FORMATS,
    MARKERS,
    STYLE,
    WIDTH_IN,
    in_percent,
    saved,
    shortened,
    with_legend,
)
from turbgen.benchmark.resampling import WHOLE, Part
from turbgen.benchmark.sweep.curves import CALM_CURVE, Curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = {"curves": "all", "classes": "class", "sizes": "size"}
MOST_ROWS = 12
MOST_LABELLED_TICKS = 6


def figure_files(curves: Curves) -> dict[str, dict[str, bytes]]:
    from matplotlib import rc_context

    with rc_context(STYLE):
        parts = {name: curves.parts(kind)[:MOST_ROWS] for name, kind in FIGURES.items()}
        figures = {name: _figure(curves, rows) for name, rows in parts.items() if rows}
        return {name: {kind: saved(one, kind) for kind in FORMATS} for name, one in figures.items()}


def _figure(curves: Curves, parts: list[Part]) -> "Figure":
    from matplotlib.figure import Figure

    airs, axis = list(curves.ladder.curves), curves.axis
    size_in = max(WIDTH_IN, 2.0 * len(airs)), 0.9 + max(2.5, 1.7 * len(parts))
    figure = Figure(figsize=size_in, layout="constrained")
    grid = figure.subplots(len(parts), len(airs), squeeze=False, sharex=True, sharey="row")
    for panels, part in zip(grid, parts, strict=True):
        for panel, air in zip(panels, airs, strict=True):
            _draw(panel, curves, air, part)
        which = "" if part == WHOLE else f"{shortened(part.name, 20)}\n"
        panels[0].set(ylabel=f"{which}AP, %", ylim=(0, None))
    for top, bottom, air in zip(grid[0], grid[-1], airs, strict=True):
        top.set_title(air, loc="left", fontweight="bold")
        bottom.set_xlabel(f"{axis.name}, {axis.unit}" if axis.unit else axis.name)
    key: dict[str, Any] = {"color": "0.4", "linewidth": 1}
    grid[0, 0].plot([], [], "--", label=CALM_CURVE, **key)
    grid[0, 0].plot([], [], ":", label="Failure level", **key)
    return with_legend(figure)


def _draw(panel: Any, curves: Curves, air: str, part: Part) -> None:
    values, axis = curves.ladder.values, curves.axis
    for index, model in enumerate(curves.models):
        colour = COLOURS[index % len(COLOURS)]
        value, low, high = in_percent(curves.curve(model, air, part))
        panel.fill_between(values, low, high, color=colour, alpha=0.15, linewidth=0)
        panel.plot(
            values,
            value,
            color=colour,
            marker=MARKERS[index % len(MARKERS)],
            markersize=4,
            clip_on=False,
            label=shortened(model.label, 36),
        )
        calm = in_percent(curves.curve(model, CALM_CURVE, part))[0]
        panel.plot(values, calm, "--", color=colour, linewidth=1)
        level = 100 * curves.level(model, part)[0]
        panel.axhline(level, linestyle=":", color=colour, linewidth=1)
        if failure := curves.failure(model, air, part).span().value:
            panel.vlines(failure, 0, level, linestyle=":", color=colour, linewidth=1)
    if axis.is_logarithmic:
        panel.set_xscale("log")
    ticks = values[:: -(-len(values) // MOST_LABELLED_TICKS)]
    panel.set_xticks(ticks, [axis.step(tick) for tick in ticks])
    panel.minorticks_off()
    panel.grid()
