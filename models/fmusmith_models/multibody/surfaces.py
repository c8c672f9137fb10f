"""The ground: a plane, or a profile of straight segments with rounded corners."""

from typing import Any, NamedTuple

import numpy as np

from fmusmith.math import (
    Matrix,
    Scalar,
    Vector,
    array,
    directional,
    maximum,
    no_event,
    sqrt,
    substitute,
    symbols,
    where,
)
from fmusmith.support.errors import InputError
from fmusmith_models.multibody.bodies import Body, frame_of
from fmusmith_models.multibody.coordinates import Root, Unknowns
from fmusmith_models.multibody.frames import Frame

MOST_POINTS = 16
# Enough for a contact point exact to rounding while a corner's radius is twice the disc's or more.
NEWTON_STEPS = 4


class Plane:
    """The plane z = 0 of a frame or of a body.

    A run stops where a contact would have to pull, unless `lift_off` is false, and where it needs more than a
    `friction` coefficient above zero.
    """

    def __init__(self, frame: Body | Frame, *, friction: Scalar = 0.0, lift_off: Any = True) -> None:
        self.frame, self.friction, self.lift_off = frame_of(frame), friction, lift_off

    def height(self, x: Scalar) -> Scalar:
        return 0.0

    def slope(self, x: Scalar) -> Scalar:
        return 0.0

    def normal(self, x: Scalar) -> Vector:
        slope = self.slope(x)
        return array([-slope, 0.0, 1.0]) * (1 / sqrt(1 + slope**2))

    def clearance(self, point: Vector, x: Scalar) -> Scalar:
        """Of a point above the surface at x, along the normal."""
        return (point[2] - self.height(x)) * self.normal(x)[2]

    def touching(self, centre: Vector, axis: Vector, radius: Scalar, unknowns: Unknowns) -> Scalar:
        """The x at which a disc's rim is nearest, where that matters."""
        return 0.0

    def demands(self, radius: Scalar) -> list[tuple[Any, str]]:
        """What must hold for a disc of this radius to have one point of contact."""
        return []


class _Corner(NamedTuple):
    x: Scalar
    z: Scalar
    slope_before: Scalar
    bend: Scalar
    width: Scalar
    per_width: Scalar

    def share(self, x: Scalar) -> Scalar:
        """How much of it lies before x."""
        share = (x - self.x) * self.per_width + 0.5
        return where(no_event(share < 0), 0.0, where(no_event(share > 1), 1.0, share))


class Profile(Plane):
    """Straight segments through `points` (x, z), the same at every y; the first and the last go on for ever.

    At a corner the slope changes along a cubic, whose radius of curvature is never under `corner_radius`. So the
    curvature is continuous, and with it the contact forces.
    """

    def __init__(
        self,
        frame: Body | Frame,
        points: Matrix,
        corner_radius: Scalar,
        *,
        friction: Scalar = 0.0,
        lift_off: Any = True,
    ) -> None:
        super().__init__(frame, friction=friction, lift_off=lift_off)
        self.points, self.corner_radius = array(points), corner_radius
        if self.points.ndim != 2 or self.points.shape[1] != 2 or not 2 <= len(self.points) <= MOST_POINTS:
            raise InputError(f"a profile takes from 2 to {MOST_POINTS} points, each an x and a z")
        self.runs, rises = (self.points[1:] - self.points[:-1]).T
        self.slopes = rises / self.runs
        self.bends = self.slopes[1:] - self.slopes[:-1]
        self.widths = array([maximum(1.5 * corner_radius * abs(bend), 1e-6) for bend in self.bends])

    def _corner(self, x: Scalar, *, located: bool = False) -> _Corner:
        """The last that begins before x, or else the first; a profile with none gets one that does not bend."""
        corners = list(map(_Corner, *self.points[1:].T, self.slopes, self.bends, self.widths, 1 / self.widths))
        found, *later = corners or [_Corner(self.points[0, 0], self.points[0, 1], self.slopes[0], 0.0, 1.0, 1.0)]
        for corner in later:
            has_begun = x > corner.x - corner.width / 2
            found = _Corner(*where(has_begun if located else no_event(has_begun), array(corner), array(found)))
        return found

    def height(self, x: Scalar) -> Scalar:
        corner = self._corner(x)
        past, share = x - corner.x, corner.share(x)
        rounding = where(no_event(share < 1), corner.width * share**3 * (1 - share / 2), past)
        return corner.z + corner.slope_before * past + corner.bend * rounding

    def slope(self, x: Scalar) -> Scalar:
        corner = self._corner(x)
        share = corner.share(x)
        return corner.slope_before + corner.bend * share**2 * (3 - 2 * share)

    def touching(self, centre: Vector, axis: Vector, radius: Scalar, unknowns: Unknowns) -> Scalar:
        def miss_at(x: Scalar) -> Scalar:
            slope = self.slope(x)
            lean = axis[2] - slope * axis[0]
            return x - centre[0] - radius * (slope + lean * axis[0]) * (1 / sqrt(1 + slope**2 - lean**2))

        unknown = symbols("x", 1)
        miss, x = miss_at(unknown[0]), centre[0]
        better = unknown[0] - miss / directional(miss, unknown, [1.0])
        for _ in range(NEWTON_STEPS):
            x = substitute(better, unknown, [x])
        # The surface is smooth, so the solver need only be told where a disc comes near a corner.
        corner = self._corner(centre[0] + radius, located=True)
        is_straight = abs(centre[0] - corner.x) > corner.width / 2 + radius
        unknowns.roots.append(Root(unknown[0], miss, where(is_straight, centre[0] - miss_at(centre[0]), x)))
        return unknown[0]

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
