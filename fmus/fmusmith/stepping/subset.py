"""The types and the functions that the stepping classes may use, and that the translator to C knows."""

import math
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Method = TypeVar("Method", bound=Callable[..., Any])

# An annotation names the constant that holds an array's length.
Numbers: TypeAlias = NDArray[np.float64]
States: TypeAlias = Annotated[Numbers, "STATES"]

maximum, minimum = np.maximum, np.minimum


def largest(values: Numbers) -> float:
    """The greatest magnitude, of those that are not NaN."""
    return float(np.fmax.reduce(np.abs(values), initial=0.0))


def count(conditions: NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(conditions))


def same_bits(a: float, b: float) -> bool:
    """Compares numbers that are not NaN. Unlike ==, it tells 0.0 from -0.0."""
    return a == b and math.copysign(1.0, a) == math.copysign(1.0, b)


def seldom(method: Method) -> Method:
    """Keeps a method's C out of its callers, so that their usual path stays short."""
    vars(method)["c_specifier"] = "SELDOM"
    return method


def inlined(method: Method) -> Method:
    """Puts a method's C into its callers, where even a call would show in the time."""
    vars(method)["c_specifier"] = "INLINED"
    return method
