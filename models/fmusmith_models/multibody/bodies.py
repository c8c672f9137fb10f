"""Rigid bodies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmusmith.math import Matrix, Scalar, Vector, array, concatenate, cross, diag, eye, outer, skew
from fmusmith.support.errors import InputError
from fmusmith_models.multibody.coordinates import Unknowns
from fmusmith_models.multibody.frames import ORIGIN, Frame, Load, triple
from fmusmith_models.multibody.shapes import Shape


class Inertia(NamedTuple):
    """What a thing with mass adds to the equations. Its kinetic energy is velocities @ momenta / 2."""

    velocities: Vector
    momenta: Vector
    potential: Scalar
    # The loads that it would take to move it as it moves, against gravity.
    needs: list[Load]


class Body:
    """It has a frame once a joint has placed it."""

    def __init__(self, name: str, mass: Scalar, com: Vector, inertia: Vector | Matrix, shapes: Sequence[Shape]) -> None:
        self.name, self.mass, self.shapes = name, mass, list(shapes)
        if np.ndim(mass):
            raise InputError(f'body "{name}": its mass is one number; then come com and inertia')
        self.com = triple(com, f'body "{name}": com')
        if np.shape(array(inertia)) not in ((3,), (3, 3)):
            raise InputError(f'body "{name}": give its inertia as three principal moments or as a 3 x 3 tensor')
        self.tensor = diag(inertia) if np.ndim(array(inertia)) == 1 else array(inertia)
        self.placed: Frame | None = None

    @property
    def frame(self) -> Frame:
        if self.placed is None:
            raise InputError(f'body "{self.name}" has no place yet; first make it the child of a joint')
        return self.placed

    def fixed(self, at: Vector = ORIGIN, rotation: Matrix | None = None) -> Frame:
        """A frame that the body carries. The columns of `rotation` are its axes."""
        return self.frame.fixed(at, rotation)

    @property
    def axes(self) -> Frame:
        """The simplest frame in which its inertia is constant."""
        parent = self.frame.parent
        return parent if parent and parent.hub else self.frame

    @property
    def spatial_inertia(self) -> Matrix:
        """From the velocity and angular velocity of `axes` to the momentum and its moment about their origin."""
        arm = skew(self.com)
        coupling = self.mass * arm
        return array(np.block([[self.mass * eye(3), -coupling], [coupling, self.tensor - coupling @ arm]]))

    def inertia(self, unknowns: Unknowns) -> Inertia:
        """Newton's and Euler's equations."""
        frame = self.axes
        velocity, momentum = frame.velocity_at(self.com), self.tensor @ frame.angular_velocity
        force = self.mass * specific_force(frame, self.com, unknowns)
        moment = self.tensor @ unknowns.rate_of(frame.angular_velocity) + cross(frame.turning, momentum)
        return Inertia(
            concatenate([velocity, frame.angular_velocity]),
            concatenate([self.mass * velocity, momentum]),
            self.mass * frame.potential_at(self.com),
            [Load(frame, force, moment + cross(self.com, force))],
        )


def specific_force(frame: Frame, point: Vector, unknowns: Unknowns) -> Vector:
    """Acceleration less gravity: what an accelerometer at the point reads."""
    velocity = frame.velocity_at(point)
    return unknowns.rate_of(velocity) + cross(frame.turning, velocity) - frame.gravity


def rod_inertia(mass: Scalar, span: Vector) -> Matrix:
    """Of a slender uniform rod, about its middle; `span` runs from one end to the other."""
    span = triple(span, "a rod's span, from one end to the other,")
    return mass / 12 * (span @ span * eye(3) - outer(span, span))


def box_inertia(mass: Scalar, size: Vector) -> Vector:
    """Of a uniform box, about its middle."""
    squares = triple(size, "a box's size") ** 2
    return mass / 12 * (squares.sum() - squares)


def frame_of(holder: Body | Frame) -> Frame:
    if not isinstance(holder, Body | Frame):
        raise InputError(f"expected a body, a frame or mechanism.world, not {holder!r}; keep what body() returns")
    return holder if isinstance(holder, Frame) else holder.frame
