"""Exact derivatives of signals, for toolkits that derive a model's equations while it is traced."""

from typing import Any

import casadi as ca
import numpy as np

from fmusmith.math.arrays import Matrix, Scalar, Vector
from fmusmith.support.errors import MisuseError
from fmusmith.tracing import derivatives
from fmusmith.tracing.signals import Signal, column, from_sx, sx_of
from fmusmith.tracing.unlocated import is_below


def symbols(name: str, size: int) -> Vector:
    """Free unknowns. They must be substituted before a result is assigned to the model."""
    return from_sx(ca.SX.sym(name, size), (size,))


def jacobian(values: Any, unknowns: Vector) -> Matrix:
    """With one more axis than `values`. The unknowns are symbols, states, inputs or parameters."""
    return from_sx(derivatives.jacobian(column(values), column(unknowns)), (*np.shape(values), len(unknowns)))


def directional(values: Any, unknowns: Vector, rates: Vector) -> Any:
    """The rate of `values` when the unknowns change at `rates`."""
    return from_sx(derivatives.directional(column(values), column(unknowns), column(rates)), np.shape(values))


def substitute(values: Any, unknowns: Vector, replacements: Vector) -> Any:
    return from_sx(ca.substitute(column(values), column(unknowns), column(replacements)), np.shape(values))


def iterate(better: Vector, unknowns: Vector, start: Vector, count: int) -> Vector:
    """`count` times over, the values so far take the place of the symbols `unknowns` in `better`.

    Unlike a loop around `substitute`, this compiles `better` only once. No jump inside it is located in time.
    """
    own, expression = column(unknowns), ca.cse(column(better))
    hashes = {symbol.element_hash() for symbol in own.nonzeros()}
    others = ca.vertcat(ca.SX(0, 1), *(s for s in ca.symvar(expression) if s.element_hash() not in hashes))
    # What no unknown changes is computed once, outside. An earlier iteration would otherwise run again in each step.
    expression, names, fixed = ca.extract_parametric(expression, others)
    step = ca.Function("step", [own, ca.vertcat(others, *names)], [expression], {"never_inline": True})
    values, others = column(start), ca.vertcat(others, *fixed)
    for _ in range(count):
        values = step(values, others)
    return from_sx(values, np.shape(start))


def no_event(condition: Scalar) -> Scalar:
    """A comparison with < or >, which the solver will not locate. For a choice between pieces that join smoothly."""
    if not isinstance(condition, Signal) or condition.sx.is_constant():
        return condition
    if not condition.sx.is_op(ca.OP_LT):
        raise MisuseError("no_event takes one comparison with < or >; join several outside it")
    return Signal(is_below(condition.sx.dep(0), condition.sx.dep(1)), bool)


def is_zero(value: Scalar) -> bool:
    """Whether it is zero whatever the signals are."""
    return bool(ca.SX(sx_of(value)).is_zero())
