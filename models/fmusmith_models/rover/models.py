"""The rover's forward and inverse dynamics."""

from fmusmith import Input, Output, State
from fmusmith.math import array
from fmusmith_models.multibody import Mechanism
from fmusmith_models.rover.base import RoverBase
from fmusmith_models.wheeled import WHEELS


class Rover(RoverBase):
    """A rover with two driven wheels and a swivelling caster, rolling without slip: torques in, motion out."""

    torque = Input([0.0, 0.0], "N.m", "Between each wheel and the chassis; positive drives forwards")
    wheel_rate = State([0.0, 0.0], "rad/s", "Relative to the chassis", output=True)

    def mechanism(self) -> Mechanism:
        mechanism = self.rover(self.wheel_rate)
        for name, torque in zip(WHEELS, self.shared(self.torque)):
            mechanism.joints[name].actuate(torque)
        return mechanism

    def initialize(self) -> None:
        super().initialize()
        if self.simplified:
            self.wheel_rate = self.shared(self.wheel_rate)

    def equations(self) -> None:
        self.observe()


class RoverInverse(RoverBase):
    """A rover with two driven wheels and a swivelling caster, rolling without slip: wheel motion in, torques out."""

    wheel_rate = Input([0.0, 0.0], "rad/s", "Relative to the chassis")
    wheel_acceleration = Input([0.0, 0.0], "rad/s2", "It enters the forces only: the rate is held during a step")
    torque = Output("N.m", "Between each wheel and the chassis; positive drives forwards", size=2)

    def mechanism(self) -> Mechanism:
        return self.rover(self.shared(self.wheel_rate), self.shared(self.wheel_acceleration))

    def equations(self) -> None:
        motion = self.observe()
        self.der(self.wheel_angle, self.shared(self.wheel_rate))
        self.torque = array([motion.effort(name) for name in WHEELS])
