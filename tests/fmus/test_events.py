import enum
import math

import pytest

from fmusmith import Input, Model, Output, Parameter, SimulationError, State, every, simulate, when
from fmusmith.math import cos, floor, sign, where
from support import Fmu


class Ball(Model):
    restitution = Parameter(0.7)
    height = State(1.0, "m", output=True)
    speed = State(0.0, "m/s")
    bounces = State(0, output=True)

    def equations(self):
        self.der(self.height, self.speed)
        self.der(self.speed, -9.81)

    @when(lambda self: self.height < 0)
    def bounce(self):
        self.speed = -self.restitution * self.speed
        self.bounces += 1


@pytest.mark.parametrize("steps", [1, 7, 1000])
def test_a_bouncing_ball_follows_its_closed_form(backend, steps):
    impact, speed, bounces = math.sqrt(2 / 9.81), 0.7 * math.sqrt(2 * 9.81), 1
    while impact + 2 * speed / 9.81 < 2.4:
        impact, speed, bounces = impact + 2 * speed / 9.81, 0.7 * speed, bounces + 1
    fmu = Fmu(Ball, backend).start().step(2.4 / steps, steps)
    assert fmu["bounces"] == bounces == 8
    assert fmu["height"] == pytest.approx(speed * (2.4 - impact) - 9.81 / 2 * (2.4 - impact) ** 2, abs=1e-10)


@pytest.mark.parametrize("restitution", [0.05, 0.5, 0.9])
def test_a_ball_that_comes_to_rest_is_an_error_and_does_not_sink(restitution):
    fmu = Fmu(Ball).start(restitution=restitution)
    assert "bounce() chatters" in fmu.failure(lambda: fmu.step(20.0))
    assert fmu["height"] > -1e-9


def test_a_relay_without_hysteresis_is_an_error_not_a_hang(backend):
    class Relay(Model):
        x = State(1.0)
        push = State(-1.0)

        def equations(self):
            self.der(self.x, self.push)

        @when(lambda self: self.x < 0)
        def up(self):
            self.push = 1.0

        @when(lambda self: self.x > 0)
        def down(self):
            self.push = -1.0

    fmu = Fmu(Relay, backend).start()
    assert "t = 1 s" in (message := fmu.failure(lambda: fmu.step(2.0))) and "chatters" in message


class Watcher(Model):
    u = Input(0.0)
    x = State(0.0)
    waves, peaks, windows, jumps, early, late, order = (State(0, output=True) for _ in range(7))
    entered = Output("s")

    def equations(self):
        self.der(self.x, 1.0)

    @when(lambda self: cos(2 * math.pi * self.time) < 0)
    def wave(self):
        self.waves += 1

    @when(lambda self: cos(self.x - 1) > 0.999999)
    def peak(self):
        self.peaks += 1

    @when(lambda self: (self.x > 3) & (self.x < 3.000001))
    def window(self):
        self.windows += 1
        self.entered = self.time

    @when(lambda self: self.u > 1)
    def jump(self):
        self.jumps += 1

    @when(lambda self: self.x < 1)
    def true_at_start(self):
        self.early += 1

    @when(lambda self: self.x < 1, at_start=False)
    def only_on_change(self):
        self.late += 1

    @when(lambda self: self.order == 12)
    def third(self):
        self.order = 10 * self.order + 3

    @when(lambda self: (self.x >= 2) & (self.order == 0))
    def first(self):
        self.order = 10 * self.order + 1

    @when(lambda self: (self.x >= 2) & (self.order == 0))
    def overtaken(self):
        self.order = 10 * self.order + 9

    @when(lambda self: self.x >= 2)
    def second(self):
        self.order = 10 * self.order + 2


def test_a_long_step_misses_no_event(backend):
    fmu = Fmu(Watcher, backend).start().step(1.0, 4).step(16.0)
    assert (fmu["waves"], fmu["peaks"], fmu["windows"]) == (20, 4, 1)
    assert fmu["entered"] == pytest.approx(3, abs=1e-12)


def test_an_input_that_jumps_fires_once_at_the_start_of_the_step(backend):
    fmu = Fmu(Watcher, backend).start()
    assert [fmu.step(0.1, u=u)["jumps"] for u in (0, 2, 3, 0, 2)] == [0, 1, 1, 1, 2]


def test_a_condition_true_at_the_start_fires_unless_told_not_to(backend):
    fmu = Fmu(Watcher, backend).start().step(0.1)
    assert (fmu["early"], fmu["late"]) == (1, 0)


def test_simultaneous_events_fire_in_order_and_then_those_that_they_cause(backend):
    assert Fmu(Watcher, backend).start().step(2.5)["order"] == 123


def test_two_methods_answer_a_crossing_that_the_first_undoes():
    class Sawtooth(Model):
        x = State(0.0)
        wraps = State(0, output=True)

        def equations(self):
            self.der(self.x, 1.0)

        @when(lambda self: self.x > 1)
        def wrap(self):
            self.x = 0.0

        @when(lambda self: self.x > 1)
        def count(self):
            self.wraps += 1

    assert simulate(Sawtooth, 3.5, 3.5)["wraps"][-1] == 3


def test_a_supervisor_switches_modes_on_time():
    class Mode(enum.Enum):
        HEATING = "heating"
        RESTING = "resting"

    class Oven(Model):
        temperature = State(0.0)
        mode = State(Mode.HEATING, output=True)
        seen = Output(type=Mode)

        def equations(self):
            self.der(self.temperature, where(self.mode == Mode.HEATING, 2.0, -1.0))

        @when(lambda self: (self.mode == Mode.HEATING) & (self.temperature >= 3))
        def rest(self):
            self.mode = Mode.RESTING

        @when(lambda self: (self.mode == Mode.RESTING) & (self.temperature <= 1))
        def heat(self):
            self.mode = Mode.HEATING

        @every(2.0)
        def sample(self):
            self.seen = self.mode

    run = simulate(Oven, 6, 2)
    assert run["temperature"] == pytest.approx([0, 2.5, 2, 1.5])
    assert list(run["seen"][:3]) == [1, 2, 1]


def test_a_requirement_is_located_in_time():
    class Rising(Model):
        x = State(0.0)

        def equations(self):
            self.der(self.x, 2.0)
            self.require(self.x < 1, "too high")

    with pytest.raises(SimulationError, match=r"^t = 0.5 s: too high$"):
        simulate(Rising, 10, 10)


@pytest.mark.parametrize("step", [0.3, 10.0])
def test_the_jumps_of_floor_sign_and_remainder_are_located(step):
    class Teeth(Model):
        a = State(0.0)
        odd, late = State(0, output=True), State(0, output=True)
        areas = State(0.0, size=3, output=True)

        def equations(self):
            self.der(self.a, 3.0)
            self.der(self.areas, [floor(self.time) % 2, sign(cos(math.pi * self.time)) + 1, round(self.time) % 2])

        @when(lambda self: floor(self.a) % 2 == 1)
        def count_odd(self):
            self.odd += 1

        @when(lambda self: self.a % 0.7 > 0.69)
        def count_late(self):
            self.late += 1

    fmu = Fmu(Teeth).start().step(step, round(30 / step))
    assert (fmu["odd"], fmu["late"]) == (45, 128) and fmu["areas"] == pytest.approx([15, 30, 15], abs=1e-6)
