"""The controller that the thesis sets computed torque against."""

from fmusmith import Input, Output, Parameter, State, every
from fmusmith.math import Vector, array, clip, inv, where
from fmusmith_models.blocks.pid import grown
from fmusmith_models.simpro.computed_torque import ComputedTorque
from fmusmith_models.simpro.design import REST, PlatformDesign


class JointController(PlatformDesign):
    """A PID on each cylinder's length, which knows nothing of gravity, of the other cylinder or of what is coming.

    The gains are for each kilogram that the cylinder feels with the cabin level, so they compare with ComputedTorque's.
    """

    period = Parameter(0.001, "s", "Between samples", min=1e-6)
    kp = Parameter(400.0, "1/s2", "Acceleration asked for each unit of error", min=0.0, tunable=True)
    ki = Parameter(1500.0, "1/s3", "Likewise for the error's integral", min=0.0, tunable=True)
    kd = Parameter(40.0, "1/s", "Likewise for the error's rate", min=0.0, tunable=True)
    max_error = Parameter(
        0.015, "m", "A larger error closes at the steady rate max_error * kp / kd", min=1e-9, tunable=True
    )
    max_push = Parameter(
        ComputedTorque.max_push.default, "N", "What a cylinder gives when it extends", min=0.0, tunable=True
    )
    max_pull = Parameter(
        ComputedTorque.max_pull.default, "N", "What a cylinder gives when it retracts", min=0.0, tunable=True
    )

    extension = Input([PlatformDesign.level_extension.default] * 2, "m", "Of each cylinder")
    extension_rate = Input([0.0, 0.0], "m/s")
    reference = Input([0.0, 0.0], "rad", "Pitch and roll")
    reference_rate = Input([0.0, 0.0], "rad/s")

    integral = State([0.0, 0.0], "N", "The integral term, with its gain, so that tuning causes no bump", output=True)
    force = Output("N", "For each cylinder; positive extends", size=2)

    @every(period)
    def sample(self) -> None:
        error = clip(self.extension_at(self.reference) - self.extension, -self.max_error, self.max_error)
        rate_error = self.jacobian_at(self.reference) @ self.reference_rate - self.extension_rate
        mass = self.felt_mass()
        direct = mass * (self.kp * error + self.kd * rate_error)
        # Anti-windup: the integral rests while a large error closes, and grows only until the force is at its limit.
        is_closing = (abs(error) >= self.max_error) & (error * rate_error < 0)
        growth = where(is_closing, 0.0, mass * self.ki * self.period * error)
        self.integral = grown(self.integral, growth, -self.max_pull - direct, self.max_push - direct)
        self.force = clip(direct + self.integral, -self.max_pull, self.max_push)

    def felt_mass(self) -> Vector:
        """The force on each cylinder that accelerates it alone by 1 m/s2."""
        tilts, holding = inv(self.jacobian_at(REST)).T, self.force_for(REST)
        return array([(self.force_for(REST, REST, tilt) - holding)[i] for i, tilt in enumerate(tilts)])
