"""Signals of time. They have no unit, unless a table states one, so they connect to any input."""

from fmusmith import Model, Option, Output, Parameter
from fmusmith.math import clip, interp, maximum, pi, sin, where

# A step's end is a sum, and may fall short of a round time by this much.
ROUNDING = 1e-9
# In seconds. A short table that starts later holds dates, which a logger counts from 1970 and a spreadsheet from 1900.
LATEST_START = 10_000


class Constant(Model):
    """A value that can be tuned during a run."""

    value = Parameter(1.0, tunable=True)
    y = Output()

    def equations(self) -> None:
        self.y = self.value


class _Source(Model):
    offset = Parameter(0.0, description="The value before the start time")
    start_time = Parameter(0.0, "s")
    y = Output()


class Step(_Source):
    """Jumps by `height` at the start time."""

    height = Parameter(1.0)

    def equations(self) -> None:
        self.y = self.offset + where(self.time >= self.start_time - ROUNDING, self.height, 0.0)


class Ramp(_Source):
    """Rises by `height` over `duration`, and stays there."""

    height = Parameter(1.0)
    duration = Parameter(1.0, "s", min=1e-12)

    def equations(self) -> None:
        self.y = self.offset + self.height * clip((self.time - self.start_time) / self.duration, 0.0, 1.0)


class Sine(_Source):
    """A sine from the start time on."""

    amplitude = Parameter(1.0)
    frequency = Parameter(1.0, "Hz", min=0.0)
    phase = Parameter(0.0, "rad")

    def equations(self) -> None:
        wave = sin(2 * pi * self.frequency * (self.time - self.start_time) + self.phase)
        self.y = self.offset + where(self.time >= self.start_time - ROUNDING, self.amplitude * wave, 0.0)


class Chirp(_Source):
    """A sine whose frequency changes linearly over `duration`, and then stays."""

    amplitude = Parameter(1.0)
    start_frequency = Parameter(0.1, "Hz", min=0.0)
    end_frequency = Parameter(10.0, "Hz", min=0.0)
    duration = Parameter(10.0, "s", min=1e-12)

    def equations(self) -> None:
        elapsed = maximum(self.time - self.start_time, 0.0)
        swept = clip(elapsed, 0.0, self.duration)
        mean_frequency = self.start_frequency + (self.end_frequency - self.start_frequency) * swept / (
            2 * self.duration
        )
        turns = mean_frequency * swept + self.end_frequency * (elapsed - swept)
        self.y = self.offset + self.amplitude * sin(2 * pi * turns)


class TimeTable(Model):
    """Interpolates a table of times and values, and holds its ends; `table` may be the path of a CSV file."""

    rows = Option(2, "Follows from the table that is given")
    unit = Option("", "Of the values; by default the one that the table's file states")
    table = Parameter(
        lambda options: [[row, row] for row in range(options.rows)],
        ("s", unit),
        size=(rows, 2),
        columns=("time", "value"),
    )
    y = Output(unit)

    def equations(self) -> None:
        times, values = self.table.T
        self.require(times[1:] > times[:-1], "the table's times must rise; sort its rows and remove repeated times")
        is_near = times[0] - self.time <= maximum(LATEST_START, 100 * (times[-1] - times[0]))
        self.require(is_near, "the table starts long after the run; count its times from zero, or write them as dates")
        self.y = interp(self.time, times, values)
