"""An assignment that crosses the border of a part converts and checks units, as a connection does."""

import math
from itertools import combinations
from typing import Any

from fmusmith.language.variables import Variable
from fmusmith.support.errors import MisuseError
from fmusmith.tracing.measures import Term, definition
from fmusmith.tracing.signals import Signal

# People write 57.3 for 180 / pi, and 273 for 273.15.
ROUGH_GAIN, ROUGH_OFFSET = 0.005, 0.5


def wired(value: Any, target: Variable, *, is_foreign: bool) -> Any:
    """The value in the target's unit. `is_foreign` says whether the target belongs to a part."""
    measure = value.measure if isinstance(value, Signal) else None
    if not (measure and target.unit and (is_foreign or any(term.is_foreign for term in measure.terms))):
        return value
    terms = sorted(measure.terms, key=lambda term: term.unit)
    unconverted = [term for term in terms if _needs_conversion(term, target)]
    if not unconverted:
        return value
    wanted = definition(target.unit)
    # A temperature that has been added or negated may have become a difference.
    is_clear = all(
        definition(term.unit).into(wanted)
        and (term.is_difference or not term.steps or not (term.has_offset or wanted.offset))
        for term in terms
    )
    if measure.si is None or not is_clear:
        unit = unconverted[0].unit
        raise MisuseError(
            f"{target.name} is in {target.unit}, and it is unclear whether this expression of a value in {unit} has "
            f'converted it; write with_unit(..., "{unit}") around each such term to have it converted, '
            f'or with_unit(..., "{target.unit}") to leave it'
        )
    offset = 0.0 if all(term.is_difference for term in terms) else wanted.offset
    return Signal((measure.si - offset) / wanted.factor)


def _needs_conversion(term: Term, target: Variable) -> bool:
    line = definition(term.unit).into(definition(target.unit))
    if line is None:
        # A factor may have any unit, as a controller's gain has.
        if term.is_scaled:
            return False
        raise MisuseError(
            f"cannot convert {term.unit} to {target.unit} for {target.name}; "
            'to pass the bare number, write with_unit(..., "") around it'
        )
    gain, offset = line[0], 0.0 if term.is_difference else line[1]
    if math.isclose(gain, 1.0) and not offset:
        return False
    return not _is_converted_by_hand(term, gain, offset)


def _is_converted_by_hand(term: Term, gain: float, offset: float) -> bool:
    """Whether some steps in a row amount to the conversion, whatever the sign."""
    for first, end in combinations(range(len(term.steps) + 1), 2):
        factor, shift = 1.0, 0.0
        for times, plus in term.steps[first:end]:
            factor, shift = times * factor, times * shift + plus
        if math.isclose(abs(factor), gain, rel_tol=ROUGH_GAIN):
            sign = math.prod(-1 if times < 0 else 1 for times, _ in term.steps[:end])
            is_shifted = abs(sign * shift - offset) <= ROUGH_OFFSET
            if is_shifted if offset else abs(factor) != 1:
                return True
    return False
