"""Computed torque for a cabin that is not what the controller believes."""

from fmusmith import Input, Parameter, State, every
from fmusmith.math import array, clip, exp, radians, where
from fmusmith_models.simpro.computed_torque import ComputedTorque


class ObserverComputedTorque(ComputedTorque):
    """Computed torque with a disturbance observer, so that an unknown payload leaves no standing error.

    The observer sees the force that the cylinders gave, not the one asked of them, so saturation cannot wind it up.
    """

    observer_bandwidth = Parameter(30.0, "1/s", "Zero switches the observer off", min=0.0, tunable=True)
    max_disturbance = Parameter(3000.0, "N", "Bounds the estimate while the cabin is blocked", min=0.0, tunable=True)
    # Air needs time to reverse its force: at full speed after a step of 10 degrees, the cabin would overshoot by 8.
    max_error = Parameter(
        radians(1.5), "rad", "A larger error closes at the steady rate max_error * kp / kd", min=1e-9, tunable=True
    )

    measured_force = Input([0.0, 0.0], "N", "Of each cylinder: air_force; left open, the actuators count as ideal")

    disturbance = State([0.0, 0.0], "N", "What each cylinder gives beyond the model's need", output=True)
    previous_rate = State([0.0, 0.0], "rad/s")
    is_measured = State(False, "", "Whether measured_force has ever left zero")

    def initialize(self) -> None:
        self.previous_rate = [self.pitch_rate, self.roll_rate]

    @every(ComputedTorque.period)
    def sample(self) -> None:
        angles, rates = array([self.pitch, self.roll]), array([self.pitch_rate, self.roll_rate])
        explained = self.force_for(angles, rates, (rates - self.previous_rate) / self.period)
        weight = 1 - exp(-self.observer_bandwidth * self.period)
        # An open input would say that the cabin stands by itself, and the estimate would run to its bound.
        self.is_measured = self.is_measured | (self.measured_force[0] != 0) | (self.measured_force[1] != 0)
        given = where(self.is_measured, self.measured_force, self.force)
        estimate = self.disturbance + weight * (given - explained - self.disturbance)
        self.disturbance = clip(estimate, -self.max_disturbance, self.max_disturbance)
        self.previous_rate = rates

        error = clip(self.reference - angles, -self.max_error, self.max_error)
        acceleration = self.reference_acceleration + self.kd * (self.reference_rate - rates) + self.kp * error
        self.force = clip(self.force_for(angles, rates, acceleration) + self.disturbance, -self.max_pull, self.max_push)
