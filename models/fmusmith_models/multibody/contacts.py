"""Rigid contact with a surface: a disc that rolls without slip, and a point that slides without friction."""

from typing import Any

from fmusmith.math import Scalar, Vector, array, cross, hypot, maximum, norm
from fmusmith_models.multibody.coordinates import Unknowns
from fmusmith_models.multibody.elements import Constraint
from fmusmith_models.multibody.frames import ORIGIN, Frame, Load, force_pair, moment_pair
from fmusmith_models.multibody.surfaces import Plane

# A contact force this small, in newtons, is rounding.
NO_FORCE = 1e-9


class Contact:
    """`normal`, `forward` and `side` are the ground's forces on the body; `gap` is the height above the ground."""

    forward: Scalar = 0.0
    side: Scalar = 0.0
    radius: Scalar = 0.0

    def __init__(self, name: str, surface: Plane, push: Load, gap: Scalar) -> None:
        """`push` is a unit force along the ground's normal, through the point of contact."""
        self.name, self.frame, self.surface, self.gap = name, push.frame, surface, gap
        self.constraints = [Constraint(f"the {name}", self.exerted(push), gap)]
        self.normal = self.constraints[0].force
        self.pushes = [push]

    def exerted(self, load: Load) -> list[Load]:
        """With its reaction on the ground."""
        ground = self.surface.frame
        return [*force_pair(self.frame, ORIGIN, load.force, ground), *moment_pair(self.frame, load.moment, ground)]

    def reaction(self) -> list[Load]:
        forces = (self.normal, self.forward, self.side)
        return [load for push, force in zip(self.pushes, forces) for load in self.exerted(push.times(force))]

    @property
    def friction_needed(self) -> Scalar:
        return hypot(self.forward, self.side) / maximum(self.normal, NO_FORCE)

    def requirements(self) -> list[tuple[Any, str]]:
        surface = self.surface
        return [((self.normal >= -NO_FORCE) | (surface.lift_off == 0), f"the {self.name} lost contact with the ground")]


class Skid(Contact):
    def __init__(self, name: str, frame: Frame, point: Vector, surface: Plane) -> None:
        place = frame.locate(point, surface.frame)
        up = surface.frame.express(surface.normal(place[0]), frame)
        super().__init__(name, surface, Load.at(frame, point, up), surface.clearance(place, place[0]))


class Disc(Contact):
    """A thin disc centred on a frame's origin. Its forward direction is axis x normal."""

    def __init__(
        self, name: str, frame: Frame, axis: Vector, radius: Scalar, surface: Plane, unknowns: Unknowns
    ) -> None:
        self.axis, self.radius = axis, radius
        x = surface.touching(frame.locate(ORIGIN, surface.frame), frame.express(axis, surface.frame), radius, unknowns)
        up = surface.frame.express(surface.normal(x), frame)
        along = cross(axis, up)
        ahead = along * (1 / norm(along))
        gap = surface.clearance(frame.locate(radius * cross(axis, ahead), surface.frame), x)
        # The moments about the centre are in closed form, which shows that only the forward force turns the disc.
        super().__init__(name, surface, Load(frame, up, radius * (up @ axis) * ahead), unknowns.rooted(gap))
        self.pushes += [Load(frame, ahead, -radius * axis), Load(frame, cross(up, ahead), radius * along)]
        self.constraints += [Constraint(f"the {name}", self.exerted(push)) for push in self.pushes[1:]]
        self.forward, self.side = (constraint.force for constraint in self.constraints[1:])

    def share_side_force(self, other: "Disc") -> None:
        """Two discs on one axle hold the same direction, so only the sum of their side forces is determined."""
        halves = [load.times(0.5) for disc in (self, other) for load in disc.constraints.pop().unit]
        self.constraints.append(total := Constraint(f"the {self.name}", halves))
        loads = maximum(array([self.normal, other.normal]), NO_FORCE)
        self.side, other.side = total.force * loads / loads.sum()

    def requirements(self) -> list[tuple[Any, str]]:
        friction = self.surface.friction
        grips = self.forward**2 + self.side**2 <= (friction * maximum(self.normal, 0.0) + NO_FORCE) ** 2
        slips = f"the {self.name} slips: it needs more friction than the ground gives"
        return [*super().requirements(), ((friction <= 0) | grips, slips)]
