"""Matplotlib figures: a result's plots for Python, and pictures for a page that need more than lines."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fmusmith_harness.results.chart import Chart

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


@contextmanager
def styled() -> Iterator[None]:
    # The page's own fonts draw the text, so a letter that Matplotlib's font lacks is no fault.
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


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
    legend = [{"label": n.get_label(), "color": n.get_color(), "dashed": n.get_linestyle() != "-"} for n in labelled]
    picture = text.getvalue()
    return re.sub(r"<style.*?</style>", "", picture[picture.index("<svg") :], count=1, flags=re.DOTALL), legend


def pyplot_figure(charts: list[Chart]) -> Figure:
    from matplotlib import pyplot

    columns = 1 if len(charts) < 4 else 2
    rows = max(math.ceil(len(charts) / columns), 1)
    with styled():
        figure = pyplot.figure(figsize=(6.4 * columns, 2.6 * rows), layout="constrained")
        for number, chart in enumerate(charts, 1):
            axes = figure.add_subplot(rows, columns, number, xlabel=chart.x_label, ylabel=chart.y_label)
            for line in chart.lines:
                axes.plot(line.x, line.y, linestyle=line.style, color=line.color, label=line.label)
            if chart.is_path:
                axes.margins(0.05)
                axes.set_aspect("equal", "datalim")
            axes.set_title(chart.title, loc="left")
            axes.legend()
    return figure
