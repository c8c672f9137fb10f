"""Element-wise functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fmusmith.tracing import array_functions
from fmusmith.tracing.signals import holds_signals, lift


def _lifted(ufunc: np.ufunc) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return ufunc(*map(lift, operands))

    # What a compiled Algorithm calls in its place.
    vars(apply)["ufunc"] = ufunc
    return apply


sin, cos, tan = _lifted(np.sin), _lifted(np.cos), _lifted(np.tan)
asin, acos, atan, atan2 = _lifted(np.arcsin), _lifted(np.arccos), _lifted(np.arctan), _lifted(np.arctan2)
sinh, cosh, tanh = _lifted(np.sinh), _lifted(np.cosh), _lifted(np.tanh)
exp, log, log10 = _lifted(np.exp), _lifted(np.log), _lifted(np.log10)
sqrt, hypot = _lifted(np.sqrt), _lifted(np.hypot)
floor, ceil, round, sign = _lifted(np.floor), _lifted(np.ceil), _lifted(np.rint), _lifted(np.sign)
minimum, maximum = _lifted(np.minimum), _lifted(np.maximum)
radians, degrees = _lifted(np.radians), _lifted(np.degrees)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """The traceable `if`."""
    if holds_signals((condition, if_true, if_false)):
        return array_functions.where(condition, if_true, if_false)
    if not np.ndim(condition) and np.shape(if_true) == np.shape(if_false):
        return lift(if_true if condition else if_false)
    return np.where(condition, if_true, if_false)


def clip(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


def wrap_angle(angle: Any) -> Any:
    """The same direction, from -pi up to pi."""
    return angle - 2 * np.pi * floor(angle / (2 * np.pi) + 0.5)
