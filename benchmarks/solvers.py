"""The integrators against SciPy's, a compiled Algorithm against the interpreter, and the growth with a model's size."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
from scipy.integrate import solve_ivp

import fmusmith
from benchmarks.timing import Row, fastest, native, started, step_from_c
from fmusmith import Algorithm, Input, Model, Option, Output, Parameter, State, every
from fmusmith.building import build_cached
from fmusmith.math import concatenate


def van_der_pol(y: Any, mu: float) -> list[Any]:
    return [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]


def robertson(y: Any) -> list[Any]:
    return [-0.04 * y[0] + 1e4 * y[1] * y[2], 0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2, 3e7 * y[1] ** 2]


PROBLEMS = {
    "Van der Pol, mu = 1, to 100 s": (lambda y: van_der_pol(y, 1.0), [2, 0], 100.0, "explicit"),
    "Van der Pol, mu = 1000, to 3000 s": (lambda y: van_der_pol(y, 1000.0), [2, 0], 3000.0, "stiff"),
    "Robertson, to 1e5 s": (robertson, [1, 0, 0], 1e5, "stiff"),
}


def against_scipy(name: str, slope: Any, start: list[int], stop: float, method: str) -> Row:
    """SciPy's fastest method, at the loosest tolerance at which it is within twice our error."""

    class Problem(Model):
        y = State(start, output=True)

        def equations(self) -> None:
            self.der(self.y, slope(self.y))

    def solved(scheme: str, tolerance: float) -> Any:
        return solve_ivp(lambda _, y: slope(y), (0, stop), start, scheme, rtol=tolerance, atol=1e-3 * tolerance).y[
            :, -1
        ]

    schemes = ("LSODA", "Radau", "BDF") if method == "stiff" else ("LSODA", "DOP853", "RK45")
    exact, names = solved("LSODA", 1e-13), [f"y[{i + 1}]" for i in range(len(start))]
    with started(native(Problem)) as (slave, references):
        slave.doStep(0.0, stop)
        error = np.abs(slave.getReal([references[n] for n in names]) - exact).max()
    times = {}
    for scheme in schemes:
        fits = (t for t in 10 ** -np.arange(4, 11.5, 0.5) if np.abs(solved(scheme, t) - exact).max() <= 2 * error)
        if tolerance := next(fits, None):
            times[scheme] = fastest(lambda scheme=scheme, tolerance=tolerance: solved(scheme, tolerance), 2)
    best = min(times, key=times.__getitem__)
    return Row(
        f"{name}, error {error:.0e}",
        step_from_c(native(Problem), stop, 1, read=names),
        f"solve_ivp {best}",
        times[best],
        10,
    )


class Sorter(Algorithm):
    size = Option(200)
    u = Input(0.0)
    work = State(0.0, size=size, hidden=True)
    median = Output()

    @every(0.001)
    def sample(self) -> None:
        work = self.work
        for i in range(len(work)):
            value, j = np.sin(i * i + self.time + self.u), i
            while j > 0 and work[j - 1] > value:
                work[j] = work[j - 1]
                j -= 1
            work[j] = value
        self.median = work[len(work) // 2]


class Chain(Model):
    masses = Option(10)
    stiffness = Parameter(100.0, "N/m")
    force = Input(1.0, "N")
    position = State(0.0, "m", size=masses, output=True)
    speed = State(0.0, "m/s", size=masses)

    def equations(self) -> None:
        stretch = np.diff(concatenate((0.0, self.position)))
        tension = concatenate((self.stiffness * stretch * (1 + stretch**2), self.force))
        self.der(self.position, self.speed)
        self.der(self.speed, np.diff(tension) - 0.1 * self.speed)


class StiffChain(Chain):
    solver = "stiff"


def cold_build(model: Model) -> float:
    """With Zig's own C libraries built, which it does once on a machine."""
    build_cached(Chain, {}, backend="native", target="all")
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, FMUSMITH_CACHE=folder):
        return fastest(lambda: fmusmith.build(model, folder), 1)


def measure() -> Iterator[Row]:
    for name, problem in PROBLEMS.items():
        yield against_scipy(name, *problem)
    interpreted = build_cached(Sorter, {}, backend="python", target="host")
    with started(interpreted) as (slave, _):
        theirs = fastest(lambda: [slave.doStep(k / 1000, 0.001) for k in range(50)], 1) / 50
    yield Row(
        "an Algorithm that sorts 200 numbers", step_from_c(native(Sorter), 0.001, 2000), "`python` back end", theirs, 50
    )
    for masses in (10, 100, 1000):
        seconds = step_from_c(native(Chain, masses=masses), 0.001, 2000, read=["position[1]"], vary={"force": 1.0})
        yield Row(
            f"a 1 ms step of a chain of {masses} masses, for each mass", seconds / masses, target="the same for all"
        )
    for model in (Chain, StiffChain):
        yield Row(
            f"building 1000 masses for all platforms, {model.solver}", cold_build(model(masses=1000)), target="60 s"
        )
