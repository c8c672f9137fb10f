"""Times MuJoCo on a model, with each of its integrators."""

from collections.abc import Callable

import mujoco

from benchmarks.timing import fastest

STEP = 0.001
Prepare = Callable[[mujoco.MjModel, mujoco.MjData], None]


def stepped(xml: str, integrator: str, count: int, prepare: Prepare | None = None) -> tuple[float, mujoco.MjData]:
    """Seconds for one step, inside MuJoCo's own loop in C, and the state after `count` steps."""
    model = mujoco.MjModel.from_xml_string(xml.replace("INTEGRATOR", integrator))
    model.opt.timestep = STEP
    data = mujoco.MjData(model)

    def run() -> None:
        mujoco.mj_resetData(model, data)
        if prepare:
            prepare(model, data)
        mujoco.mj_step(model, data, count)

    return fastest(run, 7) / count, data


def quickest(xml: str, count: int, prepare: Prepare | None = None) -> tuple[float, str]:
    return min((stepped(xml, name, count, prepare)[0], name) for name in ("Euler", "implicitfast", "implicit"))
