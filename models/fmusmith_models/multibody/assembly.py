"""From rough start values to ones that satisfy the constraints."""

from typing import Any, NamedTuple

from fmusmith.math import Matrix, Scalar, Vector, array, diag, eye, iterate, jacobian, substitute
from fmusmith_models.multibody.coordinates import vanishes
from fmusmith_models.multibody.dynamics import binding, weights
from fmusmith_models.multibody.linear import Symmetric
from fmusmith_models.multibody.mechanism import Mechanism

STEPS = 14
ASSEMBLED = 1e-8
# Keeps redundant constraints solvable, as a share of the matrix's size.
REGULAR = 1e-11


class Assembly(NamedTuple):
    """Pairs of a signal that the model gave and its better value."""

    changes: list[tuple[Scalar, Scalar]]
    requirements: list[tuple[Any, str]]


def assembled(mechanism: Mechanism) -> Assembly:
    """The least change that closes the loops and puts the wheels on the ground, then likewise for the rates."""
    unknowns, constraints = mechanism.unknowns, mechanism.constraints
    q, u, speeds = unknowns.q, unknowns.u, unknowns.speeds
    start = values = unknowns.values
    movable = [i for i, speed in enumerate(speeds) if not speed.keeps_start]
    changes = []

    held, _, matrix = binding([c for c in constraints if not vanishes(jacobian([c.error], q))], unknowns)
    if held and movable:
        errors, matrix = array([constraint.error for constraint in held]), matrix[:, movable]
        weight = weights(held, matrix)
        # Levenberg and Marquardt's damping, fading with the error, keeps each step under a radian.
        step = _least_change(matrix, weight, errors, damping=weight @ errors**2 / 4)
        better = q + jacobian(unknowns.q_dot, u)[:, movable] @ step
        values = iterate(better, q, start, STEPS)
        changes += [(old, new) for old, new, stays in zip(start, values, better - q) if not vanishes(stays)]

    held, rates, matrix = binding(constraints, unknowns)
    if held and movable and all(speed.rate is not None for speed in speeds):
        better, matrix = array(u), matrix[:, movable]
        better[movable] += _least_change(matrix, weights(held, matrix), rates, damping=0.0)
        better, rates = substitute(better, q, values), array([speed.rate for speed in speeds])
        for _ in range(2):
            rates = substitute(better, u, rates)
        changes += [(speeds[i].rate, rates[i]) for i in movable]

    misses = substitute(array([constraint.error for constraint in constraints]), q, values)
    remedy = "cannot be assembled; check the sizes and the axes, or give start values nearer to the truth"
    return Assembly(changes, [(abs(miss) < ASSEMBLED, f"{c.owner} {remedy}") for c, miss in zip(constraints, misses)])


def _least_change(matrix: Matrix, weight: Vector, errors: Vector, damping: Scalar) -> Vector:
    """Damped least squares, from the smaller of its two systems: one equation for each row, or for each column."""
    damping = damping + REGULAR * (weight @ (matrix**2).sum(axis=1)) + 1e-300
    if len(matrix) < len(matrix.T):
        return -matrix.T @ Symmetric(matrix @ matrix.T + diag(damping / weight)).solve(errors)
    normal = (matrix.T * weight) @ matrix
    return -Symmetric(normal + damping * eye(len(normal))).solve(matrix.T @ (weight * errors))
