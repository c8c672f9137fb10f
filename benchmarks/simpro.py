"""The platform's step against MuJoCo's, and simpro-tracking against the same loop written by hand in NumPy."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pythonfmu import FmuBuilder

from benchmarks.mujoco_peer import STEP, quickest, stepped
from benchmarks.timing import Row, native, started, step_from_c
from fmusmith_harness import Scenario
from fmusmith_models.simpro import SimproPlatform

COUNT = 5000
# The centre of mass hangs below the pivot here, so that the cabin swings for ever and never rests on a stop.
FORCES, HANGING = (300.0, -200.0), -0.7
SLAVES = Path(__file__).with_name("simpro_by_hand.py")


def _leg(number: int, x: float, y: float) -> str:
    """Hinged at its foot; its head is tied to the cabin. MuJoCo needs some inertia about a rod's own axis."""
    return f"""<body pos="{x} {y} -0.9"><joint axis="1 0 0"/><joint axis="0 1 0"/>
        <inertial pos="0 0 0.3" mass="6" diaginertia="0.18 0.18 1e-6"/>
        <body name="rod{number}" pos="0 0 0.9"><joint name="slide{number}" type="slide" axis="0 0 1" damping="200"/>
          <inertial pos="0 0 -0.25" mass="3" diaginertia="0.0625 0.0625 1e-6"/></body></body>"""


XML = f"""<mujoco><option integrator="INTEGRATOR"><flag contact="disable"/></option><worldbody>
  <body name="cabin"><joint axis="1 0 0"/><joint axis="0 1 0"/>
    <inertial pos="0 0 {HANGING}" mass="500" diaginertia="215 165 215"/></body>
  {_leg(1, 0, 0.56)}{_leg(2, -0.56, 0)}</worldbody>
  <equality><connect body1="rod1" body2="cabin" anchor="0 0 0"/><connect body1="rod2" body2="cabin" anchor="0 0 0"/>
  </equality></mujoco>"""


def _push(model, data) -> None:
    data.qfrc_applied[[model.joint(f"slide{number}").dofadr[0] for number in (1, 2)]] = FORCES


def _step_rows() -> list[Row]:
    plant, values = native(SimproPlatform), {"com[3]": HANGING}
    values |= (forces := {f"force[{i + 1}]": force for i, force in enumerate(FORCES)})
    rk4, data = stepped(XML, "RK4", COUNT, _push)
    with started(plant, values) as (slave, references):
        slave.doStep(0.0, STEP * COUNT)
        angles = slave.getReal([references["pitch"], references["roll"]])
    assert np.allclose(data.qpos[:2], angles, atol=1e-3), f"MuJoCo moves otherwise: {data.qpos[:2]}, not {angles}"
    quick, name = quickest(XML, COUNT, _push)
    held, varied = (step_from_c(plant, STEP, COUNT, values=values, read=["pitch"], vary=v) for v in ({}, forces))
    return [
        Row("a 1 ms platform step with one output read, called from C", held, "MuJoCo RK4", rk4, 15),
        Row("the same", held, f"MuJoCo {name}, its fastest", quick, 4),
        Row("the same, with new forces set before each step", varied, "MuJoCo RK4", rk4),
    ]


def _by_hand(seconds: float) -> tuple[float, np.ndarray]:
    """The time that FMPy's loop takes, and the rows that it records."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ExitStack() as stack:
        slaves = []
        for name in ("Reference", "Controller", "Plant"):
            script = Path(folder, f"by_hand_{name.lower()}.py")
            # pythonfmu exports the most derived class of a script.
            script.write_text(f"{SLAVES.read_text()}\n\nclass Hand{name}({name}):\n    pass\n")
            slaves.append(stack.enter_context(started(FmuBuilder.build_FMU(script, folder)))[0])
        reference, controller, plant = slaves
        rows, began = [], time.perf_counter()
        for now in np.arange(round(seconds / STEP)) * STEP:
            measured = reference.getReal(range(6)) + plant.getReal(range(2, 6))
            controller.setReal(range(10), measured)
            controller.doStep(now, STEP)
            rows.append([*measured, *(forces := controller.getReal(range(10, 12)))])
            plant.setReal(range(2), forces)
            plant.doStep(now, STEP)
            reference.doStep(now, STEP)
        return time.perf_counter() - began, np.array(rows)


def measure() -> list[Row]:
    scenario = Scenario.load("simpro-tracking")
    runs = [scenario.run() for _ in range(5)]
    seconds, rows = _by_hand(scenario.stop)
    assert np.allclose(rows[:, 10:], runs[0]["controller.force"][:-1], atol=0.01), "the two loops differ"
    ours = min(run.provenance["seconds"] for run in runs) / scenario.stop
    peer = "NumPy pythonfmu slaves under FMPy"
    return [*_step_rows(), Row("simpro-tracking, per simulated second", ours, peer, seconds / scenario.stop, 20)]
