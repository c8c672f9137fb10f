"""Inputs that Python gives as arrays, DataFrames or functions of time. Each becomes a table, as a CSV file does."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import MisuseError, explain
from fmusmith.support.tables import Table
from fmusmith.support.tables.headings import Heading, split_unit
from fmusmith.support.tables.stated import converted, is_stated
from fmusmith_harness.planning.clock import Clock

MOST_SAMPLES = 10_000_000
Columns = list[tuple[str, NDArray[Any]]]


def given_table(data: Any, source: str, units: list[str], clock: Clock, time: str | None) -> tuple[Table, bool]:
    """For an input whose elements have these units. Also says whether the table has one row for each step."""
    if callable(data):
        times = _step_times(clock)
        return _table(_beside(times, _samples(data, times, len(units)), len(units)), source), True
    if (columns := _named_columns(data, time)) is not None:
        if len(columns) == 1 or (len(columns) == len(units) and not any(_is_time(n, time) for n, _ in columns)):
            raise MisuseError('it has no times; add a column "time", or make them the index')
        return _table(columns, source), False
    if _is_pair(data, len(units)):
        times, values = _numbers(data[0], ["s"]), _numbers(data[1], units)
        if times.ndim != 1 or values.shape[:1] != times.shape:
            raise MisuseError(f"its times have the shape {times.shape}, its values {values.shape}; give one for each")
        return _table(_beside(times, values, len(units)), source), False
    if (shape := _numbers(data, []).shape)[1:] == (1 + len(units),):
        rows = _numbers(data, ["s", *units])
        return _table(_beside(rows[:, 0], rows[:, 1:], len(units)), source), False
    steps = math.ceil(clock.steps)
    if not shape or shape[0] not in (steps, steps + 1):
        raise MisuseError(
            f"an array of shape {shape} has no times, and not one value for each of the {steps} steps; "
            "give (times, values), or set a constant under connections"
        )
    values = _numbers(data, units)
    return _table(
        _beside(_step_times(clock), np.concatenate([values, values[-1:]])[: steps + 1], len(units)), source
    ), True


def _step_times(clock: Clock) -> NDArray[np.float64]:
    """With the stop."""
    if (steps := math.ceil(clock.steps)) > MOST_SAMPLES:
        raise MisuseError(f"this takes {steps} samples, and the limit is {MOST_SAMPLES}; give (times, values) instead")
    return np.append(clock.start + np.arange(steps) * clock.numerator / clock.denominator, clock.stop)


def _samples(function: Callable[[float], Any], times: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    values = np.empty((len(times), width))
    for row, time in enumerate(times.tolist()):
        try:
            value = function(time)
        except Exception as error:
            raise MisuseError(f"at t = {time:.9g} s: {explain(error, 'its function')}") from error
        try:
            values[row] = value
            is_valid = math.isfinite(value) if type(value) is float else np.isfinite(values[row]).all()
        except (TypeError, ValueError, OverflowError):
            is_valid = False
        if not is_valid:
            wanted = "a finite number" if width == 1 else f"{width} finite numbers"
            raise MisuseError(f"at t = {time:.9g} s, its function gives {value!r}; return {wanted}")
    return values


def _is_time(name: str, given: str | None) -> bool:
    return name == given if given else Heading("", name, *split_unit(name)).is_time


def _named_columns(data: Any, time: str | None) -> Columns | None:
    """Of a structured array, or of a DataFrame or a Series of pandas or Polars, neither of which is imported here."""
    if isinstance(data, np.ndarray):
        return [(name, data[name]) for name in data.dtype.names] if data.dtype.names else None
    if not hasattr(data, "to_numpy"):
        return None
    frame = data if hasattr(data, "columns") else data.to_frame()
    columns = [(str(name), _plain(frame[name])) for name in frame.columns]
    index = getattr(frame, "index", None)
    is_row_number = index is None or (type(index).__name__ == "RangeIndex" and not index.name)
    if index is None or is_row_number or any(_is_time(name, time) for name, _ in columns):
        return columns
    return [(str(index.name) if _is_time(str(index.name), time) else "time", _plain(index)), *columns]


def _plain(column: Any) -> NDArray[Any]:
    # With a time zone, pandas would give an object for each date.
    is_zoned = getattr(column.dtype, "tz", None) is not None
    return np.asarray(column.to_numpy("datetime64[ns]") if is_zoned else column.to_numpy())


def _is_pair(data: Any, width: int) -> bool:
    """As opposed to a list of two rows."""
    if not isinstance(data, tuple | list) or len(data) != 2 or not hasattr(data[0], "__len__"):
        return False
    return isinstance(data, tuple) or not isinstance(data[0], list | tuple) or len(data[0]) != 1 + width


def _numbers(data: Any, units: list[str]) -> NDArray[np.float64]:
    """The columns of a table that was read from a file know their units."""
    if units and is_stated(data) and data.size == len(data) * len(units):
        return np.asarray(converted(data, units), float)
    try:
        return _real(data if np.ma.isMaskedArray(data) else np.asarray(data))
    except (TypeError, ValueError):
        raise MisuseError("it is no array of real numbers; give an array, a DataFrame or a function of time") from None


def _real(column: NDArray[Any]) -> NDArray[np.float64]:
    """NumPy's own conversion would drop imaginary parts, and keep the numbers that a mask hides."""
    if column.dtype.kind == "c" and column.imag.any():
        raise TypeError("complex numbers")
    return np.asarray(np.ma.filled(_seconds(column).real.astype(float), math.nan))


def _seconds(column: NDArray[Any]) -> NDArray[Any]:
    """Dates count from the first, as they do in a file."""
    if column.dtype.kind not in "mM":
        return column
    seconds: NDArray[Any] = (column - column[:1] if column.dtype.kind == "M" else column) / np.timedelta64(1, "s")
    return seconds


def _beside(times: NDArray[np.float64], values: NDArray[np.float64], width: int) -> Columns:
    if values.size != len(times) * width:
        raise MisuseError(f"it has {width} elements, but its values have the shape {values.shape}; give a column each")
    return [("time", times), *(("", column) for column in values.reshape(len(times), width).T)]


def _table(columns: Columns, source: str) -> Table:
    """A column that holds something other than finite numbers is refused only if it is used."""
    if not (length := len(columns[0][1])):
        raise MisuseError("it has no rows; give at least one")
    headings, faults, values = [], {}, np.full((length, len(columns)), math.nan)
    for position, (text, column) in enumerate(columns):
        place = f'{source}: column "{text}"' if text else source
        name, unit = split_unit(text)
        headings.append(Heading(place, text, name, "s" if column.dtype.kind in "mM" else unit))
        try:
            values[:, position] = _real(column)
        except (TypeError, ValueError):
            faults[position] = f"{place}: holds something other than numbers; convert it"
            continue
        if len(bad := np.flatnonzero(~np.isfinite(values[:, position]))):
            faults[position] = f"{place}: row {bad[0] + 1} is {values[bad[0], position]}; fill it in, or drop the row"
    return Table(source, tuple(headings), np.arange(1, length + 1), values, faults, {})
