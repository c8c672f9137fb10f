"""A hash of objects by their contents, which follows code to the globals, closures and attributes that it names."""

import copyreg
import dataclasses
import dis
import enum
import hashlib
import pickle
import sys
from collections.abc import Iterable
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from fmusmith.language.reach import nested_codes
from fmusmith.support.errors import is_users
from fmusmith.support.private_modules import plain_name

# Their versions are part of every key, so a name says all about their functions and classes.
VERSIONED = frozenset(("casadi", "fmusmith", "fmusmith_harness", "numba", "numpy", "scipy", *sys.stdlib_module_names))
ATOMS = frozenset((type(None), bool, int, float, complex, str, range))
WRAPPERS = (property, cached_property, staticmethod, classmethod, MethodType)
WRAPPED = ("fget", "fset", "func", "__func__", "__self__")
LOOKUPS_BY_TEXT = frozenset(("getattr", "vars", "globals", "eval", "__dict__"))
# Code never changes, and reading it is most of the work.
MOST_REMEMBERED = 16384

# "names": what can be imported counts by its name. "interpreted": the user's own code counts by its contents.
# "compiled": so does an installed package's, which Numba copies into the FMU; a class counts by the members named.
Depth = Literal["names", "interpreted", "compiled"]


class Binding(NamedTuple):
    """An attribute of a module, a class or a function."""

    owner: Any
    name: str
    value: Any


class Contents:
    """`is_whole` is false if some object, such as an open file, does not tell its contents."""

    def __init__(self, value: Any, depth: Depth = "interpreted", names: Iterable[str] = ()) -> None:
        """`names` are attributes that are used although no code within `value` names them."""
        self.is_whole = True
        # The functions that were followed, each with the modules that it imports as it runs.
        self.functions: dict[FunctionType, list[str]] = {}
        self._bindings: dict[tuple[int, str], Binding] = {}
        self._depth, self._names = depth, set(names)
        self._hash = hashlib.sha256()
        # Each object is held, since a later one could otherwise get its id.
        self._seen: dict[int, tuple[int, Any]] = {}
        self._owners: list[ModuleType | type] = []
        self._looks_up_by_text = False
        self._walk(value)
        # A module may be passed around, so any code's attribute could be one of its own.
        while members := [member for owner in self._owners for member in self._new_members(owner)]:
            self._walk(members)
        self.digest = self._hash.hexdigest()[:32]

    @property
    def bindings(self) -> list[Binding]:
        return list(self._bindings.values())

    def _walk(self, root: Any) -> None:
        pending, update = [root], self._hash.update
        while pending:
            value = pending.pop()
            kind = type(value)
            if kind in ATOMS:
                update(f"{value!r},".encode())
                if kind is str and value.isidentifier() and self._depth != "compiled":
                    self._names.add(value)
            elif kind is bytes:
                update(b"b%d:" % len(value))
                update(value)
            elif kind is tuple or kind is _Label:
                update(repr(value).encode() if kind is _Label else b"(%d:" % len(value))
                pending += reversed(value) if kind is tuple else ()
            elif id(value) in self._seen:
                update(b"@%d," % self._seen[id(value)][0])
            else:
                if kind is not CodeType:
                    self._seen[id(value)] = (len(self._seen), value)
                try:
                    pending += (self._parts(value), _Label([kind.__name__]))
                except Exception:  # Whatever its class raises when it is asked for its state.
                    self.is_whole = False
                    pending.append(_Label([kind.__name__]))

    def _parts(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        package = str(kind.__module__).partition(".")[0]
        if kind is list:
            return tuple(value)
        if kind is dict or kind is MappingProxyType:
            return tuple(value.items())
        if kind is set or kind is frozenset:
            return tuple(sorted(value, key=repr))
        if kind is np.ndarray and not value.dtype.hasobject:
            return _Label([value.dtype, value.shape]), value.tobytes()
        if kind is CodeType:
            digest, names = _code_contents(value, value.co_filename)
            self._names |= names
            return (digest,)
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, ModuleType):
            self._owners.append(value)
            return (_name(value),)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, WRAPPERS):
            return tuple(getattr(value, name, None) for name in WRAPPED)
        if package == "casadi":
            return (value.serialize().encode(),)
        if package == "numba" and hasattr(value, "_reduce_states"):
            return tuple((name, part) for name, part in value._reduce_states().items() if name != "uuid")
        if kind.__module__.startswith("numba.core.types"):
            return (str(value),)
        if package in ("fmusmith", "fmusmith_harness") and dataclasses.is_dataclass(value):
            return tuple(getattr(value, field.name) for field in dataclasses.fields(value))
        return _reduced(value)

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        code, scope = function.__code__, function.__globals__
        home = sys.modules.get(scope.get("__name__", ""))
        is_installed = not is_users(code.co_filename)
        is_followed = not is_installed or (self._depth == "compiled" and _package(home) not in VERSIONED)
        if is_importable(function):
            # An installed decorator gives its wrapper the name of the user's function.
            is_library = not is_followed and not is_users_module(sys.modules[function.__module__])
            if self._depth == "names" or is_library:
                return (_name(function),)
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        attributes = ("__defaults__", "__kwdefaults__", *vars(function))
        parts = [code, cells, *(self._bound(function, name) for name in attributes)]
        if not is_followed:
            return tuple(parts)
        names, imported = _outside_names(code)
        self.functions[function] = imported
        if LOOKUPS_BY_TEXT.intersection(code.co_names) and self._depth != "compiled":
            self._looks_up_by_text = True
            parts += [home] if "globals" in names or "eval" in names else []
        is_in_module = home is not None and vars(home) is scope
        # A module that is imported again finds its own file; a function that travels alone keeps this one.
        has_own_file = is_importable(function) or self._depth == "compiled"
        for name in names:
            if name in scope and not (name == "__file__" and has_own_file):
                parts.append(self._bound(home, name) if is_in_module else (name, scope[name]))
        for name in imported:
            modules = (sys.modules.get(name), sys.modules.get(f"{scope.get('__package__')}.{name}".rstrip(".")))
            parts += filter(is_users_module, modules)
        if is_installed and home:
            parts.append(package_sources(_package(home)))
        return tuple(parts)

    def _class(self, cls: type) -> tuple[Any, ...]:
        home = sys.modules.get(cls.__module__)
        if is_importable(cls) and self._depth == "names":
            return (_name(cls),)
        if _package(home) in VERSIONED and not is_users_module(home) and (is_importable(cls) or not _is_made(cls)):
            return (_name(cls),)
        self._owners.append(cls)
        items = [(item.name, item.value) for item in cls] if issubclass(cls, enum.Enum) else None
        return _name(cls), cls.__bases__, items, getattr(cls, "_fields", None)

    def _new_members(self, owner: ModuleType | type) -> list[tuple[Any, ...]]:
        members, is_class = vars(owner), isinstance(owner, type)
        is_own = is_users_module(sys.modules.get(owner.__module__) if is_class else owner)
        if self._depth == "compiled":
            names = self._names & members.keys()
        elif is_class and (is_own or not is_importable(owner)):
            names = members.keys() - {"_abc_impl"}
        elif is_own and self._depth == "interpreted":
            names = set(members) if self._looks_up_by_text else self._names & members.keys()
        else:
            return []
        return [
            (_name(owner), *self._bound(owner, name))
            for name in sorted(names)
            if (id(owner), name) not in self._bindings and self._matters(owner, name, members[name])
        ]

    def _matters(self, owner: Any, name: str, value: Any) -> bool:
        if name.startswith("__"):
            return isinstance(value, (FunctionType, *WRAPPERS))
        # A library's submodules appear as they are imported, which must not change the hash.
        return not isinstance(owner, ModuleType) or _package(owner) not in VERSIONED or is_users_module(owner)

    def _bound(self, owner: Any, name: str) -> tuple[Any, ...]:
        value = getattr(owner, name) if type(owner) is FunctionType else vars(owner)[name]
        self._bindings[id(owner), name] = Binding(owner, name, value)
        return _Label([name]), value


class _Label(tuple[Any, ...]):
    """Plain values that are hashed by their repr, and that name no attribute."""


def _reduced(value: Any) -> tuple[Any, ...]:
    """What pickle would store of it, which is also all that reaches the compiler or a Python FMU."""
    reducer = copyreg.dispatch_table.get(type(value))
    reduction = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduction, str):
        if hasattr(value, "__wrapped__"):
            return (value.__wrapped__,)
        return (pickle.dumps(value, 4),)
    return (*reduction[:3], *(tuple(items or ()) for items in reduction[3:5]))


def instructions_of(code: CodeType) -> tuple[Any, ...]:
    """All that the code does, but for its constants."""
    signature = (code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_freevars)
    return code.co_code, code.co_exceptiontable, code.co_names, *signature


@lru_cache(maxsize=MOST_REMEMBERED)
def _code_contents(code: CodeType, filename: str) -> tuple[bytes, frozenset[str]]:
    """Its hash, and the attributes that it may name. Code compares equal whatever its file, so that is given too."""
    where = _Label([Path(filename).name, code.co_firstlineno, code.co_linetable])
    contents = Contents((where, _Label(instructions_of(code)), code.co_consts), names=code.co_names)
    return contents.digest.encode(), frozenset(contents._names)


@lru_cache(maxsize=MOST_REMEMBERED)
def _outside_names(function_code: CodeType) -> tuple[list[str], list[str]]:
    """The globals that the code reads, and the modules that it imports. `dis` would take ten times as long."""
    names, imported = [], []
    load_global, load_name, import_name = (dis.opmap[name] for name in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME"))
    for code in nested_codes(function_code):
        raw, high = code.co_code, 0
        for operation, low in zip(raw[::2], raw[1::2]):
            if operation == load_global:
                names.append(code.co_names[(high | low) >> 1])
            elif operation == load_name:
                names.append(code.co_names[high | low])
            elif operation == import_name:
                imported.append(code.co_names[high | low])
            high = (high | low) << 8 if operation == dis.EXTENDED_ARG else 0
    return list(dict.fromkeys(names)), imported


def is_importable(value: Any) -> bool:
    """Whether another process finds this very function or class under its name."""
    return value.__module__ != "__main__" and member_of(sys.modules.get(value.__module__), value.__qualname__) is value


def member_of(module: Any, qualified_name: str) -> Any:
    """None if there is no such member."""
    return reduce(lambda owner, name: getattr(owner, name, None), qualified_name.split("."), module)


def is_users_module(module: Any) -> bool:
    if not isinstance(module, ModuleType) or _package(module) == "fmusmith_harness":
        return False
    origin = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return module.__name__ == "__main__" or (origin is not None and is_users(origin))


def _is_made(cls: type) -> bool:
    """Whether a class statement or a call such as make_dataclass made the class, and not C."""
    return "__module__" in vars(cls)


def _package(module: ModuleType | None) -> str:
    return module.__name__.partition(".")[0] if module else ""


def _name(value: Any) -> _Label:
    if isinstance(value, ModuleType):
        return _Label([plain_name(value.__name__)])
    return _Label([plain_name(str(value.__module__)), value.__qualname__])


def package_sources(package: str) -> bytes:
    """A hash of a package's .py files as they are now."""
    module = sys.modules[package]
    paths = [path for folder in getattr(module, "__path__", ()) for path in sorted(Path(folder).rglob("*.py"))]
    files = paths or [Path(str(module.__file__))]
    return b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files if path.is_file())
