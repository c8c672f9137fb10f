"""The values of a scenario's [parameters] and of formulas over them, with their units.

A formula works on bare numbers. Its result is converted only where its unit plainly follows from its parameters'.
"""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import MisuseError, suggest
from fmusmith.support.units import BaseUnit, base_unit, first_known
from fmusmith_harness.spec.expressions import Columns, Expression
from fmusmith_harness.spec.parameters import in_order, positions, reference_in, stem
from fmusmith_harness.spec.schema import Quantity, Reference

UNCHANGED = (1.0, 0.0)


@dataclass(frozen=True)
class Value:
    """While its unit is not known, `origins` has the unit of each parameter that it comes from, or ""."""

    content: Any
    unit: str = ""
    origins: dict[str, str] = field(default_factory=dict)


class Units:
    """An FMU's own definition of a unit comes before the usual one."""

    def __init__(self, defined: Mapping[str, BaseUnit] | None = None) -> None:
        self.defined = defined or {}

    def base(self, unit: str) -> BaseUnit | None:
        return self.defined.get(unit) or (base_unit(unit) if unit and first_known([unit]) else None)

    def line(self, given: str, wanted: str) -> tuple[float, float] | None:
        """The gain and the offset that convert, if any do. A pure number fits a unit of any dimension."""
        if given == wanted or not given or not wanted:
            return UNCHANGED
        first, second = self.base(given), self.base(wanted)
        line = first.into(second) if first and second else None
        return UNCHANGED if line is None and "1" in (given, wanted) else line

    def agree(self, units: Iterable[str]) -> bool:
        """Whether arithmetic on bare numbers is right: they are all in one unit, or all in SI units."""
        known = set(units) - {"1"}
        bases = (self.base(unit) for unit in known if unit)
        return len(known) < 2 or all(base and base == BaseUnit(base.exponents) for base in bases)

    def convert(self, value: Value, units: list[str], *, relative: bool = False) -> Any:
        """Into the unit of each element of a variable."""
        distinct = dict.fromkeys(units)
        stated = {name: unit for name, unit in value.origins.items() if unit not in ("", "1")}
        if stated and not all(self.agree([*stated.values(), unit]) for unit in distinct):
            listed = ", ".join(f"{name} in {unit}" for name, unit in stated.items())
            raise MisuseError(
                f"a formula takes the bare numbers ({listed}), so the unit of its result is open; "
                'convert them in it as needed, and state that unit, as in { from = "...", unit = "m" }'
            )
        lines = {}
        for unit in distinct:
            if not (line := self.line(value.unit, unit)):
                raise MisuseError(f'cannot convert {value.unit} to {unit}; to pass the bare number, add unit = ""')
            lines[unit] = (line[0], 0.0) if relative else line
        if set(lines.values()) <= {UNCHANGED}:
            return value.content
        numbers = numbers_in(value.content, f"a value in {value.unit}")
        if len(lines) == 1:
            gain, offset = lines[units[0]]
            return (gain * numbers + offset).tolist()
        gains, offsets = np.array([lines[unit] for unit in units]).T
        # A wrong size is refused when the value is set.
        return (gains * numbers.ravel() + offsets).tolist() if numbers.size in (1, len(units)) else value.content


def numbers_in(content: Any, what: str) -> NDArray[np.float64]:
    try:
        if np.asarray(content).dtype.kind in "biuf":
            return np.asarray(content, float)
    except ValueError:
        pass
    raise MisuseError(f"{what} must be a number or an array of numbers, not {content!r}")


class ParameterValues:
    """`implied` has the units that parameters which state none take from the variables that they are given to."""

    def __init__(
        self, definitions: Mapping[str, Any], implied: Mapping[str, str] | None = None, units: Units | None = None
    ) -> None:
        self.definitions, self.implied, self.units = definitions, implied or {}, units or Units()
        self.values: dict[str, Value] = {}
        for name in in_order(definitions):
            try:
                self.values[name] = self._defined(name, definitions[name])
            except MisuseError as error:
                raise MisuseError(f'parameter "{name}": {error}') from None

    def _defined(self, name: str, definition: Any) -> Value:
        if reference := reference_in(definition):
            return self.referred_to(reference)
        if isinstance(definition, Quantity):
            if definition.unit is not None:
                return Value(definition.value, _checked(definition.unit))
            definition = definition.value
        return Value(definition, self.implied[name]) if name in self.implied else Value(definition, "", {name: ""})

    def referred_to(self, reference: Reference) -> Value:
        value = self.evaluate(reference.formula)
        if reference.unit is None:
            return value
        return Value(self.units.convert(Value(value.content, value.unit), [_checked(reference.unit)]), reference.unit)

    def evaluate(self, formula: str) -> Value:
        if formula in self.values:
            return self.values[formula]
        row, operands, shapes = [0.0], list[Value](), list[tuple[int, ...]]()

        def find(name: str) -> Columns:
            operands.append(operand := self._operand(name))
            numbers = numbers_in(operand.content, f'in a formula, "{name}"')
            shapes.append(numbers.shape)
            row.extend(numbers.ravel().tolist())
            return Columns(list(range(len(row) - numbers.size, len(row))), [name], operand.unit)

        expression = Expression(formula, find)
        if len(expression.signals) > len(operands):
            raise MisuseError(f'"{formula}" depends on the time; a formula takes parameters and numbers only')
        if isinstance(expression.tree, ast.Name | ast.Subscript) and operands:
            return operands[0]
        result = expression(np.array([row]))[0]
        if not np.isfinite(result).all():
            raise MisuseError(f'"{formula}" gives no finite number; check the parameters in it')
        shape = next((shape for shape in shapes if np.prod(shape) == result.size), result.squeeze().shape)
        # Options such as a count take no float.
        is_whole = np.all(result % 1 == 0) and np.all(abs(result) < 2**31)
        content = result.astype(bool if expression.is_condition else int if is_whole else float).reshape(shape).tolist()
        origins: dict[str, str] = {}
        for columns, operand in zip(expression.signals.values(), operands):
            origins |= {columns.names[0]: operand.unit} if operand.unit else operand.origins
        # In a sum of temperatures in degC, some are differences, which take no offset.
        has_offset = (base := self.units.base(expression.unit)) and base.offset
        if expression.unit and not has_offset and self.units.agree(filter(None, origins.values())):
            return Value(content, expression.unit)
        return Value(content, "", origins)

    def _operand(self, name: str) -> Value:
        if stem(name) not in self.values:
            is_word = name.isidentifier()
            remedy = f'; text is written {{ value = "{name}" }} under [parameters]' if is_word else ""
            raise MisuseError(f'[parameters] has no "{stem(name)}"; {suggest(stem(name), self.definitions)}{remedy}')
        whole = self.values[stem(name)]
        if name == stem(name):
            return whole
        numbers = numbers_in(whole.content, stem(name))
        content = numbers.ravel()[positions(name, numbers.shape)].squeeze().tolist()
        return Value(content, self.implied[name]) if name in self.implied else Value(content, whole.unit, whole.origins)


def _checked(unit: str) -> str:
    if unit:
        base_unit(unit)
    return unit
