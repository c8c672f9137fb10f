"""The script that pythonfmu starts, copied into each Python FMU under a name of its own.

It imports the carried modules under a package name that belongs to this FMU's folder, so that they neither meet nor
replace the importer's modules or another FMU's.
"""

import atexit
import builtins
import ctypes
import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

# The FMU's copy of pythonfmu is for importers that have none; it must not replace an installed one.
sys.path.sort(key=lambda entry: Path(entry) == Path(__file__).parent)

from pythonfmu import Fmi2Slave

# pythonfmu releases a reference to these globals that it never took, each time it runs this script.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(globals()))


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(sys.modules[module.__name__.partition(".")[0]])["private_builtins"]
        super().exec_module(module)

    def set_data(self, path: str, data: Any, *, _mode: int = 0o666) -> None:
        """No bytecode is written into the FMU's folder."""


class Finder:
    def __init__(self, package: str, folder: Path) -> None:
        self.package, self.folder = package, folder

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name.startswith(f"{self.package}.") else None
        if spec and spec.origin and spec.origin.endswith(".py"):
            spec.loader = Loader(name, spec.origin)
        return spec


def private_package(folder: Path) -> str:
    package = f"fmu_code_{hashlib.sha256(f'{__name__}{folder}'.encode()).hexdigest()[:16]}"
    for finder in [f for f in sys.meta_path if type(f).__name__ == "Finder" and hasattr(f, "package")]:
        if not vars(finder)["folder"].exists():
            sys.meta_path.remove(finder)
            for name in [name for name in sys.modules if name.startswith(vars(finder)["package"])]:
                del sys.modules[name]
    if package in sys.modules:
        return package
    carried = {path.stem for path in folder.iterdir() if path.suffix == ".py" or any(path.glob("**/*.py"))}

    def private_import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level or name.partition(".")[0] not in carried:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{package}.{name.partition('.')[0]}"]

    spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[package] = importlib.util.module_from_spec(spec)
    vars(sys.modules[package])["private_builtins"] = vars(builtins) | {"__import__": private_import}
    sys.meta_path.insert(0, Finder(package, folder))
    return package


def release_at_exit(library: Path) -> None:
    """If its library is still loaded at exit, pythonfmu frees its state twice; so it is made to let go in time."""

    def release() -> None:
        with suppress(OSError, AttributeError):
            ctypes.CDLL(str(library), os.RTLD_NOLOAD).finalizePythonInterpreter()

    # An interpreter that pythonfmu itself started has no command line, and ends inside that very call.
    if sys.platform == "linux" and sys.orig_argv:
        atexit.register(release)


class Entry(Fmi2Slave):  # type: ignore[misc]
    def __new__(cls, **arguments: Any) -> Any:
        resources = Path(arguments["resources"])
        # pythonfmu puts this folder on the path at every instantiation, and never takes it off.
        sys.path[:] = [entry for entry in sys.path if entry != arguments["resources"]]
        for library in resources.parent.glob("binaries/linux64/*.so"):
            release_at_exit(library)
        module, _, name = (resources / "factory.txt").read_text(encoding="utf-8").partition(":")
        factory = getattr(importlib.import_module(f"{private_package(resources / 'code')}.{module}"), name)
        # pythonfmu calls these two on the class that it found, not on the instance.
        cls._fmu_state_to_bytes = staticmethod(factory._fmu_state_to_bytes)
        cls._fmu_state_from_bytes = staticmethod(factory._fmu_state_from_bytes)
        return factory(**arguments | {"resources": str(resources / "code")})
