import itertools
import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import gammainc

from fmusmith import Input, Model, Output, Parameter, State, every, simulate
from fmusmith.math import cos, sin, sqrt, where
from fmusmith.python.instance import Instance
from fmusmith.tracing.assemble import assemble
from fmusmith_models.diffdrive import DiffDrive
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
    [(Riccati, "bogacki_shampine", 3), (Riccati, "dormand_prince", 5), (StiffRiccati, "rodas", 4)],
)
def test_each_solver_shows_its_order(model, method, order):
    def error(count):
        instance, stride = Instance(assemble(model()), print), 0.5 / count
        instance.initialize()
        instance.restart()
        for index in range(1, count + 1):
            getattr(instance, method)(stride)
            instance.keep(stride, index * stride)
        return abs(instance.x[0] - 1 / (1 - math.sin(0.5)))

    assert math.log2(error(40) / error(80)) == pytest.approx(order, abs=0.35)


@pytest.mark.parametrize("stiff", [False, True])
def test_the_path_inside_a_stride_is_of_third_order(stiff):
    def error(stride):
        instance = Instance(assemble(Riccati()), print)
        instance.initialize()
        instance.restart()
        (instance.rodas if stiff else instance.dormand_prince)(stride)
        instance.stiff_path() if stiff else instance.explicit_path(stride)
        instance.move_to(0.3)
        return abs(instance.stage[0] - 1 / (1 - math.sin(0.3 * stride)))

    assert math.log2(error(0.01) / error(0.005)) == pytest.approx(4, abs=0.2)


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


@pytest.mark.parametrize("scale", [1e-15, 1.0, 1e15])
def test_accuracy_does_not_depend_on_the_unit(scale):
    class Mixed(Model):
        """A lag from rest, an oscillator, a growth from a seed, a long decay, and a state of size 1 beside them."""

        size = Parameter(1.0)
        x = State(0.0, size=6)

        def initialize(self):
            self.x = self.size * np.array([0, 1, 0, 1e-15, 1, 0])

        def equations(self):
            charge, a, b, grown, decayed, plain = self.x
            growth = grown * (1 - grown / self.size)
            self.der(self.x, [1e3 * (self.size - charge), b, -a, growth, -decayed, 1 - plain])

    stop = 15 * math.log(10)
    for count in (10, 1000):
        found = Fmu(Mixed).start(size=scale).step(stop / count, count)["x"][:5] / scale
        assert found * [1, 1, 1, 1, 1e15] == pytest.approx([1, math.cos(stop), -math.sin(stop), 0.5, 1], abs=1e-5)


def test_a_small_swing_about_a_large_value_is_as_accurate_as_one_about_zero():
    class Pressure(Model):
        p = State(101325.0)

        def equations(self):
            self.der(self.p, 0.01 * cos(self.time) - (self.p - 101325))

    expected = 0.005 * (math.cos(20) + math.sin(20) - math.exp(-20))
    assert simulate(Pressure, 20, 5)["p"][-1] - 101325 == pytest.approx(expected, abs=5e-8)


def strides_of(model, stop, count=1):
    """The instance after the run, and for each attempt whether it was of the stiff method."""
    instance, methods = Instance(assemble(model), print), []
    attempt = instance.attempt
    instance.attempt = lambda *arguments: methods.append(instance.is_stiff) or attempt(*arguments)
    instance.checked(instance.initialize)
    for index in range(count):
        instance.checked(instance.step, index * stop / count, stop / count)
    return instance, methods


def test_states_that_are_all_rounding_cost_no_strides():
    class Balanced(Model):
        """Two masses hang at rest on their springs: one measured from the ceiling, one from where it hangs."""

        x = State([3 * 9.81 / 700, 0.0])
        v = State(0.0, size=2)

        def equations(self):
            stretch = np.array([self.x[0], (1.3 + 3 * 9.81 / 700 + self.x[1]) - 1.3])
            self.der(self.x, self.v)
            self.der(self.v, (3 * 9.81 - 700 * stretch - 20 * self.v) / 3)

    instance, methods = strides_of(Balanced(), 100)
    assert len(methods) < 2000 and np.abs(instance.x[2:]).max() < 1e-12


def test_a_vehicle_that_drives_straight_is_not_held_up_by_the_rounding_in_its_heading():
    instance, methods = strides_of(DiffDrive(torque=[0.01, 0.01]), 4)
    assert len(methods) < 50 and abs(instance.x[4]) < 1e-12


def test_a_wave_along_a_chain_at_rest_costs_few_strides():
    class Lags(Model):
        x = State(0.0, size=40)

        def equations(self):
            self.der(self.x, np.array([1.0, *self.x[:-1]]) - self.x)

    instance, methods = strides_of(Lags(), 30)
    assert len(methods) < 300 and instance.x == pytest.approx(gammainc(np.arange(1, 41), 30), abs=1e-6)


@pytest.mark.parametrize("size", [1, 400])
def test_the_default_changes_to_the_stiff_method_and_back(size):
    """The larger model has no exact Jacobian."""

    class Phases(Model):
        x = State(1.0, size=size)

        def equations(self):
            pull = where((self.time > 5) & (self.time < 10), 1e8, 1.0)
            self.der(self.x, -pull * (self.x**3 - cos(self.time) ** 3 + self.x - cos(self.time)) - sin(self.time))

    instance, methods = strides_of(Phases(), 100)
    assert [method for method, _ in itertools.groupby(methods)] == [False, True, False]
    assert len(methods) < 3000 and instance.x == pytest.approx(math.cos(100), abs=1e-6)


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
    y = State([1, 0, 0], output=True)

    def equations(self):
        self.der(self.y, robertson(self.y))


@pytest.mark.parametrize("model", [VanDerPol, StiffVanDerPol])
def test_van_der_pol_at_mu_1000_equals_radau(backend, model):
    def slope(_, y):
        return [y[1], 1000 * (1 - y[0] ** 2) * y[1] - y[0]]

    radau = solve_ivp(slope, (0, 1000), [2, 0], "Radau", rtol=1e-9, atol=1e-12).y[:, -1]
    assert Fmu(model, backend).start().step(1000.0)["y"] == pytest.approx(radau, rel=1e-5)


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
    class ExplicitLag(Lag):
        solver = "explicit"

    fmu = Fmu(ExplicitLag).start(a=-1e9, u=2e9)
    assert 'set solver = "stiff"' in fmu.failure(lambda: fmu.step(1.0))


def test_a_long_step_that_is_merely_long_does_not_stall():
    assert abs(Fmu(VanDerPol).start(mu=0.0).step(2 * math.pi * 5000)["y"][0] - 2) < 0.01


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
