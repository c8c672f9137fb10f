"""A sampled PID controller."""

from fmusmith import Input, Model, Output, Parameter, State, every
from fmusmith.math import Scalar, clip, maximum, minimum


def grown(integral: Scalar, growth: Scalar, lowest: Scalar, highest: Scalar) -> Scalar:
    """Anti-windup: it grows only up to a bound, and a bound that has moved past it does not drag it back."""
    return clip(integral + growth, minimum(integral, lowest), maximum(integral, highest))


class Pid(Model):
    """A sampled PID with a filtered derivative of the measurement, output limits and anti-windup.

    The integral grows only as far as brings the output to its limit, so it neither winds up nor stops short.
    """

    period = Parameter(0.01, "s", min=1e-9)
    kp = Parameter(1.0, description="Proportional gain", tunable=True)
    ki = Parameter(0.0, description="Integral gain, per second", tunable=True)
    kd = Parameter(0.0, description="Derivative gain, in seconds", tunable=True)
    filter_time = Parameter(0.02, "s", "Time constant of the derivative's filter", min=0.0, tunable=True)
    min_output = Parameter(-1e30, tunable=True)
    max_output = Parameter(1e30, tunable=True)
    reference = Input(0.0)
    measurement = Input(0.0)
    integral = State(0.0, description="The integral term, with its gain, so that tuning causes no bump")
    rate = State(0.0, description="The filtered rate of the measurement")
    previous = State(0.0)
    command = Output()

    def initialize(self) -> None:
        self.previous = self.measurement

    def equations(self) -> None:
        self.require(self.min_output <= self.max_output, "min_output is above max_output; swap them")

    @every(period)
    def sample(self) -> None:
        error = self.reference - self.measurement
        self.rate = (self.filter_time * self.rate + self.measurement - self.previous) / (self.filter_time + self.period)
        self.previous = self.measurement
        direct = self.kp * error - self.kd * self.rate
        growth = self.ki * self.period * error
        self.integral = grown(self.integral, growth, self.min_output - direct, self.max_output - direct)
        self.command = clip(direct + self.integral, self.min_output, self.max_output)
