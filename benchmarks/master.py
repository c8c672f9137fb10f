"""The master against others on the same two FMUs, and how it grows with FMUs, steps and cases."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.timing import Row, fastest, native, started, step_from_c
from fmusmith import Input, Model, Output, State
from fmusmith.native.zig import package_folder
from fmusmith_harness import Scenario, Simulation, sweep
from fmusmith_harness.planning.ssp_writer import write_ssp


class Echo(Model):
    u = Input(0.0)
    y = Output()

    def equations(self) -> None:
        self.y = 1 - 0.5 * self.u


class Decay(Model):
    u = Input(0.0)
    x = State(1.0, output=True)

    def equations(self) -> None:
        self.der(self.x, self.u - self.x)


def ring(count: int, steps: int, model: type = Echo, output: str = "y", **keys: object) -> Scenario:
    components = {f"c{i}": native(model) for i in range(count)}
    connections = {f"c{i}.u": f"c{(i - 1) % count}.{output}" for i in range(count)}
    return Scenario(
        stop=steps / 1000, step=0.001, method="jacobi", components=components, connections=connections, **keys
    )


def per_step(run: Callable[[int], object], steps: int) -> float:
    """From the difference of two lengths, so that nobody's start-up counts."""
    return (fastest(lambda: run(2 * steps), 3) - fastest(lambda: run(steps), 3)) / steps


def by_hand(steps: int) -> None:
    with ExitStack() as stack:
        (a, names), (b, _) = (stack.enter_context(started(native(Echo))) for _ in range(2))
        u, y, rows = [names["u"]], [names["y"]], []
        for k in range(steps):
            first, second = a.getReal(y), b.getReal(y)
            rows.append((k * 0.001, first[0], second[0]))
            a.setReal(u, second)
            b.setReal(u, first)
            a.doStep(k * 0.001, 0.001)
            b.doStep(k * 0.001, 0.001)


def in_ecos(folder: Path, steps: int) -> None:
    from ecospy import EcosLib, EcosSimulation

    EcosLib.set_log_level("err")
    with EcosSimulation(0.001, ssp_path=str(folder / "ring.ssp")) as simulation:
        simulation.add_csv_writer(str(folder / "ecos.csv"), identifiers=["c0::y", "c1::y"])
        simulation.init()
        simulation.step(steps)
        simulation.terminate()


def in_ecos_command(folder: Path, steps: int) -> None:
    """Single-threaded, which is its faster way for small FMUs."""
    options = [
        "--path",
        "ring.ssp",
        "--stepSize",
        "0.001",
        "--stopTime",
        str(steps / 1000),
        "--noParallel",
        "-l",
        "off",
    ]
    subprocess.run([folder / "ecos", "simulate", *options], cwd=folder, check=True)


def in_omsimulator(folder: Path, steps: int) -> None:
    write_ssp(ring(2, steps), folder / "timed.ssp")
    command = ["OMSimulator", "--resultFile=oms.mat", "--emitEvents=false", "timed.ssp"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def peak_megabytes(steps: int, folder: Path) -> str:
    ring(2, steps).save(folder / "long.toml")
    script = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    script += "; import fmusmith_harness.__main__"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, "run", "long.toml"], cwd=folder, stderr=subprocess.DEVNULL, text=True
    )
    kilobytes = int(re.search(r"VmHWM:\s*(\d+)", printed)[1])
    return f"{kilobytes // 1024} MB"


def measure() -> Iterator[Row]:
    calls = step_from_c(native(Echo), 0.001, 2_000_000, read=["y"], vary={"u": 1.0})
    yield Row("a set, a step and a get on a trivial FMU, for each call", calls / 3, target="a few ns")
    ours = per_step(lambda steps: ring(2, steps).run(), 2_000_000)
    work = "a master step, two trivial FMUs, recording"
    hand_written = per_step(by_hand, 20_000)
    yield Row(work, ours, "a hand-written FMPy loop", hand_written, 40)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_ssp(ring(2, 1), folder / "ring.ssp")
        shutil.copy(package_folder("ecospy") / "binaries" / "ecos", folder / "ecos")
        (folder / "ecos").chmod(0o755)
        ecos = min(per_step(lambda steps, run=run: run(folder, steps), 50_000) for run in (in_ecos, in_ecos_command))
        yield Row(work, ours, "Ecos", ecos, 10)
        if shutil.which("OMSimulator"):
            yield Row(
                work, ours, "OMSimulator, to .mat", per_step(lambda steps: in_omsimulator(folder, steps), 100_000), 10
            )
        with_csv = per_step(lambda steps: ring(2, steps).run(folder / "out"), 1_000_000)
        yield Row("the same, with our CSV and report written too", with_csv, "Ecos", ecos, 10)
        for steps in (1_000_000, 10_000_000):
            yield Row(f"peak memory of `fmusmith run`, {steps:,} steps", peak_megabytes(steps, folder), target="flat")
    for count in (2, 20, 200):
        seconds = per_step(lambda steps, count=count: ring(count, steps).run(), 4_000_000 // count)
        yield Row(f"a master step with {count} FMUs, for each FMU", seconds / count, target="the same for all")
    yield from stepping(hand_written)
    yield from sweeps()


def stepping(hand_written: float) -> Iterator[Row]:
    """The first FMU's input is free, and drives the second."""

    def chain(steps: int) -> Scenario:
        return ring(2, steps).changed(connections={"c1.u": "c0.y"}, checks=[{"expression": "abs(c1.y)", "max": 2}])

    def control(steps: int) -> None:
        with Simulation(chain(steps)) as simulation:
            value = 0.0
            for _ in range(steps):
                simulation.set({"c0.u": value})
                simulation.step()
                value = simulation["c1.y"]

    work = "a set, a step and a get on a Simulation of two trivial FMUs"
    yield Row(work, per_step(control, 200_000), "a hand-written FMPy loop", hand_written, 2)
    with Simulation(chain(100)) as simulation:

        def rerun() -> None:
            simulation.reset()
            simulation.step(100)
            simulation.result()

        yield Row("a reset, 100 steps and the result", fastest(rerun, 200), "`run()`", fastest(chain(100).run), "1 ms")
        yield Row("a snapshot and a restore", fastest(lambda: simulation.restore(simulation.snapshot()), 200))


def sweeps() -> Iterator[Row]:
    def run(steps: int, jobs: int, count: int = 1000) -> float:
        checks = [{"expression": "abs(c0.x)", "max": 2}]
        scenario = ring(2, steps, Decay, "x", checks=checks)
        return fastest(lambda: sweep(scenario, random={"c0.x": {"uniform": [0, 1]}}, samples=count, jobs=jobs), 2)

    yield Row("a sweep of 1000 cases of 10 steps on one core, for each case", run(10, 1) / 1000, target="5 ms")
    for steps in (1000, 20_000):
        yield Row(f"a sweep of 1000 cases of {steps} steps, on two cores", run(steps, 2), "on one", run(steps, 1), 1.7)
