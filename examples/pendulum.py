"""Equations, a sampled controller, and the two in closed loop: fmusmith run pendulum.toml"""

from fmusmith import Input, Model, Output, Parameter, State, every
from fmusmith.math import clip, sin


class Pendulum(Model):
    """A point mass on a rod; the angle is zero hanging down."""

    mass = Parameter(1.0, "kg", min=1e-6)
    length = Parameter(0.5, "m", "Pivot to mass", min=1e-6)
    torque = Input(0.0, "N.m")
    angle = State(0.0, "rad", output=True)
    rate = State(0.0, "rad/s", output=True)

    def equations(self) -> None:
        weight = self.mass * 9.81 * self.length * sin(self.angle)
        self.der(self.angle, self.rate)
        self.der(self.rate, (self.torque - weight) / (self.mass * self.length**2))
        self.require(abs(self.rate) < 100, "the bearing is over speed")


class Regulator(Model):
    """Holds an angle, with a limited torque."""

    period = Parameter(0.01, "s", min=1e-6)
    target = Parameter(0.5, "rad", tunable=True)
    angle = Input(0.0, "rad")
    rate = Input(0.0, "rad/s")
    integral = State(0.0, "rad.s")
    torque = Output("N.m")

    @every(period)
    def sample(self) -> None:
        error = self.target - self.angle
        self.integral += self.period * error
        self.torque = clip(10 * error + 25 * self.integral - 2.5 * self.rate, -4, 4)
