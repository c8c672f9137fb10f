"""The ground: a plane, or a profile of straight segments with rounded corners."""

from typing import Any

import numpy as np

from fmusmith.errors import InputError
from fmusmith.math import Matrix, Scalar, Vector, array, clip, directional, maximum, norm, sqrt, substitute, symbols
from fmusmith_models.multibody.frames import Frame

MOST_POINTS = 16
# Enough for a contact point exact to rounding while a corner's radius is twice the disc's or more.
NEWTON_STEPS = 4


class Plane:
    """The plane z = 0 of a frame.

    A run stops where a contact would have to pull, unless `lift_off` is false, and where it needs more than a
    `friction` coefficient above zero.
    """

    def __init__(self, frame: Frame, *, friction: Scalar = 0.0, lift_off: Any = True) -> None:
        self.frame, self.friction, self.lift_off = frame, friction, lift_off

    def height(self, x: Scalar) -> Scalar:
        return 0.0

    def slope(self, x: Scalar) -> Scalar:
        return 0.0

    def normal(self, x: Scalar) -> Vector:
        slope = self.slope(x)
        return array([-slope, 0.0, 1.0]) / sqrt(1 + slope**2)

    def touching(self, centre: Vector, axis: Vector, radius: Scalar) -> Scalar:
        """The x at which a disc's rim is nearest, where that matters."""
        return 0.0

    def demands(self, radius: Scalar) -> list[tuple[Any, str]]:
        """What must hold for a disc of this radius to have one point of contact."""
        return []


class Profile(Plane):
    """Straight segments through `points` (x, z), the same at every y; the first and the last go on for ever.

    At a corner the slope changes along a cubic, whose radius of curvature is never under `corner_radius`. So the
    curvature is continuous, and with it the contact forces.
    """

    def __init__(
        self, frame: Frame, points: Matrix, corner_radius: Scalar, *, friction: Scalar = 0.0, lift_off: Any = True
    ) -> None:
        super().__init__(frame, friction=friction, lift_off=lift_off)
        self.points, self.corner_radius = array(points), corner_radius
        if self.points.ndim != 2 or self.points.shape[1] != 2 or not 2 <= len(self.points) <= MOST_POINTS:
            raise InputError(f"a profile takes from 2 to {MOST_POINTS} points, each an x and a z")
        self.runs, rises = (self.points[1:] - self.points[:-1]).T
        self.slopes = rises / self.runs
        self.bends = self.slopes[1:] - self.slopes[:-1]
        self.widths = array([maximum(1.5 * corner_radius * abs(bend), 1e-6) for bend in self.bends])

    def _corners(self, x: Scalar) -> list[tuple[Scalar, Scalar, Scalar, Scalar]]:
        """For each: its change of slope, its width, the distance past its middle, and the share of it passed."""
        return [
            (bend, width, x - middle, clip((x - middle) * (1 / width) + 0.5, 0.0, 1.0))
            for bend, width, middle in zip(self.bends, self.widths, self.points[1:, 0])
        ]

    def height(self, x: Scalar) -> Scalar:
        return (self.points[0, 1] + self.slopes[0] * (x - self.points[0, 0])) + sum(
            bend * (width * share**3 * (1 - share / 2) + maximum(past - width / 2, 0.0))
            for bend, width, past, share in self._corners(x)
        )

    def slope(self, x: Scalar) -> Scalar:
        return self.slopes[0] + sum(bend * share**2 * (3 - 2 * share) for bend, _, _, share in self._corners(x))

    def touching(self, centre: Vector, axis: Vector, radius: Scalar) -> Scalar:
        unknown = symbols("x", 1)
        normal = array([-self.slope(unknown[0]), 0.0, 1.0])
        up = normal - (normal @ axis) * axis
        miss = unknown[0] - centre[0] + radius * up[0] / norm(up)
        better, x = unknown[0] - miss / directional(miss, unknown, [1.0]), centre[0]
        for _ in range(NEWTON_STEPS):
            x = substitute(better, unknown, [x])
        return x

    def demands(self, radius: Scalar) -> list[tuple[Any, str]]:
        reach = array([0.0, *self.widths, 0.0]) / 2
        return [
            (np.all(self.runs > 0), "the profile's x must rise from each point to the next; sort the points"),
            (
                np.all(self.runs >= reach[1:] + reach[:-1]),
                "a segment of the profile is too short for its rounded corners; lengthen it, or lower corner_radius",
            ),
            (self.corner_radius >= 2 * radius, "corner_radius must be at least twice the radius of every wheel"),
        ]
