"""Follows the path, and accepts a command only if the vehicle can still stop after it on ground seen to be free."""

import math

from fmusmith.math import wrap_angle
from fmusmith_models.quad.geometry import Floats, Pose, along_arc, into_frame, limited
from fmusmith_models.quad.navigation.grid import Grid, clearance, sweep
from fmusmith_models.quad.navigation.limits import BRAKE_RESERVE, SPEED_GAIN, Limits, gentle_stop, is_standing
from fmusmith_models.quad.navigation.path import ALONG, CURVATURE, DIRECTION, HEADING, SPEED, X, Y, blend, leg_end

# The share of the margin at which the brakes overrule the plan.
LAST_MARGIN = 0.5
# How far the wheels may be from where they should be before the vehicle waits for them.
STEERING_SLACK = 0.15


def _offset(path: Floats, row: int, pose: Pose) -> tuple[float, float]:
    """How far the pose is past a row, and to the left of it."""
    heading = path[row, HEADING]
    ahead, left = into_frame(pose[0] - path[row, X], pose[1] - path[row, Y], math.cos(heading), math.sin(heading))
    return ahead * path[row, DIRECTION], left


def locate(path: Floats, row: int, pose: Pose) -> int:
    """The row of this leg that the vehicle has come to."""
    while path[row, DIRECTION] != 0 and path[row + 1, DIRECTION] == path[row, DIRECTION]:
        if _offset(path, row + 1, pose)[0] < 0:
            break
        row += 1
    return row


def left_of_leg(path: Floats, row: int, pose: Pose, within: float) -> float:
    return float(path[leg_end(path, row, within), ALONG] - path[row, ALONG] - _offset(path, row, pose)[0])


def _mean_curvature(path: Floats, row: int, middle: float, window: float) -> float:
    """Over a stretch of this leg, so that the wheels start to turn before an arc begins."""
    first = row
    while first > 0 and path[first - 1, DIRECTION] == path[row, DIRECTION] and path[first, ALONG] > middle - window / 2:
        first -= 1
    turn, length = 0.0, 0.0
    while path[first, DIRECTION] == path[row, DIRECTION] and path[first, ALONG] < middle + window / 2:
        overlap = min(path[first + 1, ALONG], middle + window / 2) - max(path[first, ALONG], middle - window / 2)
        if overlap > 0:
            turn, length = turn + overlap * path[first, CURVATURE], length + overlap
        first += 1
    return turn / length if length > 0 else float(path[row, CURVATURE])


def wanted_steering(path: Floats, row: int, limits: Limits, pose: Pose, speed: float, steering: float) -> float:
    """The path's curvature, with feedback that removes an offset over a distance that grows with the speed."""
    direction, curvature = path[row, DIRECTION], path[row, CURVATURE]
    if direction == 0:
        return steering
    past, left = _offset(path, row, pose)
    offset = left - curvature * past * past / 2
    heading_error = wrap_angle(pose[2] - path[row, HEADING] - curvature * past * direction)
    settling = max(0.6 * limits.length, 0.5 * abs(speed), 4 * abs(speed) * limits.period)
    curvature = _mean_curvature(path, row, path[row, ALONG] + past + abs(speed) * limits.period / 2, blend(limits))
    curvature -= offset / settling**2 + 1.8 * direction * heading_error / settling
    return limited(math.atan(limits.wheelbase * curvature), limits.steering)


def _turned(limits: Limits, steering: float, wanted: float) -> float:
    return steering + limited(wanted - steering, limits.steering_rate * limits.period)


def _wanted_speed(path: Floats, row: int, limits: Limits, pose: Pose, speed: float) -> float:
    braking, lag = (1 - BRAKE_RESERVE) * limits.acceleration, limits.period / SPEED_GAIN
    horizon = gentle_stop(limits, limits.speed) + 4 * lag * limits.speed + limits.length
    remaining = max(left_of_leg(path, row, pose, horizon), 0.0)
    wanted = min(math.sqrt(2 * braking * max(remaining - abs(speed) * lag, 0.0)), remaining / (3 * lag))
    here = path[row, ALONG] + _offset(path, row, pose)[0] + abs(speed) * lag
    for ahead in range(row, leg_end(path, row, horizon)):
        wanted = min(wanted, math.sqrt(path[ahead, SPEED] ** 2 + 2 * braking * max(path[ahead, ALONG] - here, 0.0)))
    return float(wanted * path[row, DIRECTION])


def _towards(limits: Limits, speed: float, wanted: float) -> float:
    return limited(SPEED_GAIN * (wanted - speed) / limits.period, limits.acceleration)


def _can_stop(
    path: Floats, row: int, grid: Grid, limits: Limits, pose: Pose, speed: float, steering: float, acceleration: float
) -> bool:
    """Rehearses one period of the command, then full braking along the path."""
    gap = clearance(grid, limits, pose)
    needed = min(LAST_MARGIN * limits.margin, 0.9 * gap)
    while True:
        distance = (speed + acceleration * limits.period / 2) * limits.period
        curvature = math.tan(steering) / limits.wheelbase
        reached, gap, _ = sweep(grid, limits, pose, gap, curvature, distance, needed, True)
        if reached < abs(distance):
            return False
        pose, speed = along_arc(pose, curvature, distance), speed + acceleration * limits.period
        if is_standing(limits, 4 * speed):
            return True
        row = locate(path, row, pose)
        steering = _turned(limits, steering, wanted_steering(path, row, limits, pose, speed, steering))
        acceleration = _towards(limits, speed, 0.0)


def command(
    path: Floats, row: int, grid: Grid, limits: Limits, pose: Pose, speed: float, steering: float
) -> tuple[float, float, bool]:
    """The steering, the acceleration, and whether what is ahead holds the vehicle back."""
    wanted = wanted_steering(path, row, limits, pose, speed, steering)
    steering = _turned(limits, steering, wanted)
    readiness = max(1 - abs(wanted - steering) / STEERING_SLACK, 0.0)
    if is_standing(limits, speed) and readiness < 1:
        readiness = 0.0
    braking = _towards(limits, speed, 0.0)
    eager = _towards(limits, speed, readiness * _wanted_speed(path, row, limits, pose, speed))
    if eager == braking:
        return steering, braking, False
    for share in (1.0, 0.75, 0.5, 0.25):
        acceleration = braking + share * (eager - braking)
        if _can_stop(path, row, grid, limits, pose, speed, steering, acceleration):
            return steering, acceleration, False
    return steering, braking, True
