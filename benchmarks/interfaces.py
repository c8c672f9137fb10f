"""One model through each way in which users meet it, at a usual size and at ten times that."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import fmpy
import numpy as np

import fmusmith
from benchmarks.mujoco_peer import stepped
from benchmarks.solvers import Chain, cold_build
from benchmarks.timing import Row, duration, fastest, native, step_from_c
from fmusmith import Model, Option, Parameter, State
from fmusmith.math import interp
from fmusmith_harness import Scenario
from fmusmith_models.multibody import Mechanism, Multibody, X, Y, rod_inertia

STOP, STEP = 1.0, 0.001


class Cycle(Model):
    rows = Option(2)
    table = Parameter(lambda o: np.c_[np.arange(o.rows), np.sin(np.arange(o.rows))], size=(rows, 2))
    speed = State(0.0, output=True)

    def equations(self) -> None:
        self.der(self.speed, interp(self.time, *self.table.T) - self.speed)


class Pendulums(Multibody):
    """Each link hangs from the one before, on an axis at right angles to that one's."""

    links = Option(2)
    angle = State(0.1, size=links, output=True)
    rate = State(0.0, size=links)

    def mechanism(self) -> Mechanism:
        mechanism = Mechanism()
        parent, down = mechanism.world, np.array([0.0, 0.0, -0.5])
        for i in range(self.links):
            link = mechanism.body(f"link {i}", 1.0, down / 2, rod_inertia(1.0, down))
            axis = (X, Y)[i % 2]
            mechanism.revolute(f"joint {i}", parent, link, axis, at=down, position=self.angle[i], rate=self.rate[i])
            parent = link
        return mechanism


def _chain_work(masses: int, folder: Path) -> dict[str, Callable[[], object]]:
    model, fmu = Chain(masses=masses), native(Chain, masses=masses)
    scenario = Scenario(stop=STOP, step=STEP, components={"chain": fmu})
    scenario.save(folder / "chain.toml")

    def command(*words: object) -> Callable[[], object]:
        line = [sys.executable, "-m", "fmusmith_harness", *words]
        return lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True)

    return {
        "`simulate`, 1000 steps": lambda: fmusmith.simulate(model, STOP, STEP),
        "`Scenario.run`, the same": scenario.run,
        "`fmusmith run`, the same": command("run", "chain.toml"),
        "FMPy's `simulate_fmu`, the same": lambda: fmpy.simulate_fmu(fmu, stop_time=STOP, output_interval=STEP),
        "`equilibrium`": lambda: fmusmith.equilibrium(model),
        "`linearize`": lambda: fmusmith.linearize(model),
        "`fmusmith info`": command("info", fmu),
        "`fmusmith check`": command("check", fmu),
        "`fmusmith ssp`": command("ssp", "chain.toml", "-o", "chain.ssp"),
    }


def _pendulum_rows(links: int) -> list[Row]:
    """MuJoCo refuses a rod without inertia about its length, so its rods get a trace of that."""
    xml, fmu, count, across = "", native(Pendulums, links=links), round(STOP / STEP), 0.5**2 / 12
    for i in reversed(range(links)):
        xml = f"""<body pos="0 0 -0.5"><joint axis="{"0 1 0" if i % 2 else "1 0 0"}"/>
            <inertial pos="0 0 -0.25" mass="1" diaginertia="{across} {across} 1e-12"/>{xml}</body>"""
    xml = f'<mujoco><option integrator="INTEGRATOR"/><worldbody>{xml}</worldbody></mujoco>'

    def angles(tolerance: float | None) -> Any:
        rows = fmpy.simulate_fmu(fmu, stop_time=STOP, output_interval=STEP, relative_tolerance=tolerance)
        return np.array(rows[-1].tolist()[1:])

    exact, rows = angles(1e-12), []
    ours = step_from_c(fmu, STEP, count, read=["angle[1]"])
    work = f"a 1 ms step of {links} links, error {abs(angles(None) - exact).max():.0e} rad"
    for integrator in ("RK4", "Euler"):
        seconds, data = stepped(xml, integrator, count, lambda _, data: data.qpos.fill(0.1))
        rows.append(Row(work, ours, f"MuJoCo {integrator}, error {abs(data.qpos - exact).max():.0e}", seconds))
    return rows


def _growth(work: str, seconds: list[float]) -> Row:
    return Row(work, "; ".join(map(duration, seconds)))


def measure() -> Iterator[Row]:
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for masses in (100, 1000):
            for work, action in _chain_work(masses, Path(folder)).items():
                times.setdefault(work, []).append(fastest(action, 2))
    for work, seconds in times.items():
        yield _growth(f"100 and 1000 masses: {work}", seconds)
    tables = [Cycle(rows=rows) for rows in (1000, 10_000)]
    yield _growth("a table over time of 1000 and 10 000 rows: building for all platforms", [*map(cold_build, tables)])
    yield _growth("its 1 ms step, from C", [step_from_c(native(m), STEP, 5000, read=["speed"]) for m in tables])
    yield _growth("5 and 50 links: building for all platforms", [cold_build(Pendulums(links=n)) for n in (5, 50)])
    for links in (5, 50):
        yield from _pendulum_rows(links)
