"""Motions of the cabin, to be analysed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmusmith import InputError, read_table

MOST_SAMPLES = 200_000


@dataclass(frozen=True)
class Manoeuvre:
    """Each array has a row for each time, with pitch and roll in radians."""

    name: str
    time: NDArray[np.float64]
    angles: NDArray[np.float64]
    rates: NDArray[np.float64]
    accelerations: NDArray[np.float64]

    @classmethod
    def sine(cls, amplitude: float = np.radians(10.0), frequency: float = 0.5) -> Self:
        """One period, on both axes at once."""
        if not (0 <= amplitude < np.pi / 2 and 1e-6 <= frequency <= 1e6):
            raise InputError("a sine needs an amplitude from 0 to 90 degrees, and a frequency from 1e-6 to 1e6 Hz")
        time, pace = np.linspace(0.0, 1 / frequency, 401), 2 * np.pi * frequency
        phase = np.column_stack([pace * time] * 2)
        angles = amplitude * np.sin(phase)
        name = f"sines of {np.degrees(amplitude):g}° at {frequency:g} Hz on both axes"
        return cls(name, time, angles, amplitude * pace * np.cos(phase), -(pace**2) * angles)

    @classmethod
    def through(cls, time: ArrayLike, angles: ArrayLike, name: str = "the given motion") -> Self:
        """A cubic spline gives the rates and accelerations, so measured angles need filtering first."""
        from scipy.interpolate import CubicSpline

        times, tilts = np.asarray(time, dtype=float), np.asarray(angles, dtype=float)
        if times.ndim != 1 or tilts.shape != (len(times), 2) or not 4 <= len(times) <= MOST_SAMPLES:
            raise InputError(f"{name}: give from 4 to {MOST_SAMPLES} times, and a pitch and a roll for each")
        if not (np.all(np.diff(times) > 0) and np.isfinite(times).all()):
            raise InputError(f"{name}: the times must rise; sort the rows and remove repeated times")
        if not np.all(np.abs(tilts) < np.pi / 2):
            raise InputError(f"{name}: an angle reaches {np.abs(tilts).max():g}; give radians, not degrees")
        spline = CubicSpline(times, tilts)
        return cls(name, times, tilts, spline(times, 1), spline(times, 2))

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """From a CSV file with the columns time, pitch and roll; a run's results.csv, with plant.pitch, will do."""
        table = read_table(path)
        columns = [f"plant.{axis}" if f"plant.{axis}" in table else axis for axis in ("pitch", "roll")]
        return cls.through(
            table.times(), np.column_stack([table.in_unit(name, "rad") for name in columns]), Path(path).name
        )
