"""Refuses the Python that a trace would run once, without complaint, and get wrong."""

import io
import pickle
import random
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from fmusmith.language.declarations import Declaration
from fmusmith.language.model import Model
from fmusmith.language.reach import Reach, reach
from fmusmith.language.structure import Part
from fmusmith.language.triggers import triggers_of
from fmusmith.support.errors import InputError, place_of
from fmusmith.tracing.chance import NUMPY_GENERATORS, Result, without_chance


def refuse_text_comparisons(part: Part, found: Reach) -> None:
    for name, where in found.compared_with_text.items():
        if name in part.enumerations:
            members = part.enumerations[name]
            example = f"{members.__name__}.{next(iter(members)).name}"
            raise InputError(f"{where}: {name} never equals text; compare it with a member, such as {example}")


def guarded(
    part: Part, function: Callable[..., Any], trace: Callable[[], Result], contents: Callable[[Result], Any]
) -> Result:
    """Traces the function. Two traces are the same if their `contents` are."""
    found, where = reach(part.cls, function), place_of(function.__code__)
    refuse_text_comparisons(part, found)
    for name, line in found.compared_by_identity.items():
        if name in part.variables and part.variables[name].kind in ("Enumeration", "Boolean"):
            raise InputError(f"{line}: `is` on a signal cannot be traced; compare {name} with ==")
    # Equations may well fill a cache; only a method that runs again and again could mean an object as memory.
    repeats = any(triggers_of(vars(base).get(function.__name__)) for base in part.cls.__mro__)
    objects = repeats and _objects(found)
    result = without_chance(trace, contents, found.constants, where)
    if repeats and _objects(reach(part.cls, function)) != objects:
        raise InputError(
            f"{where}: this changes a Python object, which a trace would do only once; keep the memory in a State, "
            "or create the object in the initialize() of an Algorithm, and build with --backend python"
        )
    return result


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Other threads may draw from a generator that an object holds; `without_chance` sees to this thread."""
        return (tuple, ()) if isinstance(value, (*NUMPY_GENERATORS, random.Random, Iterator)) else NotImplemented


def _objects(found: Reach) -> list[bytes | str]:
    def contents(value: Any) -> bytes | str:
        try:
            _Pickler(file := io.BytesIO()).dump(value)
            return file.getvalue()
        except Exception:  # Whatever its class raises; it may also have taken in a signal by now.
            return repr(getattr(value, "__dict__", value))

    return [contents(v) for v in found.constants if not isinstance(v, Declaration | Model | ModuleType | type)]
