"""A laser scan against MuJoCo and ir-sim (`pip install ir-sim`), and the whole quad-field loop."""

import contextlib
import importlib.util
import json
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import mujoco
import numpy as np

from benchmarks.timing import Row, fastest, native, started, step_from_c
from fmusmith_harness import Scenario
from fmusmith_models.quad import Laser, Navigator
from fmusmith_models.quad.maps import Map

# Beams, obstacles, aperture.
SCANS = ((181, 20, math.pi), (361, 100, 1.5 * math.pi), (721, 300, 1.5 * math.pi))
MAX_RANGE, PERIOD = 50.0, 0.05

Scan = Callable[[], np.ndarray]


def _mujoco_scan(field: Map, angles: np.ndarray) -> Scan:
    """Without the border, and with the beams' directions worked out beforehand: both spare it work that ours does."""
    geoms = [f'<geom type="cylinder" pos="{x} {y} 0" size="{radius} 1"/>' for x, y, radius in field.circles]
    geoms += [
        f'<geom type="box" pos="{x} {y} 0" size="{length / 2} {width / 2} 1" euler="0 0 {math.degrees(angle)}"/>'
        for x, y, length, width, angle in field.boxes
    ]
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{''.join(geoms)}</worldbody></mujoco>")
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    origin, directions = np.array([*field.start[:2], 0.0]), np.c_[np.cos(angles), np.sin(angles), 0 * angles].ravel()
    hit, ranges = np.zeros(len(angles), np.int32), np.zeros(len(angles))

    def scan() -> np.ndarray:
        mujoco.mj_multiRay(model, data, origin, directions, None, True, -1, hit, ranges, None, len(angles), MAX_RANGE)
        return ranges

    return scan


def _irsim_scan(field: Map, beams: int, aperture: float) -> Scan:
    with contextlib.redirect_stdout(None):  # It reports on Matplotlib's back ends.
        import irsim

    laser = {"name": "lidar2d", "range_max": MAX_RANGE, "angle_range": aperture, "number": beams}
    robot = {"kinematics": {"name": "diff"}, "shape": {"name": "circle", "radius": 0.1}, "sensors": [laser]}
    obstacles = [{"shape": {"name": "circle", "radius": r}, "state": [x, y, 0]} for x, y, r in field.circles]
    obstacles += [
        {"shape": {"name": "rectangle", "length": length, "width": width}, "state": [x, y, angle]}
        for x, y, length, width, angle in field.boxes
    ]
    world = {"world": {"width": 100, "height": 100}, "robot": [robot | {"state": field.start}], "obstacle": obstacles}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "world.yaml").write_text(json.dumps(world))
        environment = irsim.make(str(Path(folder, "world.yaml")), disable_all_plot=True, log_level="ERROR")

    def scan() -> np.ndarray:
        environment.robot.lidar.step(environment.robot.state[:3])
        return environment.robot.lidar.range_data

    return scan


def _scan_rows(beams: int, obstacles: int, aperture: float) -> list[Row]:
    field = Map(start=(50, 50, 0.3), goal=(95, 95)).with_random(1, obstacles, gap=1.0, size=(1.0, 4.0))
    settings = field.parameters()
    laser = native(Laser, beams=beams, **{name: settings[name] for name in ("max_circles", "max_boxes")})
    values = {"aperture": aperture} | {f"pose[{i + 1}]": value for i, value in enumerate(field.start)}
    for name in ("circles", "boxes"):
        values |= {f"{name}[{i + 1},{j + 1}]": value for (i, j), value in np.ndenumerate(getattr(field, name))}
    outputs = [f"range[{beam + 1}]" for beam in range(beams)]
    ours = step_from_c(laser, PERIOD, 5000, values=values, read=outputs, vary={"pose[3]": field.start[2]})
    with started(laser, values | {"border[1]": 0.0}) as (slave, references):
        expected = np.array(slave.getReal([references[name] for name in outputs]))

    angles = field.start[2] + np.linspace(-aperture / 2, aperture / 2, beams)
    peers = [("MuJoCo mj_multiRay", _mujoco_scan(field, angles), 200, 2)]
    if importlib.util.find_spec("irsim"):
        peers.append(("ir-sim", _irsim_scan(field, beams, aperture), 5, 200))
    work, rows = f"a scan, {beams} beams by {obstacles} obstacles", []
    for name, scan, count, target in peers:
        # ir-sim's circles are polygons, which a grazing beam can miss.
        ranges = np.where(scan() < 0, MAX_RANGE, np.minimum(scan(), MAX_RANGE))
        assert np.mean(np.abs(ranges - expected) < 0.02) > 0.97, f"{name} scans another scene"
        theirs = fastest(lambda scan=scan, count=count: [scan() for _ in range(count)]) / count
        rows.append(Row(work, ours, name, theirs, target))
    return rows if len(peers) > 1 else [*rows, Row(work, ours, "ir-sim", "not installed", 200)]


def _longest_navigator_step(name: str) -> float:
    """Replays a run's inputs to the navigator alone. Each step counts with the least of three replays."""
    result = Scenario.load(name).run()
    goal = {f"goal[{axis}]": result.parameters[f"navigator.goal[{axis}]"] for axis in (1, 2)}
    inputs = ["pose[1]", "pose[2]", "pose[3]", "speed", *(f"range[{beam + 1}]" for beam in range(181))]
    rows = np.c_[result["quad.pose"], result["quad.speed"], result["laser.range"]][:-1].tolist()
    seconds = np.zeros((3, len(rows)))
    for replay in seconds:
        with started(native(Navigator), goal) as (slave, references):
            for index, row in enumerate(rows):
                slave.setReal([references[name] for name in inputs], row)
                began = time.perf_counter()
                slave.doStep(index * PERIOD, PERIOD)
                replay[index] = time.perf_counter() - began
            assert slave.getBoolean([references["arrived"]])[0], "the replay went another way"
    return float(seconds.min(axis=0).max())


def measure() -> list[Row]:
    rows = [row for scan in SCANS for row in _scan_rows(*scan)]
    runs = [Scenario.load("quad-field").run() for _ in range(5)]
    seconds = min(run.provenance["seconds"] for run in runs)
    rows.append(Row("quad-field, from instantiation to arrival", seconds, "real time", float(runs[0].time[-1]), 200))
    for name in ("quad-field", "quad-dead-end"):
        rows.append(Row(f"the navigator's longest step in {name}", _longest_navigator_step(name), "period", PERIOD, 1))
    return rows
