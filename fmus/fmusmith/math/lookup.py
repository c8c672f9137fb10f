"""Lookup tables: linear between breakpoints, holding the end values past them.

Breakpoints must rise; otherwise the result is NaN, which stops the run.
"""

import numpy as np

from fmusmith.math.arrays import Matrix, Scalar, Vector, lift
from fmusmith.math.elementary import clip, where
from fmusmith.tracing import array_functions
from fmusmith.tracing.signals import holds_signals


def interp(x: Scalar, breakpoints: Vector, values: Vector) -> Scalar:
    if holds_signals((x, breakpoints, values)):
        return lift(array_functions.interp(x, breakpoints, values))
    return interp_numbers(x, lift(breakpoints), lift(values))


def interp_numbers(x: Scalar, breakpoints: Vector, values: Vector) -> Scalar:
    return np.interp(x, breakpoints, values) * (1.0 if rises(breakpoints) else np.nan)


def rises(breakpoints: Vector) -> Scalar:
    return np.all(breakpoints[1:] > breakpoints[:-1])


def interp2(x: Scalar, y: Scalar, rows: Vector, columns: Vector, values: Matrix) -> Scalar:
    """values[i, j] is the value at x = rows[i], y = columns[j]."""
    rows, columns, values = lift(rows), lift(columns), lift(values)
    if values.shape != (len(rows), len(columns)) or len(rows) < 2 or len(columns) < 2:
        raise ValueError("a 2-D table needs a value for each row and column, and two of each at least")
    x, y = clip(x, rows[0], rows[-1]), clip(y, columns[0], columns[-1])
    x0, x1, upper, lower = neighbours(x, rows, values)
    y0, y1, upper_left, upper_right = neighbours(y, columns, upper)
    _, _, lower_left, lower_right = neighbours(y, columns, lower)
    down, across = (x - x0) / (x1 - x0), (y - y0) / (y1 - y0)
    left, right = upper_left + down * (lower_left - upper_left), upper_right + down * (lower_right - upper_right)
    return where(rises(rows) & rises(columns), left + across * (right - left), np.nan)


def neighbours(x: Scalar, breakpoints: Vector, values: Vector) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """The breakpoints on both sides of x, and their values."""
    if holds_signals((x, breakpoints)):
        (x0, x1), (before, after) = array_functions.bracket(x, breakpoints, breakpoints, values)
        return x0, x1, before, after
    return neighbours_of_number(x, breakpoints, values)


def neighbours_of_number(x: Scalar, breakpoints: Vector, values: Vector) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    after = min(max(int(np.searchsorted(breakpoints, x, side="right")), 1), len(breakpoints) - 1)
    return breakpoints[after - 1], breakpoints[after], values[after - 1], values[after]
