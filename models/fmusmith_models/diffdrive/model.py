"""Two wheels and a chassis, with a frictionless ball as its third support."""

from fmusmith import Input, Output, Parameter, State
from fmusmith.math import array
from fmusmith_models.multibody import Mechanism, box, sphere
from fmusmith_models.wheeled import WHEELS, TwoWheeled

ON_WHEELS = "The chassis on the left and the right wheel, in chassis axes:"


class DiffDrive(TwoWheeled):
    """A differential drive on an inclined plane, rolling without slip, with the reactions of ground and bearings."""

    chassis_mass = Parameter(10.0, "kg", "(assumed)", min=1e-9)
    wheel_mass = Parameter(0.5, "kg", "Each wheel, a thin uniform disc (assumed)", min=0.0)
    chassis_inertia = Parameter([0.12, 0.18, 0.27], "kg.m2", "About its centre of mass (assumed)", min=0.0)
    wheel_radius = Parameter(0.08, "m", "(assumed)", min=1e-5)
    track = Parameter(0.4, "m", "Between the wheels (assumed)", min=1e-5)
    com_offset = Parameter(0.1, "m", "The chassis's centre of mass behind the axle (assumed)")
    com_rise = Parameter(0.04, "m", "The chassis's centre of mass above the axle (assumed)")
    ball_offset = Parameter(0.25, "m", "The ball behind the chassis's centre of mass (assumed)")
    bearing_offset = Parameter(0.03, "m", "Each bearing inboard of its wheel (assumed)")

    torque = Input([0.0, 0.0], "N.m", "Between each wheel and the chassis; positive drives forwards")

    pose = State(
        [0.0, 0.0, 0.0], description="The axle's midpoint x, y [m] and the heading [rad], in the plane", output=True
    )
    wheel_rate = State([0.0, 0.0], "rad/s", output=True)
    speed = Output("m/s", "Of the axle's midpoint")
    yaw_rate = Output("rad/s")
    normal_force = Output("N", "The ground on the left wheel (R16), the right wheel (R3) and the ball (R14)", size=3)
    traction_force = Output("N", "The ground on the left and the right wheel, forwards (-R15, -R1)", size=2)
    side_force = Output("N", "The ground on both wheels, to the left (-R2, which the annex puts on one wheel)")
    wheel_side_force = Output("N", "The side force, split between the wheels by their normal forces", size=2)
    friction_needed = Output("1", "The coefficient of adhesion that each wheel needs", size=2)
    bearing_forward_force = Output("N", f"{ON_WHEELS} along x (R9, -R4)", size=2)
    bearing_axial_force = Output("N", f"{ON_WHEELS} along y (R10, -R5)", size=2)
    bearing_vertical_force = Output("N", f"{ON_WHEELS} along z (-R11, R6)", size=2)
    bearing_roll_moment = Output("N.m", f"{ON_WHEELS} about x through the bearing (R12, -R7)", size=2)
    bearing_yaw_moment = Output("N.m", f"{ON_WHEELS} about z through the bearing (-R13, R8)", size=2)

    def mechanism(self) -> Mechanism:
        mechanism = Mechanism()
        ground, reach, radius = self.plane(mechanism), self.com_offset + self.ball_offset, self.wheel_radius
        hull = box([1.4 * abs(reach), self.track - 2 * self.bearing_offset, radius], at=[-0.4 * reach, 0.0, radius / 4])
        shapes = [hull, sphere(0.4 * radius, at=[-reach, 0.0, -0.6 * radius])]
        com = [-self.com_offset, 0.0, self.com_rise]
        chassis = mechanism.body("chassis", self.chassis_mass, com, self.chassis_inertia, shapes)
        self.stand(mechanism, ground, chassis, *self.pose)
        self.add_axle(mechanism, ground, chassis, self.wheel_rate)
        mechanism.skid("ball", chassis, ground, at=[-reach, 0.0, -radius])
        for name, torque in zip(WHEELS, self.torque):
            mechanism.joints[name].actuate(torque)
        return mechanism

    def initialize(self) -> None:
        self.require(abs(self.com_offset + self.ball_offset) > 1e-6, "the ball is under the axle; change ball_offset")
        self.pose = [*self.initial_position, self.initial_heading]

    def equations(self) -> None:
        motion = self.move()
        self.report(motion, "ball")
        velocity = motion.velocity("chassis")
        self.speed, self.yaw_rate = velocity.linear[0], velocity.angular[2]
        contacts = [motion.contact(name) for name in WHEELS]
        self.traction_force = [contact.forward for contact in contacts]
        self.wheel_side_force = [contact.side for contact in contacts]
        self.side_force = self.wheel_side_force.sum()
        self.friction_needed = [contact.friction_needed for contact in contacts]
        force, moment = array([motion.reaction(name) for name in WHEELS]).transpose(1, 2, 0)
        self.bearing_forward_force, self.bearing_axial_force, self.bearing_vertical_force = force
        outboard = array([self.bearing_offset, -self.bearing_offset])
        self.bearing_roll_moment = moment[0] + outboard * force[2]
        self.bearing_yaw_moment = moment[2] - outboard * force[0]
