"""Refuses the Python that a trace would run once, without complaint, and get wrong."""

import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from fmusmith.errors import InputError, place_of
from fmusmith.language.declarations import Declaration
from fmusmith.language.model import Model
from fmusmith.language.reach import Reach, reach
from fmusmith.language.structure import Part
from fmusmith.language.triggers import triggers_of

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
MAKES_GENERATOR = {"default_rng", "RandomState", "Random"}


def refuse_text_comparisons(part: Part, found: Reach) -> None:
    for name, where in found.compared_with_text.items():
        if name in part.enumerations:
            members = part.enumerations[name]
            example = f"{members.__name__}.{next(iter(members)).name}"
            raise InputError(f"{where}: {name} never equals text; compare it with a member, such as {example}")


@contextmanager
def guarded(part: Part, function: Callable[..., Any]) -> Iterator[None]:
    found, where = reach(part.cls, function), place_of(function.__code__)
    refuse_text_comparisons(part, found)
    for name, line in found.compared_by_identity.items():
        if name in part.variables and part.variables[name].kind in ("Enumeration", "Boolean"):
            raise InputError(f"{line}: `is` on a signal cannot be traced; compare {name} with ==")
    # Equations may well fill a cache; only a method that runs again and again could mean an object as memory.
    repeats = any(triggers_of(vars(base).get(function.__name__)) for base in part.cls.__mro__)
    chance, objects = _random_state(found), repeats and _objects(found)
    yield
    if _random_state(found) != chance or (function.__name__ != "initialize" and MAKES_GENERATOR & found.loaded):
        raise InputError(
            f"{where}: a trace would draw this random number once, and keep it for ever; "
            "use normal(seed, draw) or uniform(seed, draw) from fmusmith.math"
        )
    if repeats and _objects(reach(part.cls, function)) != objects:
        raise InputError(
            f"{where}: this changes a Python object, which a trace would do only once; keep the memory in a State, "
            "or create the object in the initialize() of an Algorithm, and build with --backend python"
        )


def _random_state(found: Reach) -> bytes:
    generators = [value for value in found.constants if isinstance(value, GENERATORS)]
    return pickle.dumps((random.getstate(), np.random.get_state(), generators))


def _objects(found: Reach) -> list[bytes | str]:
    def contents(value: Any) -> bytes | str:
        try:
            return pickle.dumps(value)
        except Exception:  # Whatever its class raises; it may also have taken in a signal by now.
            return repr(getattr(value, "__dict__", value))

    return [contents(v) for v in found.constants if not isinstance(v, Declaration | Model | ModuleType | type)]
