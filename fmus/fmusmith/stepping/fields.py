"""Reads the stepper's memory from its annotations, for the back ends that lay it out."""

from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from fmusmith.stepping.stepper import Stepper


@dataclass(frozen=True)
class Array:
    """Lengths and offsets are names of constants. With `within`, it is a stretch of that other array."""

    length: str
    within: str | None = None
    offset: str | None = None


def type_of(annotation: Any) -> type | Array:
    return Array(*annotation.__metadata__) if hasattr(annotation, "__metadata__") else annotation


@cache
def fields() -> dict[str, type | Array]:
    hints = get_type_hints(Stepper, include_extras=True)
    return {name: type_of(hint) for name, hint in hints.items() if not name.isupper()}
