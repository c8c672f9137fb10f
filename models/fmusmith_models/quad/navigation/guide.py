"""The cost to the goal for a disc as wide as the vehicle, by fast marching on blocks of two by two cells.

It steers the search round what a straight line would run into, and it proves that a goal is walled off. Unseen ground
counts as free.
"""

import math

from fmusmith_models.quad.geometry import Floats, Pose, magnitude
from fmusmith_models.quad.navigation import heap
from fmusmith_models.quad.navigation.grid import Grid, room
from fmusmith_models.quad.navigation.limits import Limits, crowding

BLOCKS_PER_SECOND = 600_000
NEIGHBOURS = ((1, 0), (-1, 0), (0, 1), (0, -1))
SQUEEZE_COST = 40.0
DOUBT_COST = 30.0


def _slowness(grid: Grid, limits: Limits, column: int, row: int) -> float:
    """The cost of a metre through the roomiest cell of a block."""
    if grid.nearest[2 * column, 2 * row, 0] == 0:  # No hit has come near.
        return 1.0
    widest = 0.0
    for cell in range(4):
        x, y = (2 * column + 0.5 + (cell & 1)) * grid.cell, (2 * row + 0.5 + (cell >> 1)) * grid.cell
        widest = max(widest, room(grid, x, y))
    gap = widest - min(limits.width, limits.length) / 2
    if gap < limits.margin - 0.6 * grid.cell:
        return math.inf
    return 1 + crowding(limits, gap) + (SQUEEZE_COST if gap < limits.margin else 0.0)


def restart(guide: Floats, queue: Floats, grid: Grid, limits: Limits, goal: tuple[float, float, float]) -> None:
    """`goal` is x, y and the radius."""
    guide.fill(math.inf)
    heap.clear(queue)
    block, size = 2 * grid.cell, len(guide)
    radius = max(goal[2], block)
    for column in range(max(int((goal[0] - radius) / block), 1), min(int((goal[0] + radius) / block) + 1, size - 1)):
        for row in range(max(int((goal[1] - radius) / block), 1), min(int((goal[1] + radius) / block) + 1, size - 1)):
            distance = magnitude((column + 0.5) * block - goal[0], (row + 0.5) * block - goal[1])
            if distance <= radius and _slowness(grid, limits, column, row) < math.inf:
                guide[column, row] = distance
                heap.push(queue, distance, column << 16 | row)


def march(guide: Floats, doubts: Floats, queue: Floats, grid: Grid, limits: Limits, start: Pose, most: float) -> bool:
    """One sample's share of the work; true when it has covered all routes from `start` that cost less than `most`."""
    size = len(guide)
    for _ in range(math.ceil(BLOCKS_PER_SECOND * limits.period)):
        if heap.is_empty(queue):
            return True
        cost, item = heap.pop(queue)
        from_column, from_row = item >> 16, item & 0xFFFF
        to_start = magnitude((2 * from_column + 1) * grid.cell - start[0], (2 * from_row + 1) * grid.cell - start[1])
        if cost > guide[from_column, from_row] or cost + to_start > most:
            continue
        for right, up in NEIGHBOURS:
            column, row = from_column + right, from_row + up
            if not (0 < column < size - 1 and 0 < row < size - 1 and guide[column, row] > cost):
                continue
            step = 2 * grid.cell * (_slowness(grid, limits, column, row) + doubts[column, row])
            if step == math.inf:
                continue
            beside = min(guide[column + up, row + right], guide[column - up, row - right])
            new = cost + step
            if cost - step < beside <= cost:
                new = (cost + beside + math.sqrt(2 * step * step - (cost - beside) ** 2)) / 2
            if new < guide[column, row]:
                guide[column, row] = new
                heap.push(queue, new, column << 16 | row)
    return False


def cost_to_goal(guide: Floats, grid: Grid, x: float, y: float) -> float:
    """Interpolated between those of the four blocks around that can be reached."""
    across, up = x / (2 * grid.cell) - 0.5, y / (2 * grid.cell) - 0.5
    column, row = min(max(int(across), 0), len(guide) - 2), min(max(int(up), 0), len(guide) - 2)
    total, weights = 0.0, 0.0
    for corner in range(4):
        cost = guide[column + (corner & 1), row + (corner >> 1)]
        if cost < math.inf:
            weight = abs((column + 1 - (corner & 1) - across) * (row + 1 - (corner >> 1) - up)) + 1e-9
            total, weights = total + weight * cost, weights + weight
    return total / weights if weights > 0 else math.inf


def doubt(doubts: Floats, grid: Grid, limits: Limits, x: float, y: float) -> None:
    """Makes a place dear where the disc passes but the vehicle found no way, so that the guide tries another."""
    block = 2 * grid.cell
    reach, middle_column, middle_row = int(1.5 * limits.length / block) + 1, int(x / block), int(y / block)
    for column in range(max(middle_column - reach, 0), min(middle_column + reach + 1, len(doubts))):
        for row in range(max(middle_row - reach, 0), min(middle_row + reach + 1, len(doubts))):
            doubts[column, row] += DOUBT_COST
