"""Judges contact between the vehicle and the map."""

import math

from fmusmith import Algorithm, Input, Output, Parameter, State, every
from fmusmith.math import wrap_angle
from fmusmith_models.quad.geometry import Pose, along_arc, box_to_map, footprint, into_frame, magnitude
from fmusmith_models.quad.shared import Mapped, Outlined

FARTHEST = 1000.0
RESOLUTION = 0.002


class Referee(Algorithm, Outlined, Mapped):
    """Measures the distance from the vehicle's whole footprint to the obstacles and the border."""

    period = Parameter(0.05, "s", min=1e-6)
    pose = Input(0.0, "", "Rear axle's midpoint x, y [m] and heading [rad]", size=3)

    clearance = Output("m", "Now; zero in contact and outside the field")
    least_clearance = Output("m", "So far, also between samples", start=FARTHEST)
    contact = Output("", "True from the first contact on", type=bool)

    previous = State(0.0, size=3, hidden=True)
    has_previous = State(False, hidden=True)

    @every(period)
    def sample(self) -> None:
        self.require(math.isfinite(self.pose[0] + self.pose[1] + self.pose[2]), "the referee's pose is not a number")
        self.require(self.wheelbase <= self.length, "the axles lie outside the referee's body; raise its length")
        pose = (self.pose[0], self.pose[1], self.pose[2])
        if self.has_previous:
            self.retrace((self.previous[0], self.previous[1], self.previous[2]), pose)
        self.clearance = self.clearance_at(pose)
        self.least_clearance = min(self.least_clearance, self.clearance)
        self.contact = self.least_clearance <= 0
        self.previous[0], self.previous[1], self.previous[2] = pose
        self.has_previous = True

    def clearance_at(self, pose: Pose) -> float:
        body = footprint(pose, self.wheelbase, self.length, self.width)
        return box_to_map(body, self.border, self.circles, self.boxes, FARTHEST)

    def retrace(self, start: Pose, end: Pose) -> None:
        """Walks the arc between two samples, in strides too short to miss a clearance below the least so far."""
        turn = wrap_angle(end[2] - start[2])
        bearing = start[2] + turn / 2
        chord, _ = into_frame(end[0] - start[0], end[1] - start[1], math.cos(bearing), math.sin(bearing))
        distance = chord * (turn / 2 / math.sin(turn / 2) if abs(turn) > 1e-9 else 1.0)
        corner_travel = abs(distance) + abs(turn) * magnitude(self.wheelbase + self.length, self.width) / 2
        shortest = max(RESOLUTION * self.length, corner_travel / 10_000)
        clearance, done = self.clearance, 0.0
        while self.least_clearance > 0 and abs(distance) > 0:
            done += max(clearance - self.least_clearance, shortest, 0.01 * clearance) / corner_travel
            if done >= 1:
                break
            clearance = self.clearance_at(along_arc(start, turn / distance, done * distance))
            self.least_clearance = min(self.least_clearance, clearance)
