"""A scanning laser. Each obstacle visits only the beams that it can cover, in the laser's own axes."""

import math

from fmusmith import Algorithm, Input, Output, Parameter, Seed, State, every
from fmusmith.math import normal
from fmusmith_models.quad.geometry import Box, Floats, into_frame, magnitude, tabulate_beams
from fmusmith_models.quad.shared import Mapped, Scanner

BEARING_ERROR = 0.002
TINY = 1e-300


class Laser(Algorithm, Scanner, Mapped):
    """A plane scanning laser on a vehicle, in a bordered field of circles and boxes."""

    period = Parameter(0.05, "s", min=1e-6)
    noise = Parameter(0.0, "m", "Standard deviation of the range of a hit", min=0)
    seed = Seed()

    pose = Input(0.0, "", "Rear axle's midpoint x, y [m] and heading [rad]", size=3)
    range = Output("m", "From right to left; all zero inside an obstacle", size=Scanner.beams)

    directions = State(0.0, size=(2, Scanner.beams), hidden=True)
    scans = State(0, hidden=True)

    def initialize(self) -> None:
        self.require(self.beams > 0, "the laser has no beam; build it with beams of at least 1")
        tabulate_beams(self.directions, self.aperture)
        self.measure()

    @every(period)
    def sample(self) -> None:
        self.measure()
        self.scans += 1

    def measure(self) -> None:
        self.require(math.isfinite(self.pose[0] + self.pose[1] + self.pose[2]), "the laser's pose is not a number")
        ranges, directions, farthest, aperture = self.range, self.directions, self.max_range, self.aperture
        circles, boxes, heading = self.circles, self.boxes, self.pose[2]
        cosine, sine = math.cos(heading), math.sin(heading)
        x, y = self.pose[0] + self.mount_offset * cosine, self.pose[1] + self.mount_offset * sine

        width, height = self.border[0], self.border[1]
        if 0 < x < width and 0 < y < height:
            _cast_on_walls(ranges, directions, x, y, cosine, sine, width, height, farthest)
        else:
            ranges.fill(farthest)
            if width > 0 and height > 0:
                ahead, left = into_frame(width / 2 - x, height / 2 - y, cosine, sine)
                _cast_on_box(ranges, directions, aperture, (ahead, left, width, height, -heading), farthest)
        for index in range(len(circles)):
            if circles[index, 2] > 0:
                ahead, left = into_frame(circles[index, 0] - x, circles[index, 1] - y, cosine, sine)
                _cast_on_circle(ranges, directions, aperture, ahead, left, circles[index, 2], farthest)
        for index in range(len(boxes)):
            if boxes[index, 2] > 0 and boxes[index, 3] > 0:
                ahead, left = into_frame(boxes[index, 0] - x, boxes[index, 1] - y, cosine, sine)
                box = (ahead, left, boxes[index, 2], boxes[index, 3], boxes[index, 4] - heading)
                _cast_on_box(ranges, directions, aperture, box, farthest)

        if self.noise > 0:
            for beam in range(len(ranges)):
                if 0 < ranges[beam] < farthest:
                    error = self.noise * normal(float(self.seed), float(self.scans * len(ranges) + beam))
                    ranges[beam] = min(max(ranges[beam] + error, 0.0), farthest)


def _rough_bearing(x: float, y: float) -> float:
    """atan2 within BEARING_ERROR. It only chooses the beams to try, and atan2 would take most of a scan's time."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y))
    angle = ratio * (math.pi / 4 + (1 - ratio) * (0.2447 + 0.0663 * ratio))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)


def _covered(beams: int, aperture: float, x: float, y: float, radius: float) -> tuple[int, int]:
    """The first beam that can meet a disc, and the one after the last."""
    tangent_squared = x * x + y * y - radius * radius
    if tangent_squared <= 0 or beams == 1:
        return 0, beams
    # The tangent of the half angle is a bound on it.
    bearing, spread = _rough_bearing(x, y), radius / math.sqrt(tangent_squared) + BEARING_ERROR
    if abs(bearing) + spread >= 2 * math.pi - aperture / 2:
        return 0, beams  # It may cover both ends of the fan.
    per_radian = (beams - 1) / aperture
    middle = (bearing + aperture / 2) * per_radian
    return max(int(middle - spread * per_radian), 0), min(int(middle + spread * per_radian + 1), beams)


def _cast_on_circle(
    ranges: Floats, directions: Floats, aperture: float, x: float, y: float, radius: float, farthest: float
) -> None:
    if x * x + y * y <= radius * radius:
        ranges.fill(0.0)
    elif x * x + y * y < (farthest + radius) ** 2:
        first, end = _covered(len(ranges), aperture, x, y, radius)
        for beam in range(first, end):
            along, across = into_frame(x, y, directions[0, beam], directions[1, beam])
            if along > 0 and abs(across) <= radius and along - radius < ranges[beam]:
                ranges[beam] = min(ranges[beam], along - math.sqrt(radius * radius - across * across))


def _between(position: float, half_size: float, direction: float) -> tuple[float, float]:
    """Where a ray enters and leaves the strip of this half size about zero."""
    if abs(direction) < TINY:
        return (-math.inf, math.inf) if abs(position) <= half_size else (math.inf, -math.inf)
    middle, half = -position / direction, half_size / abs(direction)
    return middle - half, middle + half


def _cast_on_box(ranges: Floats, directions: Floats, aperture: float, box: Box, farthest: float) -> None:
    x, y, length, width, angle = box
    radius = magnitude(length, width) / 2
    if x * x + y * y >= (farthest + radius) ** 2:
        return
    first, end = _covered(len(ranges), aperture, x, y, radius)
    # In a crowded field, most of its beams have met something nearer already.
    nearest = magnitude(x, y) - radius
    while first < end and ranges[first] < nearest:
        first += 1
    if first >= end:
        return
    cosine, sine = math.cos(angle), math.sin(angle)
    laser_along, laser_across = into_frame(-x, -y, cosine, sine)
    for beam in range(first, end):
        if ranges[beam] < nearest:
            continue
        along, across = into_frame(directions[0, beam], directions[1, beam], cosine, sine)
        enters_along, leaves_along = _between(laser_along, length / 2, along)
        enters_across, leaves_across = _between(laser_across, width / 2, across)
        enters = max(enters_along, enters_across, 0.0)
        if enters <= min(leaves_along, leaves_across):
            ranges[beam] = min(ranges[beam], enters)


def _cast_on_walls(
    ranges: Floats,
    directions: Floats,
    x: float,
    y: float,
    cosine: float,
    sine: float,
    width: float,
    height: float,
    farthest: float,
) -> None:
    """From inside the field. Comparing the inverses of the distances leaves one division for each beam."""
    to_east, to_west, to_north, to_south = 1 / (width - x), -1 / x, 1 / (height - y), -1 / y
    for beam in range(len(ranges)):
        east, north = into_frame(directions[0, beam], directions[1, beam], cosine, -sine)
        nearness = max(max(east * to_east, east * to_west), max(north * to_north, north * to_south))
        ranges[beam] = min(1 / nearness, farthest)
