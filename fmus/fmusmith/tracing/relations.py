"""Finds the comparisons whose change of sign the stepper must locate in time."""

from typing import Any

import casadi as ca

from fmusmith.errors import InputError
from fmusmith.tracing.behaviour import Method, stacked
from fmusmith.tracing.layout import Layout

ORDERINGS = (ca.OP_LT, ca.OP_LE)
EQUALITIES = (ca.OP_EQ, ca.OP_NE)


def _differences(expressions: Any, operations: tuple[int, ...]) -> list[Any]:
    """left - right of each such comparison inside the expressions."""
    found, seen, pending = [], set(), list(expressions.nonzeros())
    while pending:
        node = pending.pop()
        if node.is_leaf() or node.element_hash() in seen:
            continue
        seen.add(node.element_hash())
        operands = [node.dep(index) for index in range(node.n_dep())]
        if node.op() in operations and not any(o.is_constant() and not o.is_regular() for o in operands):
            found.append(operands[0] - operands[1])
        pending += operands
    return found


def relations(layout: Layout, events: list[Method]) -> Any:
    """Those of the events' conditions that move with time, and those on time alone inside the derivatives.

    Without the latter, a long stride could step over a short pulse such as where((time > 5) & (time < 5.1), ...).
    """
    behaviour = layout.behaviour
    moving = ca.vertcat(layout.x, layout.time)
    watched = []
    for event in events:
        condition = behaviour.resolve(event.condition)
        equalities = _differences(condition, EQUALITIES)
        if any(not ca.jtimes(gap, moving, ca.SX.ones(moving.numel())).is_zero() for gap in equalities):
            raise InputError(f"{event.place}: a moving signal passes == and != in no time; compare with >= or <=")
        watched += [gap for gap in equalities + _differences(condition, ORDERINGS) if ca.depends_on(gap, moving)]
    if ca.depends_on(behaviour.rates, layout.time):
        gaps = _differences(behaviour.rates, ORDERINGS)
        timed = [gap for gap, slots in zip(gaps, layout.sources(stacked(gaps))) if _by_time_alone(layout, slots)]
        watched += timed
    return stacked(watched)


def _by_time_alone(layout: Layout, slots: list[int]) -> bool:
    return layout.time_slot in slots and not layout.moves([slot for slot in slots if slot != layout.time_slot])
