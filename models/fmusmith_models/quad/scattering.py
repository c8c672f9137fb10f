"""Scatters obstacles at random, with a guaranteed gap between them."""

import math
import random
from functools import lru_cache

import numpy as np

from fmusmith import InputError
from fmusmith_models.quad.geometry import Box, Circle, box_to_box

Obstacles = tuple[tuple[Circle, ...], tuple[Box, ...]]

TRIES_PER_OBSTACLE = 2000


@lru_cache(maxsize=8)  # A scenario loads its map once for each component.
def scatter(
    border: tuple[float, float],
    free_points: tuple[tuple[float, float], ...],
    obstacles: Obstacles,
    seed: int,
    count: int,
    gap: float,
    size: tuple[float, float],
) -> Obstacles:
    """The circles and boxes with `count` more, alternately of each kind; `size` bounds diameters and sides."""
    # Python promises that this generator's sequence never changes, which NumPy does not.
    uniform = random.Random(seed).uniform
    circles, boxes = list(obstacles[0]), list(obstacles[1])
    ends = [(*point, 0.0) for point in free_points]
    # A circle is a box of no size with a rounded edge, so one measure serves both.
    taken = [((x, y, 0.0, 0.0, 0.0), radius) for x, y, radius in circles + ends] + [(box, 0.0) for box in boxes]
    x, y, reach = np.pad([(*box[:2], _reach(box, radius)) for box, radius in taken], ((0, count), (0, 0))).T.copy()
    for number in range(count):
        known = len(taken)
        for _ in range(TRIES_PER_OBSTACLE):
            length, width, angle = uniform(*size), uniform(*size), uniform(0, math.pi)
            sides, radius = ((length, width, angle), 0.0) if number % 2 else ((0.0, 0.0, 0.0), length / 2)
            centre = (uniform(0, border[0]), uniform(0, border[1]))
            box = (round(centre[0], 2), round(centre[1], 2), round(sides[0], 3), round(sides[1], 3), round(sides[2], 3))
            radius = round(radius, 3)
            extent = _reach(box, radius) + gap
            if not all(extent <= box[axis] <= border[axis] - extent for axis in (0, 1)):
                continue
            near = np.flatnonzero(np.hypot(x[:known] - box[0], y[:known] - box[1]) <= reach[:known] + extent)
            if all(box_to_box(box, taken[i][0]) > gap + radius + taken[i][1] for i in near):
                break
        else:
            raise InputError(f"only {number} of {count} random obstacles fit; lower their count, size or gap")
        taken.append((box, radius))
        x[known], y[known], reach[known] = box[0], box[1], _reach(box, radius)
        if number % 2:
            boxes.append(box)
        else:
            circles.append((box[0], box[1], radius))
    return tuple(circles), tuple(boxes)


def _reach(box: Box, radius: float) -> float:
    return math.hypot(*box[2:4]) / 2 + radius
