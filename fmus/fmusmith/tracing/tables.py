"""The two steps of a lookup. Each is one call in a trace, so that no back end has to unroll a table."""

from functools import cache
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.tracing.signals import Signal, column, sx_of

INTERVAL, ENTRY = "table_interval", "table_entry"


@cache
def _function(name: str, size: int) -> Any:
    key, table = ca.SX.sym("key"), ca.SX.sym("table", size)
    terms = table[1:-1, 0] <= key if name == INTERVAL else ca.if_else(key == ca.DM(np.arange(size)), table, 0)
    return ca.Function(name, [key, table], [ca.densify(ca.sum1(terms))], {"never_inline": True})


def interval(x: Any, breakpoints: Any) -> Signal:
    """The number of the interval that holds x, or else of the nearest."""
    arguments = [ca.SX(sx_of(x)), column(breakpoints)]
    if all(argument.is_constant() for argument in arguments):
        arguments = [ca.DM(argument) for argument in arguments]
    return Signal(ca.SX(_function(INTERVAL, len(breakpoints))(*arguments)), int)


def entries(values: Any, *indices: Any) -> list[Signal]:
    """The elements at these flat indices, which must exist."""
    table = column(values)
    return [Signal(at(table, sx_of(index))) for index in indices]


def at(table: Any, index: Any) -> Any:
    """A call depends on the whole table, so none is made for an index that is known."""
    index = ca.SX(index)
    return table[int(index)] if index.is_constant() else _function(ENTRY, table.numel())(index, table)
