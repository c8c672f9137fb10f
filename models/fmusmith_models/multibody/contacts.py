"""Rigid contact with a surface: a disc that rolls without slip, and a point that slides without friction."""

from typing import Any

from fmusmith.math import Scalar, Vector, array, cross, hypot, maximum, norm
from fmusmith_models.multibody.elements import Constraint
from fmusmith_models.multibody.frames import ORIGIN, Frame, Load, force_pair
from fmusmith_models.multibody.surfaces import Plane

# A contact force this small, in newtons, is rounding.
NO_FORCE = 1e-9


class Contact:
    """`normal`, `forward` and `side` are the ground's forces on the body; `gap` is the height above the ground."""

    forward: Scalar = 0.0
    side: Scalar = 0.0
    radius: Scalar = 0.0

    def __init__(self, name: str, frame: Frame, point: Vector, surface: Plane, x: Scalar) -> None:
        self.name, self.frame, self.point, self.surface = name, frame, point, surface
        normal = surface.normal(x)
        self.up = surface.frame.express(normal, frame)
        self.gap = (frame.locate(point, surface.frame)[2] - surface.height(x)) * normal[2]
        self.constraints = [Constraint(f"the {name}", self.along(self.up), self.gap)]
        self.normal = self.constraints[0].force

    def along(self, direction: Vector) -> list[Load]:
        return force_pair(self.frame, self.point, direction, self.surface.frame)

    def reaction(self) -> list[Load]:
        return self.along(self.normal * self.up)

    @property
    def friction_needed(self) -> Scalar:
        return hypot(self.forward, self.side) / maximum(self.normal, NO_FORCE)

    def requirements(self) -> list[tuple[Any, str]]:
        surface = self.surface
        return [((self.normal >= -NO_FORCE) | (surface.lift_off == 0), f"the {self.name} lost contact with the ground")]


class Skid(Contact):
    def __init__(self, name: str, frame: Frame, point: Vector, surface: Plane) -> None:
        super().__init__(name, frame, point, surface, frame.locate(point, surface.frame)[0])


class Disc(Contact):
    """A thin disc centred on a frame's origin. Its forward direction is axis x normal."""

    def __init__(self, name: str, frame: Frame, axis: Vector, radius: Scalar, surface: Plane) -> None:
        self.axis, self.radius = axis, radius
        x = surface.touching(frame.locate(ORIGIN, surface.frame), frame.express(axis, surface.frame), radius)
        ahead = cross(axis, surface.frame.express(surface.normal(x), frame))
        self.ahead = ahead / norm(ahead)
        super().__init__(name, frame, radius * cross(axis, self.ahead), surface, x)
        self.left = cross(self.up, self.ahead)
        self.constraints += [Constraint(f"the {name}", self.along(direction)) for direction in (self.ahead, self.left)]
        self.forward, self.side = (constraint.force for constraint in self.constraints[1:])

    def share_side_force(self, other: "Disc") -> None:
        """Two discs on one axle hold the same direction, so only the sum of their side forces is determined."""
        halves = [load.times(0.5) for disc in (self, other) for load in disc.constraints.pop().unit]
        self.constraints.append(total := Constraint(f"the {self.name}", halves))
        loads = maximum(array([self.normal, other.normal]), NO_FORCE)
        self.side, other.side = total.force * loads / loads.sum()

    def reaction(self) -> list[Load]:
        return self.along(self.normal * self.up + self.forward * self.ahead + self.side * self.left)

    def requirements(self) -> list[tuple[Any, str]]:
        friction = self.surface.friction
        grips = self.forward**2 + self.side**2 <= (friction * maximum(self.normal, 0.0) + NO_FORCE) ** 2
        slips = f"the {self.name} slips: it needs more friction than the ground gives"
        return [*super().requirements(), ((friction <= 0) | grips, slips)]
