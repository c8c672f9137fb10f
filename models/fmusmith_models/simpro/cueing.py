"""Motion cueing, and what the driver feels of it.

The driver faces the cabin's +y, so a positive pitch lifts the nose and a positive roll lowers the right side.
"""

from fmusmith import Input, Model, Output, Parameter, State, each_step, every
from fmusmith.math import (
    Scalar,
    Vector,
    array,
    asin,
    clip,
    cos,
    cross,
    maximum,
    radians,
    rotation_x,
    rotation_y,
    sin,
    sqrt,
    where,
)

GRAVITY = 9.81


class Shaper(Model):
    """Three equal lags in a row, the first limited in rate: a reference that is smooth up to its acceleration.

    A lag only averages its past input, so the result keeps to the target's range and to the rate limit.
    """

    lag = Parameter(0.2, "s", min=1e-3)
    max_rate = Parameter(1.0, "rad/s", min=1e-9)
    target = Input([0.0, 0.0], "rad")
    stages = State(0.0, "rad", size=(3, 2), nominal=0.1)
    motion = Output("", "Rows of angle, rate and acceleration", size=(3, 2))

    def equations(self) -> None:
        first, second, third = self.stages
        pull = (self.target - first) / self.lag
        # Scaling both axes together limits the turn of the head itself, and keeps the direction of the cue.
        limited = pull * self.max_rate / sqrt(maximum(pull @ pull, self.max_rate**2))
        middle, rate = (first - second) / self.lag, (second - third) / self.lag
        self.der(self.stages, array([limited, middle, rate]))
        self.motion = array([third, rate, (middle - rate) / self.lag])


class MotionCueing(Model):
    """A washout with tilt coordination: from a vehicle's motion to pitch and roll references within the workspace."""

    scale = Parameter([0.5, 0.5], "1", "Share of the forward and leftward accelerations to be felt", tunable=True)
    filter_time = Parameter(0.1, "s", "Keeps vibration from using up the tilt rate (assumed)", min=1e-3)
    max_tilt_rate = Parameter(radians(3.0), "rad/s", "Slow enough not to be felt as a turn (assumed)", min=1e-9)
    tilt_lag = Parameter(0.2, "s", "Each of three lags that smooth the tilt (assumed)", min=1e-3)
    min_angle = Parameter(
        [radians(-12.0)] * 2, "rad", "Of pitch and roll: a degree inside the workspace", min=radians(-80.0), max=0.0
    )
    max_angle = Parameter([radians(18.0)] * 2, "rad", min=0.0, max=radians(80.0))
    rotation_scale = Parameter(0.5, "1", "Share of the vehicle's own pitching and rolling to be felt", tunable=True)
    rotation_range = Parameter(radians(2.0), "rad", "Of the workspace, kept at each end for that (assumed)", min=0.0)
    max_rotation_rate = Parameter(radians(10.0), "rad/s", "Of that cue, which is meant to be felt (assumed)", min=1e-9)
    rotation_lag = Parameter(0.04, "s", "Each of three lags that smooth that cue (assumed)", min=1e-3)
    washout_time = Parameter(1.0, "s", "In which that cue creeps back to level (assumed)", min=1e-3)

    longitudinal_acceleration = Input(0.0, "m/s2", "Forwards, as an accelerometer in the vehicle reads it")
    lateral_acceleration = Input(0.0, "m/s2", "To the left")
    vehicle_pitch_rate = Input(0.0, "rad/s", "About the vehicle's left axis: positive lowers the nose")
    vehicle_roll_rate = Input(0.0, "rad/s", "About its forward axis: positive lowers the right side")

    tilting = Shaper(lag=tilt_lag, max_rate=max_tilt_rate)
    turning = Shaper(lag=rotation_lag, max_rate=max_rotation_rate)
    specific_force = State([0.0, 0.0], "m/s2", "The vehicle's, forwards and to the left, filtered", output=True)
    steady_rate = State([0.0, 0.0], "rad/s", "The slow part of the vehicle's rates, which is left out", nominal=0.1)
    washed_angle = State([0.0, 0.0], "rad", nominal=0.1)

    position = Output("rad", "Pitch and roll", size=2)
    rate = Output("rad/s", size=2)
    acceleration = Output("rad/s2", size=2)
    tilt_rate = Output("rad/s", "The part of the rate that max_tilt_rate limits", size=2)

    def equations(self) -> None:
        lowest, highest = self.min_angle + self.rotation_range, self.max_angle - self.rotation_range
        self.require((lowest <= 0) & (highest >= 0), "rotation_range leaves no room between min_angle and max_angle")

        # Tilt coordination: gravity stands in for the acceleration, by g sin(pitch) and g cos(pitch) sin(roll).
        measured = array([self.longitudinal_acceleration, self.lateral_acceleration])
        self.der(self.specific_force, (measured - self.specific_force) / self.filter_time)
        forward, left = self.scale * self.specific_force / GRAVITY
        pitch = clip(asin(clip(forward, -1.0, 1.0)), lowest[0], highest[0])
        roll = clip(asin(clip(left / cos(pitch), -1.0, 1.0)), lowest[1], highest[1])
        self.tilting.target = [pitch, roll]

        # Washout: s / (s + 1 / washout_time)^2 from rate to angle, so even a gyro's bias leaves no tilt.
        onset = self.rotation_scale * array([-self.vehicle_pitch_rate, self.vehicle_roll_rate]) - self.steady_rate
        self.der(self.steady_rate, onset / self.washout_time)
        self.der(self.washed_angle, onset - self.washed_angle / self.washout_time)
        self.turning.target = clip(self.washed_angle, -self.rotation_range, self.rotation_range)

        self.position, self.rate, self.acceleration = self.tilting.motion + self.turning.motion
        self.tilt_rate = self.tilting.motion[1]


class FeltForce(Model):
    """The specific force at the driver's head: gravity through the tilt, and the head's swing about the pivot."""

    period = Parameter(0.001, "s", "Between samples", min=1e-6)
    head = Parameter([0.0, 0.0, 1.2], "m", "From the pivot, in cabin axes (assumed)")

    pitch = Input(0.0, "rad")
    roll = Input(0.0, "rad")
    pitch_rate = Input(0.0, "rad/s")
    roll_rate = Input(0.0, "rad/s")

    step_start = State(0.0, "s")
    step_end = State(0.0, "s")
    previous_time = State(0.0, "s", "At which previous_spin was given")
    previous_spin = State([0.0, 0.0, 0.0], "rad/s")
    spin_rate = State([0.0, 0.0, 0.0], "rad/s2")
    longitudinal = Output("m/s2", "Forwards")
    lateral = Output("m/s2", "To the left")
    vertical = Output("m/s2", "Upwards", start=GRAVITY)

    def initialize(self) -> None:
        self.previous_spin = self.spin()
        self.step_start = self.step_end = self.previous_time = self.time

    @each_step
    def note_step(self, step: Scalar) -> None:
        self.step_start, self.step_end = self.time, self.time + step

    @every(period)
    def sample(self) -> None:
        spin = self.spin()
        # The inputs are held over a step, so the rates are differenced between the times at which they were given.
        rounding = self.period / 1000
        given_at = where(self.time > self.step_end - rounding, self.time, self.step_start)
        elapsed = given_at - self.previous_time
        self.spin_rate = where(elapsed > rounding, (spin - self.previous_spin) / elapsed, self.spin_rate)
        swing = cross(self.spin_rate, self.head) + cross(spin, cross(spin, self.head))
        world_R_cabin = rotation_x(self.pitch) @ rotation_y(self.roll)
        right, self.longitudinal, self.vertical = GRAVITY * world_R_cabin[2] + swing
        self.lateral = -right
        self.previous_spin, self.previous_time = spin, given_at

    def spin(self) -> Vector:
        """The cabin's angular velocity, in its own axes."""
        return array([self.pitch_rate * cos(self.roll), self.roll_rate, self.pitch_rate * sin(self.roll)])
