"""Chooses what the plots of a run show."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith_harness.names import whole_name
from fmusmith_harness.planning.checks import Criterion
from fmusmith_harness.reports.chart import MOST_LINES, Chart, Line
from fmusmith_harness.reports.thinning import BUCKETS, Curves, outline
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.results.result import BaseResult
from fmusmith_harness.spec.expressions import Expression, plotted
from fmusmith_harness.spec.schema import Plot

MOST_DEFAULT_PLOTS = 16
COLORS = ["#1f66c1", "#e07a10", "#1c9150", "#c8323c", "#7d55b8", "#0f97a8", "#8a6240", "#c558a0", "#667085", "#8f9410"]


def _paths(recording: Recording, across: Expression, up: Expression) -> Curves:
    every = max(recording.length // (4 * BUCKETS), 1)
    rows = np.concatenate([np.concatenate([rows[::every], rows[-1:]]) for rows in recording.blocks()])
    return list(zip(*(block.T[:MOST_LINES] for block in np.broadcast_arrays(across(rows), up(rows)))))


def plots_of(result: BaseResult) -> list[Plot]:
    """The scenario's own; without any, one for each recorded signal or small array."""
    names = dict.fromkeys(whole_name(signal.name) for signal in result.signals[1:])
    small = [name for name in names if len(result.names[name]) <= MOST_LINES]
    return result.plots or [Plot(title=name, signals=[repr(name)]) for name in small[:MOST_DEFAULT_PLOTS]]


def signal_chart(plot: Plot, results: Sequence[tuple[str, BaseResult]]) -> Chart:
    """Each result has a label, empty when it is alone. What one of them did not record is left out."""
    chart = Chart(plot.title, is_path=bool(plot.across))
    units: dict[str, None] = {}
    for number, (name, result) in enumerate(results):
        with suppress(MisuseError) if name else nullcontext():
            for across, up in plotted(plot, result.find):
                units[up.unit] = None
                curves = _paths(result.recording, across, up) if across else outline(result.recording, up)
                for label, (x, y) in zip(up.labels, curves):
                    # A reference and what follows it often coincide, so every second line is dashed.
                    is_dashed = number % 2 if name else len(plot.signals) > 1 and len(chart.lines) % 2
                    color, label = COLORS[len(chart.lines) % len(COLORS)], f"{name}: {label}" if name else label
                    chart.lines.append(Line(x, y, color, label, "dashed" if is_dashed else "solid"))
                if across:
                    chart.x_label = f"{', '.join(plot.across)} [{across.unit or plot.unit or ''}]".removesuffix(" []")
                    # Torque over speed is no path, and would be flat on equal scales.
                    chart.is_path &= len({across.unit, up.unit} - {""}) < 2
    chart.y_label = plot.unit or ", ".join(filter(None, units))
    return chart


def check_chart(criterion: Criterion, result: BaseResult) -> Chart:
    """Within its window, with its bounds or its target."""
    check = criterion.check
    curves = outline(result.recording, criterion.series, *criterion.window(result.time))
    levels = (check.min, check.max) if criterion.measure in ("all", "final", "rms", "mean") else (check.target,)
    return Chart(
        check.name,
        y_label=criterion.expression.unit,
        lines=[Line(times, values, color) for color, (times, values) in zip(COLORS, curves)],
        levels=[level for level in levels if level is not None],
    )
