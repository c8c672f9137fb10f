"""The checks' verdicts with the models' messages, and the results as numbers."""

from collections.abc import Mapping
from html import escape

from fmusmith_harness.names import whole_name
from fmusmith_harness.reports.chart import MOST_LINES
from fmusmith_harness.result import Result
from fmusmith_harness.spec.expressions import Expression
from fmusmith_harness.studio.page import BAD, DIM, GOOD, Page, Panel, block, paragraph, table, with_unit
from fmusmith_harness.studio.player import Phase
from fmusmith_harness.studio.session import Moment, Session

ROWS, MOST_COLUMNS, MOST_SIGNALS, MOST_MESSAGES = 10, 4, 120, 30
NO_RUN = paragraph("Nothing has run yet; press Start or Step.", DIM)


class Checks(Panel):
    def __init__(self, page: Page, session: Session) -> None:
        self.session, self.html = session, page.gui.add_html("")

    def refresh(self, moment: Moment | None) -> None:
        player, checks = self.session.player, self.session.setup.scenario.checks
        html = "" if checks else paragraph("The scenario has no checks.", DIM)
        if player and player.verdicts:
            words = ("FAIL", "pass") if player.phase is Phase.FINISHED else ("not met so far", "holds so far")
            colors = (BAD, GOOD) if player.phase is Phase.FINISHED else (DIM, DIM)
            for verdict in player.verdicts:
                word = f'<b style="color: {colors[verdict.passed]}">{words[verdict.passed]}</b>'
                html += f"<p>{escape(verdict.name)}: {word}<br><small>{escape(verdict.detail)}</small></p>"
        else:
            html += "".join(paragraph(f"{check.name}: not judged yet") for check in checks)
        messages = list(self.session.setup.plan.notes)
        if player and player.run:
            messages += [f"{component}: {text}" for component, _, text in player.run.state.log[-MOST_MESSAGES:]]
            messages += [f"{name} = {text}" for name, text in player.run.texts.items()]
            if player.message:
                messages.append(player.message)
        if messages:
            html += "<h4>Messages</h4>" + "".join(map(paragraph, messages))
        self.html.content = block(html, "checks")


class Readings(Panel):
    """The last rows up to the moment, of `columns` (expressions by heading, to two decimals), then every signal."""

    def __init__(self, page: Page, columns: Mapping[str, str]) -> None:
        self.html, self.columns = page.gui.add_html(""), columns
        self.result: Result | None = None

    def refresh(self, moment: Moment | None) -> None:
        if moment is None:
            self.html.content = block(NO_RUN, "table")
            return
        if moment.result is not self.result:
            self._bind(moment.result)
        recent = moment.rows[-ROWS:]
        series = [recent[:, 0], *(expression(recent)[:, 0] for expression in self.expressions.values())]
        style = "z.2f" if self.columns else ".4g"
        rows = ([f"{row[0]:.9g}", *(format(value, style) for value in row[1:])] for row in zip(*series))
        signals = moment.result.signals
        values = ((signals[c].name, f"{recent[-1, c]:.7g}", signals[c].unit) for c in self.listed)
        self.html.content = block(table(["time [s]", *self.expressions], rows, "numbers"), "table") + block(
            f"<h4>At t = {moment.time:.9g} s</h4>{table(['signal', 'value', 'unit'], values)}", "signals"
        )

    def _bind(self, result: Result) -> None:
        self.result = result
        sizes = [len(result.names[whole_name(signal.name)]) for signal in result.signals]
        self.listed = [column for column, size in enumerate(sizes) if column and size <= MOST_LINES][:MOST_SIGNALS]
        first = [result.signals[column] for column in self.listed[:MOST_COLUMNS]]
        columns = self.columns or {with_unit(signal.name, signal.unit): repr(signal.name) for signal in first}
        self.expressions = {heading: Expression(text, result.find) for heading, text in columns.items()}
