"""The result of a sweep: its table, its envelopes and its report."""

import json
import math
import os
import warnings
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fmusmith_harness.planning.checks import Verdict
from fmusmith_harness.planning.plan import Plan
from fmusmith_harness.reports.chart import Band, Chart, Line
from fmusmith_harness.reports.plots import COLORS
from fmusmith_harness.results.folders import ResultFolder
from fmusmith_harness.results.ownership import PAGE, REPORT, SWEEP_RECORD, SWEEP_TABLE, write_record
from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.spec.schema import TypedPath
from fmusmith_harness.studies.sweeps.cases import Case
from fmusmith_harness.studies.sweeps.traces import GREATEST, LEAST, MOST_TRACES, TRACE_POINTS, VALUE, Traces

if TYPE_CHECKING:
    import polars as pl

FILES = (SWEEP_TABLE, SWEEP_RECORD, REPORT)
# The extremes take in every case; the percentiles, the first so many.
PERCENTILE_CASES = 2000
WORST_SHOWN = 5
MOST_SCATTER_PLOTS = 12


def badness(verdict: Verdict) -> tuple[bool, float]:
    value = verdict.value if verdict.margin is None else -verdict.margin
    return not verdict.passed, math.inf if math.isnan(value) else value


class SweepResult:
    def __init__(self, plan: Plan, count: int, times: Block, inputs: Collection[Path]) -> None:
        self.plan, self.count, self.times, self.inputs = plan, count, times, inputs
        self.cases: list[Case] = []
        lines = [(label, expression.unit) for expression in plan.drawn for label in expression.labels]
        self.lines = lines[:MOST_TRACES]
        self.lowest = self.highest = np.full((len(self.lines), TRACE_POINTS), math.nan, np.float32)
        self._sample: list[Traces] = []
        self._worst: dict[str, tuple[tuple[bool, float], int, Traces]] = {}

    def add(self, case: Case, traces: Traces | None) -> None:
        self.cases.append(case)
        if traces is None or case.failure or traces[VALUE].shape != self.lowest.shape:
            return
        self.lowest, self.highest = np.fmin(self.lowest, traces[LEAST]), np.fmax(self.highest, traces[GREATEST])
        if case.number <= PERCENTILE_CASES:
            self._sample.append(traces)
        for verdict in case.verdicts:
            entry = (badness(verdict), -case.number, traces)
            self._worst[verdict.name] = max(self._worst.get(verdict.name, entry), entry, key=lambda e: e[:2])

    @property
    def was_interrupted(self) -> bool:
        return len(self.cases) < self.count

    @property
    def passed(self) -> bool:
        return not self.was_interrupted and all(case.passed for case in self.cases)

    @property
    def summary(self) -> str:
        counts = Counter(case.outcome for case in self.cases)
        others = {
            "failed a check": counts["fail"],
            "could not finish": counts["error"],
            "not run": self.count - len(self.cases),
        }
        return ", ".join(
            [f"{counts['pass']} of {self.count} cases passed", *(f"{n} {text}" for text, n in others.items() if n)]
        )

    def to_polars(self) -> "pl.DataFrame":
        """A row for each case: its settings, each check's value and verdict, and the outcome."""
        import polars as pl

        columns: dict[str, list[Any]] = {"case": [case.number for case in self.cases]}
        for name in dict.fromkeys(name for case in self.cases for name in case.settings):
            columns[name] = [_cell(case.settings.get(name)) for case in self.cases]
        for index, criterion in enumerate(self.plan.criteria):
            name = criterion.check.name
            if name in (*columns, "outcome", "end time", "message"):
                name += " value"
            verdicts = [case.verdicts[index] if case.verdicts else None for case in self.cases]
            columns[name] = [verdict and verdict.value for verdict in verdicts]
            columns[f"{name} passed"] = [int(bool(verdict and verdict.passed)) for verdict in verdicts]
        columns["outcome"] = [case.outcome for case in self.cases]
        columns["end time"] = [case.time for case in self.cases]
        columns["message"] = [case.failure or "" for case in self.cases]
        return pl.DataFrame(columns, strict=False)

    def save(self, folder: str | os.PathLike[str]) -> None:
        with ResultFolder(Path(folder), FILES, self.inputs) as output:
            self.publish(output)

    def publish(self, output: ResultFolder) -> None:
        import polars as pl

        # A spreadsheet would run a cell that starts like a formula.
        table = self.to_polars().with_columns(pl.col(pl.String).str.replace(r"^([=+@-])", "'$1"))
        table = table.rename(lambda name: f"'{name}" if name.startswith(tuple("=+@-")) else name)
        with output.publishing() as folder:
            table.write_csv(folder / SWEEP_TABLE)
            PAGE.write(folder / REPORT, self.report())
            write_record(folder / SWEEP_RECORD, {"scenario": self.plan.source, "summary": self.summary})

    def report(self) -> str:
        from fmusmith_harness.reports.report import drawn, page

        judged = [case for case in self.cases if case.verdicts and not case.failure]
        names = list(dict.fromkeys(name for case in judged for name in case.settings))
        numeric = [n for n in names if all(isinstance(case.settings.get(n), int | float) for case in judged)]
        checks = [(i, criterion.check.name) for i, criterion in enumerate(self.plan.criteria)]
        measured = [i for i, criterion in enumerate(self.plan.criteria) if criterion.measure != "always"]
        pairs = [(i, name) for i in measured for name in numeric][:MOST_SCATTER_PLOTS]
        worst = {
            name: [
                (c, c.verdicts[i])
                for c in sorted(judged, key=lambda c: badness(c.verdicts[i]), reverse=True)[:WORST_SHOWN]
            ]
            for i, name in checks
        }
        return page(
            "sweep.html",
            name=Path(self.plan.source).stem,
            result=self,
            worst=worst,
            passes={name: sum(case.verdicts[i].passed for case in judged) for i, name in checks},
            errors=[case for case in self.cases if case.failure],
            envelopes=[drawn(self._envelope(line)) for line in range(len(self.lines)) if self._sample],
            scatters=[drawn(_scatter(judged, i, name)) for i, name in pairs],
            describe=lambda case: ", ".join(
                f"{n} = {v:.6g}" if isinstance(v, float) else f"{n} = {_cell(v)}" for n, v in case.settings.items()
            ),
        )

    def _envelope(self, line: int) -> Chart:
        times = self.times
        sample = np.array([traces[VALUE, line] for traces in self._sample], float)
        # Only cases that end early need the one that skips NaN, which is far slower.
        percentile: Any = np.nanpercentile if np.isnan(sample).any() else np.percentile
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            low, median, high = percentile(sample, (5, 50, 95), axis=0)
        every = Band(times, self.lowest[line].astype(float), self.highest[line].astype(float), COLORS[0], 0.15)
        worst = {-number: traces[VALUE, line].astype(float) for _, number, traces in self._worst.values()}
        lines = [Line(times, median, COLORS[0], "median")]
        lines += [Line(times, worst[n], color, f"case {n}", "dashed") for color, n in zip(COLORS[1:4], worst)]
        title, unit = self.lines[line]
        most = Band(times, low, high, COLORS[0], 0.25)
        return Chart(title, y_label=unit, lines=lines, bands=[every, most])

    def __repr__(self) -> str:
        return f"<Sweep of {self.plan.source}: {self.summary}>"

    def _repr_html_(self) -> str:
        from fmusmith_harness.reports.report import framed

        return framed(self.report())


def _scatter(cases: list[Case], check: int, setting: str) -> Chart:
    chart = Chart(cases[0].verdicts[check].name, x_label=setting)
    for passed in (True, False):
        points = [(c.settings[setting], c.verdicts[check].value) for c in cases if c.verdicts[check].passed == passed]
        # Taken evenly, since the first cases of a grid cover only its edge.
        x, y = np.array(points[:: len(points) // PERCENTILE_CASES + 1], float).reshape(-1, 2).T
        chart.lines.append(Line(x, y, COLORS[2 if passed else 3], style="dots" if passed else "crosses"))
    return chart


def _cell(value: Any) -> Any:
    if isinstance(value, TypedPath):
        return value.typed
    if isinstance(value, list | tuple | np.ndarray):
        return json.dumps(np.asarray(value).tolist())
    return value if value is None or isinstance(value, int | float | str) else str(value)
