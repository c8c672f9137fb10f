"""A telescopic strut between two points: the line of a spring or a damper, or a cylinder with its own mass."""

from typing import NamedTuple

from fmusmith.math import Scalar, Vector, concatenate, norm
from fmusmith_models.multibody.bodies import Inertia
from fmusmith_models.multibody.coordinates import Unknowns, vanishes
from fmusmith_models.multibody.elements import Element
from fmusmith_models.multibody.frames import ORIGIN, Frame, Load


class Tube(NamedTuple):
    """A slender uniform part of a strut, reaching from one of its ends towards the other."""

    mass: Scalar = 0.0
    length: Scalar = 0.0


class Strut(Element):
    """Its position is its length. The loop that it closes is solved in closed form, so it adds no unknown.

    Its vectors are in world axes.
    """

    def __init__(self, name: str, foot: Frame, head: Frame, barrel: Tube, rod: Tube, unknowns: Unknowns) -> None:
        self.foot, self.head, self.barrel, self.rod = foot, head, barrel, rod
        self.ends = [end.locate(ORIGIN, end.world) for end in (foot, head)]
        self.end_velocities = [unknowns.rate_of(end) for end in self.ends]
        span, span_rate = self.ends[1] - self.ends[0], self.end_velocities[1] - self.end_velocities[0]
        length = norm(span)
        self.per_length = 1 / length
        self.direction = span * self.per_length
        super().__init__(name, length, self.direction @ span_rate)
        self.swing = (span_rate - self.direction * self.rate) * self.per_length

    @property
    def is_massless(self) -> bool:
        return vanishes([self.barrel.mass, self.rod.mass])

    def inertia(self, unknowns: Unknowns) -> Inertia:
        """Every point of a tube is an end plus a multiple of the direction, so those three vectors carry it all."""
        barrel, rod, direction, gravity = self.barrel, self.rod, self.direction, self.foot.world.gravity
        barrel_moment, rod_moment = barrel.mass * barrel.length / 2, -rod.mass * rod.length / 2
        second_moment = (barrel.mass * barrel.length**2 + rod.mass * rod.length**2) / 3

        def weighted(foot: Vector, head: Vector, swing: Vector) -> list[Vector]:
            return [
                barrel.mass * foot + barrel_moment * swing,
                rod.mass * head + rod_moment * swing,
                barrel_moment * foot + rod_moment * head + second_moment * swing,
            ]

        foot, head = (unknowns.rate_of(velocity) for velocity in self.end_velocities)
        across = head - foot - 2 * self.rate * self.swing
        along = direction @ (head - foot) + self.position * (self.swing @ self.swing)
        on_foot, on_head, bending = weighted(
            foot - gravity, head - gravity, (across - along * direction) * self.per_length
        )
        shear = bending * self.per_length
        through = shear - (direction @ shear + self.effort) * direction
        places = (barrel.mass * self.ends[0], rod.mass * self.ends[1], (barrel_moment + rod_moment) * direction)
        return Inertia(
            concatenate([*self.end_velocities, self.swing]),
            concatenate(weighted(self.end_velocities[0], self.end_velocities[1], self.swing)),
            -(gravity @ sum(places)),
            [
                Load.at(end, ORIGIN, end.world.express(force, end))
                for end, force in ((self.foot, on_foot - through), (self.head, on_head + through))
            ],
        )
