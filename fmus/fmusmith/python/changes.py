"""What a Python FMU must set after importing its modules, so that they are as they were in the building process."""

import enum
import sys
from collections.abc import Iterable, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from fmusmith.export.contents import Binding, Contents, instructions_of, is_importable, is_users_module, member_of
from fmusmith.export.loading import is_freshly_loaded
from fmusmith.language.reach import nested_codes
from fmusmith.support.errors import InputError, explain, place_of
from fmusmith.support.private_modules import PrivateModules, UncachedLoader
from fmusmith.support.scratch import Scratch


def changes(bindings: Iterable[Binding], sources: Mapping[str, Path]) -> list[Binding]:
    """Every number, and whatever else a new import would not give.

    Text that an import does give again stays out: it may be a password from the environment, or the module's path.
    """
    carried = [binding for binding in bindings if _home(binding.owner) in sources and _can_be_set(binding.owner)]
    numbers = [binding for binding in carried if _is_number(binding.value)]
    others = [binding for binding in carried if not _is_number(binding.value)]
    if all(is_freshly_loaded(sys.modules[name]) for name in sources if name in sys.modules):
        return numbers
    with Scratch() as folder:
        modules = PrivateModules(folder, sources)
        try:
            return numbers + [binding for binding in others if _differs(binding, modules)]
        finally:
            modules.forget()


def loose_globals(bindings: Iterable[Binding], sources: Mapping[str, Path]) -> list[Binding]:
    """The data that is pickled along with the functions of a script or a notebook."""
    return [
        binding
        for binding in bindings
        if is_users_module(binding.owner) and _home(binding.owner) not in sources
        if not isinstance(binding.value, ModuleType | FunctionType | type | np.ufunc)
    ]


def title(binding: Binding) -> str:
    owner = [] if isinstance(binding.owner, ModuleType) else [binding.owner.__qualname__]
    return ".".join([_home(binding.owner), *owner, binding.name])


def _home(owner: Any) -> str:
    return str(owner.__name__ if isinstance(owner, ModuleType) else owner.__module__)


def _can_be_set(owner: Any) -> bool:
    return isinstance(owner, ModuleType) or (is_importable(owner) and not isinstance(owner, enum.EnumType))


def _is_number(value: Any) -> bool:
    if type(value) is tuple:
        return bool(value) and all(map(_is_number, value))
    return type(value) in (bool, int, float, complex) or isinstance(value, np.number | np.bool_)


def _differs(binding: Binding, modules: PrivateModules) -> bool:
    try:
        owner = modules.run(True, modules.module, _home(binding.owner))
    except (Exception, SystemExit) as error:
        raise InputError(f"{explain(error, _home(binding.owner))} (as the FMU imports this module again)") from error
    if not isinstance(binding.owner, ModuleType):
        owner = member_of(owner, binding.owner.__qualname__)
    missing = object()
    if isinstance(owner, FunctionType):
        new = getattr(owner, binding.name, missing)
    else:
        new = getattr(owner, "__dict__", {}).get(binding.name, missing)
    if new is binding.value:
        return False
    now, anew = Contents(binding.value, "names"), Contents(new, "names")
    # A library's thread pool or connection is never the same twice, and the FMU needs one of its own.
    is_resource = not now.is_whole and type(new) is type(binding.value) and _is_librarys(type(new))
    return now.digest != anew.digest and not is_resource


def _is_librarys(cls: type) -> bool:
    return not (cls in (dict, list, tuple, SimpleNamespace) or is_users_module(sys.modules.get(cls.__module__)))


def refuse_edited(functions: Iterable[FunctionType], sources: Mapping[str, Path]) -> None:
    """The FMU would run the file's code, and `simulate` that which Python still has."""
    in_files: dict[str, set[Any]] = {}
    for function in functions:
        code, name = function.__code__, function.__globals__.get("__name__", "")
        module = sys.modules.get(name)
        # Another loader, such as pytest's, may have rewritten the code.
        is_plain = type(getattr(module, "__loader__", None)) in (SourceFileLoader, UncachedLoader)
        if not (module and is_plain and Path(code.co_filename).absolute() == sources.get(name)):
            continue
        current = member_of(module, code.co_qualname)
        is_replaced = (
            isinstance(current, FunctionType) and current is not function and "__wrapped__" not in vars(current)
        )
        # These travel by value.
        if is_replaced or "<" in code.co_qualname:
            continue
        if name not in in_files:
            compiled = compile(sources[name].read_bytes(), sources[name], "exec", dont_inherit=True)
            in_files[name] = set(map(_effect, nested_codes(compiled)))
        if _effect(code) not in in_files[name]:
            raise InputError(
                f"{place_of(code)}: {code.co_name} was edited after {name} was imported; "
                f'call importlib.reload({name}), or name the model as "file.py:Class"'
            )


def _effect(code: CodeType) -> tuple[Any, ...]:
    """All but its place in the file."""
    constants = tuple(_effect(value) if isinstance(value, CodeType) else value for value in code.co_consts)
    return code.co_qualname, instructions_of(code), constants
