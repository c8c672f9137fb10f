"""A robot's log: from encoder pulses at uneven times to smooth wheel rates and accelerations."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fmusmith.errors import InputError, suggest
from fmusmith.tables import Table, read_table

Series = NDArray[np.float64]

NEEDED = ("time", "left", "right")
MEASURED = {
    **{f"accelerometer_{axis}": "m/s2" for axis in "xyz"},
    **{f"gyro_{axis}": "rad/s" for axis in "xyz"},
    "x": "m",
    "y": "m",
    "heading": "rad",
}
THESIS_COLUMNS = {"time": 1, **dict(zip(MEASURED, range(2, 8))), "right": -8, "left": 9}
TIME_UNITS = ("s", "ms", "us", "ns")
GYRO_UNITS = ("deg/s", "rad/s")
FEWEST_SAMPLES = 10
MOST_SAMPLES = 2_000_000


@dataclass(frozen=True)
class Layout:
    """`columns` gives each quantity's number, from 1, or its header; a minus reverses its sign.

    Without it, the log has the thesis's nine columns. `increments` says that the encoders give the pulses since
    the row before, and `rollover` is the count at which they wrap.
    """

    columns: Mapping[str, int | str] | None = None
    increments: bool = False
    rollover: int | None = None
    time_unit: str = "s"
    gyro_unit: str = "deg/s"

    def __post_init__(self) -> None:
        known = [*NEEDED, *MEASURED]
        for name in (name for name in self.columns or () if name not in known):
            raise InputError(f'a log has no quantity "{name}"; {suggest(name, known)}')
        for name in (name for name in NEEDED if self.columns is not None and name not in self.columns):
            raise InputError(f'the column map lacks "{name}"; it needs time, left and right')
        for unit, units in ((self.time_unit, TIME_UNITS), (self.gyro_unit, GYRO_UNITS)):
            if unit not in units:
                raise InputError(f'the unit "{unit}" is unknown here; choose from {", ".join(units)}')
        if self.rollover is not None and self.rollover < 2:
            raise InputError("rollover is the count at which the encoders wrap, such as 65536")


@dataclass(frozen=True)
class Log:
    """At even times from zero, in SI units. The wheels' arrays have a left and a right column."""

    time: Series
    wheel_angle: Series
    wheel_rate: Series
    wheel_acceleration: Series
    measured: dict[str, Series]


def read_log(
    path: str | os.PathLike[str], layout: Layout | None = None, *, resolution: float = 960.0, cutoff: float = 4.0
) -> Log:
    """Resamples at the log's median interval, filters the angles, and takes central differences.

    The filter is a second-order Butterworth at `cutoff` Hz, run both ways so that it adds no lag; zero turns it off.
    """
    from scipy.signal import butter, sosfiltfilt

    layout, table = layout or Layout(), read_table(Path(path))
    if layout.columns is None and table.width != len(THESIS_COLUMNS):
        raise InputError(
            f"{path}: has {table.width} columns, not the thesis's nine; say which are time, left and right "
            "in a column map (--column left=2)"
        )
    for position, header in enumerate(table.names if layout.columns is None else (), 1):
        if abs(THESIS_COLUMNS.get(header.casefold(), position)) != position:
            raise InputError(
                f'{path}: "{header}" is column {position}, not where the thesis has it; '
                "name the columns in a column map (--column time=time)"
            )
    assumed = {"time": layout.time_unit} | {f"gyro_{axis}": layout.gyro_unit for axis in "xyz"}
    series = {
        name: _column(table, column, (MEASURED | {"time": "s"}).get(name), assumed.get(name, ""))
        for name, column in (layout.columns or THESIS_COLUMNS).items()
    }
    stamps = series.pop("time")
    stamps = stamps - stamps[0]
    if len(falls := np.flatnonzero(np.diff(stamps) < 0)):
        raise InputError(f"{path}:{table.lines[falls[0] + 1]}: time goes back; sort the rows, or check the columns")
    for name, values in series.items():
        if name in NEEDED:
            pulses = np.unwrap(values, period=layout.rollover) if layout.rollover else values
            pulses = np.cumsum(pulses) if layout.increments else pulses
            series[name] = (pulses - pulses[0]) * 2 * np.pi / resolution
        elif name == "heading":
            series[name] = np.unwrap(values)

    latest = np.append(np.diff(stamps) > 0, True)
    time = _even_times(stamps[latest], str(path))
    series = {name: np.interp(time, stamps[latest], values[latest]) for name, values in series.items()}
    angle, frequency = np.column_stack([series.pop("left"), series.pop("right")]), 1 / time[1]
    if not 0 <= cutoff < frequency / 2:
        raise InputError(
            f"{path}: is sampled at {frequency:.3g} Hz, so the cutoff must be from 0 to under half of that, "
            f"not {cutoff:g} Hz; lower it, or check the unit of time"
        )
    if cutoff:
        # The filter must settle on the mirrored ends before it reaches the data.
        padding = min(len(time) - 1, math.ceil(4 * frequency / cutoff))
        angle = sosfiltfilt(butter(2, cutoff, fs=frequency, output="sos"), angle, axis=0, padlen=padding)
    rate = np.gradient(angle, time[1], axis=0)
    return Log(time, angle, rate, np.gradient(rate, time[1], axis=0), series)


def _column(table: Table, column: int | str, unit: str | None, assumed: str) -> Series:
    """A unit that the file states wins over the assumed one. Pulses have none."""
    text = str(column).strip()
    sign, name = (-1.0, text[1:]) if text.startswith("-") else (1.0, text)
    position = int(name) - 1 if re.fullmatch("[0-9]+", name) else name
    if position == -1:
        raise InputError(f"{table.source}: there is no column 0; columns count from 1")
    return sign * (table.in_unit(position, unit, assumed) if unit else table[position])


def _even_times(stamps: Series, source: str) -> Series:
    if len(stamps) < FEWEST_SAMPLES:
        raise InputError(f"{source}: has {len(stamps)} different times; a replay needs {FEWEST_SAMPLES} at least")
    count = round(stamps[-1] / np.median(np.diff(stamps))) + 1
    if count > MOST_SAMPLES:
        raise InputError(f"{source}: spans more than {MOST_SAMPLES} of its intervals; split it at its gaps, or thin it")
    return np.linspace(0.0, stamps[-1], count, dtype=float)
