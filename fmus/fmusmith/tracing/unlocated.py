"""A comparison that the solver does not take for a switch, because it is a call in the trace."""

from functools import cache
from typing import Any

import casadi as ca

IS_BELOW = "is_below"


@cache
def _function() -> Any:
    a, b = ca.SX.sym("a"), ca.SX.sym("b")
    return ca.Function(IS_BELOW, [a, b], [a < b], {"never_inline": True})


def is_below(a: Any, b: Any) -> Any:
    return a < b if a.is_constant() and b.is_constant() else _function()(a, b)
