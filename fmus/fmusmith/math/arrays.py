"""Making arrays that can hold signals."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from fmusmith.tracing.signals import TRACING, as_signals, holds_signals, lift

# A number or a signal, and arrays of them. The names document intent; no static type covers both.
Scalar: TypeAlias = Any
Vector: TypeAlias = Any
Matrix: TypeAlias = Any


def array(values: Any) -> Any:
    """A new array of reals from nested lists; its elements can be assigned signals."""
    if TRACING.get() or holds_signals(values):
        return as_signals(np.array(values, dtype=object))
    return np.array(values, dtype=float)


def stack(rows: Iterable[Any]) -> Any:
    """An array of the scalars, or of the equally long vectors, that `rows` yields."""
    return array(list(rows))


def concatenate(pieces: Any) -> Vector:
    """Vectors and scalars, end to end."""
    return array(np.hstack(pieces))


def zeros(shape: Any) -> Any:
    return array(np.zeros(shape))


def eye(size: int) -> Matrix:
    return array(np.eye(size))


def diag(vector: Vector) -> Matrix:
    return np.diag(array(vector))


def outer(a: Vector, b: Vector) -> Matrix:
    return np.outer(lift(a), lift(b))
