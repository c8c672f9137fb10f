"""Judges a check on every step of a run, block by block, whatever is recorded."""

import bisect
import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith.support.tables import Table
from fmusmith.support.tables.headings import Heading
from fmusmith.support.units import first_known
from fmusmith_harness.spec.expressions import Block, Expression, si_unit_of
from fmusmith_harness.spec.schema import NumericCheck, ScenarioSpec

SETTLING_BAND = 0.02
NAMES = {"rms": "RMS", "final": "final value", "settling_time": "settling time"}


@dataclass(frozen=True, slots=True)
class Verdict:
    """`margin` is the distance to the nearest bound, negative outside; None for a measure without bounds."""

    name: str
    passed: bool
    value: float
    margin: float | None
    detail: str


class Criterion:
    """A check, made ready for one scenario."""

    def __init__(
        self, check: NumericCheck, expression: Expression, scenario: ScenarioSpec, read: Callable[[Path], Table]
    ) -> None:
        self.check, self.expression = check, expression
        has_bounds = (check.min, check.max) != (None, None)
        is_condition = expression.is_condition and not check.reference
        if check.measure in (None, "all") and not has_bounds and not is_condition:
            remedy = (
                "give it `max`"
                if check.reference
                else 'give it `max` or `min`, or write a condition such as "plant.x < 1"'
            )
            raise MisuseError(f"it can never fail; {remedy}")
        if check.measure in ("always", "eventually") and not is_condition:
            raise MisuseError(f'measure = "{check.measure}" takes a condition, such as "plant.x < 1", and no reference')
        self.measure: str = check.measure or "all"
        if self.measure == "all" and not has_bounds:
            self.measure = "always"
        if self.measure in ("settling_time", "overshoot") and expression.width > 1:
            raise MisuseError(f"{self.measure} needs a single signal; take one element, as in x[1]")
        self._clock = scenario.start, scenario.stop, scenario.step
        self.reference = self._columns(read(scenario.path(check.reference))) if check.reference else None
        self._set_window()

    def with_check(self, check: NumericCheck) -> Self:
        """The same check with other bounds."""
        other = copy.copy(self)
        other.check = check
        other._set_window()
        return other

    def _set_window(self) -> None:
        start, stop, step = self._clock
        slack = 1e-6 * step
        self.after = (start if self.check.after is None else self.check.after) - slack
        self.before = (stop if self.check.before is None else self.check.before) + slack
        if max(self.after, start) > min(self.before, stop):
            raise MisuseError(f"its window lies outside the run, from {start:g} to {stop:g} s; move it")
        next_row = start + step * math.ceil((max(self.after, start) - start) / step)
        if min(next_row, stop) > self.before:
            raise MisuseError(f"its window lies between two steps of {step:g} s; widen it")
        times = self.reference[0] if self.reference else (start, stop)
        if times[0] > max(self.after, start) + step or times[-1] < min(self.before, stop) - step:
            raise MisuseError(
                f"{self.check.reference} runs from {times[0]:g} to {times[-1]:g} s; set `after` and `before` to that"
            )

    def _columns(self, table: Table) -> tuple[Block, list[Block]]:
        names = [self.check.column] if self.check.column else self.expression.labels
        others = table.data_positions(1, table.time_position())
        is_plain_pair = len(others) == len(names) == 1 and not self.check.column and names[0] not in table
        times = table.times()
        columns: list[str | int] = [*others] if is_plain_pair else [*names]
        return times, [self._converted(table, column) for column in columns]

    def _converted(self, table: Table, column: str | int) -> Block:
        unit = self._unit_for(heading := table.heading(column))
        values = table.in_unit(column, unit)
        return values - heading.conversion(unit, "")[1] if self.expression.is_difference else values

    def _unit_for(self, heading: Heading) -> str:
        expression = self.expression
        if expression.unit or not heading.unit or not expression.is_si_product:
            return expression.unit
        # An unknown unit is left for the conversion to refuse.
        return si_unit_of(first_known([heading.spelt()]) or "1")

    def window(self, times: Block) -> tuple[int, int]:
        """The first row that counts, and the one after the last."""
        return bisect.bisect_left(times, self.after), bisect.bisect_right(times, self.before)

    def series(self, rows: Block) -> Block:
        """What the measure is taken of."""
        values = self.expression(rows)
        if self.reference is None:
            return values
        times, columns = self.reference
        return np.abs(values - np.column_stack([np.interp(rows[:, 0], times, column) for column in columns]))


@dataclass
class Tally:
    """What a check remembers: a few numbers, however long the run is. They are replaced, and never changed in place."""

    count: int = 0
    # For each element: the sum of its values for a mean, or of their squares for an RMS; and its latest value.
    total: Sequence[float] = (0.0,)
    last: Sequence[float] = (0.0,)
    # Each is a value and its time.
    lowest: Sequence[float] = (math.inf, 0.0)
    highest: Sequence[float] = (-math.inf, 0.0)
    first: float = 0.0
    first_time: float = 0.0
    # When the expression first held, first failed to, or was first not a number; and when it last entered the band.
    true_at: float = math.inf
    false_at: float = math.inf
    undefined_at: float = math.inf
    settled_at: float = math.inf


class Judge:
    """Its verdict does not depend on how the rows are split into blocks."""

    def __init__(self, criterion: Criterion, tally: Tally) -> None:
        self.criterion, self.check, self.tally = criterion, criterion.check, tally

    def add(self, rows: Block) -> None:
        rows = rows[slice(*self.criterion.window(rows[:, 0]))]
        if not len(rows):
            return
        tally, times, values = self.tally, rows[:, 0], self.criterion.series(rows)
        if not tally.count:
            tally.first_time, tally.first = times[0], values[0, 0]
        tally.count += len(rows)
        tally.last = values[-1].tolist()
        low, high = (np.unravel_index(index, values.shape) for index in (values.argmin(), values.argmax()))
        if not np.isfinite(values[low] + values[high]):
            tally.undefined_at = min(tally.undefined_at, _first(times, ~np.isfinite(values).all(1)))
        tally.lowest = min(tally.lowest, (values[low], times[low[0]]), key=lambda extreme: extreme[0])
        tally.highest = max(tally.highest, (values[high], times[high[0]]), key=lambda extreme: extreme[0])
        measure = self.criterion.measure
        if measure in ("rms", "mean"):
            # One by one, since the rounding of NumPy's pairwise sum depends on the size of the block.
            terms = values * values if measure == "rms" else values.copy()
            terms[0] += tally.total
            tally.total = terms.cumsum(0)[-1].tolist()
        elif measure in ("always", "eventually"):
            tally.true_at = min(tally.true_at, _first(times, values.all(1)))
            tally.false_at = min(tally.false_at, _first(times, ~values.all(1)))
        elif measure == "settling_time":
            assert self.check.target is not None
            band = self.check.band or SETTLING_BAND * abs(self.check.target - tally.first)
            outside = np.flatnonzero(np.abs(values[:, 0] - self.check.target) > band)
            entry = np.append(times, math.inf)[outside[-1] + 1] if len(outside) else min(tally.settled_at, times[0])
            tally.settled_at = entry

    def verdict(self, *, complete: bool) -> Verdict:
        """Nothing passes in a run that failed or was interrupted."""
        name, measure, tally = self.check.name, self.criterion.measure, self.tally
        if not tally.count:
            return Verdict(name, False, math.nan, None, "the run ended before its window began")
        if tally.undefined_at < math.inf:
            return Verdict(name, False, math.nan, None, f"not a finite number at t = {tally.undefined_at:.9g} s")
        margin = None
        if measure == "always":
            passed = tally.false_at == math.inf
            value, detail = float(passed), "always true" if passed else f"false at t = {tally.false_at:.9g} s"
        elif measure == "eventually":
            passed = tally.true_at < math.inf
            value, detail = tally.true_at, f"true at t = {tally.true_at:.9g} s" if passed else "never true"
        else:
            value, detail = min(self._candidates(), key=lambda candidate: self._margin(candidate[0]))
            passed = math.isfinite(value) and self._margin(value) >= 0
            bounds = [
                f"{word} {b:g}"
                for word, b in (("at least", self.check.min), ("at most", self.check.max))
                if b is not None
            ]
            if bounds:
                margin, detail = float(self._margin(value)), f"{detail}; allowed: {' and '.join(bounds)}"
        return Verdict(
            name, bool(passed and complete), float(value), margin, detail if complete else f"{detail} (so far)"
        )

    def _margin(self, value: float) -> float:
        low, high = self.check.min, self.check.max
        return min(math.inf if low is None else value - low, math.inf if high is None else high - value)

    def _candidates(self) -> list[tuple[float, str]]:
        """The measured values, of which the one nearest to a bound is reported."""
        measure, target, tally = self.criterion.measure, self.check.target or 0.0, self.tally
        unit = f" {self.criterion.expression.unit}".rstrip().removesuffix(" 1")
        if measure == "all":
            extremes = (("highest", tally.highest), ("lowest", tally.lowest))
            return [(value, f"{word} {value:.6g}{unit} at t = {time:.9g} s") for word, (value, time) in extremes]
        if measure == "settling_time":
            if target == tally.first and not self.check.band and tally.lowest[0] < tally.highest[0]:
                return [(math.nan, "it starts at its target, so there is no step to take 2 % of; give `band`")]
            time = tally.settled_at - tally.first_time
            return [(time, f"settling time {time:.6g} s" if time < math.inf else "never settles")]
        if measure == "overshoot":
            if target == tally.first:
                return [(math.nan, "it starts at its target, so there is no step to overshoot")]
            peak = tally.highest[0] if target > tally.first else tally.lowest[0]
            share = max(0.0, 100 * (peak - target) / (target - tally.first))
            return [(share, f"overshoot {share:.6g} %")]
        values = np.array(tally.last) if measure == "final" else np.divide(tally.total, tally.count)
        values = np.sqrt(values) if measure == "rms" else values
        return [(v, f"{NAMES.get(measure, measure)} {v:.6g}{unit}") for v in sorted(values, reverse=True)]


def _first(times: Block, flags: Any) -> float:
    return float(times[flags.argmax()]) if flags.any() else math.inf
