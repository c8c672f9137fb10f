"""Simple shapes, which say how to draw a body and have no effect on its motion."""

from typing import Literal, NamedTuple

from fmusmith.math import Matrix, Scalar, Vector, array, cross, eye, maximum, norm, where
from fmusmith_models.multibody.frames import ORIGIN


class Shape(NamedTuple):
    """`size` is the extent along the shape's own axes; a cylinder's axis is its z."""

    form: Literal["box", "cylinder", "sphere"]
    size: Vector
    centre: Vector
    rotation: Matrix


def box(size: Vector, at: Vector = ORIGIN) -> Shape:
    return Shape("box", array(size), array(at), eye(3))


def sphere(radius: Scalar, at: Vector = ORIGIN) -> Shape:
    return Shape("sphere", array([2 * radius] * 3), array(at), eye(3))


def cylinder(start: Vector, end: Vector, radius: Scalar) -> Shape:
    span = array(end) - array(start)
    length = norm(span)
    axis = where(length > 0, span / maximum(length, 1e-300), array([0.0, 0.0, 1.0]))
    rotation = array([*perpendiculars(axis), axis]).T
    return Shape("cylinder", array([2 * radius, 2 * radius, length]), array(start) + span / 2, rotation)


def perpendiculars(axis: Vector) -> tuple[Vector, Vector]:
    """Two unit vectors that make a right-handed triad with a unit axis."""
    first = where(abs(axis[2]) < 0.9, array([-axis[1], axis[0], 0.0]), array([axis[2], 0.0, -axis[0]]))
    first = first / norm(first)
    return first, cross(axis, first)
