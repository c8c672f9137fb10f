"""Lookup tables: linear between breakpoints, holding the end values past them.

Breakpoints must rise; otherwise the result is NaN, which stops the run.
"""

import numpy as np

from fmusmith.math.arrays import Matrix, Scalar, Vector
from fmusmith.math.elementary import clip, where
from fmusmith.tracing import array_functions, tables
from fmusmith.tracing.array_functions import in_unit_of
from fmusmith.tracing.signals import holds_signals, lift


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
    i, j = interval(x, rows), interval(y, columns)
    (x0, x1), (y0, y1) = neighbours(rows, i), neighbours(columns, j)
    upper_left, upper_right = neighbours(values, i * len(columns) + j)
    lower_left, lower_right = neighbours(values, (i + 1) * len(columns) + j)
    down, across = (x - x0) / (x1 - x0), (y - y0) / (y1 - y0)
    left, right = upper_left + down * (lower_left - upper_left), upper_right + down * (lower_right - upper_right)
    return in_unit_of(values, where(rises(rows) & rises(columns), left + across * (right - left), np.nan))


def interval(x: Scalar, breakpoints: Vector) -> Scalar:
    return (tables.interval if holds_signals((x, breakpoints)) else interval_of_number)(x, breakpoints)


def interval_of_number(x: Scalar, breakpoints: Vector) -> Scalar:
    return int(np.searchsorted(breakpoints[1:-1], x, side="right"))


def neighbours(values: Vector, index: Scalar) -> Vector:
    """The element at this flat index, and the next."""
    return tables.entries(values, index, index + 1) if holds_signals(index) else neighbours_of_number(values, index)


def neighbours_of_number(values: Vector, index: Scalar) -> Vector:
    return values.flat[index], values.flat[index + 1]
