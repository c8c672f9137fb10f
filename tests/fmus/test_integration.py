import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from fmusmith import Input, Model, Output, Parameter, State, every, simulate
from fmusmith.math import cos, sign, sqrt, where
from fmusmith.python.instance import instantiate
from fmusmith.tracing.assemble import assemble
from specimens import Lag, Machine
from support import Fmu


class Riccati(Model):
    """Solved by 1 / (1 - sin t)."""

    x = State(1.0)

    def equations(self):
        self.der(self.x, self.x**2 * cos(self.time))


class StiffRiccati(Riccati):
    solver = "stiff"


@pytest.mark.parametrize(
    ("model", "method", "order"),
    [(Riccati, "bogacki_shampine", 3), (Riccati, "dormand_prince", 5), (StiffRiccati, "attempt", 4)],
)
def test_each_solver_shows_its_order(model, method, order):
    def error(count):
        instance, stride = instantiate(assemble(model()), print), 0.5 / count
        instance.initialize()
        instance.restart()
        for index in range(1, count + 1):
            getattr(instance, method)(stride, *[True] * (method == "attempt"))
            instance.keep(index * stride)
        return abs(instance.x[0] - 1 / (1 - math.sin(0.5)))

    assert math.log2(error(40) / error(80)) == pytest.approx(order, abs=0.35)


def test_the_result_does_not_depend_on_the_communication_step(backend):
    exact = solve_ivp(lambda _, y: [y[1], 0.5 - 9.81 * np.sin(y[0])], (0, 0.5), [0.3, 0], rtol=1e-12, atol=1e-14)
    for count in (1, 500):
        fmu = Fmu(Machine, backend).start(mass=1.0, torque=0.5).step(0.5 / count, count)
        assert [fmu["angle"], fmu["rate"]] == pytest.approx(exact.y[:, -1], abs=1e-6)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-7, 1e-10])
def test_the_importers_tolerance_is_honoured(tolerance):
    assert Fmu(Lag).start(tolerance=tolerance).step(3.0)["x"] == pytest.approx(math.exp(-3), abs=tolerance)


def test_a_jump_after_rest_is_right_at_a_step_of_one_time_constant():
    """There, the usual error estimate of the 3(2) pair is exactly zero."""
    fmu = Fmu(Lag).start(x=0.0).step(1.0, 50).step(1.0, u=1.0)
    assert fmu["x"] == pytest.approx(1 - math.exp(-1), abs=1e-6)


def test_the_back_ends_agree_to_rounding():
    fmus = [Fmu(Machine, backend).start(torque=0.2) for backend in ("native", "python")]
    for index in range(40):
        native, python = (fmu.step(0.037, torque=math.sin(index)) for fmu in fmus)
        for name in ("angle", "load", "noise", "passes"):
            assert native[name] == pytest.approx(python[name], rel=1e-12)


def test_a_small_state_keeps_its_relative_accuracy():
    assert Fmu(Lag).start(x=1e-5).step(2.0)["x"] == pytest.approx(1e-5 * math.exp(-2), rel=1e-4)


def test_a_short_pulse_in_time_is_not_stepped_over():
    class Pulse(Model):
        x = State(0.0)

        def equations(self):
            self.der(self.x, where((self.time > 5) & (self.time < 5.001), 1000.0, 0.0))

    assert simulate(Pulse, 100, 100)["x"][-1] == pytest.approx(1, abs=1e-5)


class VanDerPol(Model):
    mu = Parameter(1000.0)
    y = State([2, 0], output=True)

    def equations(self):
        x, v = self.y
        self.der(self.y, [v, self.mu * (1 - x * x) * v - x])


class StiffVanDerPol(VanDerPol):
    solver = "stiff"


def robertson(y):
    return [-0.04 * y[0] + 1e4 * y[1] * y[2], 0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2, 3e7 * y[1] ** 2]


class Robertson(Model):
    solver = "stiff"
    y = State([1, 0, 0], output=True)

    def equations(self):
        self.der(self.y, robertson(self.y))


def test_van_der_pol_at_mu_1000_equals_radau(backend):
    def slope(_, y):
        return [y[1], 1000 * (1 - y[0] ** 2) * y[1] - y[0]]

    radau = solve_ivp(slope, (0, 1000), [2, 0], "Radau", rtol=1e-9, atol=1e-12).y[:, -1]
    assert Fmu(StiffVanDerPol, backend).start().step(1000.0)["y"] == pytest.approx(radau, rel=1e-5)


def test_robertsons_problem_equals_radau(backend):
    times = [0.4, 40, 4e3, 4e5]
    radau = solve_ivp(lambda _, y: robertson(y), (0, 4e5), [1, 0, 0], "Radau", times, rtol=1e-10, atol=1e-16).y.T
    fmu = Fmu(Robertson, backend).start()
    for time, expected in zip(times, radau):
        assert fmu.step(time - fmu.time)["y"] == pytest.approx(expected, rel=1e-5)


def test_the_stiff_solver_handles_fill_in_and_an_infinite_slope():
    coupling = np.random.default_rng(1).normal(size=(12, 12)) * (np.random.default_rng(2).random((12, 12)) < 0.25)
    matrix = coupling - np.diag(np.logspace(0, 6, 12))

    class Network(Model):
        solver = "stiff"
        x = State(1.0, size=12)
        level = State(0.0)

        def equations(self):
            self.der(self.x, matrix @ self.x)
            self.der(self.level, 1 - sqrt(abs(self.level)))

    from scipy.linalg import expm

    fmu = Fmu(Network).start().step(1.0)
    assert fmu["x"] == pytest.approx(expm(matrix) @ np.ones(12), abs=1e-6)
    root = math.sqrt(fmu["level"])
    assert -2 * (root + math.log(1 - root)) == pytest.approx(1.0, abs=1e-5)


def test_an_explicit_run_that_stalls_names_the_stiff_solver():
    fmu = Fmu(Lag).start(a=-1e9, u=2e9)
    assert 'set solver = "stiff"' in fmu.failure(lambda: fmu.step(1.0))


def test_a_long_step_that_is_merely_long_does_not_stall():
    assert abs(Fmu(VanDerPol).start(mu=0.0).step(2 * math.pi * 5000)["y"][0] - 2) < 0.01


def test_sliding_on_a_switch_ends_in_an_error():
    class Friction(Model):
        v = State(1.0)

        def equations(self):
            self.der(self.v, 0.3 - sign(self.v))

    fmu = Fmu(Friction).start()
    assert "stalls" in fmu.failure(lambda: fmu.step(1000.0))


def test_a_diverging_state_is_named(backend):
    fmu = Fmu(Riccati, backend).start(x=2.0)
    message = fmu.failure(lambda: fmu.step(1.0))
    assert "t = 0.5235" in message and "x diverges" in message


class Clocks(Model):
    fast_period = Parameter(0.01, "s", tunable=True)
    u = Input(0.0)
    fast = State(0, output=True)
    slow = State(0, output=True)
    seen = Output()
    slow_time = Output("s")

    @every(fast_period)
    def count_fast(self):
        self.fast += 1
        self.seen = self.u

    @every(0.25, offset=0.1)
    def count_slow(self):
        self.slow += 1
        self.slow_time = self.time


def test_a_sample_runs_at_the_start_of_its_step_and_not_at_the_end(backend):
    fmu = Fmu(Clocks, backend).start().step(0.01, u=7.0)
    assert (fmu["fast"], fmu["seen"], fmu["slow"]) == (1, 7, 0)
    fmu.step(0.99)
    assert (fmu["fast"], fmu["slow"], fmu["slow_time"]) == (100, 4, pytest.approx(0.85))


def test_a_tuned_period_applies_after_the_next_sample(backend):
    assert Fmu(Clocks, backend).start().step(0.1).step(1.0, fast_period=0.1)["fast"] == 20


def test_a_period_of_zero_is_an_error_not_a_hang(backend):
    fmu = Fmu(Clocks, backend).start(fast_period=0.0)
    assert "count_fast() cannot be scheduled" in fmu.failure(lambda: fmu.step(0.1))


@pytest.mark.parametrize("start", [0.0, 1e6, 1.7e9])
@pytest.mark.parametrize(("step", "ratio"), [(1 / 60, 1), (0.04, 1), (0.1, 1), (0.001, 10)])
def test_a_million_steps_neither_skip_nor_double_a_sample(start, step, ratio):
    from fmusmith_harness import Scenario

    clocks = {"model": Clocks, "parameters": {"fast_period": step * ratio}}
    expression = f"abs(clocks.fast - 1 - floor((time - {start}) / {step * ratio} + 0.01))"
    checks = [{"expression": expression, "max": 0, "before": start + (1e6 - 1) * step}]
    keys = {"components": {"clocks": clocks}, "checks": checks, "record": {"signals": []}}
    assert Scenario(start=start, stop=start + 1e6 * step, step=step, **keys).run().passed


@pytest.mark.parametrize("start", [0.0, 1e9])
def test_samples_follow_an_importer_that_sums_its_time(start):
    fmu = Fmu(Clocks).start(start, fast_period=0.1)
    for count in range(1, 3001):
        assert fmu.step((fmu.time + 0.1) - fmu.time)["fast"] == count
