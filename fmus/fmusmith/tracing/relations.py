"""Finds the comparisons and the jumps that the stepper must locate in time."""

from collections.abc import Iterator
from typing import Any

import casadi as ca

from fmusmith.errors import InputError
from fmusmith.language.variables import Variable
from fmusmith.tracing import tables
from fmusmith.tracing.behaviour import Method, stacked
from fmusmith.tracing.derivatives import directional
from fmusmith.tracing.layout import Layout

ORDERINGS = (ca.OP_LT, ca.OP_LE)
EQUALITIES = (ca.OP_EQ, ca.OP_NE)
JUMPS = (*ORDERINGS, ca.OP_SIGN, ca.OP_FLOOR, ca.OP_CEIL, ca.OP_FMOD, ca.OP_REMAINDER)


def _switch(node: Any) -> Any:
    """A smooth expression that changes its sign exactly where the operation jumps."""
    operation, a = node.op(), node.dep(0)
    if operation in (*ORDERINGS, *EQUALITIES):
        return a - node.dep(1)
    if operation == ca.OP_SIGN:
        return a
    if operation in (ca.OP_FLOOR, ca.OP_CEIL):
        whole, rest = node, a - node
    else:
        rest = node / node.dep(1)
        whole = ca.floor(a / node.dep(1) - rest + 0.5)
    # One arch between each two jumps, alternately above and below zero.
    arch = 0.25 - rest * rest if operation == ca.OP_REMAINDER else rest * (1 - ca.fabs(rest))
    return arch * (1 - 2 * ca.fabs(ca.fmod(whole, 2)))


def _operations(expressions: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Each operation inside the expressions, with its operands."""
    seen, pending = set(), list(expressions.nonzeros())
    while pending:
        node = pending.pop()
        if node.is_leaf() or node.element_hash() in seen:
            continue
        seen.add(node.element_hash())
        operands = [node.dep(index) for index in range(node.n_dep())]
        yield node, operands
        pending += operands


def _differences(expressions: Any, operations: tuple[int, ...]) -> list[Any]:
    """The switch of each such operation inside the expressions."""
    return [
        _switch(node)
        for node, operands in _operations(expressions)
        if node.op() in operations and not any(o.is_constant() and not o.is_regular() for o in operands)
    ]


def _lookups(expressions: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The argument, the breakpoints and the interval of each lookup inside the expressions."""
    for node, operands in _operations(expressions):
        if node.is_call() and node.which_function().name() == tables.INTERVAL:
            yield operands[0], stacked(operands[1:]), node.get_output(0)


def relations(layout: Layout, events: list[Method], anchor: Variable | None) -> Any:
    """Those of the events' conditions that move with time, and those on time alone inside the derivatives.

    Without the latter, a long stride could step over a short pulse such as where((time > 5) & (time < 5.1), ...).
    Of a table over time, only the breakpoints around `anchor`, the time at which the stride starts, are watched.
    """
    behaviour = layout.behaviour
    moving = ca.vertcat(layout.x, layout.time)
    watched = []
    for event in events:
        condition = behaviour.resolve(event.condition)
        equalities = _differences(condition, EQUALITIES)
        if any(not directional(gap, moving, ca.SX.ones(moving.numel())).is_zero() for gap in equalities):
            raise InputError(f"{event.place}: a moving signal passes == and != in no time; compare with >= or <=")
        kinks = [gap for x, points, _ in _lookups(condition) for gap in (x - points).nonzeros()]
        watched += [gap for gap in equalities + _differences(condition, JUMPS) + kinks if ca.depends_on(gap, moving)]
    if anchor:
        gaps = _differences(behaviour.rates, JUMPS)
        for x, points, interval in _lookups(behaviour.rates):
            first = ca.substitute(interval, layout.time, behaviour.symbols.column(anchor))
            gaps += [x - tables.at(points, first), x - tables.at(points, first + 1)]
        timed = [gap for gap, slots in zip(gaps, layout.sources(stacked(gaps))) if _by_time_alone(layout, slots)]
        watched += timed
    return stacked(watched)


def _by_time_alone(layout: Layout, slots: list[int]) -> bool:
    return layout.time_slot in slots and not layout.moves([slot for slot in slots if slot != layout.time_slot])
