"""NumPy's element-wise functions on one signal, with NumPy's meaning."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith.tracing import measures
from fmusmith.tracing.signals import CONDITIONS, KINDS, UFUNCS, Signal, kind_of, sx_of

Operation = Callable[..., Any]


def _widest(*operands: Any, least: type = int) -> type:
    return max(least, *map(kind_of, operands), key=KINDS.index)


def _giving(kind: type, function: Operation) -> Operation:
    return lambda *operands: Signal(function(*map(sx_of, operands)), kind)


def _arithmetic(function: Operation) -> Operation:
    return lambda *operands: Signal(function(*map(sx_of, operands)), _widest(*operands))


def _logical(function: Operation) -> Operation:
    return lambda *operands: Signal(function(*(ca.SX(sx_of(truth(operand))) for operand in operands)), bool)


def _bitwise(function: Operation) -> Operation:
    def apply(*operands: Any) -> Any:
        if _widest(*operands, least=bool) is not bool:
            raise MisuseError("& | ^ and ~ join conditions; put each comparison in parentheses: (a > 0) & (b > 0)")
        return _logical(function)(*operands)

    return apply


def truth(value: Any) -> Any:
    return value if kind_of(value) is bool else value != 0


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    if not isinstance(condition, Signal):
        return if_true if condition else if_false
    holds = truth(condition)
    chosen = ca.if_else(holds.sx, sx_of(if_true), sx_of(if_false))
    return Signal(chosen, _widest(if_true, if_false, least=bool), measures.chosen(holds, if_true, if_false))


def _extreme(first_wins: Operation, a: Any, b: Any) -> Any:
    """Unlike C's fmin and fmax, this passes a NaN on, so that a limiter cannot hide a fault."""
    chosen = select(first_wins(a, b), a, select(first_wins(b, a), b, math.nan))
    return Signal(chosen.sx, _widest(a, b, least=bool))


def _remainder(a: Any, b: Any) -> Any:
    truncated = ca.fmod(a, b)
    return ca.if_else(truncated * ca.sign(b) < 0, truncated + b, truncated)


def _rint(x: Any) -> Any:
    return x - ca.remainder(x, 1.0)


def _product(a: Any, b: Any) -> Any:
    """Integers are held as doubles; one too large to be exact becomes NaN, which stops the run, and not a near miss."""
    product = sx_of(a) * sx_of(b)
    is_small = any(kind_of(f) is bool or (not isinstance(f, Signal) and abs(sx_of(f)) < 2**21) for f in (a, b))
    if _widest(a, b) is int and not is_small:
        product = ca.if_else(ca.fabs(product) < 2.0**53, product, math.nan)
    return Signal(product, _widest(a, b))


def _quotient(a: Any, b: Any) -> Any:
    """CasADi turns each product with 1 / b back into a division, which is slower and rounds otherwise than written."""
    return 2 * (0.5 / b) if isinstance(a, float) and a == 1 else a / b


def _power(base: Any, exponent: Any) -> Any:
    whole = kind_of(base) is not float and isinstance(exponent, int) and exponent >= 0
    return Signal(sx_of(base) ** sx_of(exponent), int if whole else float)


_REAL: dict[Any, Operation] = {
    np.divide: _quotient,
    np.reciprocal: partial(_quotient, 1.0),
    np.sqrt: ca.sqrt,
    np.cbrt: lambda x: ca.sign(x) * ca.fabs(x) ** (1 / 3),
    np.exp: ca.exp,
    np.exp2: lambda x: 2.0**x,
    np.expm1: ca.expm1,
    np.log: ca.log,
    np.log2: lambda x: ca.log(x) / math.log(2),
    np.log10: lambda x: ca.log(x) / math.log(10),
    np.log1p: ca.log1p,
    np.sin: ca.sin,
    np.cos: ca.cos,
    np.tan: ca.tan,
    np.arcsin: ca.asin,
    np.arccos: ca.acos,
    np.arctan: ca.atan,
    np.arctan2: ca.atan2,
    np.sinh: ca.sinh,
    np.cosh: ca.cosh,
    np.tanh: ca.tanh,
    np.arcsinh: ca.asinh,
    np.arccosh: ca.acosh,
    np.arctanh: ca.atanh,
    np.hypot: ca.hypot,
    np.copysign: ca.copysign,
    np.fabs: ca.fabs,
    np.float_power: operator.pow,
    np.heaviside: lambda x, at_zero: ca.if_else(x == 0, at_zero, ca.if_else(ca.fabs(x) <= math.inf, x > 0, math.nan)),
    **dict.fromkeys((np.radians, np.deg2rad), lambda x: x * (math.pi / 180)),
    **dict.fromkeys((np.degrees, np.rad2deg), lambda x: x * (180 / math.pi)),
}
_WHOLE: dict[Any, Operation] = {
    np.floor: ca.floor,
    np.ceil: ca.ceil,
    np.rint: _rint,
    np.trunc: lambda x: ca.sign(x) * ca.floor(ca.fabs(x)),
    np.sign: ca.sign,
    np.floor_divide: lambda a, b: _rint((a - _remainder(a, b)) / b),
}
_ARITHMETIC: dict[Any, Operation] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.negative: operator.neg,
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.square: lambda x: x * x,
    np.absolute: ca.fabs,
    np.fmod: ca.fmod,
    np.fmin: ca.fmin,
    np.fmax: ca.fmax,
    np.remainder: _remainder,
}
_COMPARISONS: dict[Any, Operation] = {
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.isfinite: lambda x: ca.fabs(x) < math.inf,
    np.isnan: lambda x: ca.logic_not(ca.fabs(x) <= math.inf),
}
_LOGIC: list[tuple[Any, Any, Operation]] = [
    (np.logical_and, np.bitwise_and, ca.logic_and),
    (np.logical_or, np.bitwise_or, ca.logic_or),
    (np.logical_xor, np.bitwise_xor, operator.ne),
    (np.logical_not, np.invert, ca.logic_not),
]

UFUNCS.update({ufunc: _giving(float, function) for ufunc, function in _REAL.items()})
UFUNCS.update({ufunc: _giving(int, function) for ufunc, function in _WHOLE.items()})
UFUNCS.update({ufunc: _giving(bool, function) for ufunc, function in _COMPARISONS.items()})
UFUNCS.update({ufunc: _arithmetic(function) for ufunc, function in _ARITHMETIC.items()})
UFUNCS.update({logical: _logical(function) for logical, _, function in _LOGIC})
UFUNCS.update({bitwise: _bitwise(function) for _, bitwise, function in _LOGIC})
UFUNCS.update(
    {
        np.multiply: _product,
        np.power: _power,
        np.minimum: partial(_extreme, operator.le),
        np.maximum: partial(_extreme, operator.ge),
    }
)
UFUNCS.update({ufunc: measures.following(rule, UFUNCS[ufunc]) for ufunc, rule in measures.RULES.items()})
CONDITIONS.update(_COMPARISONS, (logical for logical, _, _ in _LOGIC))
