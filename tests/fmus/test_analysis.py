import math

import control
import numpy as np
import pytest
from scipy import signal

from fmusmith import (
    Input,
    InputError,
    Model,
    Output,
    Parameter,
    SimulationError,
    State,
    equilibrium,
    every,
    linearize,
    simulate,
)
from fmusmith.math import sin
from specimens import Lag, Machine


class Pendulum(Model):
    length = Parameter(0.5, "m")
    torque = Input(0.0, "N.m")
    angle = State(0.0, "rad")
    rate = State(0.0, "rad/s")
    reach = Output("m")

    def equations(self):
        self.der(self.angle, self.rate)
        self.der(self.rate, self.torque / self.length**2 - 9.81 / self.length * sin(self.angle))
        self.reach = self.length * sin(self.angle)


class Pi(Model):
    error = Input(0.0)
    integral = State(0.0)
    command = Output()

    @every(0.1)
    def sample(self):
        self.command = 2 * self.error + 3 * self.integral
        self.integral += 0.1 * self.error


def test_simulate_takes_inputs_as_functions_of_time():
    run = simulate(Lag, 2.0, 1.0, inputs={"u": lambda time: time}, parameters={"x": 0.0})
    assert run["x"] == pytest.approx([0, 0, 1 - math.exp(-1)], abs=1e-7)
    with pytest.raises(InputError, match='did you mean "torque"'):
        simulate(Pendulum, 1, inputs={"torqe": 1})


def test_an_equilibrium_is_found_for_an_input_a_state_or_an_output():
    holding = 9.81 * 0.5 * math.sin(0.4)
    assert equilibrium(Pendulum, {"torque": holding})["angle"] == pytest.approx(0.4)
    assert equilibrium(Pendulum, {"angle": 0.4}, free=["torque"])["torque"] == pytest.approx(holding)
    assert equilibrium(Pendulum, {"reach": 0.5 * math.sin(0.4)}, free=["torque"])["torque"] == pytest.approx(holding)
    assert equilibrium(Pendulum, guess={"angle": 3})["angle"] == pytest.approx(math.pi)
    with pytest.raises(SimulationError, match="found no equilibrium .rate"):
        equilibrium(Pendulum, {"torque": 100.0})


def test_a_linearisation_is_exact_and_python_control_takes_it():
    linear = linearize(Pendulum, equilibrium(Pendulum, {"angle": 2.0}, free=["torque"], parameters={"length": 2.0}))
    assert isinstance(linear, signal.StateSpace) and linear.dt is None
    assert pytest.approx(np.array([[0, 1], [-9.81 / 2 * math.cos(2), 0]]), abs=1e-15) == linear.A
    assert (linear.B.tolist(), linear.C.tolist()) == ([[0], [0.25]], [[2 * math.cos(2), 0]])
    assert (linear.state_names, linear.input_names, linear.output_names) == (["angle", "rate"], ["torque"], ["reach"])
    system = control.ss(linear.A, linear.B, linear.C, linear.D, states=linear.state_names)
    assert max(system.poles().real) == pytest.approx(math.sqrt(-9.81 / 2 * math.cos(2)))


def test_a_sampled_model_and_a_held_one_give_discrete_systems():
    linear = linearize(Pi)
    assert [matrix.item() for matrix in (linear.A, linear.B, linear.C, linear.D)] == [1, 0.1, 3, 2]
    assert (linear.dt, linear.state_names) == (0.1, ["integral"])
    held = linearize(Lag, period=0.5)
    assert (held.A.item(), held.B.item()) == pytest.approx((math.exp(-0.5), 1 - math.exp(-0.5)))
    with pytest.raises(InputError, match="mixes rates"):
        linearize(Machine)


@pytest.mark.parametrize("is_held", [True, False])
def test_a_long_rod_rests_where_heat_conduction_says(is_held):
    class Rod(Model):
        heat = State(np.linspace(0, 1, 300) ** 2)

        def equations(self):
            ends = (0.0, 301.0) if is_held else self.heat[[0, -1]]
            self.der(self.heat, np.diff(np.concatenate([[ends[0]], self.heat, [ends[1]]]), 2))

    heat = equilibrium(Rod)["heat"]
    # Left alone, it rests at any even heat.
    assert heat == pytest.approx(np.arange(1, 301) if is_held else np.full(300, heat[0].clip(0, 1)))


def test_a_tank_finds_its_level_past_the_infinite_slope_at_empty():
    class Tank(Model):
        inflow = Input(0.1)
        level = State(1.0)

        def equations(self):
            self.der(self.level, self.inflow - np.sqrt(self.level))

    assert equilibrium(Tank)["level"] == pytest.approx(0.1**2)
    assert equilibrium(Tank, {"inflow": 0}, guess={"level": 0})["level"] == 0
    with pytest.raises(SimulationError, match="give a better guess"):
        equilibrium(Tank, guess={"level": 0})


def test_a_model_may_use_the_names_of_the_steppers_slots():
    class Spring(Model):
        anchor = Input(0.0)
        x = State(0.0)

        def equations(self):
            self.der(self.x, 2 * (self.anchor - self.x) + self.time)

    class Timer(Model):
        seconds = Input(0.0)
        total = State(0.0, output=True)

        @every(0.1)
        def add(self):
            self.total += 3 * self.seconds

    assert linearize(Spring, inputs=["anchor"]).B.tolist() == [[2]]
    assert linearize(Timer, inputs=["seconds"]).B.tolist() == [[3]]


def test_an_array_in_a_list_of_parts_is_found_by_its_name():
    class Leg(Model):
        u = Input(0.0, size=2)
        x = State([0.0, 0.0])

        def equations(self):
            self.der(self.x, 3 * self.u - self.x)

    class Walker(Model):
        legs = [Leg(), Leg()]

    system = linearize(Walker, inputs=["legs[2].u"], outputs=["legs[2].x"])
    np.testing.assert_allclose(system.C @ system.B, 3 * np.eye(2))
