"""Imports the modules that a Python FMU carries, under a package name of their own.

They then neither meet nor replace the importer's modules or another FMU's. This file is copied into each FMU, and may
import only the standard library.
"""

import builtins
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import io
import pickle
import sys
import threading
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PREFIX = "fmu_code_"
# The log category in which a failure reaches our library.
FAILURE = "fmusmithFailure"
FACTORY, CHANGES, BUILT_WITH = "factory.txt", "changes.pickle", "python.txt"
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def plain_name(module: str) -> str:
    return module.partition(".")[2] if module.startswith(PREFIX) else module


class PrivateModules:
    """`sources` has the file of each module. The instance is also the finder of these modules."""

    def __init__(self, folder: Path, sources: Mapping[str, Path]) -> None:
        self.folder, self.package, self.sources = folder, _package_of(folder), dict(sources)
        self.names = {name.rsplit(".", depth)[0] for name in sources for depth in range(name.count(".") + 1)}
        self.users_names = {name for name in self.names if not name.startswith("fmusmith")}
        self.builtins = vars(builtins) | {"__import__": self._import}
        self.call, self.is_changed = _Call(), False
        root = sys.modules[self.package] = importlib.util.module_from_spec(_bare_package(self.package))
        vars(root)["carried"] = self
        sys.meta_path.insert(0, self)

    def forget(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == self.package]:
            del sys.modules[name]

    def module(self, name: str) -> ModuleType:
        """The FMU's own if it carries one, and otherwise the importer's."""
        name = plain_name(name)
        return importlib.import_module(f"{self.package}.{name}" if name.partition(".")[0] in self.names else name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, plain = name.partition(".")
        if package == self.package and plain in self.sources:
            source = str(self.sources[plain])
            loader = _SourceLoader(name, source, self.builtins) if source.endswith(".py") else None
            return importlib.util.spec_from_file_location(name, source, loader=loader)
        if package == self.package and plain in self.names:
            return _bare_package(name)
        if self.call.lent is not None and name in self.users_names:
            self.call.lent.append(name)
            return ModuleSpec(name, _Lender(self.module(name)))  # type: ignore[arg-type]
        return None

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        top = name.partition(".")[0]
        # C code, such as pickle's, passes an empty list, and then looks for the plain name in sys.modules.
        if level or top not in self.names or (fromlist == [] and self.call.lent is not None):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]

    def run(self, is_starting: bool, function: Callable[..., Any], *arguments: Any) -> Any:
        """Meanwhile, whoever asks for a carried module by its plain name, as a pickle does, gets it.

        While the FMU starts, the importer's modules of those names are set aside as well. To do so in every step
        would disturb the importer's other threads.
        """
        clashes = self.users_names & sys.modules.keys() if is_starting else ()
        set_aside = {name: sys.modules.pop(name, None) for name in clashes}
        lent: list[str] = []
        outer, self.call.lent = self.call.lent, lent
        try:
            return function(*arguments)
        finally:
            self.call.lent = outer
            for name in lent:
                sys.modules.pop(name, None)
            for name, module in set_aside.items():
                if module is not None and not getattr(module, "__name__", "").startswith(PREFIX):
                    sys.modules[name] = module

    def unpickled(self, content: bytes) -> Any:
        return _Unpickler(content, self).load()

    def make_slave(self, arguments: dict[str, Any]) -> Any:
        if not self.is_changed:
            for owner, name, value in self.unpickled((self.folder.parent / CHANGES).read_bytes()):
                setattr(owner, name, value)
            self.is_changed = True
        module_name, _, class_name = (self.folder.parent / FACTORY).read_text(encoding="utf-8").partition(":")
        module = self.module(module_name)
        return getattr(module, class_name)(**arguments | {"resources": str(Path(str(module.__file__)).parent)})


def modules_in(folder: Path) -> PrivateModules:
    """Those of an unpacked FMU, which all its instances share."""
    for finder in list(sys.meta_path):
        # Each FMU has its own copy of this class.
        if type(finder).__name__ == PrivateModules.__name__ and not vars(finder)["folder"].exists():
            finder.forget()  # type: ignore[attr-defined]
    if root := sys.modules.get(_package_of(folder)):
        known: PrivateModules = root.carried
        return known
    sources = {}
    for path in sorted(folder.rglob("*")):
        if stem := inspect.getmodulename(path):
            parts = (*path.parent.relative_to(folder).parts, stem)
            sources[".".join(parts).removesuffix(".__init__")] = path
    return PrivateModules(folder, sources)


def _package_of(folder: Path) -> str:
    return PREFIX + hashlib.sha256(ascii((__name__, folder)).encode()).hexdigest()[:16]


def _bare_package(name: str) -> ModuleSpec:
    return ModuleSpec(name, None, is_package=True)


class _Call(threading.local):
    """`lent` lists the plain names that were given out in this thread's call; it is None between calls."""

    lent: list[str] | None = None


class UncachedLoader(importlib.machinery.SourceFileLoader):
    """Cached bytecode is trusted by its time in whole seconds, and would hide a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _SourceLoader(UncachedLoader):
    def __init__(self, name: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, path)
        self.own_builtins = own_builtins

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self.own_builtins
        super().exec_module(module)


class _Lender:
    """A loader that puts a finished module under a second name."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = self.module


class _Unpickler(pickle.Unpickler):
    """Looks for each class among this FMU's own modules first, whichever process pickled it."""

    def __init__(self, content: bytes, modules: PrivateModules) -> None:
        super().__init__(io.BytesIO(content))
        self.modules = modules

    def find_class(self, module: str, name: str) -> Any:
        if name == "subimport":
            return self.modules.module
        if module == "marshal" and (needed := (self.modules.folder.parent / BUILT_WITH).read_text("ascii")) != VERSION:
            raise pickle.UnpicklingError(f"this FMU holds bytecode for Python {needed}, not {VERSION}; build it again")
        found = super().find_class(self.modules.module(module).__name__, name)
        if name in ("_make_skeleton_class", "_make_skeleton_enum"):
            # Given its tracking id, cloudpickle would overwrite the user's own class in the process that built the FMU.
            return lambda *arguments: found(*arguments[:-2], None, arguments[-1])
        return found

    def persistent_load(self, reference: tuple[bool, str]) -> str | Path:
        """A path that the FMU carries."""
        is_text, inside = reference
        return str(self.modules.folder / inside) if is_text else self.modules.folder / inside
