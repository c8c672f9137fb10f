"""The default order adds no delay."""

import itertools

import numpy as np
import pytest

from fmusmith import Input, InputError, Model, Output, Parameter, State, every
from fmusmith_harness import Scenario
from fmusmith_harness.planning.order import sources_first
from specimens import Gain, Lag

A, B, PERIOD, KP, KI = 0.8, 2.0, 0.1, 1.5, 0.7


class Pi(Model):
    """Its output is a copy, in the equations, of what the sample computes."""

    period = Parameter(PERIOD, "s")
    reference = Input(0.0)
    measurement = Input(0.0)
    integral = State(0.0)
    held = State(0.0)
    command = Output()

    def equations(self):
        self.command = self.held

    @every(period)
    def sample(self):
        self.integral += self.period * (self.reference - self.measurement)
        self.held = KP * (self.reference - self.measurement) + KI * self.integral


class Staircase(Model):
    level = Output()

    @every(PERIOD)
    def sample(self):
        self.level += 1.0


def exact(count):
    """The loop's zero-order-hold discretisation."""
    x, integral, rows = 1.0, 0.0, []
    for k in range(count):
        integral += PERIOD * (k + 1 - x)
        command = KP * (k + 1 - x) + KI * integral
        rows.append((x, command))
        x = np.exp(A * PERIOD) * x + (np.exp(A * PERIOD) - 1) / A * B * 0.5 * command
    return np.array(rows)


COMPONENTS = {
    "plant": {"model": Lag, "parameters": {"a": A, "b": B}},
    "amplifier": {"model": Gain, "parameters": {"k": 0.5}},
    "controller": Pi,
    "reference": Staircase,
}
CONNECTIONS = {
    "plant.u": "amplifier.y",
    "amplifier.u": "controller.command",
    "controller.measurement": "plant.x",
    "controller.reference": "reference.level",
}


def loop(order=tuple(COMPONENTS), **keys):
    keys = {"stop": 2.0, "step": PERIOD, "tolerance": 1e-11} | keys
    return Scenario(components={name: COMPONENTS[name] for name in order}, connections=CONNECTIONS, **keys)


def rows_of(result, every=1):
    return np.column_stack([result["plant.x"], result["controller.command"]])[:-1:every]


def test_a_sampled_loop_equals_its_discretisation_in_any_order(backend):
    for order in list(itertools.permutations(COMPONENTS))[:: 1 if backend == "native" else 7]:
        result = loop(order).run(backend=backend)
        assert rows_of(result) == pytest.approx(exact(20), rel=1e-10)
        assert result["amplifier.y"] == pytest.approx(0.5 * result["controller.command"])
        assert result.notes == []


def test_a_finer_step_or_a_step_of_its_own_changes_nothing():
    assert rows_of(loop(step=PERIOD / 5).run(), 5) == pytest.approx(exact(20), rel=1e-10)
    own = {"controller": {"model": Pi, "step": PERIOD}, "plant": COMPONENTS["plant"] | {"step": PERIOD / 8}}
    assert rows_of(loop(step=PERIOD / 2).changed(components=COMPONENTS | own).run(), 2) == pytest.approx(
        exact(20), rel=1e-10
    )


def test_jacobi_delays_each_connection_by_a_step():
    result = loop(method="jacobi").run()
    assert result["amplifier.y"][1:] == pytest.approx(0.5 * result["controller.command"][:-1])
    assert list(result["reference.level"][:3]) == [0, 1, 2]


def test_a_step_that_does_not_divide_the_period_is_refused_with_one_that_does():
    with pytest.raises(InputError, match=r"0.03 s does not divide the 0.1 s .* use step = 0.025$"):
        loop(step=0.03).run()
    with pytest.raises(InputError, match="use step = 0.05$"):
        loop().run(settings={"controller.period": 0.15})


def test_filters_that_start_from_their_input_start_right_in_a_chain(backend):
    class Filter(Model):
        u = Input(0.0)
        y = State(0.0, output=True)

        def initialize(self):
            self.y = self.u

        def equations(self):
            self.der(self.y, self.u - self.y)

    components = {"c": Filter, "b": Filter, "gain": {"model": Gain, "parameters": {"k": 3}}, "a": Filter}
    connections = {"c.u": "b.y", "b.u": "gain.y", "gain.u": "a.y", "a.u": 2.0}
    result = Scenario(stop=1, step=0.5, components=components, connections=connections).run(backend=backend)
    assert list(result["c.y"]) == [6, 6, 6]


def test_an_algebraic_loop_is_named_with_its_delayed_connection():
    components = {"a": {"model": Gain, "parameters": {"k": 0.5}}, "b": Gain}
    connections = {"a.u": {"from": "b.y", "offset": 1}, "b.u": "a.y"}
    result = Scenario(stop=1, step=0.1, components=components, connections=connections).run()
    assert result.notes == ['algebraic loop b.y -> a.y -> b.y: the connection "a.u" = "b.y" is delayed by one step']
    assert result["a.y"][1:-1] == pytest.approx(0.5 * (result["b.y"][:-2] + 1))


def test_an_output_of_a_state_and_an_input_reaches_later_components_after_its_step():
    class Spring(Model):
        speed = Input(0.0)
        x = State(0.0)
        force = Output()
        echo = Output()

        def equations(self):
            self.der(self.x, 1.0)
            self.force = self.x + self.speed
            self.echo = self.speed

    components = {"mass": {"model": Lag, "parameters": {"a": 0, "x": 0}}, "spring": Spring}
    connections = {"mass.u": "spring.force", "spring.speed": "mass.x"}
    result = Scenario(stop=1, step=0.5, components=components, connections=connections).run()
    assert result["mass.x"] == pytest.approx([0, 0.25, 0.25 + 0.5 * 1.25])
    assert result["spring.force"] == pytest.approx([0, 0.5, 1.25])
    assert result["spring.echo"] == pytest.approx([0, 0.25, 0.25])


class Continuous(Model):
    u = Input(0.0)
    integral = State(0.0)
    y = Output()

    def equations(self):
        self.der(self.integral, self.u)
        self.y = -5 * self.u - self.integral


def test_a_diagnostic_output_or_a_gain_adds_no_delay_behind_a_continuous_controller():
    class Watched(Lag):
        effort = Output()

        def equations(self):
            super().equations()
            self.effort = self.u**2

    def run(components, connections):
        components, connections = components | {"pi": Continuous}, connections | {"pi.u": "plant.x"}
        result = Scenario(stop=1, step=0.1, components=components, connections=connections).run()
        assert result.notes == []
        return list(result["plant.x"])

    plain = run({"plant": Lag}, {"plant.u": "pi.y"})
    assert run({"plant": Watched}, {"plant.u": "pi.y"}) == plain
    assert run({"plant": Lag, "gain": Gain}, {"plant.u": "gain.y", "gain.u": "pi.y"}) == plain


def test_a_sample_of_an_output_that_follows_an_input_is_named_as_late():
    components = {"lag": Lag, "filter": Continuous, "controller": Pi}
    connections = {"filter.u": "lag.x", "controller.measurement": "filter.y"}
    notes = Scenario(stop=1, step=0.1, components=components, connections=connections).run().notes
    assert '"controller.measurement" = "filter.y" is delayed by one step' in notes[0]


def test_the_order_of_a_long_chain_with_links_both_ways_is_found_quickly():
    links = [(i, i + 1) for i in range(599)]
    assert sources_first(list(range(600)), [*links, *(link[::-1] for link in links)]) == list(range(600))
    with pytest.raises(InputError, match="2000 components at most"):
        Scenario(stop=1, step=1, components={f"c{i}": "c.fmu" for i in range(2001)})
