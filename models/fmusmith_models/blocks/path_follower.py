"""Steers a robot with two driven wheels along waypoints."""

import numpy as np

from fmusmith import Input, InputError, Model, Option, Output, Parameter, State, every
from fmusmith.math import (
    Scalar,
    Vector,
    array,
    atan2,
    clip,
    cos,
    interp,
    maximum,
    minimum,
    norm,
    pi,
    sin,
    sqrt,
    where,
    wrap_angle,
)


class PathFollower(Model):
    """Pure pursuit of a point that runs ahead along the path; if that is behind, the robot turns on the spot."""

    points = Option(2)

    waypoints = Parameter(
        lambda o: [[i, 0.0] for i in range(o.points)], "m", "x and y of each", size=(points, 2), columns=("x", "y")
    )
    period = Parameter(0.02, "s", min=1e-6)
    speed = Parameter(0.3, "m/s", "Cruising", min=0.0, tunable=True)
    acceleration = Parameter(0.5, "m/s2", "For starting and stopping; a wheel's rim may take twice this", min=1e-6)
    lookahead = Parameter(0.15, "m", "Shorter follows corners more closely, and steers harder", min=1e-6, tunable=True)
    goal_radius = Parameter(0.01, "m", "How far before the end of the path it has arrived", min=1e-6)
    wheel_radius = Parameter(0.035, "m", min=1e-6)
    track = Parameter(0.16, "m", min=1e-6)

    pose = Input([0.0, 0.0, 0.0], description="The axle's midpoint x, y [m] and the heading [rad]")

    progress = State(0.0, "m", "Along the path; it never goes back, so a path may cross itself", output=True)
    wheel_rate = State([0.0, 0.0], "rad/s", "For the left and the right wheel", output=True)
    path_point = Output("m", "The point of the path at that progress", size=2)
    path_error = Output("m", "The distance to the nearest point of the path")
    arrived = Output(type=bool)

    @property
    def stations(self) -> Vector:
        """The length of the path up to each waypoint."""
        if self.points < 2:
            raise InputError("a path takes two waypoints at least; begin with the robot's start")
        return np.cumsum(array([0.0, *map(norm, self.waypoints[1:] - self.waypoints[:-1])]))

    def point_at(self, distance: Scalar) -> Vector:
        return array([interp(distance, self.stations, coordinate) for coordinate in self.waypoints.T])

    def initialize(self) -> None:
        self.require(self.stations[1:] > self.stations[:-1], "a waypoint equals the one before it; remove it")

    @every(period)
    def sample(self) -> None:
        position, length = self.pose[:2], self.stations[-1]
        here = self.point_at(self.progress)
        chord = self.point_at(self.progress + self.lookahead / 2) - here
        gained = (position - here) @ chord / maximum(norm(chord), 1e-12)
        # Where the path doubles back, the robot reaches the pursued point without gaining, so that point gives way.
        crowding = self.lookahead / 8 - norm(self.point_at(self.progress + self.lookahead) - position)
        # A robot that starts elsewhere first drives to the path's start, or the part beside it would count as done.
        has_joined = (self.progress > 0) | (norm(position - here) < 2 * self.lookahead)
        gain = where(has_joined, clip(maximum(gained, crowding), 0.0, self.lookahead / 2), 0.0)
        self.progress = minimum(self.progress + gain, length)
        self.path_point = self.point_at(self.progress)
        self.path_error = self.distance_to_path(position)
        remaining = length - self.progress + norm(position - self.path_point)
        self.arrived = self.arrived | (remaining < self.goal_radius)

        sight = self.point_at(self.progress + self.lookahead) - position
        bearing = clip(wrap_angle(atan2(sight[1], sight[0]) - self.pose[2]), -pi / 2, pi / 2)
        pace = where(self.arrived, 0.0, minimum(self.speed, sqrt(self.acceleration * remaining)))
        yaw_rate = 2 * pace * sin(bearing) / clip(norm(sight), self.lookahead / 4, self.lookahead)
        # A turn that the wheels cannot stop within the bearing would swing to and fro for ever, so it slows for it.
        stoppable = sqrt(2 * self.acceleration / self.track * abs(bearing))
        pace, yaw_rate = array([pace, yaw_rate]) * where(abs(yaw_rate) > stoppable, stoppable / abs(yaw_rate), 1.0)
        wanted = (pace * cos(bearing) + array([-1.0, 1.0]) * yaw_rate * self.track / 2) / self.wheel_radius
        change, most = wanted - self.wheel_rate, self.acceleration * self.period / self.wheel_radius
        turn = (change[1] - change[0]) / 2
        self.wheel_rate += clip(change.sum() / 2, -most, most) + array([-1.0, 1.0]) * clip(turn, -most, most)

    def distance_to_path(self, position: Vector) -> Scalar:
        squares = []
        for start, end in zip(self.waypoints[:-1], self.waypoints[1:]):
            span, offset = end - start, position - start
            miss = offset - clip(offset @ span / (span @ span), 0.0, 1.0) * span
            squares.append(miss @ miss)
        return sqrt(np.min(array(squares)))
