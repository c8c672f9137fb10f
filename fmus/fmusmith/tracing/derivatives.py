"""Derivatives in which whatever is zero for all values is also zero in form."""

from typing import Any

import casadi as ca

from fmusmith.tracing.tables import INTERVAL
from fmusmith.tracing.tape import Tape, first_operands
from fmusmith.tracing.unlocated import IS_BELOW


def jacobian(values: Any, unknowns: Any) -> Any:
    # Backwards through a call, the NaN of a side that a choice does not take would leak into the other side.
    has_calls = ca.Function("values", [], [values], {"allow_free": True}).find_functions(0)
    return _without_idle_calls(ca.jacobian(values, unknowns, {"allow_reverse": not has_calls}))


def directional(values: Any, unknowns: Any, rates: Any) -> Any:
    return _without_idle_calls(ca.jtimes(values, unknowns, rates))


def _without_idle_calls(expressions: Any) -> Any:
    """CasADi calls a lookup's derivative even on seeds of zero.

    A constant would then seem to move, and where its factor is infinite, as under a root at 0, it would give NaN.
    """
    function: Any = ca.Function("derivative", [], [expressions], {"allow_free": True})
    if not function.find_functions(0):
        return expressions
    tape = Tape(expressions)

    def zeros_if_idle(call: int, values: list[Any]) -> Any:
        callee, operands = tape.callee(call), [values[operand] for operand in tape.operands[call]]
        return [ca.SX(0)] * callee.nnz_out() if _is_idle(callee, operands) else None

    calls = {number for number, operation in enumerate(tape.operations) if operation == ca.OP_CALL}
    values = tape.rewritten(calls, zeros_if_idle)
    return ca.SX(expressions.sparsity(), ca.vertcat(*(values[root] for root in tape.roots)))


def _is_idle(callee: Any, operands: list[Any]) -> bool:
    """A derivative takes the arguments and the results of its function, and then the seeds."""
    seeds = operands[first_operands(callee)[(callee.n_in() + callee.n_out()) // 2] :]
    is_derivative = callee.name().startswith(("fwd1_", "adj1_"))
    return is_derivative and (callee.name().endswith((INTERVAL, IS_BELOW)) or all(seed.is_zero() for seed in seeds))
