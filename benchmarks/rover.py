"""A step of the turning rover against MuJoCo's with the same five bodies, and the time to build it."""

import os
import tempfile
import time
from unittest import mock

import mujoco
import numpy as np

from benchmarks.mujoco_peer import STEP, quickest, stepped
from benchmarks.timing import Row, native, started, step_from_c
from fmusmith_models.rover import Rover
from fmusmith_models.rover.base import RAMP

COUNT = 4000
# With this friction in the bearings, the torques hold the wheels at about these rates.
RATES, FRICTION = (8.0, 10.0), 0.005
TORQUES = [FRICTION * rate for rate in RATES]


def _wheel(name: str, at: str, radius: float, mass: float, damping: float) -> str:
    """A sphere touches a plane where a thin upright disc does, and is MuJoCo's cheapest contact."""
    across = mass * radius**2 / 4
    return f"""<body pos="{at}"><joint name="{name}" axis="0 1 0" damping="{damping}"/><geom size="{radius}"/>
        <inertial pos="0 0 0" mass="{mass}" diaginertia="{across} {2 * across} {across}"/></body>"""


XML = f"""<mujoco><option integrator="INTEGRATOR"/><default><geom contype="1" conaffinity="0"/></default>
<worldbody><geom type="plane" size="0 0 1" contype="0" conaffinity="1"/>
  <body pos="0 0 0.035"><freejoint/><inertial pos="-0.07 0 0.02" mass="1.2" diaginertia="0.003 0.0045 0.006"/>
    {_wheel("left", "0 0.08 0", 0.035, 0.05, FRICTION)}{_wheel("right", "0 -0.08 0", 0.035, 0.05, FRICTION)}
    <body pos="-0.18 0 -0.005"><joint axis="0 0 1"/><inertial pos="0 0 0" mass="0.02" diaginertia="2e-6 2e-6 2e-6"/>
      {_wheel("caster", "-0.02 0 -0.015", 0.015, 0.02, 0)}</body></body></worldbody></mujoco>"""


def _drive(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    data.qfrc_applied[6:8] = TORQUES


def _build_time(**options: str) -> float:
    """Zig's own cache of its C library is warm, and nothing else."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, FMUSMITH_CACHE=folder):
        began = time.perf_counter()
        native(Rover, **options)
        return time.perf_counter() - began


def _slab(start: list[float], end: list[float]) -> str:
    """A box whose top is a straight segment of the profile."""
    (x, z), (run, rise), half = np.mean([start, end], axis=0), np.subtract(end, start), 0.05
    length = np.hypot(run, rise)
    return f"""<geom type="box" pos="{x + half * rise / length} 0 {z - half * run / length}" contype="0" conaffinity="1"
        size="{length / 2} 5 {half}" euler="0 {-np.degrees(np.arctan2(rise, run))} 0"/>"""


def _step_rows(terrain: str, xml: str, targets: tuple[int, int], apart: float) -> list[Row]:
    rover = native(Rover, terrain=terrain)
    torques = {f"torque[{i + 1}]": torque for i, torque in enumerate(TORQUES)}
    values = {"bearing_friction": FRICTION}
    ours = step_from_c(rover, STEP, COUNT, values=values, read=["pose[1]"], vary=torques)
    rk4, _ = stepped(xml, "RK4", COUNT, _drive)
    # MuJoCo's default tyres creep. They are the ones timed; slower ones that grip show that the rover is the same.
    gripping = xml.replace("<option ", '<option cone="elliptic" impratio="10" ')
    _, data = stepped(gripping.replace("<geom contype", '<geom solref="0.002 1" contype'), "RK4", COUNT, _drive)
    with started(rover, values | torques) as (slave, references):
        slave.doStep(0.0, STEP * COUNT)
        ends = slave.getReal([references["pose[1]"], references["pose[2]"]])
    assert np.hypot(*(data.qpos[:2] - ends)) < apart, f"MuJoCo drives another path: {data.qpos[:2]}, not {ends}"
    quick, name = quickest(xml, COUNT, _drive)
    return [
        Row(f"a 1 ms step of the turning rover on the {terrain}", ours, "MuJoCo RK4", rk4, targets[0]),
        Row("the same", ours, f"MuJoCo {name}, its fastest", quick, targets[1]),
        Row(f"building the rover, on the {terrain}", _build_time(terrain=terrain), target="under 30 s"),
    ]


def measure() -> list[Row]:
    # The plane is the ramp's first segment. MuJoCo's corners stay sharp, which spares it contacts; ours are rounded
    # over 0.04 m on either side, and the paths may differ by as much.
    ramp = XML.replace("<worldbody>", "<worldbody>" + "".join(map(_slab, RAMP[1:], RAMP[2:])))
    return [*_step_rows("plane", XML, (10, 3), 0.005), *_step_rows("profile", ramp, (2, 2), 0.04)]
