"""Finds a model class from its name: file.py:Class or package.module:Class."""

import importlib
import importlib.util
import inspect
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakSet

from fmusmith.language.model import Model
from fmusmith.support.errors import FmusmithError, InputError, explain, is_users, suggest
from fmusmith.support.private_modules import UncachedLoader

_freshly_loaded: WeakSet[ModuleType] = WeakSet()


def is_freshly_loaded(module: ModuleType) -> bool:
    """Whether `loaded` has just read it from its file, so that nobody has changed it since."""
    return module in _freshly_loaded


def is_slave_class(value: object) -> bool:
    """A class written for pythonfmu itself."""
    return inspect.isclass(value) and any(base.__name__ == "Fmi2Slave" for base in value.__mro__[1:])


def split_name(name: str) -> tuple[str, str]:
    """The file or module, and the class; a Windows drive's colon separates nothing."""
    source, _, member = name.rpartition(":")
    return (source, member) if source and member.isidentifier() else (name, "")


@contextmanager
def loaded(name: str, folder: Path = Path()) -> Iterator[Any]:
    """Yields the class. The user's modules are forgotten afterwards, so each build sees the files as they are."""
    source, member = split_name(name)
    path = (folder / source).absolute() if source.endswith(".py") else None
    if path and not path.is_file():
        near = suggest(path.name, (file.name for file in path.parent.glob("*.py")))
        raise InputError(f"{folder / source}: there is no such file; {near}")
    if not path and not all(part.isidentifier() for part in source.split(".")):
        raise InputError(f'"{name}" names no model; write file.py:Class, package.module:Class or file.fmu')
    with _own_imports(path.parent if path else folder.absolute()):
        before = set(sys.modules)
        try:
            module = _execute(path) if path else importlib.import_module(source)
        except FmusmithError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(explain(error, source)) from error
        _freshly_loaded.update(sys.modules[new] for new in set(sys.modules) - before if _is_users_module(new))
        yield _pick(module, member, source)


def _execute(path: Path) -> ModuleType:
    name = path.stem if path.stem.isidentifier() else "model"
    # A model file may well be called signal.py or control.py.
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_model"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _pick(module: ModuleType, member: str, source: str) -> Any:
    def is_model(value: object) -> bool:
        is_class = inspect.isclass(value) and issubclass(value, Model) and value.__module__ != Model.__module__
        return is_class or isinstance(value, Model) or is_slave_class(value)

    models = {name: value for name, value in vars(module).items() if is_model(value)}
    own = [name for name, value in models.items() if value.__module__ == module.__name__]
    if not member and len(own) == 1:
        return models[own[0]]
    if not member:
        raise InputError(f"{source}: name the class, as in {source}:Class; {suggest('', own or models)}")
    if member in vars(module) and member not in models:
        raise InputError(f"{source}: {member} is not a model; derive it from fmusmith.Model or fmusmith.Algorithm")
    if member not in models:
        raise InputError(f'{source}: there is no class "{member}"; {suggest(member, models)}')
    return models[member]


def _is_users_module(name: str) -> bool:
    return _is_users(name, getattr(sys.modules.get(name), "__file__", None) or "<frozen")


def _is_users(name: str, origin: str) -> bool:
    return is_users(origin) and not name.startswith(("fmusmith", "fmu_", "__"))


class _SourceFinder:
    """Reads the user's modules from their source, and any other that could change again within the same second."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            origin = spec.loader.path
            if _is_users(name, origin) or Path(origin).stat().st_mtime > time.time() - 2:
                spec.loader = UncachedLoader(name, origin)
        return spec


@contextmanager
def _own_imports(folder: Path) -> Iterator[None]:
    beside = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/__init__.py")}
    shadowed = {
        name: sys.modules.pop(name)
        for name in list(sys.modules)
        if name.partition(".")[0] in beside and _is_users_module(name)
    }
    before, finder = set(sys.modules), _SourceFinder()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for name in set(sys.modules) - before:
            if _is_users_module(name):
                del sys.modules[name]
        sys.path.remove(str(folder))
        sys.meta_path.remove(finder)
        sys.modules.update(shadowed)
