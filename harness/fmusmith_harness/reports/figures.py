"""Draws with Matplotlib: pictures for a page, and a result's plots for Python."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fmusmith_harness.reports.chart import Chart
from fmusmith_harness.spec.expressions import Block

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fmusmith",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#98a2b3",
    "axes.grid": True,
    "axes.xmargin": 0.0,
    "axes.formatter.limits": (-4, 6),
    "grid.color": "#e7eaf0",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "xtick.color": "#475467",
    "ytick.color": "#475467",
}
STROKES: dict[str, dict[str, Any]] = {
    "solid": {},
    "dashed": {"linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 2.5},
    "crosses": {"linestyle": "", "marker": "x", "markersize": 5},
}
# A run that diverges ends near the largest float, where the length of an axis would overflow.
LARGEST = 1e300


@contextmanager
def styled() -> Iterator[None]:
    # The page's own fonts draw the text, so a letter that Matplotlib's font lacks is no fault.
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def _within_reach(values: Block) -> Block:
    return np.where(np.isfinite(values), values, np.nan).clip(-LARGEST, LARGEST)


def paint(chart: Chart, axes: Axes) -> None:
    for band in chart.bands:
        x, low, high = map(_within_reach, (band.x, band.low, band.high))
        axes.fill_between(x, low, high, color=band.color, alpha=band.opacity, linewidth=0)
    for line in chart.lines:
        stroke = STROKES["dots" if len(line.x) == 1 and line.style != "crosses" else line.style]
        axes.plot(_within_reach(line.x), _within_reach(line.y), color=line.color, label=line.label, **stroke)
    for level in chart.levels:
        axes.axhline(level, color="#c8323c", linestyle=":", linewidth=1.2)
    if chart.is_path or any(line.style in ("dots", "crosses") for line in chart.lines):
        axes.margins(0.05)
    if chart.is_path:
        axes.set_aspect("equal", "datalim")
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)


def svg(painter: Callable[[Axes], None], *, tall: bool = False) -> tuple[str, list[dict[str, Any]]]:
    """A picture for a page, and its legend, which the page lays out better than Matplotlib would."""
    with styled():
        height = 4.0 if tall else 2.5
        figure = Figure((6.2, height))
        axes = figure.add_axes((0.125, 0.46 / height, 0.85, 1 - 0.66 / height))
        painter(axes)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    labelled = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    legend = [{"label": n.get_label(), "color": n.get_color(), "dashed": n.get_linestyle() == "--"} for n in labelled]
    picture = text.getvalue()
    # Without a size of its own, it fills the width that the page gives it.
    picture = re.sub(r' width="[^"]*" height="[^"]*"', "", picture[picture.index("<svg") :], count=1)
    return re.sub(r"<style.*?</style>", "", picture, count=1, flags=re.DOTALL), legend


def pyplot_figure(charts: list[Chart]) -> Figure:
    from matplotlib import pyplot

    columns = 1 if len(charts) < 4 else 2
    rows = max(math.ceil(len(charts) / columns), 1)
    with styled():
        figure = pyplot.figure(figsize=(6.4 * columns, 2.6 * rows), layout="constrained")
        for number, chart in enumerate(charts, 1):
            axes = figure.add_subplot(rows, columns, number)
            paint(chart, axes)
            axes.set_title(chart.title, loc="left")
            axes.legend()
    return figure
