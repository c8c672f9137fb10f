"""The platform's motion controller."""

from fmusmith import Input, Output, Parameter, every
from fmusmith.math import array, clip
from fmusmith_models.simpro.design import PlatformDesign


class ComputedTorque(PlatformDesign):
    """Computed-torque control of pitch and roll, with its own copy of the platform's parameters."""

    period = Parameter(0.001, "s", "Between samples", min=1e-6)
    kp = Parameter(400.0, "1/s2", "Acceleration asked for each unit of error", min=0.0, tunable=True)
    kd = Parameter(40.0, "1/s", "Acceleration asked for each unit of error in the rate", min=0.0, tunable=True)
    max_push = Parameter(4712.0, "N", "What a cylinder gives when it extends", min=0.0, tunable=True)
    max_pull = Parameter(4418.0, "N", "What a cylinder gives when it retracts", min=0.0, tunable=True)

    pitch = Input(0.0, "rad")
    roll = Input(0.0, "rad")
    pitch_rate = Input(0.0, "rad/s")
    roll_rate = Input(0.0, "rad/s")
    reference = Input([0.0, 0.0], "rad", "Pitch and roll")
    reference_rate = Input([0.0, 0.0], "rad/s")
    reference_acceleration = Input([0.0, 0.0], "rad/s2")

    force = Output("N", "For each cylinder; positive extends", size=2)

    @every(period)
    def sample(self) -> None:
        angles, rates = array([self.pitch, self.roll]), array([self.pitch_rate, self.roll_rate])
        feedback = self.kd * (self.reference_rate - rates) + self.kp * (self.reference - angles)
        force = self.force_for(angles, rates, self.reference_acceleration + feedback)
        self.force = clip(force, -self.max_pull, self.max_push)
