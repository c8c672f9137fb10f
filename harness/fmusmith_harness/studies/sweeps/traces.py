"""What a sweep keeps of each case's signals, in a size that does not grow with the run."""

import math

import numpy as np
from numpy.typing import NDArray

from fmusmith_harness.spec.expressions import Block, Expression

TRACE_POINTS = 200
MOST_TRACES = 12
# Three layers: the value at each of TRACE_POINTS even times, and the least and the greatest of the steps nearest to it.
# Each has a row for each drawn signal, which is NaN outside the case's own times.
Traces = NDArray[np.float32]
VALUE, LEAST, GREATEST = LAYERS = range(3)


class Tracer:
    """Takes every row of one run, so that no spike or fast oscillation hides between two of the times."""

    def __init__(self, drawn: list[Expression], times: Block) -> None:
        self.drawn, self.times = drawn, times
        self.edges = np.concatenate([[-math.inf], (times[1:] + times[:-1]) / 2, [math.inf]])
        count = min(sum(len(expression.labels) for expression in drawn), MOST_TRACES)
        self.traces: Traces = np.full((len(LAYERS), count, len(times)), math.nan, np.float32)
        self.last_row: Block | None = None

    def add(self, rows: Block) -> None:
        if self.last_row is not None:
            rows = np.vstack([self.last_row, rows])
        self.last_row, time = rows[-1].copy(), rows[:, 0]
        columns = [column for expression in self.drawn for column in expression(rows).T][:MOST_TRACES]
        covered = slice(self.times.searchsorted(time[0]), self.times.searchsorted(time[-1], "right"))
        starts = time.searchsorted(self.edges, "right")
        points = np.flatnonzero(starts[:-1] < starts[1:])
        starts = starts[points]
        with np.errstate(all="ignore"):
            for line, column in enumerate(columns):
                self.traces[VALUE, line, covered] = np.interp(self.times[covered], time, column)
            for layer, extreme in ((LEAST, np.fmin), (GREATEST, np.fmax)) if columns else ():
                known = extreme(self.traces[layer], self.traces[VALUE])
                known[:, points] = extreme(known[:, points], extreme.reduceat(columns, starts, axis=1))
                self.traces[layer] = known
