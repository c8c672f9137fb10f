"""Follows the units of variables through sums, factors and choices, so that a wire between parts can convert them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import casadi as ca
import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith.support.units import BaseUnit, base_unit
from fmusmith.tracing.signals import Signal, kind_of, sx_of

# A gain and then a shift. NaN is one that is not known while tracing.
Step: TypeAlias = tuple[float, float]
SUMMED, SCALED = (1.0, math.nan), (math.nan, 0.0)
# Past these, a long computation is only remembered as scaled.
MOST_STEPS, MOST_TERMS = 8, 16


def definition(unit: str) -> BaseUnit:
    """A unit that nothing converts, such as dB, is a dimension of its own."""
    try:
        return base_unit(unit)
    except MisuseError:
        return BaseUnit(((unit, 1),))


@dataclass(frozen=True)
class Term:
    """A variable inside an expression, and what has been done to it."""

    unit: str
    is_foreign: bool
    steps: tuple[Step, ...] = ()
    is_scaled: bool = False
    # Of two temperatures, so that no offset applies.
    is_difference: bool = False

    @property
    def has_offset(self) -> bool:
        return bool(definition(self.unit).offset) and not self.is_difference

    def then(self, step: Step) -> "Term":
        if step is SUMMED and self.steps[-1:] == (SUMMED,):
            return self
        steps = (*self.steps, step)
        return replace(self, steps=steps if len(steps) <= MOST_STEPS else (SCALED, *steps[2:]))


@dataclass(frozen=True)
class Measure:
    terms: frozenset[Term]
    # The value in SI units, unless a bare number, whose unit nobody knows, has gone into it.
    si: Any = None
    # A square is an equation and has no terms, but its root is in the unit of these again.
    root: "Measure | None" = None


def measured(value: Any, unit: str, *, is_foreign: bool) -> Any:
    """The same value, as that of a variable with this unit, or with none."""
    if not unit:
        return Signal(value.sx, value.kind) if isinstance(value, Signal) and value.measure else value
    sx, base = value.sx if isinstance(value, Signal) else ca.SX(sx_of(value)), definition(unit)
    return Signal(sx, kind_of(value), Measure(frozenset([Term(unit, is_foreign)]), base.factor * sx + base.offset))


def _terms(value: Any) -> frozenset[Term]:
    return value.measure.terms if isinstance(value, Signal) and value.measure else frozenset()


def _number(value: Any) -> float:
    sx = ca.SX(sx_of(value))
    return float(sx) if sx.is_constant() else math.nan


def _si(value: Any) -> Any:
    """Zero and the infinities are the same in any unit."""
    if _terms(value):
        return value.measure.si
    return _number(value) if abs(_number(value)) in (0, math.inf) else None


def _measure(terms: list[Term], combine: Callable[..., Any] | None = None, *operands: Any) -> Measure | None:
    distinct = frozenset(terms)
    if len(distinct) > MOST_TERMS:
        distinct = frozenset(replace(term, steps=(SCALED,), is_scaled=True) for term in distinct)
    if combine and not distinct:
        return _of_squares(combine, *operands)
    values = [_si(operand) for operand in operands]
    is_exact = all(value is not None for value in values)
    return Measure(distinct, combine(*values) if combine and is_exact else None) if distinct else None


def _is_temperature(value: Any) -> bool:
    """On a scale such as degC, and not moved off it by a number."""
    terms = _terms(value)
    return bool(terms) and all(t.has_offset and not any(abs(shift) > 0 for _, shift in t.steps) for t in terms)


def _root(value: Any) -> Measure | None:
    return value.measure.root if isinstance(value, Signal) and value.measure else None


def _square(terms: Iterable[Term], si: Any = None) -> Measure:
    """Until the root is taken, `si` is the value of the square."""
    root = _measure([term.then(SUMMED) for term in terms])
    return Measure(frozenset(), root=root and replace(root, si=si))


def _square_root(value: Any) -> Measure | None:
    root = _root(value)
    return root and Measure(root.terms, None if root.si is None else ca.sqrt(root.si))


def _of_squares(combine: Callable[..., Any], *operands: Any) -> Measure | None:
    """A sum of squares, or a choice among them, is a square again."""
    terms = [term for root in map(_root, operands) if root for term in root.terms]
    if not terms:
        return None
    values = [root.si if (root := _root(operand)) else _si(operand) for operand in operands]
    return _square(terms, None if any(value is None for value in values) else combine(*values))


def _power(base: Any, exponent: Any) -> Measure | None:
    if _number(exponent) == 2:
        return _product(base, base)
    return _square_root(base) if _number(exponent) == 0.5 else None


def _sum(a: Any, b: Any, sign: float = 1.0) -> Measure | None:
    def moved(value: Any, other: Any, own_sign: float, other_sign: float) -> list[Term]:
        terms = [term if own_sign > 0 else term.then((-1.0, 0.0)) for term in _terms(value)]
        shift = math.nan if _terms(other) else other_sign * _number(other)
        if _is_temperature(other) and (other_sign > 0 or _is_temperature(value)):
            terms = [replace(term, is_difference=True) if sign < 0 or not term.has_offset else term for term in terms]
        return [term.then(SUMMED if math.isnan(shift) else (1.0, shift)) if shift else term for term in terms]

    return _measure(moved(a, b, 1.0, sign) + moved(b, a, sign, 1.0), lambda x, y: x + sign * y, a, b)


def _scaled(value: Any, gain: float) -> Measure | None:
    if root := _root(value):
        scaled = _scaled(Signal(value.sx, measure=Measure(root.terms)), math.sqrt(abs(gain)))
        return scaled and _square(scaled.terms)
    step = SCALED if math.isnan(gain) else (gain, 0.0)
    terms = [replace(term.then(step), is_scaled=True) for term in _terms(value) if gain]
    return _measure(terms, (lambda x: gain * x) if abs(gain) == 1 else None, value)


def _has_dimension(value: Any) -> bool:
    return any(definition(term.unit).exponents for term in _terms(value))


def _product(a: Any, b: Any) -> Measure | None:
    """A product of two quantities is an equation, whose unit is the author's business."""
    value, factor = (b, a) if _has_dimension(b) or not (_terms(a) or _root(a)) else (a, b)
    if _terms(factor):
        terms, x, y = _terms(a) | _terms(b), _si(a), _si(b)
        if _terms(value) and len({definition(term.unit).exponents for term in terms}) == 1:
            return _square(terms, None if x is None or y is None else x * y)
        return _scaled(value, math.nan) if _has_dimension(value) and not _has_dimension(factor) else None
    if _root(value) and _root(factor):
        return None
    if isinstance(factor, Signal) and factor.kind is bool:
        return chosen(factor, value, 0.0)
    return _scaled(value, _number(factor))


def _quotient(a: Any, b: Any) -> Measure | None:
    if _has_dimension(b) or (_terms(b) and not _has_dimension(a)) or (_root(a) and _root(b)):
        return None
    return _scaled(a, math.nan if _terms(b) or not _number(b) else 1 / _number(b))


def _one_of(choose: Callable[[Any, Any], Any], a: Any, b: Any) -> Measure | None:
    terms = [t if _terms(other) else t.then(SUMMED) for value, other in ((a, b), (b, a)) for t in _terms(value)]
    return _measure(terms, choose, a, b)


def chosen(condition: Signal, a: Any, b: Any) -> Measure | None:
    return _one_of(lambda x, y: ca.if_else(condition.sx, x, y), a, b)


def made_of(values: Any) -> Measure | None:
    """For a result in the unit of these values, such as a norm or a lookup."""
    return _measure([term.then(SUMMED) for value in np.asarray(values, dtype=object).flat for term in _terms(value)])


def _extreme(ufunc: np.ufunc) -> Callable[[Any, Any], Measure | None]:
    return lambda a, b: _one_of(lambda x, y: ufunc(Signal(ca.SX(x)), Signal(ca.SX(y))).sx, a, b)


def _unary(combine: Callable[[Any], Any], step: Step) -> Callable[[Any], Measure | None]:
    return lambda x: _measure([term.then(step) for term in _terms(x)], combine, x)


# The measure of each function's result. Any other function gives a bare number.
RULES: dict[Any, Callable[..., Measure | None]] = {
    np.add: _sum,
    np.subtract: lambda a, b: _sum(a, b, -1.0),
    np.multiply: _product,
    np.divide: _quotient,
    np.power: _power,
    np.square: lambda x: _product(x, x),
    np.sqrt: _square_root,
    np.positive: lambda x: x.measure,
    np.negative: _unary(lambda x: -x, (-1.0, 0.0)),
    np.hypot: lambda a, b: _measure([t.then(SUMMED) for t in _terms(a) | _terms(b)], ca.hypot, a, b),
    **dict.fromkeys((np.absolute, np.fabs), _unary(ca.fabs, SUMMED)),
    **{ufunc: _extreme(ufunc) for ufunc in (np.minimum, np.maximum, np.fmin, np.fmax)},
    **dict.fromkeys((np.radians, np.deg2rad), lambda x: _scaled(x, math.pi / 180)),
    **dict.fromkeys((np.degrees, np.rad2deg), lambda x: _scaled(x, 180 / math.pi)),
    **dict.fromkeys((np.floor, np.ceil, np.rint, np.trunc, np.remainder, np.fmod), lambda x, *_: made_of([x])),
}


def following(rule: Callable[..., Measure | None], operation: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        result = operation(*operands)
        for operand in operands:
            if getattr(operand, "measure", None):
                return Signal(result.sx, result.kind, rule(*operands))
        return result

    return apply
