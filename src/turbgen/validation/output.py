"""Checks as a table and as plots."""

import io
from itertools import groupby

from turbgen.validation.checks import Check

_PANELS = {
    "Noll covariance": "Noll indices",
    "Tilt variance": "read from",
    "Tilt correlation": "separation, px",
    "Differential tilt": "separation, px",
    "Long-exposure OTF": "cycles per pixel",
    "Short-exposure OTF": "cycles per pixel",
    "Correlation in time": "lag, ms",
    "OTF": "cycles per pixel",
}


def table(checks: list[Check], reference: str = "Theory") -> str:
    """Markdown that also reads well in a terminal."""
    rows = [("Quantity", "At", "Range, m", "Measured", reference, "Tolerance", "Result")]
    rows += [
        (
            check.quantity,
            check.at if isinstance(check.at, str) else f"{check.at:.3g}",
            "" if check.range_m is None else f"{check.range_m:.4g}",
            f"{check.measured:.4g}",
            f"{check.expected:.4g}",
            f"±{check.tolerance:.2g}",
            "pass" if check.passed else "MISS",
        )
        for check in checks
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)) for row in rows]
    lines.insert(1, " | ".join("-" * width for width in widths))
    return "".join(f"| {line} |\n" for line in lines)


def plot(checks: list[Check], title: str) -> bytes:
    """A PNG: theory as a line or dashes with its tolerance, measurements as dots."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(15, 6.5), layout="constrained")
    figure.suptitle(f"{title}\ndots: measured; lines and bars: theory and tolerance; red: a miss")
    for axes, (panel, x_label) in zip(figure.subplots(2, 4).flat, _PANELS.items(), strict=True):
        shown = [check for check in checks if check.quantity.startswith(panel)]
        for number, (quantity, group) in enumerate(groupby(shown, lambda check: check.quantity)):
            series = list(group)
            at: list = [check.at for check in series]
            axes.errorbar(
                at,
                [check.expected for check in series],
                [check.tolerance for check in series],
                fmt="_" if isinstance(at[0], str) else "-",
                color=("tab:blue", "tab:green")[number],
                linewidth=1,
                capsize=3,
                label=quantity,
            )
            colours = ["black" if check.passed else "red" for check in series]
            axes.scatter(at, [check.measured for check in series], 14, colours, zorder=3)
        axes.set(title=f"{panel}, at {shown[0].range_m:.4g} m", xlabel=x_label)
        if panel == "Noll covariance":
            axes.set_yscale("symlog", linthresh=1e-3)
            axes.set_ylabel("rad² at D/r0 = 1")
            axes.tick_params(axis="x", labelrotation=90)
        elif panel == "Tilt variance":
            axes.set(xlim=(-0.5, 1.5), ylim=(0, None), ylabel="px²")
        elif x_label == "separation, px":
            axes.set_xscale("log", base=2)
        if panel == "OTF" or len({check.quantity for check in shown}) > 1:
            axes.legend(fontsize="small")
    png = io.BytesIO()
    # Signed, so that it is never taken for a frame of a dataset that it lies in.
    figure.savefig(png, format="png", dpi=80, metadata={"comment": "turbgen preview"})
    return png.getvalue()
