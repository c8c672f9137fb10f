"""Replays a robot's log: its encoders drive the rover's inverse dynamics, beside what its other sensors measured."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fmusmith import Input, InputError, Model, Output
from fmusmith.support.outputs import writing
from fmusmith.support.scratch import Scratch
from fmusmith_harness.result import Result
from fmusmith_harness.results.files import run_folder
from fmusmith_harness.running import run_scenario
from fmusmith_harness.scenario import Scenario
from fmusmith_models.rover import RoverInverse
from fmusmith_models.rover.logs import MEASURED, Layout, read_log

# The rates are held over a step, so this bounds the lag of the simulated signals.
LONGEST_STEP = 0.002
MOST_STEPS = 100_000_000


class Measured(Model):
    """What the log holds, as signals of the run. A column that it lacks stays zero."""

    logged = Input(0.0, size=9)
    accelerometer = Output("m/s2", size=3)
    gyro = Output("rad/s", size=3)
    pose = Output(size=3)

    def equations(self) -> None:
        self.accelerometer, self.gyro, self.pose = self.logged.reshape(3, 3)


def replay(
    path: str | os.PathLike[str],
    layout: Layout | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    wheel_radii: Sequence[float] | None = None,
    cutoff: float = 4.0,
    folder: str | os.PathLike[str] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Result:
    """`parameters` are RoverInverse's. The result has the components `rover` and `measured`.

    `wheel_radii` (left, right) replaces wheel_radius for a robot whose wheels differ. `cutoff` is in Hz.
    """
    output, formats, inputs = None if folder is None else Path(folder), ("csv",), [Path(path).absolute()]
    if output:
        # Before a long log is read.
        with run_folder(output, formats, inputs):
            pass
    settings = {"stop_on_lift_off": False, **(parameters or {})}
    options = {name: settings.pop(name) for name in ("terrain", "simplified") if name in settings}
    resolution = settings.get("encoder_resolution", RoverInverse.encoder_resolution.default)
    if not isinstance(resolution, int | float) or not resolution > 0:
        raise InputError(f"encoder_resolution is the number of pulses in a turn of a wheel, not {resolution!r}")
    log = read_log(path, layout or Layout(), resolution=resolution, cutoff=cutoff)
    shares = np.ones(2)
    if wheel_radii is not None:
        if len(wheel_radii) != 2 or not min(wheel_radii) > 0 or "wheel_radius" in settings:
            raise InputError("give either wheel_radius, or the radii of the left and the right wheel, in metres")
        # Wheels of the mean radius, turning so that their rims travel as far.
        settings["wheel_radius"] = float(np.mean(wheel_radii))
        shares = np.array(wheel_radii) / settings["wheel_radius"]
    measured = np.column_stack([log.measured.get(name, 0 * log.time) for name in MEASURED])
    x, y, heading = measured[0, 6:].tolist()
    settings = {"initial_position": [x, y], "initial_heading": heading} | settings

    rows = np.column_stack([log.time, log.wheel_rate * shares, log.wheel_acceleration * shares, measured])
    feeds = {
        "rover.wheel_rate": ["left_rate", "right_rate"],
        "rover.wheel_acceleration": ["left_acceleration", "right_acceleration"],
        "measured.logged": list(MEASURED),
    }
    interval = float(log.time[-1]) / (len(log.time) - 1)
    step = interval / math.ceil(interval / LONGEST_STEP - 1e-6)
    if log.time[-1] / step > MOST_STEPS:
        raise InputError(f"{path}: it lasts {log.time[-1]:g} s, too long to replay; is its time in seconds?")
    with Scratch() as scratch:
        table = scratch / "log.csv"
        with writing(table):
            pl.DataFrame(rows, ["time", *(name for names in feeds.values() for name in names)]).write_csv(table)
        scenario = Scenario(
            _source=Path(path).name,
            description=f"A replay of {Path(path).name}",
            stop=float(log.time[-1]),
            step=step,
            record={"interval": interval},
            components={
                "rover": {"model": RoverInverse, "parameters": settings, "options": options},
                "measured": Measured,
            },
            inputs={name: {"file": table, "column": names, "interpolate": True} for name, names in feeds.items()},
            **_comparisons(set(log.measured)),
        )
        return run_scenario(scenario, output, formats, progress or (lambda *_: None), inputs)


def _comparisons(logged: set[str]) -> dict[str, list[dict[str, Any]]]:
    """Checks without bounds, which report the errors, and the plots."""
    checks: list[dict[str, Any]] = [{"name": "the wheels stay loaded", "expression": "rover.normal_force", "min": 0.0}]
    robots = ["rover"]
    if {"x", "y"} <= logged:
        distance = "hypot(rover.pose[1] - measured.pose[1], rover.pose[2] - measured.pose[2])"
        checks.append({"name": "final position error [m]", "expression": distance, "measure": "final"})
        robots.insert(0, "measured")
    x, y = ([f"{robot}.pose[{axis}]" for robot in robots] for axis in (1, 2))
    plots: list[dict[str, Any]] = [
        {"title": "Path from above", "signals": y, "x": x, "unit": "m"},
        {"title": "Wheel torques", "signals": "rover.torque"},
        {"title": "Normal forces", "signals": "rover.normal_force"},
    ]
    for index, (name, unit) in enumerate(MEASURED.items()):
        if name in logged:
            signal = f"{('accelerometer', 'gyro', 'pose')[index // 3]}[{index % 3 + 1}]"
            error = f"rover.{signal} - measured.{signal}"
            checks.append({"name": f"{name} error [{unit}]", "expression": error, "measure": "rms"})
            plots.append({"title": name, "signals": [f"measured.{signal}", f"rover.{signal}"], "unit": unit})
    return {"checks": checks, "plots": plots}
