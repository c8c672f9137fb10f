"""Live plots: the scenario's own, and any signal or expression that is asked for."""

from html import escape
from typing import Any

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith_harness.names import whole_name
from fmusmith_harness.places import at
from fmusmith_harness.reports.chart import MOST_LINES
from fmusmith_harness.reports.plots import plots_of, signal_chart
from fmusmith_harness.reports.report import drawn
from fmusmith_harness.reports.thinning import Envelope
from fmusmith_harness.result import Result
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.spec.expressions import Block, Expression
from fmusmith_harness.spec.schema import Plot
from fmusmith_harness.studio.page import Field, Form, Page, Panel, assign, block, with_unit
from fmusmith_harness.studio.panels.charts import LineChart
from fmusmith_harness.studio.session import Moment, Session

MOST_PLOTS, MOST_AT_FIRST, MOST_CHOICES = 16, 8, 500
CHOOSE = "Choose…"


class TimeChart:
    def __init__(self, page: Page, plot: Plot, result: Result) -> None:
        self.plot = plot
        self._bind(result)
        labels = [label for expression in self.expressions for label in expression.labels][:MOST_LINES]
        unit = plot.unit or ", ".join(dict.fromkeys(filter(None, (e.unit for e in self.expressions))))
        self.folder = page.gui.add_folder(with_unit(plot.title or plot.signals[0], unit))
        self.lines = LineChart(page, self.folder, "time [s]", unit, labels, dashed=len(self.expressions) > 1)

    def _bind(self, result: Result) -> None:
        self.result, self._length = result, -1
        self.expressions = [Expression(text, result.find) for text in self.plot.signals]
        self.envelope = Envelope(result.recording, self._lines)

    def _lines(self, rows: Block) -> Block:
        return np.column_stack([expression(rows) for expression in self.expressions])[:, :MOST_LINES]

    def update(self, result: Result) -> None:
        # At the end of a run, its result gets another recording, with the last row.
        if result is not self.result or result.recording is not self.envelope.recording:
            self._bind(result)
        if (length := self.envelope.recording.length) != self._length or self.envelope.is_behind:
            self._length = length
            self.lines.show(self.envelope.points())


class PathChart:
    """Drawn as in the report. uPlot needs a rising x, which a path seen from above does not have."""

    def __init__(self, page: Page, plot: Plot, result: Result) -> None:
        self.plot, self.result, self._length = plot, result, -1
        with page.gui.add_folder(plot.title or plot.signals[0]) as self.folder:
            self.html = page.gui.add_html("")

    def update(self, result: Result) -> None:
        if result is self.result and result.recording.length == self._length:
            return
        self.result, self._length = result, result.recording.length
        picture = drawn(signal_chart(self.plot, [("", result)]))
        legend = (f'<span style="color: {n["color"]}">{escape(n["label"])}</span>' for n in picture["legend"])
        self.html.content = block(f"{picture['svg']}<p>{', '.join(legend)}</p>", "path")


class Plots(Panel):
    def __init__(self, page: Page, session: Session, tab: Any) -> None:
        self.page, self.session, self.tab = page, session, tab
        setup = session.setup
        signals = [setup.plan.signals[column] for column in setup.plan.recorded]
        self.blank = Result(setup.name, signals, Recording(len(signals)), plots=setup.scenario.plots)
        names = list(dict.fromkeys(whole_name(signal.name) for signal in signals[1:]))[:MOST_CHOICES]
        with tab:
            plots = plots_of(self.blank)[:MOST_AT_FIRST]
            self.charts = [(PathChart if plot.across else TimeChart)(page, plot, self.blank) for plot in plots]
            field = Field("text", "Expression", "As in a check: degrees(plant.angle), or laser.range[91]")
            self.form = Form(page, "Another plot", [field], lambda typed: self._add(typed["text"]), "Add plot")
            self.form.handle.order = 1e9
        with self.form.handle:
            self.choice = page.gui.add_dropdown("Signal", [CHOOSE, *names], order=-1)
        self.choice.on_update(page.later(lambda _: self._choose()))

    def refresh(self, moment: Moment | None) -> None:
        for chart in list(self.charts):
            try:
                with at("plot"):
                    chart.update(self.session.result or chart.result)
            except InputError:
                # Its signal is gone, as a beam is from a laser with fewer.
                self._remove(chart)

    def _choose(self) -> None:
        name = self.choice.value
        assign(self.choice, CHOOSE)
        if name != CHOOSE:
            self._add(repr(name), name)

    def _add(self, text: str, title: str = "") -> None:
        if len(self.charts) >= MOST_PLOTS:
            raise InputError(f"the page holds {MOST_PLOTS} plots at most; remove one")
        with self.tab, at("plot"):
            chart = TimeChart(self.page, Plot(title=title, signals=[text]), self.session.result or self.blank)
        with chart.folder:
            self.page.button("Remove plot", lambda: self._remove(chart), color="gray")
        self.charts.append(chart)

    def _remove(self, chart: TimeChart | PathChart) -> None:
        if chart in self.charts:
            self.charts.remove(chart)
            chart.folder.remove()
