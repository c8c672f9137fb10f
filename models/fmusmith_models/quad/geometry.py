"""Plane geometry on plain numbers. A box is (centre x, centre y, length, width, angle)."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Pose = tuple[float, float, float]
Box = tuple[float, float, float, float, float]
# x, y and radius.
Circle = tuple[float, float, float]


def magnitude(x: float, y: float) -> float:
    """Several times faster than hypot, which guards against an overflow that metres never reach."""
    return math.sqrt(x * x + y * y)


def limited(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


def into_frame(x: float, y: float, cosine: float, sine: float) -> tuple[float, float]:
    """A vector's components in axes that are turned by the angle with this cosine and sine."""
    return x * cosine + y * sine, y * cosine - x * sine


def along_arc(pose: Pose, curvature: float, distance: float) -> Pose:
    """The pose after driving a signed distance at a constant curvature."""
    half_turn = curvature * distance / 2
    square = half_turn * half_turn
    chord = distance * (math.sin(half_turn) / half_turn if square > 0.003 else 1 - square / 6 * (1 - square / 20))
    bearing = pose[2] + half_turn
    return pose[0] + chord * math.cos(bearing), pose[1] + chord * math.sin(bearing), bearing + half_turn


def beam_angle(beam: int, beams: int, aperture: float) -> float:
    return aperture * (beam / (beams - 1) - 0.5) if beams > 1 else 0.0


def tabulate_beams(directions: Floats, aperture: float) -> None:
    """Row 0 takes each beam's cosine and row 1 its sine."""
    beams = directions.shape[1]
    for beam in range(beams):
        angle = beam_angle(beam, beams, aperture)
        directions[0, beam], directions[1, beam] = math.cos(angle), math.sin(angle)


def footprint(pose: Pose, wheelbase: float, length: float, width: float) -> Box:
    x, y, heading = pose
    return x + wheelbase / 2 * math.cos(heading), y + wheelbase / 2 * math.sin(heading), length, width, heading


def pose_in(table: Floats, row: int) -> Pose:
    """From the first three columns."""
    return table[row, 0], table[row, 1], table[row, 2]


def box_at(boxes: Floats, index: int) -> Box:
    return boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3], boxes[index, 4]


def point_to_box(x: float, y: float, box: Box) -> float:
    """Zero inside the box."""
    along, across = into_frame(x - box[0], y - box[1], math.cos(box[4]), math.sin(box[4]))
    return magnitude(max(abs(along) - box[2] / 2, 0.0), max(abs(across) - box[3] / 2, 0.0))


def half_extents(box: Box, angle: float) -> tuple[float, float]:
    """How far the box reaches from its centre along the two axes turned by the angle."""
    cosine, sine = abs(math.cos(box[4] - angle)), abs(math.sin(box[4] - angle))
    return (box[2] * cosine + box[3] * sine) / 2, (box[2] * sine + box[3] * cosine) / 2


def _separates(box: Box, other: Box) -> bool:
    """Whether one of the box's sides has all of the other beyond it."""
    along, across = into_frame(other[0] - box[0], other[1] - box[1], math.cos(box[4]), math.sin(box[4]))
    reach_along, reach_across = half_extents(other, box[4])
    return abs(along) > box[2] / 2 + reach_along or abs(across) > box[3] / 2 + reach_across


def _corners_to_box(box: Box, other: Box) -> float:
    least = math.inf
    for along in (-0.5, 0.5):
        for across in (-0.5, 0.5):
            x, y = into_frame(along * box[2], across * box[3], math.cos(box[4]), -math.sin(box[4]))
            least = min(least, point_to_box(box[0] + x, box[1] + y, other))
    return least


def box_to_box(first: Box, second: Box) -> float:
    """Zero when they overlap; otherwise the nearest points include a corner."""
    if not (_separates(first, second) or _separates(second, first)):
        return 0.0
    return min(_corners_to_box(first, second), _corners_to_box(second, first))


def box_to_map(body: Box, border: Floats, circles: Floats, boxes: Floats, farthest: float) -> float:
    """The distance to the nearest obstacle or wall, up to `farthest`; zero in contact and outside the field."""
    least = farthest
    if border[0] > 0 and border[1] > 0:
        reach_x, reach_y = half_extents(body, 0.0)
        least = min(least, min(body[0], border[0] - body[0]) - reach_x, min(body[1], border[1] - body[1]) - reach_y)
    radius = magnitude(body[2], body[3]) / 2
    for index in range(len(circles)):
        x, y, size = circles[index, 0], circles[index, 1], circles[index, 2]
        if size > 0 and magnitude(x - body[0], y - body[1]) - radius - size < least:
            least = min(least, point_to_box(x, y, body) - size)
    for index in range(len(boxes)):
        box = box_at(boxes, index)
        size = magnitude(box[2], box[3]) / 2
        if min(box[2], box[3]) > 0 and magnitude(box[0] - body[0], box[1] - body[1]) - radius - size < least:
            least = min(least, box_to_box(body, box))
    return max(least, 0.0)
