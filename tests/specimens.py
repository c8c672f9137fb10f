"""Models that several test files share, so that each is built once."""

import enum

from fmusmith import Input, Model, Output, Parameter, State, every, when
from fmusmith.math import normal, sin, where


class Gear(enum.Enum):
    LOW = 1
    HIGH = 4


class Machine(Model):
    """A pendulum with one of everything: 100% <safe> & "quoted".

    The second paragraph.
    """

    mass = Parameter(0.1 + 0.2, "kg", "Of the bob", min=1e-3, max=100.0)
    gain = Parameter(2.0, tunable=True)
    period = Parameter(0.1, "s", min=1e-6)
    gear = Parameter(Gear.LOW)
    label = Parameter("idle", tunable=True)
    weights = Parameter([[1, 2, 3], [4, 5, 6]])
    torque = Input(0.0, "N.m")
    levels = Input(0.0, "degC", size=3)
    enabled = Input(True)
    shift = Input(0, min=-5, max=5)
    angle = State(0.3, "rad", output=True)
    rate = State(0.0, "rad/s")
    filtered = State(0.0, "N.m")
    samples = State(0, output=True)
    passes = State(0, output=True)
    noise = Output()
    mixed = Output(size=2)
    load = Output("N.m")
    weight = Output("N")
    is_idle = Output(type=bool)

    def initialize(self):
        self.filtered = 3 * self.torque

    def equations(self):
        self.der(self.angle, self.rate)
        self.der(self.rate, where(self.enabled, self.torque, 0.0) / self.mass - 9.81 * sin(self.angle))
        self.der(self.filtered, self.torque - self.filtered)
        self.mixed[0] = self.weights[0, :2] @ self.levels[:2] + self.shift
        self.mixed[1] = self.gain * self.levels[2] * where(self.gear == Gear.HIGH, 10, 1)
        self.load = self.torque * sin(self.angle) + self.filtered
        self.weight = 9.81 * self.mass
        self.is_idle = self.label == "idle"
        self.require(abs(self.rate) < 100, 'over speed: 100% of #1 "limit" \\ ??/ é')

    @every(period)
    def sample(self):
        self.noise = normal(5, self.samples)
        self.samples += 1

    @when(lambda self: self.angle < 0)
    def count(self):
        self.passes += 1
        self.log("through zero at", self.rate)


class Lag(Model):
    """dx/dt = a x + b u."""

    a = Parameter(-1.0)
    b = Parameter(1.0)
    u = Input(0.0)
    x = State(1.0, output=True)

    def equations(self):
        self.der(self.x, self.a * self.x + self.b * self.u)


class Gain(Model):
    k = Parameter(1.0, tunable=True)
    u = Input(0.0)
    y = Output()

    def equations(self):
        self.y = self.k * self.u


def busy_scenario():
    """With samples, events, a slower component, a table, changes, an interval, and checks that remember."""
    from fmusmith_harness import Scenario

    return Scenario(
        stop=2,
        step=0.01,
        components={"machine": Machine, "gain": Gain, "slow": {"model": Lag, "step": 0.04}},
        connections={"machine.torque": {"from": "gain.y", "gain": 0.1}},
        inputs={"gain.u": {"data": ([0, 0.5, 1.5, 2], [0, 1, -1, 0.5]), "interpolate": True}},
        changes=[{"time": 0.3, "set": {"gain.k": 2}}, {"time": 1.7, "set": {"gain.k": 3, "slow.u": 1}}],
        record={"interval": 0.07},
        checks=[
            {"expression": "machine.mixed + machine.angle", "measure": "rms", "max": 1},
            {"expression": "machine.noise", "measure": "mean", "after": 0.2, "min": -1},
            {"expression": "abs(machine.angle)", "max": 0.2},
            {"expression": "slow.x", "measure": "settling_time", "target": 0.3, "band": 0.2, "max": 1},
            {"expression": "machine.passes > 0", "measure": "eventually"},
        ],
    )


def outcome(result):
    """To compare two runs to the last bit."""
    return result.recording.rows().tolist(), repr(result.verdicts), result.ended, result.failure
