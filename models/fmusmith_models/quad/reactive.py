"""The navigator of Arbona de la Asunción's thesis, as far as the thesis describes it."""

import math

from fmusmith import Parameter, every
from fmusmith_models.quad.geometry import beam_angle, into_frame, limited, magnitude
from fmusmith_models.quad.shared import Pilot


class ReactiveNavigator(Pilot):
    """Heads for the goal, and swerves to the best free direction when an obstacle is near. It has no memory."""

    detection_distance = Parameter(8.0, "m", "A beam that reads less is blocked", min=1e-3)
    point_offset = Parameter(1.13, "m", "Of the controlled point, ahead of the rear axle: the thesis's e", min=1e-3)
    free_weight = Parameter(4.0, "", "Detour, in detection distances, worth having a candidate's beams free", min=0)

    @every(Pilot.period)
    def sample(self) -> None:
        cosine, sine = math.cos(self.pose[2]), math.sin(self.pose[2])
        ahead, left = into_frame(self.goal[0] - self.pose[0], self.goal[1] - self.pose[1], cosine, sine)
        distance = magnitude(ahead, left)
        self.arrived = self.arrived or distance <= self.goal_radius

        cruise = 0.0 if self.arrived else min(self.max_speed, math.sqrt(self.max_acceleration * distance))
        self.acceleration = limited((cruise - self.speed) / (2 * self.period), self.max_acceleration)
        if not self.arrived:
            ahead, left = self.best_position(ahead, left)
            self.steering = self.steering_towards(ahead, left)

    def best_position(self, goal_ahead: float, goal_left: float) -> tuple[float, float]:
        """In body axes. There is a candidate on each beam, ranked by its distance to the goal and its free beams."""
        ranges, beams = self.range, len(self.range)
        reach = min(self.detection_distance, self.max_range, magnitude(goal_ahead - self.mount_offset, goal_left))
        blocked_before, nearest = [0], reach
        for beam in range(beams):
            blocked_before.append(blocked_before[-1] + int(ranges[beam] < reach))
            nearest = min(nearest, ranges[beam])
        best, lowest = (goal_ahead, goal_left), math.inf
        if nearest >= reach:
            return best

        # A candidate's beams are those that pass within a body width of it, at the nearest obstacle's distance.
        side = int(math.atan2(self.width, max(nearest - self.wheelbase, 0.0)) * (beams - 1) / self.aperture)
        for beam in range(beams):
            first, end = max(beam - side, 0), min(beam + side + 1, beams)
            blocked = (blocked_before[end] - blocked_before[first]) / (end - first)
            angle = beam_angle(beam, beams, self.aperture)
            ahead, left = self.mount_offset + reach * math.cos(angle), reach * math.sin(angle)
            rank = magnitude(goal_ahead - ahead, goal_left - left) + self.free_weight * reach * blocked
            if rank < lowest:
                best, lowest = (ahead, left), rank
        return best

    def steering_towards(self, ahead: float, left: float) -> float:
        """Decentralised-point control: the point's velocity (v, e * yaw rate) is aimed at the target."""
        steering = math.atan2(self.wheelbase * left / self.point_offset, ahead - self.point_offset)
        return limited(steering, self.max_steering)
