"""Self-contained HTML pages: the report of a run, and two runs side by side."""

import html
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from fmusmith.support.errors import explain
from fmusmith.support.outputs import check_replaceable
from fmusmith_harness import plugins
from fmusmith_harness.names import whole_name
from fmusmith_harness.reports import plots
from fmusmith_harness.reports.chart import Chart
from fmusmith_harness.reports.diagram import lay_out
from fmusmith_harness.reports.figures import paint, svg
from fmusmith_harness.results.differences import differences
from fmusmith_harness.results.ownership import PAGE, REPORT
from fmusmith_harness.results.result import BaseResult

MOST_CHECK_PLOTS = 12
TEMPLATES = Path(__file__).with_name("templates")


@cache
def _environment(folder: Path) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader([folder, TEMPLATES])
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def page(template: str | Path, **values: Any) -> str:
    """Takes the name of one of the harness's templates, or the path of a plug-in's, which may extend them."""
    path = TEMPLATES / template
    return _environment(path.parent).get_template(path.name).render(**values)


def figure(title: str, painter: Callable[[Axes], None], *, tall: bool = False) -> dict[str, Any]:
    """For the `figures` macro of base.html."""
    picture, legend = svg(painter, tall=tall)
    return {"title": title, "svg": Markup(picture), "legend": legend}


def drawn(chart: Chart) -> dict[str, Any]:
    return figure(chart.title, partial(paint, chart), tall=chart.is_path)


def framed(document: str) -> str:
    """For a notebook, whose styles and the page's must not meet."""
    return f'<iframe srcdoc="{html.escape(document)}" style="width:100%;height:44rem;border:0"></iframe>'


def _signal_figures(results: list[tuple[str, BaseResult]]) -> list[dict[str, Any]]:
    wanted = {repr(plot): plot for _, result in results for plot in plots.plots_of(result)}
    return [drawn(plots.signal_chart(plot, results)) for plot in wanted.values()]


def _parameter_rows(result: BaseResult) -> dict[str, str]:
    groups: dict[str, list[Any]] = {}
    for name, value in result.parameters.items():
        groups.setdefault(whole_name(name), []).append(f"{value:.10g}" if isinstance(value, float) else str(value))
    return {name: ", ".join(values[:9]) + (", …" if len(values) > 9 else "") for name, values in groups.items()}


def _section(name: str, result: BaseResult) -> Markup:
    """A plug-in's fault takes the place of its section, since it must not cost the user the results of a run."""
    try:
        return Markup(plugins.load(plugins.REPORT_SECTIONS, name)(result) or "")
    except Exception as error:
        return Markup('<p class="bad">The section "{}" could not be made: {}</p>').format(name, explain(error, name))


def report(result: BaseResult) -> str:
    plan, checks = result.plan, []
    for criterion in plan.criteria[:MOST_CHECK_PLOTS] if plan else ():
        columns = [index for signal in criterion.expression.signals.values() for index in signal.indices]
        is_recorded = np.all(np.array(columns) < len(result.signals))
        if is_recorded and not criterion.expression.is_condition and result.recording.length:
            checks.append(drawn(plots.check_chart(criterion, result)))
    return page(
        "report.html",
        result=result,
        last_time=result.recording.rows(result.recording.length - 1)[0, 0] if result.recording.length else None,
        expressions={criterion.check.name: criterion.check.expression for criterion in plan.criteria} if plan else {},
        sections=[_section(name, result) for name in plugins.names(plugins.REPORT_SECTIONS)],
        signals=_signal_figures([("", result)]),
        checks=checks,
        diagram=lay_out(plan) if plan else None,
        parameters=_parameter_rows(result),
    )


def compare(
    first: BaseResult, second: BaseResult, path: str | os.PathLike[str], names: tuple[str, str] | None = None
) -> Path:
    """Writes one report of two runs: their verdicts, their signals together, and what differs."""
    inputs = {*first.inputs, *second.inputs, *(r.loaded_from / REPORT for r in (first, second) if r.loaded_from)}
    check_replaceable(Path(path), PAGE.is_on, inputs)
    names = names or (first.name, second.name)
    names = names if names[0] != names[1] else ("first", "second")
    ours, theirs = _parameter_rows(first), _parameter_rows(second)
    runs = list(zip(names, (first, second)))
    text = page(
        "comparison.html",
        runs=runs,
        verdicts=[{verdict.name: verdict for verdict in result.verdicts} for result in (first, second)],
        check_names=list(dict.fromkeys(verdict.name for verdict in (*first.verdicts, *second.verdicts))),
        signals=_signal_figures(runs),
        differences=differences(first, second),
        parameters={name: (value, theirs[name]) for name, value in ours.items() if theirs.get(name, value) != value},
    )
    return PAGE.write(Path(path), text, inputs)
