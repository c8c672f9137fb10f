"""Hands the compiling process the constants of the modules that it imports by itself, as they are in this process."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from fmusmith.export.contents import Binding, is_importable, is_users_module


def imported_constants(bindings: Iterable[Binding]) -> list[Binding]:
    """The user's own modules reach that process by value."""

    def is_imported(owner: Any) -> bool:
        if not isinstance(owner, ModuleType):
            return isinstance(owner, type) and is_importable(owner) and is_imported(sys.modules[owner.__module__])
        return not is_users_module(owner) or owner.__name__.startswith("fmusmith_")

    return [binding for binding in bindings if _is_constant(binding.value) and is_imported(binding.owner)]


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | complex | str | np.generic | np.ndarray)


def entries(argument: tuple[list[Binding], Any]) -> Any:
    """Runs in the compiling process."""
    from fmusmith.native.compiled import entries

    constants, methods = argument
    for owner, name, value in constants:
        # An enumeration's members cannot be set, here or anywhere.
        with suppress(AttributeError, TypeError):
            setattr(owner, name, value)
    return entries.entries(methods)
