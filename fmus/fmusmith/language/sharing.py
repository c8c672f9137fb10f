"""A part's parameter or input that is one of the whole's, as in `Motor(resistance=resistance)`."""

from dataclasses import dataclass, replace

import numpy as np

from fmusmith.language.variables import Variable
from fmusmith.support.errors import MisuseError
from fmusmith.support.units import base_unit


@dataclass(frozen=True)
class Bounds:
    """Those of a part's variable, in the unit of the whole's variable that it shares."""

    source: Variable
    low: float | None
    high: float | None


def conversion(unit: str, wanted: str) -> tuple[float, float] | None:
    """The gain and the offset, or None if there are none. A value without a unit goes anywhere, as on a connection."""
    if not unit or not wanted or unit == wanted:
        return 1.0, 0.0
    try:
        return base_unit(unit).into(base_unit(wanted))
    except MisuseError:
        return None


def share(variable: Variable, shared: Variable, bounds: list[Bounds]) -> Variable:
    """What the part reads: the whole's variable itself or, in another unit, its own, computed from that.

    The part's own bounds are added to `bounds`.
    """
    if variable.role not in ("parameter", "input") or (shared.kind, shared.shape) != (variable.kind, variable.shape):
        raise MisuseError(f"{variable.name} cannot share {shared.name}: share a parameter or input of its own type")
    if variable.kind == "String":
        return shared
    source = shared.source or shared
    line = conversion(source.unit, variable.unit or shared.unit)
    if line is None or (variable.kind != "Real" and line != (1, 0)):
        raise MisuseError(f"{variable.name} is in {variable.unit} and {shared.name} in {shared.unit}; use one unit")
    gain, offset = line
    variable = variable.starting_at(gain * np.resize(source.start, source.shape) + offset)
    low, high = (None if bound is None else (bound - offset) / gain for bound in (variable.min, variable.max))
    bounds.append(Bounds(source, low, high))
    return shared if conversion(shared.unit, variable.unit) == (1, 0) else replace(variable, source=source)


def narrowed(variables: list[Variable], bounds: list[Bounds]) -> dict[Variable, Variable]:
    """The successors of the variables, once each shared one also keeps the bounds of the parts that share it."""
    changed: dict[Variable, Variable] = {}
    for each in bounds:
        source = changed.get(each.source, each.source)
        low = max((bound for bound in (source.min, each.low) if bound is not None), default=None)
        high = min((bound for bound in (source.max, each.high) if bound is not None), default=None)
        changed[each.source] = replace(source, min=low, max=high)
    return changed | {v: replace(v, source=changed[v.source]) for v in variables if v.source and v.source in changed}
