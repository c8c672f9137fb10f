"""What the rover and the differential drive share: two driven wheels on one axle, on sloping ground."""

from typing import Any

from fmusmith import Output, Parameter, State
from fmusmith.math import Scalar, Vector, floor, pi, rotation_y
from fmusmith_models.multibody import Body, Frame, JointSettings, Mechanism, Motion, Multibody, Plane

WHEELS = ("left wheel", "right wheel")


class TwoWheeled(Multibody):
    """The chassis's origin is the middle of the axle, with x forward and y left. Pairs are ordered left, right."""

    # Each robot declares these with its own defaults.
    wheel_mass: Any
    wheel_radius: Any
    track: Any

    slope = Parameter(0.0, "rad", "Of a plane through the origin, rising along +x", min=-1.5, max=1.5)
    initial_position = Parameter([0.0, 0.0], "m", "Of the axle's midpoint, in the plane")
    initial_heading = Parameter(0.0, "rad", "In the plane, from uphill")
    bearing_friction = Parameter(0.0, "N.m.s/rad", "Viscous, in each driven wheel", min=0.0)
    friction = Parameter(0.0, "1", "A wheel that needs a higher coefficient stops the run; zero sets no limit", min=0.0)
    stop_on_lift_off = Parameter(
        True, description="If false, a normal force may turn negative, as if the ground pulled"
    )
    encoder_resolution = Parameter(960.0, "1", "Pulses in a turn of a wheel", min=1e-6)

    wheel_angle = State([0.0, 0.0], "rad", "Relative to the chassis; grows forwards", output=True)
    encoder = Output(description="Whole pulses since the start", size=2, type=int)
    normal_force = Output("N", "Of the ground: on the left wheel, the right wheel and the third support", size=3)
    energy = Output("J", "Kinetic, plus gravitational from the origin")

    def hillside(self, mechanism: Mechanism) -> Frame:
        return mechanism.world.fixed(rotation=rotation_y(-self.slope))

    def plane(self, mechanism: Mechanism) -> Plane:
        return Plane(self.hillside(mechanism), friction=self.friction, lift_off=self.stop_on_lift_off)

    def stand(self, mechanism: Mechanism, ground: Plane, chassis: Body, x: Scalar, y: Scalar, heading: Scalar) -> None:
        """On a plane the wheels keep height, pitch and roll constant, so those need no states."""
        position = [x, y, 0.0, heading, 0.0, 0.0]
        mechanism.free("chassis", ground.frame, chassis, at=[0.0, 0.0, self.wheel_radius], position=position)

    def add_axle(
        self, mechanism: Mechanism, ground: Plane, chassis: Body, rates: Vector, accelerations: Vector = (None, None)
    ) -> None:
        for name, side, angle, rate, acceleration in zip(WHEELS, (1, -1), self.wheel_angle, rates, accelerations):
            motion = JointSettings(
                at=[0, side * self.track / 2, 0], position=angle, rate=rate, acceleration=acceleration
            )
            wheel = mechanism.wheel(name, chassis, ground, self.wheel_radius, self.wheel_mass, **motion)
            wheel.damper(self.bearing_friction)
        mechanism.axle(*WHEELS)

    def report(self, motion: Motion, third_support: str) -> None:
        self.encoder = floor(self.wheel_angle * (self.encoder_resolution / (2 * pi)))
        self.normal_force = [motion.contact(name).normal for name in (*WHEELS, third_support)]
        self.energy = motion.energy
