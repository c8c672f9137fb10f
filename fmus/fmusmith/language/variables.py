"""A declared variable, once its size, type and start value are settled."""

import enum
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import MisuseError, suggest
from fmusmith.support.tables import read_table
from fmusmith.support.tables.stated import converted, headings_of, is_stated, stated

Kind = Literal["Real", "Integer", "Boolean", "Enumeration", "String"]
Role = Literal["parameter", "input", "output", "state", "derivative", "local"]

TEXT_BYTES = 1024
LARGEST_INTEGER = 2**31 - 1
DTYPES: dict[Kind, Any] = {"Real": np.float64, "Integer": np.int64, "Enumeration": np.int64, "Boolean": np.bool_}


@dataclass(frozen=True)
class Enumeration:
    name: str
    items: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, members: type[enum.Enum]) -> "Enumeration":
        return cls(members.__name__, tuple((member.name, number_of(member)) for member in members))


def number_of(member: enum.Enum) -> int:
    """A member's own value where the values are integers; otherwise its position, from 1."""
    members = list(type(member))
    return int(member.value) if all(isinstance(m.value, int) for m in members) else members.index(member) + 1


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    role: Role
    kind: Kind
    shape: tuple[int, ...]
    place: str
    unit: str = ""
    description: str = ""
    enumeration: Enumeration | None = None
    min: float | None = None
    max: float | None = None
    nominal: float | None = None
    tunable: bool = False
    output: bool = False
    hidden: bool = False
    # Of a matrix. Where the columns have units of their own, `unit` is empty.
    columns: tuple[str, ...] = ()
    column_units: tuple[str, ...] = ()
    # A hidden array may be huge, so one value may stand for all its elements.
    start: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    # The variable that this one is computed from, if no method defines it.
    source: "Variable | None" = None

    @property
    def size(self) -> int:
        return TEXT_BYTES if self.kind == "String" else math.prod(self.shape)

    @property
    def units(self) -> tuple[str, ...]:
        """They repeat over the elements."""
        return self.column_units or (self.unit,)

    def unit_of(self, element: int) -> str:
        return self.units[element % len(self.units)]

    def element_names(self) -> list[str]:
        """As the FMU spells them: counted from 1."""
        indices = (",".join(str(i + 1) for i in index) for index in np.ndindex(self.shape))
        names = [f"{self.name}[{index}]" if index else self.name for index in indices]
        return [f"der({name})" for name in names] if self.role == "derivative" else names

    def starting_at(self, value: Any) -> "Variable":
        return replace(self, start=self.encode(value))

    def encode(self, value: Any) -> NDArray[np.float64]:
        """The slots' contents for a value that a user gave, checked against type, shape and bounds."""
        if self.kind == "String":
            return self._encode_text(value)
        numbers = numbers_of(value, self.enumeration, is_array=bool(self.shape), columns=self.columns)
        if numbers.ndim and numbers.shape != self.shape:
            raise MisuseError(
                f"{self.name} has {shape_words(self.shape)}, but the value has {shape_words(numbers.shape)}"
            )
        numbers = converted(numbers, self.units)
        for number in np.unique(numbers).tolist():
            if rule := self.broken_rule(number):
                raise MisuseError(f"{self.name} must be {rule}, not {number:g}")
        return (numbers if self.hidden else np.broadcast_to(numbers, self.shape)).ravel()

    def broken_rule(self, number: float) -> str | None:
        """What an element must be, if this one is not."""
        if not math.isfinite(number):
            return "finite"
        if self.kind == "Boolean" and number not in (0, 1):
            return "true or false"
        if self.enumeration and number not in dict(self.enumeration.items).values():
            return f"one of {', '.join(dict(self.enumeration.items))}"
        if self.kind == "Integer" and (number % 1 or abs(number + 0.5) > LARGEST_INTEGER + 0.5):
            return "a 32-bit integer"
        if self.min is not None and number < self.min:
            return f"at least {self.min:g}"
        return f"at most {self.max:g}" if self.max is not None and number > self.max else None

    def _encode_text(self, value: Any) -> NDArray[np.float64]:
        if not isinstance(value, str | Path) or len(str(value).encode()) >= TEXT_BYTES:
            raise MisuseError(f"{self.name} must be text of less than {TEXT_BYTES} bytes")
        return np.frombuffer(str(value).encode().ljust(TEXT_BYTES, b"\0"), np.uint8).astype(float)


def decode_text(slots: NDArray[np.float64]) -> str:
    return slots.astype(np.uint8).tobytes().partition(b"\0")[0].decode()


def numbers_of(
    value: Any, enumeration: Enumeration | None = None, *, is_array: bool = True, columns: tuple[str, ...] = ()
) -> NDArray[np.float64]:
    """A number, a member or its name, nested lists of those, or the path of a CSV file, as an array.

    Numbers from a file stay in the file's units until they are `converted`.
    """
    if isinstance(value, enum.Enum):
        value = number_of(value)
    elif enumeration and isinstance(value, str):
        items = dict(enumeration.items)
        if value not in items:
            raise MisuseError(f'{enumeration.name} has no member "{value}"; {suggest(value, items)}')
        value = items[value]
    elif enumeration and isinstance(value, list | tuple):
        value = [numbers_of(element, enumeration) for element in value]
    elif is_array and isinstance(value, str | Path):
        return read_table(value).array(columns)
    try:
        numbers = np.asarray(value).astype(float, casting="safe")
    except (TypeError, ValueError):
        raise MisuseError(f"{value!r} is not a number or a regular array of numbers") from None
    if np.ma.is_masked(value):
        numbers[np.ma.getmaskarray(value)] = np.nan
    return stated(numbers, headings_of(value)) if is_stated(value) else numbers


def shape_words(shape: tuple[int, ...]) -> str:
    return f"{' x '.join(map(str, shape))} elements" if shape else "a single value"
