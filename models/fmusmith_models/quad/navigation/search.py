"""Hybrid A*: a tree of arcs that the vehicle can drive, forwards and in reverse, with one node kept in each bin of
position, heading and direction (Dolgov, Thrun, Montemerlo and Diebel). It pauses after a fixed amount of work."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmusmith_models.quad.geometry import Floats, Pose, along_arc, into_frame, magnitude, pose_in
from fmusmith_models.quad.navigation import heap
from fmusmith_models.quad.navigation.grid import Grid, clearance, is_seen, sweep
from fmusmith_models.quad.navigation.guide import cost_to_goal
from fmusmith_models.quad.navigation.limits import LOCK_RESERVE, Limits, comfort

MOST_NODES = 120_000
BINS = 1 << 18
EXPANSIONS_PER_SECOND = 10_000

# The columns of a node. The arc that ends at it has CURVATURE and the signed DISTANCE.
X, Y, HEADING, CURVATURE, DISTANCE, COST, GAP, PARENT, BIN, CLOSED, REMAINING = range(11)
COLUMNS = 11
# What `grow` gives in place of the node at the goal.
PAUSED, EXHAUSTED, FULL = -1, -2, -3

# Shares of the lock. A change of direction tries only the first three.
TURNS = (0.0, 1.0, -1.0, 0.5, -0.5, 0.2, -0.2, 0.06, -0.06)
# The weight of the cost to come: more finds a path sooner, and less finds a better one.
GREED, QUICK_GREED = 1.8, 1.2
# For a metre in reverse: between obstacles, and where there is room to turn or the ground is unseen.
REVERSE_COST, IDLE_REVERSE_COST = 2.0, 4.0
# In body lengths: for a change of direction, and for turning the wheels from straight to the lock.
CUSP_COST, STEERING_COST = 2.0, 0.3


class Tree(NamedTuple):
    nodes: Floats
    bins: NDArray[np.int64]  # Open addressing; a node's row, or 0. The last entry counts the nodes.
    queue: Floats
    guide: Floats


class Query(NamedTuple):
    goal: tuple[float, float, float]  # x, y, radius
    is_quick: bool  # A first try, which can afford to look for a shorter path.
    is_fine: bool  # Shorter arcs and smaller bins, for tight places.
    is_wary: bool  # The first arc must lie on seen ground even forwards.


def _remaining(tree: Tree, grid: Grid, limits: Limits, query: Query, pose: Pose, direction: float) -> float:
    """The guide knows no heading; looking along the direction of travel adds a little for a wrong one."""
    cosine, sine = math.cos(pose[2]), math.sin(pose[2])
    x, y = pose[0] + limits.wheelbase / 2 * cosine, pose[1] + limits.wheelbase / 2 * sine
    guided = cost_to_goal(tree.guide, grid, x, y)
    if guided == math.inf:
        return guided
    look = min(limits.length, guided / 2)
    ahead = math.copysign(look, direction)
    guided += min(max(cost_to_goal(tree.guide, grid, x + ahead * cosine, y + ahead * sine) + look - guided, 0.0), look)
    return max(guided, magnitude(pose[0] - query.goal[0], pose[1] - query.goal[1]))


def plant(tree: Tree, grid: Grid, limits: Limits, query: Query, pose: Pose, curvature: float, direction: float) -> None:
    """Starts a tree; `direction` is zero for a vehicle at rest."""
    tree.bins.fill(0)
    heap.clear(tree.queue)
    _offer(tree, grid, limits, query, 0, pose, curvature, direction, 0.0, clearance(grid, limits, pose))


def _offer(
    tree: Tree,
    grid: Grid,
    limits: Limits,
    query: Query,
    parent: int,
    pose: Pose,
    curvature: float,
    distance: float,
    cost: float,
    gap: float,
) -> None:
    """Adds a node unless its bin holds a better one."""
    nodes, bins = tree.nodes, tree.bins
    size, headings = (limits.length / 12, 120) if query.is_fine else (limits.length / 4, 72)
    heading = int(math.floor(pose[2] / (2 * math.pi) * headings + 0.5)) % headings
    key = ((int(pose[0] / size) * 100_003 + int(pose[1] / size)) * 128 + heading) * 2 + int(distance < 0)
    slot = (key % 1_000_000_007 * 2_654_435_761 >> 12) % BINS
    while bins[slot] and nodes[bins[slot], BIN] != key:
        slot = (slot + 1) % BINS
    rival = bins[slot]
    if rival and nodes[rival, CLOSED]:
        return
    remaining = _remaining(tree, grid, limits, query, pose, distance)
    greed = QUICK_GREED if query.is_quick else GREED
    priority = cost + greed * remaining
    if remaining == math.inf or (rival and nodes[rival, COST] + greed * nodes[rival, REMAINING] <= priority):
        return
    nodes[rival, CLOSED] = 1.0
    node = bins[BINS] + 1
    bins[BINS] = bins[slot] = node
    row = (pose[0], pose[1], pose[2], curvature, distance, cost, gap, float(parent), float(key), 0.0, remaining)
    for column in range(COLUMNS):
        nodes[node, column] = row[column]
    heap.push(tree.queue, priority, node)


def _branch(
    tree: Tree, grid: Grid, limits: Limits, query: Query, node: int, curvature: float, distance: float, lock: float
) -> None:
    """Tries one arc from a node, and keeps the part of it that is free."""
    nodes, pose = tree.nodes, pose_in(tree.nodes, node)
    from_root = _apart(nodes, node, 1)
    # A vehicle that finds itself inside the margin may leave it.
    needed = min(limits.margin, 0.95 * nodes[1, GAP]) if from_root < limits.length else limits.margin
    # Far ground may come into view on the way there; the ground behind the vehicle will not.
    must_see = from_root < 2 * limits.length if distance < 0 else query.is_wary and node == 1
    reached, gap, cost = sweep(grid, limits, pose, nodes[node, GAP], curvature, distance, needed, must_see)
    if reached < min(abs(distance), limits.length / (25 if query.is_fine else 6)):
        return
    end = along_arc(pose, curvature, math.copysign(reached, distance))
    if distance > 0:
        cost += reached
    elif gap < comfort(limits) and (must_see or is_seen(grid, limits, end, -1.0)):
        cost += reached * REVERSE_COST
    else:
        cost += reached * IDLE_REVERSE_COST
    if distance * nodes[node, DISTANCE] < 0:
        cost += CUSP_COST * limits.length
    elif nodes[node, DISTANCE] != 0:
        change = abs(curvature - nodes[node, CURVATURE]) / lock
        cost += STEERING_COST * limits.length * change * (0.25 + 0.75 * change)
    cost += nodes[node, COST] + 0.1 * reached * (curvature / lock) ** 2
    _offer(tree, grid, limits, query, node, end, curvature, math.copysign(reached, distance), cost, gap)


def grow(tree: Tree, grid: Grid, limits: Limits, query: Query) -> int:
    """One sample's share of the search: the node that reaches the goal, or PAUSED, EXHAUSTED or FULL."""
    nodes = tree.nodes
    lock = (1 - LOCK_RESERVE) * math.tan(limits.steering) / limits.wheelbase
    stride = min(limits.length / (3 if query.is_fine else 2), 0.6 / lock)
    for _ in range(math.ceil(EXPANSIONS_PER_SECOND * limits.period)):
        node = 0
        while node == 0 or nodes[node, CLOSED]:
            if heap.is_empty(tree.queue):
                return EXHAUSTED
            node = heap.pop(tree.queue)[1]
        nodes[node, CLOSED] = 1.0
        x, y, heading = pose_in(nodes, node)
        ahead, left = into_frame(query.goal[0] - x, query.goal[1] - y, math.cos(heading), math.sin(heading))
        to_goal = magnitude(ahead, left)
        if to_goal <= query.goal[2] * (0.9 if query.is_fine else 0.6):
            return node
        if tree.bins[BINS] + 2 * len(TURNS) + 2 >= MOST_NODES:
            return FULL
        # The arc through the goal itself, without which a small goal would fall between the nodes.
        direct = 2 * left / to_goal**2
        if to_goal < 3 * stride and abs(direct) <= lock:
            length = 2 * math.asin(left / to_goal) / direct if abs(direct) > 1e-9 else to_goal
            _branch(tree, grid, limits, query, node, direct, math.copysign(length, ahead), lock)
        is_under_way = query.is_quick and nodes[node, DISTANCE] > 0 and nodes[node, GAP] >= comfort(limits)
        for direction in (1.0, -1.0):
            if direction < 0 and is_under_way:
                break
            for turn in range(3 if direction * nodes[node, DISTANCE] < 0 else len(TURNS)):
                _branch(tree, grid, limits, query, node, TURNS[turn] * lock, direction * stride, lock)
    return PAUSED


def furthest(tree: Tree) -> int:
    """The node that came nearest to the goal."""
    best = 1
    for node in range(2, tree.bins[BINS] + 1):
        if tree.nodes[node, REMAINING] < tree.nodes[best, REMAINING]:
            best = node
    return best


def lookout(tree: Tree, limits: Limits) -> int:
    """A node a little short of where the search is stuck, or 0 if that place is too near to be worth driving to."""
    nodes, stuck = tree.nodes, furthest(tree)
    node = stuck
    while node > 1 and _apart(nodes, node, stuck) < 3 * limits.length:
        node = int(nodes[node, PARENT])
    return node if _apart(nodes, node, 1) > 4 * limits.length else 0


def _apart(nodes: Floats, first: int, second: int) -> float:
    return magnitude(nodes[first, X] - nodes[second, X], nodes[first, Y] - nodes[second, Y])
