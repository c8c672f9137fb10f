"""Speed control of two wheels from their encoders."""

from fmusmith import Input, Model, Output, Parameter, State, every
from fmusmith.math import clip, pi


class WheelSpeedControl(Model):
    """A PI controller for each of two wheels, with feed-forward, which sees only the encoders' counts."""

    period = Parameter(0.01, "s", min=1e-6)
    encoder_resolution = Parameter(960.0, "1", "Pulses in a turn of a wheel", min=1e-6)
    feed_forward = Parameter(0.3, "V.s/rad", "The motor's back-EMF at the wheel", tunable=True)
    kp = Parameter(0.3, "V.s/rad", tunable=True)
    ki = Parameter(8.0, "V/rad", tunable=True)
    filter_time = Parameter(0.02, "s", "Smooths the steps of the counted rate", min=0.0)
    max_voltage = Parameter(12.0, "V", min=0.0)

    reference = Input([0.0, 0.0], "rad/s", "Left, right")
    encoder = Input(0, description="Pulses", size=2, type=int)

    last_count = State(0, size=2, type=int)
    integral = State([0.0, 0.0], "V")
    measured_rate = State([0.0, 0.0], "rad/s", "Filtered", output=True)
    voltage = Output("V", size=2)

    def initialize(self) -> None:
        self.last_count = self.encoder

    @every(period)
    def sample(self) -> None:
        counted = (self.encoder - self.last_count) * 2 * pi / (self.encoder_resolution * self.period)
        self.last_count = self.encoder
        self.measured_rate += (counted - self.measured_rate) * self.period / (self.period + self.filter_time)
        direct = self.feed_forward * self.reference + self.kp * (self.reference - self.measured_rate)
        # The integral takes the raw counts, whose rounding errors cancel in the sum, and never outgrows the limit.
        integral = self.integral + self.ki * self.period * (self.reference - counted)
        room = self.max_voltage - clip(direct, -self.max_voltage, self.max_voltage)
        self.integral = clip(integral, room - 2 * self.max_voltage, room)
        self.voltage = clip(direct + self.integral, -self.max_voltage, self.max_voltage)
