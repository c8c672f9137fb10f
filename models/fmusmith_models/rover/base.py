"""The rover's five bodies and its terrain, which the forward and the inverse model share."""

import enum
import math
from typing import Any

from fmusmith import Option, Output, Parameter, State
from fmusmith.math import Vector, array, atan, rotation_y, rotation_z, wrap_angle, yaw_pitch_roll
from fmusmith_models.multibody import Mechanism, Motion, Plane, Profile, Z, box, cylinder
from fmusmith_models.wheeled import WHEELS, TwoWheeled

CASTER = "caster wheel"
RAMP_TOP = math.tan(math.radians(20.0))
RAMP = [[-1.0, 0.0], [0.5, 0.0], [1.5, RAMP_TOP], [2.5, RAMP_TOP]]


class Terrain(enum.Enum):
    plane = 1
    profile = 2


def _on_profile(options: Any) -> bool:
    return bool(options.terrain is Terrain.profile)


def _default_profile(options: Any) -> list[list[float]]:
    return [*RAMP, *([RAMP[-1][0] + 1 + i, RAMP_TOP] for i in range(options.points))][: options.points]


class RoverBase(TwoWheeled):
    terrain = Option(Terrain.plane)
    points = Option(len(RAMP), "Of the profile")
    simplified = Option(False, "No roll, straight up the slope: both wheels get the mean of their inputs")

    chassis_mass = Parameter(1.2, "kg", "(assumed)", min=1e-9)
    wheel_mass = Parameter(0.05, "kg", "Each driven wheel, a thin uniform disc (assumed)", min=0.0)
    fork_mass = Parameter(0.02, "kg", "Centred on the swivel axis (assumed)", min=0.0)
    caster_mass = Parameter(0.02, "kg", "A thin uniform disc (assumed)", min=0.0)
    chassis_inertia = Parameter([0.003, 0.0045, 0.006], "kg.m2", "About its centre of mass (assumed)", min=0.0)
    fork_gyration = Parameter(0.01, "m", "The fork's radius of gyration about every axis (assumed)", min=0.0)
    com_height = Parameter(0.055, "m", "The chassis's centre of mass above the ground (assumed)")
    wheel_radius = Parameter(0.035, "m", "(assumed)", min=1e-5)
    caster_radius = Parameter(0.015, "m", "(assumed)", min=1e-5)
    track = Parameter(0.16, "m", "Between the driven wheels (assumed)", min=1e-5)
    axle_offset = Parameter(0.07, "m", "The axle ahead of the chassis's centre of mass (assumed)")
    swivel_offset = Parameter(0.11, "m", "The swivel axis behind the chassis's centre of mass (assumed)")
    trail = Parameter(0.02, "m", "The caster's axle behind the swivel axis (assumed)", min=1e-5)
    swivel_friction = Parameter(0.0, "N.m.s/rad", "Viscous", min=0.0)
    caster_friction = Parameter(0.0, "N.m.s/rad", "Viscous, in the caster's axle", min=0.0)
    profile = Parameter(
        _default_profile, "m", "With terrain = profile: x and z of each point", size=(points, 2), columns=("x", "z")
    )
    corner_radius = Parameter(0.15, "m", "With terrain = profile: the tightest curve at a corner (assumed)", min=1e-5)

    axle_position = State(
        0.0, "m", "Its midpoint, in the plane's axes", size=lambda o: 3 if _on_profile(o) else 2, output=True
    )
    attitude = State(
        0.0, "rad", "In the plane's axes: heading; on a profile, also pitch and roll",
        size=lambda o: 3 if _on_profile(o) else 1, output=True,
    )  # fmt: skip
    caster_angle = State(0.0, "rad", "Of the fork about z; zero when it trails", output=True)
    caster_wheel_angle = State(0.0, "rad", output=True)

    position = Output("m", "The chassis's centre of mass, in world axes", size=3)
    yaw = Output("rad", "Counts whole turns; the attitude is Rz(yaw) Ry(pitch) Rx(roll)")
    pitch = Output("rad", "Negative when climbing")
    roll = Output("rad")
    pose = Output(description="The axle's midpoint x, y [m] and the heading [rad], in the plane", size=3)
    friction_needed = Output("1", "The coefficient that the left, the right and the caster wheel need", size=3)
    gyro = Output("rad/s", "In chassis axes", size=3)
    accelerometer = Output("m/s2", "Specific force at the chassis's centre of mass, in chassis axes", size=3)
    contact_error = Output("m", "The largest distance of a wheel from the ground")

    @property
    def com(self) -> Vector:
        return array([-self.axle_offset, 0.0, self.com_height - self.wheel_radius])

    def shared(self, pair: Vector) -> Vector:
        """What the wheels get of an input."""
        return array([pair.sum() / 2] * 2) if self.simplified else pair

    def ground(self, mechanism: Mechanism) -> Plane:
        if self.terrain is Terrain.plane:
            return self.plane(mechanism)
        limits = {"friction": self.friction, "lift_off": self.stop_on_lift_off}
        return Profile(self.hillside(mechanism), self.profile, self.corner_radius, **limits)

    def rover(self, rates: Vector, accelerations: Vector = (None, None)) -> Mechanism:
        mechanism = Mechanism()
        ground, reach = self.ground(mechanism), self.axle_offset + self.swivel_offset
        hull = box([1.3 * reach, 0.8 * self.track, 0.7 * self.wheel_radius], at=[-0.45 * reach, 0.0, self.com[2]])
        chassis = mechanism.body("chassis", self.chassis_mass, self.com, self.chassis_inertia, [hull])
        # What the simplified model leaves out is given as a number, which takes its terms out of the equations.
        turns = 0.0 if self.simplified else 1.0
        x, y, heading = self.axle_position[0], turns and self.axle_position[1], turns and self.attitude[0]
        if self.terrain is Terrain.plane:
            self.stand(mechanism, ground, chassis, x, y, heading)
        else:
            position = [x, y, self.axle_position[2], heading, self.attitude[1], turns and self.attitude[2]]
            mechanism.free("chassis", ground.frame, chassis, position=position)
        self.add_axle(mechanism, ground, chassis, rates, accelerations)

        caster_at = [-self.trail, 0.0, -self.caster_radius]
        prong = cylinder([0, 0, 0], caster_at, self.caster_radius / 5)
        fork = mechanism.body(
            "fork", self.fork_mass, inertia=[self.fork_mass * self.fork_gyration**2] * 3, shapes=[prong]
        )
        swivel_at = [-reach, 0.0, 2 * self.caster_radius - self.wheel_radius]
        swivel = mechanism.revolute("swivel", chassis, fork, Z, at=swivel_at, position=turns and self.caster_angle)
        swivel.damper(self.swivel_friction)
        caster = mechanism.wheel(
            CASTER, fork, ground, self.caster_radius, self.caster_mass, at=caster_at, position=self.caster_wheel_angle
        )
        caster.damper(self.caster_friction)
        return mechanism

    def initialize(self) -> None:
        """Parallel to the ground under the axle."""
        (x, y), heading = self.initial_position, self.initial_heading
        if self.simplified:
            self.require((y == 0) & (heading == 0), "the simplified model drives along y = 0, straight up the slope")
            self.caster_angle = 0.0
        if self.terrain is Terrain.plane:
            is_unset = abs(self.profile - array(_default_profile(self))) < 1e-6
            self.require(is_unset, 'a profile is given, but the terrain is a plane; add the option terrain = "profile"')
            self.axle_position, self.attitude = [x, y], [heading]
            return
        ground = self.ground(Mechanism())
        self.axle_position = array([x, y, ground.height(x)]) + self.wheel_radius * ground.normal(x)
        self.attitude = _angles(rotation_y(-atan(ground.slope(x))) @ rotation_z(heading), near=heading)

    def observe(self) -> Motion:
        motion = self.move()
        if self.simplified:
            for state in (self.axle_position[1], *self.attitude[::2], self.caster_angle):
                self.der(state, 0.0)
        self.report(motion, CASTER)
        self.position, world_R_chassis = motion.pose("chassis", self.com)
        self.yaw, self.pitch, self.roll = _angles(world_R_chassis, near=self.attitude[0])
        self.pose = [*self.axle_position[:2], self.attitude[0]]
        self.friction_needed = [motion.contact(name).friction_needed for name in (*WHEELS, CASTER)]
        self.gyro, self.accelerometer = motion.imu("chassis", self.com)
        self.contact_error = motion.constraint_error
        return motion


def _angles(rotation: Any, near: Any) -> Vector:
    yaw, pitch, roll = yaw_pitch_roll(rotation)
    return array([near + wrap_angle(yaw - near), pitch, roll])
