"""The planned path, as a table of points. A row describes the arc to the next one; the last has no direction.

A leg is a run of rows with one direction, at whose end the vehicle stops.
"""

import math

from fmusmith_models.quad.geometry import Floats, Pose, along_arc, pose_in
from fmusmith_models.quad.navigation import search
from fmusmith_models.quad.navigation.grid import Grid, clearance
from fmusmith_models.quad.navigation.limits import Limits, comfort

MOST_ROWS = 4096
ROWS_PER_LENGTH = 8
X, Y, HEADING, CURVATURE, DIRECTION, ALONG, GAP, SPEED = range(8)
COLUMNS = 8


def blend(limits: Limits) -> float:
    """The distance over which the wheels turn from one arc's angle to the next one's."""
    return limits.length / 2


def begin(path: Floats, pose: Pose) -> int:
    """Like the other functions that change the path, gives its last row."""
    path[0, X], path[0, Y], path[0, HEADING] = pose
    path[0, CURVATURE] = path[0, DIRECTION] = path[0, ALONG] = path[0, GAP] = 0.0
    return 0


def add_arc(path: Floats, last: int, limits: Limits, curvature: float, distance: float) -> int:
    pieces = int(abs(distance) * ROWS_PER_LENGTH / limits.length + 0.999)
    for _ in range(min(pieces, len(path) - 1 - last)):
        path[last, CURVATURE], path[last, DIRECTION] = curvature, math.copysign(1.0, distance)
        end = along_arc(pose_in(path, last), curvature, distance / pieces)
        last += 1
        path[last, X], path[last, Y], path[last, HEADING] = end
        path[last, CURVATURE], path[last, DIRECTION], path[last, GAP] = curvature, 0.0, 0.0
        path[last, ALONG] = path[last - 1, ALONG] + abs(distance) / pieces
    return last


def add_branch(path: Floats, last: int, limits: Limits, nodes: Floats, leaf: int) -> int:
    branch = [leaf]
    while branch[-1] > 1:
        branch.append(int(nodes[branch[-1], search.PARENT]))
    for index in range(len(branch) - 2, -1, -1):
        last = add_arc(
            path, last, limits, nodes[branch[index], search.CURVATURE], nodes[branch[index], search.DISTANCE]
        )
    return last


def keep(path: Floats, first: int, last: int) -> int:
    """Drops the rows before `first` and after `last`."""
    for row in range(first, last + 1):
        for column in range(COLUMNS):
            path[row - first, column] = path[row, column]
    path[last - first, DIRECTION] = 0.0
    return last - first


def leg_end(path: Floats, row: int, within: float) -> int:
    """The row at which this leg ends, or the first that lies further on than `within`."""
    end = row
    while path[end, DIRECTION] == path[row, DIRECTION] != 0 and path[end, ALONG] - path[row, ALONG] <= within:
        end += 1
    return end


def set_speeds(path: Floats, last: int, grid: Grid, limits: Limits) -> None:
    """Notes each row's clearance, and the speed that this, the bend and the steering rate allow."""
    for row in range(last + 1):
        path[row, GAP] = clearance(grid, limits, pose_in(path, row))
        speed = limits.reverse_speed if path[row, DIRECTION] < 0 else limits.speed
        speed = min(speed, limits.speed * max(path[row, GAP] / comfort(limits), 0.1))
        path[row, SPEED] = min(speed, math.sqrt(limits.lateral_acceleration / max(abs(path[row, CURVATURE]), 1e-9)))
    for row in range(1, last):
        turn = limits.wheelbase * abs(path[row, CURVATURE] - path[row - 1, CURVATURE])
        if turn > 0 and path[row, DIRECTION] == path[row - 1, DIRECTION]:
            for near in range(max(row - ROWS_PER_LENGTH // 4, 0), min(row + ROWS_PER_LENGTH // 4, last)):
                path[near, SPEED] = min(path[near, SPEED], 0.8 * limits.steering_rate * blend(limits) / turn)


def first_trouble(path: Floats, row: int, last: int, grid: Grid, limits: Limits) -> tuple[int, bool]:
    """The first row that new hits have blocked, or the one after the last, and whether they have crowded any."""
    is_crowded = False
    for ahead in range(row + 1, last + 1):
        gap = clearance(grid, limits, pose_in(path, ahead))
        if gap < 0.7 * min(limits.margin, path[ahead, GAP]):
            return ahead, True
        is_crowded = is_crowded or gap < 0.6 * path[ahead, GAP]
    return last + 1, is_crowded


def outline(path: Floats, row: int, last: int, corner: Floats, points: Floats) -> None:
    """Fills `points` with the rest of the path in world axes, closer together near the vehicle."""
    for point in range(len(points)):
        source = row + int((last - row) * (point / (len(points) - 1)) ** 1.5 + 0.5)
        points[point, 0], points[point, 1] = path[source, X] + corner[0], path[source, Y] + corner[1]
