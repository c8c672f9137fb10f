"""A stepping class states its memory by annotations. This reads them, and lays the memory out in Python."""

import copy
import dataclasses
from abc import ABC
from collections.abc import Iterable
from functools import cache
from typing import Any, get_type_hints

import numpy as np


@dataclasses.dataclass(frozen=True)
class Array:
    """Lengths and offsets are names of constants. With `within`, it is a stretch of that other array."""

    length: str
    within: str | None = None
    offset: str | None = None


def type_of(annotation: Any) -> type | Array:
    return Array(*annotation.__metadata__) if hasattr(annotation, "__metadata__") else annotation


@cache
def fields(cls: type) -> dict[str, type | Array]:
    hints = get_type_hints(cls, include_extras=True)
    return {name: type_of(hint) for name, hint in hints.items() if not name.isupper()}


def by_name(constants: Iterable[Any]) -> dict[str, Any]:
    return {field.name: getattr(table, field.name) for table in constants for field in dataclasses.fields(table)}


class Fields(ABC):  # noqa: B024
    """Attributes in capitals are constants. The others start at zero, and are the saved state."""

    # The frozen classes of constants, which come later among the bases, would check and slow down every assignment.
    __setattr__ = object.__setattr__
    __delattr__ = object.__delattr__

    def __init__(self, *constants: Any) -> None:
        known = by_name(constants)
        vars(self).update(known)
        self._saved = [name for name, kind in fields(type(self)).items() if not getattr(kind, "within", None)]
        for name in self._saved:
            kind = fields(type(self))[name]
            setattr(self, name, np.zeros(known[kind.length]) if isinstance(kind, Array) else kind())
        for name, kind in fields(type(self)).items():
            if isinstance(kind, Array) and kind.within:
                first = known[kind.offset] if kind.offset else 0
                setattr(self, name, getattr(self, kind.within)[first : first + known[kind.length]])

    def save(self) -> dict[str, Any]:
        return {name: copy.copy(getattr(self, name)) for name in self._saved}

    def restore(self, saved: dict[str, Any]) -> None:
        for name in self._saved:
            if isinstance(getattr(self, name), np.ndarray):
                getattr(self, name)[:] = saved[name]
            else:
                setattr(self, name, saved[name])
