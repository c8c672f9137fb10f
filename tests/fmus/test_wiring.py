import math

import numpy as np
import pytest

from fmusmith import Algorithm, Input, InputError, Model, Output, Parameter, State, every, simulate
from fmusmith.math import clip, interp, maximum, radians, sin, sqrt, where, with_unit
from fmusmith_harness import Scenario
from support import Fmu

UNITS = {"deg": 30, "rad": 0.5, "mm": 250, "m": 2, "degC": 20, "degF": 50, "K": 300, "rpm": 60, "V": 3, "dB": 6}


class Source(Model):
    deg, rad, mm, m, degC, degF, K, rpm, V, dB = (Input(value, unit) for unit, value in UNITS.items())
    bare = Input(7.0)
    hot = Input(80.0, "degC")
    on = Input(True)
    lengths = Input([100, 200, 300], "mm")


def loop(expression, unit):
    class Sink(Model):
        u = Input(0.0, unit)

    class Whole(Model):
        source = Source()
        sink = Sink()
        y = Output(unit)

        def equations(self):
            self.sink.u = expression(self.source)
            self.y = expression(self.source)

    return Whole


@pytest.mark.parametrize(
    ("expression", "unit", "expected"),
    [
        (lambda s: s.deg, "rad", math.pi / 6),
        (lambda s: s.degC, "K", 293.15),
        (lambda s: s.degF, "degC", 10),
        (lambda s: s.bare, "m", 7),
        (lambda s: s.mm, "", 250),
        (lambda s: s.dB, "dB", 6),
        (lambda s: -s.deg, "rad", -math.pi / 6),
        (lambda s: abs(s.mm - s.m), "m", 1.75),
        (lambda s: s.lengths.sum(), "m", 0.6),
        (lambda s: where(s.on, s.degC, s.K), "K", 293.15),
        (lambda s: where(s.on, s.mm, 0) + s.on * s.mm, "m", 0.5),
        (lambda s: clip(s.deg, -s.rad, s.rad), "rad", 0.5),
        (lambda s: maximum(s.mm, 0), "m", 0.25),
        (lambda s: s.hot - s.degC, "K", 60),
        (lambda s: s.hot - s.degF, "K", 70),
        (lambda s: s.hot - s.degC, "degC", 60),
        (lambda s: s.degC + s.K, "degC", 320),
        (lambda s: sqrt(s.mm**2 + s.m**2), "m", math.hypot(0.25, 2)),
        (lambda s: (s.m * s.m - np.square(s.mm)) ** 0.5, "mm", math.sqrt(2000**2 - 250**2)),
        (lambda s: sqrt((s.lengths**2).sum()), "m", math.sqrt(0.14)),
        (lambda s: sqrt(s.lengths @ s.lengths), "m", math.sqrt(0.14)),
        (lambda s: sqrt((s.hot - s.degC) ** 2), "K", 60),
        (lambda s: sqrt(maximum(s.m**2 - s.mm**2, 0)), "m", math.sqrt(3.9375)),
        (lambda s: sqrt(abs(s.mm**2 - s.m**2)), "m", math.sqrt(3.9375)),
        (lambda s: sqrt(where(s.on, s.mm**2, 0)), "m", 0.25),
        # Converted by hand.
        (lambda s: sqrt(s.mm**2 + s.mm**2) / 1000, "m", math.sqrt(0.125)),
        (lambda s: sqrt((s.mm / 1000) ** 2 + s.m**2 + 1), "m", math.sqrt(5.0625)),
        (lambda s: sqrt(s.mm**2 / 1e6), "m", 0.25),
        (lambda s: s.degC + 273.15, "K", 293.15),
        (lambda s: s.K - s.degC - 273, "K", 7),
        (lambda s: (s.degF - 32) * 5 / 9, "degC", 10),
        (lambda s: 2 * radians(s.deg) + s.rad, "rad", math.pi / 3 + 0.5),
        (lambda s: -s.deg / 57.3, "rad", -30 / 57.3),
        (lambda s: s.bare * s.rpm * 2 * math.pi / 60, "rad/s", 14 * math.pi),
        # Equations.
        (lambda s: sqrt(s.deg**2 / s.deg**2), "rad", 1),
        (lambda s: s.mm**2 + s.mm * s.m, "m", 63000),
        (lambda s: sqrt(s.mm * s.V), "m", math.sqrt(750)),
        (lambda s: 2 * (s.deg - 10), "V", 40),
        (lambda s: s.rad * s.m + sin(s.rad), "m", 1 + math.sin(0.5)),
        (lambda s: interp(s.rpm, [0, 120], [0, 1]), "rad/s", 0.5),
        (lambda s: with_unit(2 * s.deg, "deg"), "rad", math.pi / 3),
        (lambda s: with_unit(0.002 * s.mm, "m"), "m", 0.5),
        (lambda s: with_unit(s.V, ""), "m", 3),
    ],
)
def test_a_wire_converts_what_is_not_converted_yet(expression, unit, expected):
    run = simulate(loop(expression, unit), 1, 1)
    assert (run["sink.u"][0], run["y"][0]) == pytest.approx((expected, expected), rel=1e-12)


@pytest.mark.parametrize(
    ("expression", "unit", "cause"),
    [
        (lambda s: s.deg, "V", "cannot convert deg to V for sink.u"),
        (lambda s: s.m - s.V, "m", "cannot convert V to m"),
        (lambda s: s.dB, "V", "cannot convert dB to V"),
        (lambda s: 2 * s.deg, "rad", "unclear"),
        (lambda s: s.bare * s.mm, "m", "unclear"),
        (lambda s: s.deg + 0.1, "rad", "unclear"),
        (lambda s: sqrt(s.mm**2 + 0.1), "m", "unclear"),
        (lambda s: sqrt((s.lengths**2).mean()), "m", "unclear"),
        (lambda s: s.deg + radians(s.deg), "rad", "unclear"),
        (lambda s: s.degC + 278.15, "K", "unclear"),
        (lambda s: s.degC + s.K, "K", "unclear"),
        (lambda s: where(s.on, s.degC, 0), "K", "unclear"),
        (lambda s: interp(s.bare, [0, 1, 2], s.lengths), "m", "unclear"),
    ],
)
def test_a_wire_refuses_other_dimensions_and_what_may_or_may_not_be_converted(expression, unit, cause):
    with pytest.raises(InputError, match=rf"^test_wiring.py:\d+: .*{cause}.*with_unit"):
        simulate(loop(expression, unit), 1, 1)


class Metres(Algorithm):
    length = Parameter(1.0, "m", max=2.0)
    u = Input(0.0, "m", size=4)
    y = Output("m", size=4)

    @every(1.0)
    def sample(self):
        self.y = self.u + self.length


class Middle(Model):
    length = Parameter(1.0, "cm")
    inner = Metres(length=length)


class Outer(Model):
    length = Parameter(500.0, "mm")
    source = Source()
    middle = Middle(length=length)
    command = Output("cm")
    held = State(0.0, "mm", size=4, output=True)

    def equations(self):
        self.command = 40.0
        self.middle.inner.u[0] = self.command
        self.middle.inner.u[1:][:2] = self.source.lengths[::2]
        self.middle.inner.u[3] = self.middle.inner.u[2] + self.source.mm

    @every(1.0)
    def sample(self):
        self.held = self.middle.inner.y


def test_elements_slices_samples_and_shared_parameters_convert_through_nested_parts(backend):
    fmu = Fmu(Outer, backend).start(length=1000.0).step(1.0)
    assert fmu["held"] == pytest.approx(1000 + np.array([400, 100, 300, 550]))
    assert float(fmu.variables["length"][0].max) == pytest.approx(2000)


def test_a_controller_in_kelvin_holds_a_block_in_celsius_at_its_target():
    class Block(Model):
        power = Input(0.0, "W")
        temperature = State(20.0, "degC")

        def equations(self):
            self.der(self.temperature, self.power - 2 * (self.temperature - 20))

    class Controller(Model):
        temperature = Input(0.0, "K")
        power = State(0.0, "kW")

        def equations(self):
            self.der(self.power, 0.001 * (333.15 - self.temperature))

    class Loop(Model):
        block = Block()
        controller = Controller()

        def equations(self):
            self.controller.temperature = self.block.temperature
            self.block.power = self.controller.power

    assert simulate(Loop, 40, 40)["block.temperature"][-1] == pytest.approx(60, abs=1e-3)


def test_a_parameter_of_another_dimension_cannot_be_shared():
    class Whole(Model):
        mass = Parameter(1.0, "kg")
        part = Metres(length=mass)

    with pytest.raises(InputError, match="part.length is in m and mass in kg"):
        simulate(Whole, 1)


class Rack(Model):
    shelves = (Metres(),) * 3
    offset = Input(100.0, "mm")

    def equations(self):
        for number, shelf in enumerate(self.shelves):
            shelf.u = with_unit(number * self.offset, "mm")


def test_a_list_of_models_is_a_list_of_parts(backend):
    class Shorter(Rack):
        shelves = (Metres(length=0.5), Metres())

    components = {"a": {"model": Rack, "parameters": {"shelves[2].length": 2}}, "b": Shorter}
    result = Scenario(stop=1, step=1, backend=backend, components=components).run()
    assert [result[f"a.shelves[{n}].y"][0, 0] for n in (1, 2, 3)] == pytest.approx([1, 2.1, 1.2])
    assert [result[f"b.shelves[{n}].y[4]"][0] for n in (1, 2)] == pytest.approx([0.5, 1.1])
    assert list(simulate(Shorter, 1, 1).signals) == [f"shelves[{n}].{name}" for n in (1, 2) for name in "uy"]
