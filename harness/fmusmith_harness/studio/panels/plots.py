"""Live plots: the scenario's own, and any signal or expression that is asked for."""

from html import escape
from typing import Any

import numpy as np

from fmusmith.errors import InputError
from fmusmith_harness.expressions import Block, Expression
from fmusmith_harness.fmu_file import whole_name
from fmusmith_harness.planning.members import at
from fmusmith_harness.results.plots import COLORS, MOST_LINES, plots_of
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.results.result import Result
from fmusmith_harness.spec import Plot
from fmusmith_harness.studio.page import Field, Form, Page, Panel, assign, block, with_unit
from fmusmith_harness.studio.panels.charts import LineChart
from fmusmith_harness.studio.panels.envelope import Envelope
from fmusmith_harness.studio.session import Moment, Session

MOST_PLOTS, MOST_AT_FIRST, MOST_CHOICES, MOST_PATH_POINTS = 16, 8, 500, 1000
CHOOSE = "Choose…"


class Chart:
    def __init__(self, page: Page, plot: Plot, result: Result) -> None:
        self.plot = plot
        self._bind(result)
        labels = [label for expression in self.expressions for label in expression.labels][:MOST_LINES]
        self.unit = plot.unit or ", ".join(dict.fromkeys(filter(None, (e.unit for e in self.expressions))))
        self.folder = page.gui.add_folder(with_unit(plot.title or plot.signals[0], self.unit))
        self.labels = labels
        with self.folder:
            is_pair = len(self.expressions) > 1
            self.html = page.gui.add_html("", visible=bool(plot.x))
        self.lines = None if plot.x else LineChart(page, self.folder, "time [s]", self.unit, labels, dashed=is_pair)

    def _bind(self, result: Result) -> None:
        self.result, self._length = result, -1
        self.expressions = [Expression(text, result.find) for text in self.plot.signals]
        self.across = Expression(self.plot.x, result.find) if self.plot.x else None
        self.envelope = Envelope(result.recording, self._lines)

    def _lines(self, rows: Block) -> Block:
        return np.column_stack([expression(rows) for expression in self.expressions])[:, :MOST_LINES]

    def update(self, result: Result) -> None:
        if result is not self.result:
            self._bind(result)
        length = result.recording.length
        if self.across and length != self._length:
            rows = result.recording.rows()
            rows = np.concatenate([rows[:: length // MOST_PATH_POINTS + 1], rows[-1:]])
            self.html.content = block(self._path(self.across(rows)[:, 0], self._lines(rows)) if length else "")
        elif self.lines and (length != self._length or self.envelope.is_behind):
            self.lines.show(self.envelope.points())
        self._length = length

    def _path(self, x: Block, lines: Block) -> str:
        """uPlot needs a rising x, which a path seen from above does not have."""
        assert self.across
        x, lines = np.nan_to_num(x), np.nan_to_num(lines)
        span = max(np.ptp(x), np.ptp(lines), 1e-12)
        left, top = (x.min() + x.max() - span) / 2, (lines.min() + lines.max() + span) / 2
        curves = ""
        for line, color in zip(lines.T, COLORS):
            points = " ".join(f"{200 * (a - left) / span:.1f},{200 * (top - b) / span:.1f}" for a, b in zip(x, line))
            curves += f'<polyline points="{points}" fill="none" stroke="{color}" stroke-width="1.5"/>'
        up = ", ".join(f'<span style="color: {c}">{escape(label)}</span>' for label, c in zip(self.labels, COLORS))
        return (
            f'<svg viewBox="-5 -5 210 210" width="100%" height="190">{curves}</svg>'
            f"<p>Across, {escape(self.across.text)}: {x.min():.4g} to {x.max():.4g} {escape(self.across.unit)}<br>"
            f"Up, {up}: {lines.min():.4g} to {lines.max():.4g} {escape(self.unit)}</p>"
        )


class Plots(Panel):
    def __init__(self, page: Page, session: Session, tab: Any) -> None:
        self.page, self.session, self.tab = page, session, tab
        setup = session.setup
        signals = [setup.plan.signals[column] for column in setup.plan.recorded]
        self.blank = Result(setup.name, signals, Recording(len(signals)), plots=setup.scenario.plots)
        names = list(dict.fromkeys(whole_name(signal.name) for signal in signals[1:]))[:MOST_CHOICES]
        with tab:
            self.charts = [Chart(page, plot, self.blank) for plot in plots_of(self.blank)[:MOST_AT_FIRST]]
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
            chart = Chart(self.page, Plot(title=title, signals=[text]), self.session.result or self.blank)
        with chart.folder:
            self.page.button("Remove plot", lambda: self._remove(chart), color="gray")
        self.charts.append(chart)

    def _remove(self, chart: Chart) -> None:
        if chart in self.charts:
            self.charts.remove(chart)
            chart.folder.remove()
