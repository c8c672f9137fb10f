"""Linear algebra. Matrix products are written with `@`."""

import numpy as np

from fmusmith.math.arrays import Matrix, Scalar, Vector, array
from fmusmith.tracing.signals import lift


def dot(a: Vector, b: Vector) -> Scalar:
    return lift(a) @ lift(b)


def cross(a: Vector, b: Vector) -> Vector:
    return array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def norm(vector: Vector) -> Scalar:
    return np.linalg.norm(lift(vector))


def solve(matrix: Matrix, right: Vector | Matrix) -> Vector | Matrix:
    """x such that matrix @ x = right."""
    return np.linalg.solve(lift(matrix), lift(right))


def inv(matrix: Matrix) -> Matrix:
    return np.linalg.inv(lift(matrix))


def det(matrix: Matrix) -> Scalar:
    return np.linalg.det(lift(matrix))
