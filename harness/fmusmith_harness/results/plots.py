"""Draws signals with Matplotlib."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fmusmith.errors import MisuseError
from fmusmith_harness.checks import Criterion
from fmusmith_harness.expressions import Block, Expression
from fmusmith_harness.fmu_file import whole_name
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.spec import Plot

if TYPE_CHECKING:
    from fmusmith_harness.results.result import Result

BUCKETS = 700
MOST_DEFAULT_PLOTS = 16
MOST_LINES = 10
COLORS = ["#1f66c1", "#e07a10", "#1c9150", "#c8323c", "#7d55b8", "#0f97a8", "#8a6240", "#c558a0", "#667085", "#8f9410"]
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


def outline(recording: Recording, series: Callable[[Block], Block]) -> list[tuple[Block, Block]]:
    """The times and values to draw for each column: the extremes of each short stretch, so that no spike is lost."""
    size = max(recording.length // BUCKETS, 1)
    times, values = [], []
    for rows in recording.blocks():
        block = series(rows)[:, :MOST_LINES]
        picks = np.broadcast_to(np.arange(len(rows))[:, None], block.shape)
        if size > 2:
            padded = np.pad(block, ((0, -len(rows) % size), (0, 0)), "edge").reshape(-1, size, block.shape[1])
            starts = size * np.arange(len(padded))[:, None]
            extremes = np.concatenate([padded.argmin(1) + starts, padded.argmax(1) + starts, picks[[0, -1]]])
            picks = np.sort(np.minimum(extremes, len(rows) - 1), axis=0)
        times.append(rows[:, 0][picks])
        values.append(np.take_along_axis(block, picks, 0))
    return list(zip(np.concatenate(times).T, np.concatenate(values).T))


def plots_of(result: "Result") -> list[Plot]:
    """The scenario's own; without any, one for each recorded signal or small array."""
    names = dict.fromkeys(whole_name(signal.name) for signal in result.signals[1:])
    small = [name for name in names if len(result.names[name]) <= MOST_LINES]
    return result.plots or [Plot(title=name, signals=[repr(name)]) for name in small[:MOST_DEFAULT_PLOTS]]


def draw(axes: Axes, plot: Plot, results: Sequence[tuple[str, "Result"]]) -> None:
    """Each result has a label, empty when it is alone. What one of them did not record is left out."""
    units: dict[str, None] = {}
    for number, (name, result) in enumerate(results):
        with suppress(MisuseError) if name else nullcontext():
            expressions = [Expression(text, result.find) for text in plot.signals]
            across = Expression(plot.x, result.find) if plot.x else None
            for expression in expressions:
                units[expression.unit] = None
                lines = _path(result, across, expression) if across else outline(result.recording, expression)
                for label, (x, y) in zip(expression.labels, lines):
                    # A reference and what follows it often coincide, so every second line is dashed.
                    is_dashed = number % 2 if name else len(expressions) > 1 and len(axes.lines) % 2
                    color = COLORS[len(axes.lines) % len(COLORS)]
                    axes.plot(
                        x, y, "--" if is_dashed else "-", color=color, label=f"{name}: {label}" if name else label
                    )
            axes.set_xlabel(f"{plot.x} [{across.unit}]".removesuffix(" []") if across else "time [s]")
    axes.set_ylabel(plot.unit or ", ".join(filter(None, units)))
    if plot.x:
        axes.margins(0.05)
        axes.set_aspect("equal", "datalim")


def _path(result: "Result", across: Expression, expression: Expression) -> list[tuple[Block, Block]]:
    every = max(result.recording.length // (4 * BUCKETS), 1)
    rows = np.concatenate([np.concatenate([rows[::every], rows[-1:]]) for rows in result.recording.blocks()])
    return [(across(rows)[:, 0], column) for column in expression(rows).T[:MOST_LINES]]


def draw_check(axes: Axes, criterion: Criterion, result: "Result") -> None:
    """Within its window, with its bounds or its target."""
    check = criterion.check
    for color, (times, values) in zip(COLORS, outline(result.recording, criterion.series)):
        inside = (times >= criterion.after) & (times <= criterion.before)
        axes.plot(times[inside], values[inside], color=color)
    for level in (check.min, check.max) if criterion.measure in ("all", "final", "rms", "mean") else (check.target,):
        if level is not None:
            axes.axhline(level, color=COLORS[3], linestyle=":", linewidth=1.2)
    axes.set(xlabel="time [s]", ylabel=criterion.expression.unit)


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


def pyplot_figure(result: "Result", plots: list[Plot]) -> Figure:
    from matplotlib import pyplot

    plots = plots or plots_of(result)
    columns = 1 if len(plots) < 4 else 2
    rows = max(math.ceil(len(plots) / columns), 1)
    with styled():
        figure = pyplot.figure(figsize=(6.4 * columns, 2.6 * rows), layout="constrained")
        for number, plot in enumerate(plots, 1):
            axes = figure.add_subplot(rows, columns, number)
            draw(axes, plot, [("", result)])
            axes.set_title(plot.title, loc="left")
            axes.legend()
    return figure
