"""Derivatives in which whatever is zero for all values is also zero in form."""

from itertools import accumulate
from typing import Any

import casadi as ca

from fmusmith.tracing.tables import INTERVAL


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
    nodes, results = function.instructions_sx().nonzeros(), []
    registers: dict[int, Any] = {}
    # Only these registers hold new nodes; the others stay shared with the rest of the model.
    changed: set[int] = set()
    for k, node in enumerate(nodes):
        operation = function.instruction_id(k)
        inputs, outputs = function.instruction_input(k), function.instruction_output(k)
        if operation == ca.OP_OUTPUT:
            results.append(registers[inputs[0]])
            continue
        operands, is_call = [registers[i] for i in inputs], operation == ca.OP_CALL
        if is_call and _is_idle(node.which_function(), operands):
            values = [ca.SX(0)] * len(outputs)
        elif changed.isdisjoint(inputs):
            registers |= {o: node.get_output(i) if is_call else node for i, o in enumerate(outputs) if o >= 0}
            changed.difference_update(outputs)
            continue
        elif is_call:
            values = _called(node.which_function(), operands)
        else:
            values = [(ca.SX.binary if len(operands) == 2 else ca.SX.unary)(operation, *operands)]
        registers |= zip(outputs, values)
        changed.update(outputs)
    return ca.SX(expressions.sparsity(), ca.vertcat(*results))


def first_operands(callee: Any) -> list[int]:
    """Where each argument starts among a call's operands, and where the last ends."""
    return [0, *accumulate(callee.nnz_in(index) for index in range(callee.n_in()))]


def _is_idle(callee: Any, operands: list[Any]) -> bool:
    """A derivative takes the arguments and the results of its function, and then the seeds."""
    seeds = operands[first_operands(callee)[(callee.n_in() + callee.n_out()) // 2] :]
    is_derivative = callee.name().startswith(("fwd1_", "adj1_"))
    return is_derivative and (callee.name().endswith(INTERVAL) or all(seed.is_zero() for seed in seeds))


def _called(callee: Any, operands: list[Any]) -> list[Any]:
    pieces = ca.vertsplit(ca.vertcat(*operands), first_operands(callee))
    results = callee.call([ca.SX(callee.sparsity_in(index), piece) for index, piece in enumerate(pieces)], False, True)
    return [value for result in results for value in result.nonzeros()]
