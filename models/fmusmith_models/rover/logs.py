"""A robot's log: from encoder pulses at uneven times to smooth wheel rates and accelerations."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import InputError, suggest
from fmusmith.support.tables import Table, read_table
from fmusmith.support.units import base_unit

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
PULSES = re.compile(r"(?i)^[1#]?$|puls|tick|count|cnt|cts|step|incr|imp|raw|lsb")
# In rad/s: 19 000 rpm, which no wheel reaches and a counter of 16 bits that wraps exceeds by far.
FASTEST_WHEEL = 2000.0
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
    layout, table = layout or Layout(), read_table(Path(path))
    columns = {name: _signed_position(table, column) for name, column in _columns(table, layout).items()}
    series = {name: sign * _column(table, name, position, layout) for name, (sign, position) in columns.items()}
    stamps = series.pop("time")
    stamps = stamps - stamps[0]
    if len(falls := np.flatnonzero(np.diff(stamps) < 0)):
        raise InputError(f"{path}:{table.lines[falls[0] + 1]}: time goes back; sort the rows, or check the columns")
    latest = np.append(np.diff(stamps) > 0, True)
    time = _even_times(stamps[latest], str(path))
    if not 0 <= cutoff < 0.5 / time[1]:
        raise InputError(
            f"{path}: is sampled at {1 / time[1]:.3g} Hz, so the cutoff must be from 0 to under half of that, "
            f"not {cutoff:g} Hz; lower it, or check the unit of time"
        )
    for wheel in ("left", "right"):
        pulses = _pulses_in_each_row(series[wheel], layout) * _pulses_per_unit(table, columns[wheel][1], resolution)
        most = FASTEST_WHEEL * resolution / (2 * np.pi) * np.maximum(np.diff(stamps), time[1])
        if len(jumps := np.flatnonzero(abs(pulses) > most)):
            raise InputError(
                f"{path}:{table.lines[jumps[0] + 1]}: the {wheel} encoder moves by {pulses[jumps[0]]:g} pulses, "
                "faster than any wheel; if it wraps, give --rollover, or else check encoder_resolution and the columns"
            )
        series[wheel] = np.cumulative_sum(pulses, include_initial=True) * 2 * np.pi / resolution
    if "heading" in series:
        series["heading"] = np.unwrap(series["heading"])

    series = {name: np.interp(time, stamps[latest], values[latest]) for name, values in series.items()}
    angles = [series.pop("left"), series.pop("right")]
    angle = np.column_stack([_filtered(values, cutoff * time[1]) for values in angles] if cutoff else angles)
    rate = np.gradient(angle, time[1], axis=0)
    return Log(time, angle, rate, np.gradient(rate, time[1], axis=0), series)


def _columns(table: Table, layout: Layout) -> Mapping[str, int | str]:
    if layout.columns is not None:
        return layout.columns
    if table.width != len(THESIS_COLUMNS):
        raise InputError(
            f"{table.source}: has {table.width} columns, not the thesis's nine; say which are time, left and right "
            "in a column map (--column left=2)"
        )
    for position, header in enumerate(table.names, 1):
        is_other_wheel = position >= 8 and ("left", "right")[position - 8] in header.casefold()
        if is_other_wheel or abs(THESIS_COLUMNS.get(header.casefold(), position)) != position:
            raise InputError(
                f'{table.source}: "{header}" is column {position}, not where the thesis has it; '
                "name the columns in a column map (--column time=time)"
            )
    return THESIS_COLUMNS


def _signed_position(table: Table, column: int | str) -> tuple[float, int]:
    text = str(column).strip()
    sign, name = (-1.0, text[1:]) if text.startswith("-") else (1.0, text)
    position = int(name) - 1 if re.fullmatch("[0-9]+", name) else name
    if position == -1:
        raise InputError(f"{table.source}: there is no column 0; columns count from 1")
    return sign, table.position(position)


def _column(table: Table, quantity: str, position: int, layout: Layout) -> Series:
    """A unit that the file states wins over the layout's."""
    unit = (MEASURED | {"time": "s"}).get(quantity, "")
    return table.in_unit(position, unit, {"s": layout.time_unit, "rad/s": layout.gyro_unit}.get(unit, ""))


def _pulses_per_unit(table: Table, position: int, resolution: float) -> float:
    """An encoder's column may hold the wheel's angle instead of pulses."""
    heading = table.heading(position)
    if not heading.measures(base_unit("rad")) and PULSES.search(heading.unit):
        return 1.0
    return heading.conversion("rad")[0] * resolution / (2 * np.pi)


def _pulses_in_each_row(counts: Series, layout: Layout) -> Series:
    """Since the row before, from the second row on."""
    pulses = counts[1:] if layout.increments else np.diff(counts)
    return pulses - layout.rollover * np.round(pulses / layout.rollover) if layout.rollover else pulses


def _filtered(values: Series, cutoff: float) -> Series:
    """Two passes have the square of the filter's gain, and no phase. `cutoff` is in cycles a sample.

    The log is turned over about its ends, which keeps its first and last values. SciPy's sosfiltfilt gives the same,
    but importing it takes longer than a whole replay.
    """
    line = np.linspace(values[0], values[-1], len(values))
    period = np.concatenate([values - line, (line - values)[-2:0:-1]])
    gain = 1 / (1 + (np.tan(np.pi * np.fft.rfftfreq(len(period))) / np.tan(np.pi * cutoff)) ** 4)
    return np.asarray(line + np.fft.irfft(gain * np.fft.rfft(period))[: len(values)])


def _even_times(stamps: Series, source: str) -> Series:
    if len(stamps) < FEWEST_SAMPLES:
        raise InputError(f"{source}: has {len(stamps)} different times; a replay needs {FEWEST_SAMPLES} at least")
    count = round(stamps[-1] / np.median(np.diff(stamps))) + 1
    if count > MOST_SAMPLES:
        raise InputError(f"{source}: spans more than {MOST_SAMPLES} of its intervals; split it at its gaps, or thin it")
    return np.linspace(0.0, stamps[-1], count, dtype=float)
