"""Stating the unit of an expression, for a wire between parts."""

from typing import Any

import numpy as np

from fmusmith.support.units import base_unit
from fmusmith.tracing.measures import measured
from fmusmith.tracing.signals import TRACING, as_signals


def with_unit(value: Any, unit: str) -> Any:
    """The same numbers, which a wire takes to be in `unit`. With "" it passes them as they are."""
    if unit:
        base_unit(unit)
    if not TRACING.get():
        return value
    state = np.frompyfunc(lambda element: measured(element, unit, is_foreign=True), 1, 1)
    return as_signals(state(np.asarray(value, dtype=object)))
