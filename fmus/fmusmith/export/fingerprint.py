"""A hash of everything that goes into a build.

It is taken from what the model's code produced, not from its files, so a helper, a global or a data file that changes
the model always changes the hash.
"""

import dataclasses
import enum
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from fmusmith.errors import PACKAGE
from fmusmith.language.declarations import Declaration
from fmusmith.language.model import Model
from fmusmith.language.reach import reach
from fmusmith.program import AlgorithmMethod
from fmusmith.tables.stated import is_stated

TOOLS = ("casadi", "fmpy", "llvmlite", "numba", "pint", "pythonfmu", "ziglang")


@cache
def own_files() -> dict[str, bytes]:
    """The exporter's files, by their path from the folder that holds the package."""
    paths = sorted(path for suffix in ("py", "c", "html") for path in PACKAGE.rglob(f"*.{suffix}"))
    return {f"fmusmith/{path.relative_to(PACKAGE).as_posix()}": path.read_bytes() for path in paths}


@cache
def toolchain() -> str:
    return fingerprint(own_files(), [version(name) for name in TOOLS])


def source_fingerprint(model: Model) -> str | None:
    """A hash that spares the trace, for a class whose package says that its models follow from its source alone."""
    cls = type(model)
    package = cls.__module__.partition(".")[0]
    is_exported = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
    is_plain = all(_is_numeric(value) for value in model._settings.values())
    if not (is_exported and is_plain and getattr(sys.modules.get(package), "FOLLOWS_FROM_SOURCE", False)):
        return None
    return fingerprint(toolchain(), _sources(package), cls.__module__, cls.__qualname__, model._settings)


def _is_numeric(value: Any) -> bool:
    return not is_stated(value) and all(isinstance(number, int | float) for number in np.array(value, object).flat)


@cache
def _sources(package: str) -> str:
    (folder,) = sys.modules[package].__path__
    return fingerprint([path.read_bytes() for path in sorted(Path(folder).rglob("*.py"))], sys.version)


def fingerprint(*values: Any) -> str:
    digest = hashlib.sha256()
    for piece in _pieces(values):
        digest.update(len(piece).to_bytes(8, "little"))
        digest.update(piece)
    return digest.hexdigest()[:32]


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, bytes):
        yield value
    elif value is None or isinstance(value, str | int | float):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
    elif type(value).__module__.startswith("casadi"):
        yield value.serialize().encode()
    elif (members := _members(value)) is not None:
        yield f"{type(value).__name__}{len(members)}".encode()
        for member in members:
            yield from _pieces(member)
    else:
        yield re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).encode()


def _members(value: Any) -> list[Any] | None:
    if isinstance(value, AlgorithmMethod):
        found = reach(value.part.cls, getattr(value.part.cls, value.name))
        constants = [constant for constant in found.constants if not isinstance(constant, Declaration)]
        return [value.name, value.part.options, list(value.part.variables.items()), found.codes, constants]
    if isinstance(value, CodeType):
        where = [Path(value.co_filename).name, value.co_firstlineno, value.co_linetable]
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_freevars, *where]
    if isinstance(value, enum.EnumMeta):
        return [(member.name, member.value) for member in value]  # type: ignore[var-annotated]
    if inspect.ismodule(value) or inspect.isclass(value):
        return [value.__name__, getattr(value, "_fields", None)]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return list(value) if isinstance(value, list | tuple) else None
