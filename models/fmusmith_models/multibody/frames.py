"""Frames in a tree, and loads on them.

A frame's vectors are in its own axes unless their name says otherwise. Going from frame to frame by the shortest
way keeps zeros exact, which is what lets the tracer drop everything that a mechanism's layout makes needless.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fmusmith.math import Matrix, Scalar, Vector, array, cross, eye, zeros
from fmusmith.support.errors import InputError

X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
ORIGIN = (0.0, 0.0, 0.0)


def triple(value: Vector, what: str) -> Vector:
    if np.shape(array(value)) != (3,):
        raise InputError(f"{what} must be three numbers: x, y and z")
    return array(value)


class Frame:
    """Placed at `offset` in its parent; `spin` and `slide` are its velocities relative to that parent.

    The axes of a `hub` do not follow its spin. A wheel looks the same at every angle, so they need not.
    """

    def __init__(
        self,
        parent: "Frame | None",
        offset: Vector = ORIGIN,
        parent_R_frame: Matrix | None = None,
        spin: Vector = ORIGIN,
        slide: Vector = ORIGIN,
        *,
        hub: bool = False,
    ) -> None:
        self.parent = parent
        self.offset, self.spin, self.slide = array(offset), array(spin), array(slide)
        self.parent_R_frame = None if parent_R_frame is None else array(parent_R_frame)
        self.hub = hub
        self.lineage: tuple[Frame, ...] = (self, *(parent.lineage if parent else ()))

    @property
    def world(self) -> "Frame":
        return self.lineage[-1]

    def fixed(self, at: Vector = ORIGIN, rotation: Matrix | None = None) -> "Frame":
        """A frame that this one carries. The columns of `rotation` are its axes."""
        if rotation is not None and np.shape(array(rotation)) != (3, 3):
            raise InputError("a rotation is a 3 x 3 matrix; make it from angles with rotation_x, _y and _z")
        return Frame(self, triple(at, "at"), rotation)

    def to_parent(self, vector: Vector) -> Vector:
        return vector if self.parent_R_frame is None else self.parent_R_frame @ vector

    def from_parent(self, vector: Vector) -> Vector:
        return vector if self.parent_R_frame is None else self.parent_R_frame.T @ vector

    def load_in_parent(self, force: Vector, moment: Vector) -> tuple[Vector, Vector]:
        """The same load, through the parent's origin and in its axes."""
        force = self.to_parent(force)
        return force, self.to_parent(moment) + cross(self.offset, force)

    @cached_property
    def angular_velocity(self) -> Vector:
        return self.from_parent(self.parent.angular_velocity) + self.spin if self.parent else zeros(3)

    @cached_property
    def turning(self) -> Vector:
        """The angular velocity of the axes."""
        return self.parent.angular_velocity if self.parent and self.hub else self.angular_velocity

    @cached_property
    def velocity(self) -> Vector:
        return self.from_parent(self.parent.velocity_at(self.offset)) + self.slide if self.parent else zeros(3)

    @cached_property
    def gravity(self) -> Vector:
        """The mechanism gives the world its own."""
        return self.from_parent(self.lineage[1].gravity)

    @cached_property
    def potential(self) -> Scalar:
        """Of a kilogram at the origin, from the world's."""
        return self.parent.potential_at(self.offset) if self.parent else 0.0

    def potential_at(self, point: Vector) -> Scalar:
        return self.potential - self.gravity @ point

    def velocity_at(self, point: Vector) -> Vector:
        return self.velocity + cross(self.angular_velocity, point)

    def express(self, vector: Vector, target: "Frame") -> Vector:
        """A vector of this frame, or the columns of a matrix, in the axes of `target`."""
        return self._carry(array(vector), target, is_point=False)

    def locate(self, point: Vector, target: "Frame") -> Vector:
        """A point of this frame, in the coordinates of `target`."""
        return self._carry(array(point), target, is_point=True)

    def rotation_in(self, target: "Frame") -> Matrix:
        return self.express(eye(3), target)

    def _carry(self, vector: Vector, target: "Frame", *, is_point: bool) -> Vector:
        for frame in (frame for frame in self.lineage if frame not in target.lineage):
            vector = frame.to_parent(vector) + frame.offset if is_point else frame.to_parent(vector)
        for frame in (frame for frame in reversed(target.lineage) if frame not in self.lineage):
            vector = frame.from_parent(vector - frame.offset if is_point else vector)
        return vector


class Load(NamedTuple):
    """A force through a frame's origin, and a moment."""

    frame: Frame
    force: Vector
    moment: Vector

    @classmethod
    def at(cls, frame: Frame, point: Vector, force: Vector) -> Self:
        return cls(frame, array(force), cross(point, force))

    @property
    def power(self) -> Scalar:
        return self.force @ self.frame.velocity + self.moment @ self.frame.angular_velocity

    def times(self, factor: Scalar) -> "Load":
        return Load(self.frame, factor * self.force, factor * self.moment)


def force_pair(on: Frame, point: Vector, force: Vector, against: Frame) -> list[Load]:
    """A force at a point of one frame, and its reaction on another."""
    return [Load.at(on, point, force), Load.at(against, on.locate(point, against), -on.express(force, against))]


def moment_pair(on: Frame, moment: Vector, against: Frame) -> list[Load]:
    return [Load(on, zeros(3), array(moment)), Load(against, zeros(3), -on.express(moment, against))]


def gathered(loads: Iterable[Load]) -> dict[Frame, Load]:
    """For each frame, the sum of the loads on it and on all that it carries."""
    totals: dict[Frame, Load] = {}

    def add(frame: Frame, force: Vector, moment: Vector) -> None:
        known = totals.get(frame)
        totals[frame] = Load(frame, known.force + force, known.moment + moment) if known else Load(frame, force, moment)

    for load in loads:
        add(*load)
    carriers = dict.fromkeys(carrier for frame in totals for carrier in frame.lineage)
    for frame in sorted(carriers, key=lambda frame: -len(frame.lineage)):
        if frame.parent:
            add(frame.parent, *frame.load_in_parent(totals[frame].force, totals[frame].moment))
    return totals
