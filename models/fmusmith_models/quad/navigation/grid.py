"""The occupancy grid. A cell keeps the laser hit nearest to it, so clearances are far finer than the cells."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmusmith_models.quad.geometry import Floats, Pose, along_arc, into_frame, magnitude
from fmusmith_models.quad.navigation.limits import Limits, comfort, crowding

SUBCELLS = 5
PROBES_ALONG, PROBES_ACROSS = 5, 3
# Points on the body's outline, in lengths and widths from its centre.
OUTLINE = np.array(
    [
        (along / PROBES_ALONG - 0.5, across / PROBES_ACROSS - 0.5)
        for along in range(PROBES_ALONG + 1)
        for across in range(PROBES_ACROSS + 1)
        if along in (0, PROBES_ALONG) or across in (0, PROBES_ACROSS)
    ]
)

# Its x, y, and the cosine and sine of its heading.
Laser = tuple[float, float, float, float]


class Grid(NamedTuple):
    cell: float
    per_metre: float
    nearest: Floats  # (0, 0), a corner of the grid, until a hit comes near.
    struck: NDArray[np.int64]  # A bit for each subcell that holds a hit.
    seen: NDArray[np.bool_]


class Scan(NamedTuple):
    ranges: Floats
    directions: Floats
    max_range: float
    mount_offset: float


def is_inside(grid: Grid, x: float, y: float, inset: float) -> bool:
    return inset <= min(x, y) and max(x, y) < len(grid.seen) * grid.cell - inset


def _cell_of(grid: Grid, x: float, y: float) -> tuple[np.uint64, np.uint64]:
    """Unsigned, which spares compiled code the test for an index that counts from the end."""
    return np.uint64(int(x * grid.per_metre)), np.uint64(int(y * grid.per_metre))


def nearest_hit(grid: Grid, x: float, y: float) -> tuple[float, float]:
    column, row = _cell_of(grid, x, y)
    return grid.nearest[column, row, 0], grid.nearest[column, row, 1]


def room(grid: Grid, x: float, y: float) -> float:
    """The distance to the nearest hit."""
    hit_x, hit_y = nearest_hit(grid, x, y)
    return magnitude(hit_x - x, hit_y - y)


def laser_at(scan: Scan, pose: Pose) -> Laser:
    cosine, sine = math.cos(pose[2]), math.sin(pose[2])
    return pose[0] + scan.mount_offset * cosine, pose[1] + scan.mount_offset * sine, cosine, sine


def hit_of(scan: Scan, laser: Laser, beam: int) -> tuple[float, float]:
    """Outside the grid for a beam that met nothing, or whose reading is not valid."""
    if not 0 < scan.ranges[beam] < scan.max_range * (1 - 1e-6):
        return -1.0, -1.0
    east, north = into_frame(scan.directions[0, beam], scan.directions[1, beam], laser[2], -laser[3])
    return laser[0] + scan.ranges[beam] * east, laser[1] + scan.ranges[beam] * north


def add_hits(grid: Grid, limits: Limits, scan: Scan, pose: Pose) -> None:
    laser = laser_at(scan, pose)
    reach = int((magnitude(limits.length, limits.width) / 2 + comfort(limits)) / grid.cell) + 1
    for beam in range(len(scan.ranges)):
        x, y = hit_of(scan, laser, beam)
        if is_inside(grid, x, y, 0.0):
            column, row = int(x / grid.cell), int(y / grid.cell)
            bit = 1 << (int((x / grid.cell - column) * SUBCELLS) * SUBCELLS + int((y / grid.cell - row) * SUBCELLS))
            if not grid.struck[column, row] & bit:
                # Far from a cell, its first hit stands well enough for the others.
                _spread(grid, x, y, reach // 2 if grid.struck[column, row] else reach)
                grid.struck[column, row] |= bit


def _spread(grid: Grid, x: float, y: float, reach: int) -> None:
    """Offers a new hit to the cells within reach."""
    nearest, middle_column, middle_row = grid.nearest, int(x / grid.cell), int(y / grid.cell)
    for column in range(max(middle_column - reach, 0), min(middle_column + reach + 1, len(nearest))):
        centre_x, rows = (column + 0.5) * grid.cell, int(math.sqrt(reach**2 - (column - middle_column) ** 2)) + 1
        for row in range(max(middle_row - rows, 0), min(middle_row + rows + 1, len(nearest))):
            centre_y = (row + 0.5) * grid.cell
            known = (nearest[column, row, 0] - centre_x) ** 2 + (nearest[column, row, 1] - centre_y) ** 2
            if (x - centre_x) ** 2 + (y - centre_y) ** 2 < known:
                nearest[column, row, 0], nearest[column, row, 1] = x, y


def add_sight(grid: Grid, scan: Scan, pose: Pose, sight: float, first: int, skip: int) -> None:
    """Marks the cells that every `skip`-th beam crosses, up to the distance `sight`."""
    x, y, cosine, sine = laser_at(scan, pose)
    seen, stride = grid.seen, 0.8 * grid.cell
    side = len(seen) * grid.cell
    sight = min(sight, scan.max_range, min(x, y, side - x, side - y) - grid.cell)
    for beam in range(first % skip, len(scan.ranges), skip):
        if scan.ranges[beam] > 0:
            east, north = into_frame(scan.directions[0, beam], scan.directions[1, beam], cosine, -sine)
            along_x, along_y = x, y
            for _ in range(math.ceil(min(scan.ranges[beam], sight) / stride)):
                seen[_cell_of(grid, along_x, along_y)] = True
                along_x, along_y = along_x + stride * east, along_y + stride * north


def add_standing_place(grid: Grid, limits: Limits, pose: Pose, behind: float) -> None:
    """The ground under the vehicle is free, though the laser may not see it, and so is a stated strip behind it."""
    cosine, sine = math.cos(pose[2]), math.sin(pose[2])
    length, width = limits.length + 2 * limits.margin + behind, limits.width + 2 * limits.margin
    front = (limits.wheelbase + limits.length) / 2 + limits.margin
    along_count, across_count = int(3 * length / grid.cell) + 1, int(3 * width / grid.cell) + 1
    for along in range(along_count + 1):
        for across in range(across_count + 1):
            x, y = into_frame(
                front - length * along / along_count, width * (across / across_count - 0.5), cosine, -sine
            )
            if is_inside(grid, pose[0] + x, pose[1] + y, 0.0):
                grid.seen[_cell_of(grid, pose[0] + x, pose[1] + y)] = True


def clearance(grid: Grid, limits: Limits, pose: Pose) -> float:
    """From the footprint to the nearest hit, up to the comfortable distance; zero at the edge of the grid."""
    cosine, sine = math.cos(pose[2]), math.sin(pose[2])
    x, y = pose[0] + limits.wheelbase / 2 * cosine, pose[1] + limits.wheelbase / 2 * sine
    radius = magnitude(limits.length, limits.width) / 2
    if not is_inside(grid, x, y, radius + 2 * grid.cell):
        return 0.0
    central = room(grid, x, y)
    if central > radius + comfort(limits):
        return comfort(limits)
    if central < min(limits.length, limits.width) / 2:
        return 0.0
    least = comfort(limits) ** 2
    for probe in range(len(OUTLINE)):
        east, north = into_frame(OUTLINE[probe, 0] * limits.length, OUTLINE[probe, 1] * limits.width, cosine, -sine)
        hit_x, hit_y = nearest_hit(grid, x + east, y + north)
        least = min(least, _squared_gap(limits, hit_x - x, hit_y - y, cosine, sine))
    # The hits that cells keep lie up to a cell apart, and a corner of the body could poke between two of them.
    if 0 < least < (limits.margin + 0.7 * grid.cell) ** 2:
        return _gap_to_subcells(grid, limits, x, y, cosine, sine, math.sqrt(least))
    return math.sqrt(least)


def _squared_gap(limits: Limits, east: float, north: float, cosine: float, sine: float) -> float:
    """From the body to a point, which is measured from the body's centre."""
    along, across = into_frame(east, north, cosine, sine)
    return max(abs(along) - limits.length / 2, 0.0) ** 2 + max(abs(across) - limits.width / 2, 0.0) ** 2


def _gap_to_subcells(grid: Grid, limits: Limits, x: float, y: float, cosine: float, sine: float, most: float) -> float:
    struck, cell, least = grid.struck, grid.cell, most * most
    reach_x = (limits.length * abs(cosine) + limits.width * abs(sine)) / 2 + most
    reach_y = (limits.length * abs(sine) + limits.width * abs(cosine)) / 2 + most
    for column in range(max(int((x - reach_x) / cell), 0), min(int((x + reach_x) / cell) + 1, len(struck))):
        for row in range(max(int((y - reach_y) / cell), 0), min(int((y + reach_y) / cell) + 1, len(struck))):
            bits, east, north = struck[column, row], column * cell - x, row * cell - y
            if (
                bits
                and _squared_gap(limits, east + cell / 2, north + cell / 2, cosine, sine) < (most + 0.6 * cell) ** 2
            ):
                for bit in range(SUBCELLS * SUBCELLS):
                    if bits >> bit & 1:
                        right, up = (bit // SUBCELLS + 0.5) / SUBCELLS, (bit % SUBCELLS + 0.5) / SUBCELLS
                        least = min(least, _squared_gap(limits, east + right * cell, north + up * cell, cosine, sine))
    return math.sqrt(least)


def is_seen(grid: Grid, limits: Limits, pose: Pose, direction: float) -> bool:
    """For a pose that has some clearance. A cell counts as seen when part of it is, so the leading end adds one."""
    cosine, sine = math.cos(pose[2]), math.sin(pose[2])
    for probe in range(len(OUTLINE)):
        along = limits.wheelbase / 2 + OUTLINE[probe, 0] * limits.length
        if direction < 0 and OUTLINE[probe, 0] == -0.5:
            along -= grid.cell
        east, north = into_frame(along, OUTLINE[probe, 1] * limits.width, cosine, -sine)
        x, y = pose[0] + east, pose[1] + north
        if not grid.seen[_cell_of(grid, x, y)] and room(grid, x, y) > grid.cell / 2:
            return False
    return True


def sweep(
    grid: Grid, limits: Limits, pose: Pose, gap: float, curvature: float, distance: float, needed: float, must_see: bool
) -> tuple[float, float, float]:
    """Drives an arc from a pose whose clearance is `gap`, for as long as the clearance stays above `needed`.

    Gives the distance reached, the clearance there, and the cost of the crowding on the way.
    """
    corner_speed = 1 + abs(curvature) * magnitude(limits.wheelbase + limits.length, limits.width) / 2
    direction, reached, cost = math.copysign(1.0, distance), 0.0, 0.0
    while reached < abs(distance):
        stride = max(gap - needed, limits.margin, limits.length / 100) / corner_speed
        further = min(reached + (min(stride, grid.cell / 2) if must_see else stride), abs(distance))
        there = along_arc(pose, curvature, direction * further)
        gap_there = clearance(grid, limits, there)
        if gap_there <= needed or (must_see and not is_seen(grid, limits, there, direction)):
            break
        cost += (further - reached) * crowding(limits, gap_there)
        reached, gap = further, gap_there
    return reached, gap, cost
