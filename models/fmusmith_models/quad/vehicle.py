"""The kinematics of Ackermann steering."""

from fmusmith import Input, Output, Parameter, State
from fmusmith.math import array, atan2, clip, concatenate, cos, hypot, sin, tan, where
from fmusmith_models.quad.shared import Steered


class Quad(Steered):
    """A four-wheeled vehicle with Ackermann steering, whose wheels roll without slip."""

    track = Parameter(0.8, "m", min=1e-3)
    initial_pose = Parameter([0.0, 0.0, 0.0], "", "Rear axle's midpoint x, y [m] and heading [rad]")
    initial_speed = Parameter(0.0, "m/s")
    initial_steering = Parameter(0.0, "rad", "Where the wheels start when there is a steering_lag")
    steering_lag = Parameter(0.0, "s", "Time constant of the steering; at zero the wheels follow at once", min=0)

    steering = Input(0.0, "rad", "Of the equivalent central wheel, positive left; saturates at max_steering")
    acceleration = Input(0.0, "m/s2")

    pose = State(0.0, "", "Rear axle's midpoint x, y [m] and heading [rad]", size=3, output=True)
    speed = State(0.0, "m/s", "Of the rear axle's midpoint; negative in reverse", output=True)
    lagged_steering = State(0.0, "rad")

    steering_angle = Output("rad", "Of the equivalent central wheel, as it stands")
    wheel_steering = Output("rad", "Front left, front right", size=2)
    wheel_speed = Output("m/s", "Front left, front right, rear left, rear right", size=4)
    yaw_rate = Output("rad/s")
    longitudinal_acceleration = Output("m/s2", "Of the rear axle's midpoint, forwards")
    lateral_acceleration = Output("m/s2", "Of the rear axle's midpoint, to the left")

    def initialize(self) -> None:
        self.pose = self.initial_pose
        self.speed = self.initial_speed
        self.lagged_steering = clip(self.initial_steering, -self.max_steering, self.max_steering)

    def equations(self) -> None:
        command = clip(self.steering, -self.max_steering, self.max_steering)
        lags = self.steering_lag > 0
        self.steering_angle = where(lags, self.lagged_steering, command)
        curvature = tan(self.steering_angle) / self.wheelbase
        self.yaw_rate = self.speed * curvature

        heading = self.pose[2]
        self.der(self.pose, array([self.speed * cos(heading), self.speed * sin(heading), self.yaw_rate]))
        self.der(self.speed, self.acceleration)
        self.der(self.lagged_steering, (command - self.steering_angle) / where(lags, self.steering_lag, 1.0))

        # The velocity of the left and right wheels, in body axes, for each m/s of the rear axle's midpoint.
        forward = 1 - curvature * array([self.track, -self.track]) / 2
        sideways = curvature * self.wheelbase
        self.wheel_steering = atan2(sideways, forward)
        self.wheel_speed = self.speed * concatenate((hypot(forward, sideways), forward))
        self.longitudinal_acceleration = self.acceleration
        self.lateral_acceleration = self.speed * self.yaw_rate
