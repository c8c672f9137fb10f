"""Loads FMUs through FMPy, and makes the calls that are not part of a step."""

import ctypes
import os
import re
import sys
import threading
from contextlib import chdir
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fmpy import fmi2
from fmpy.logging import addLoggerProxy

from fmusmith.support.errors import SimulationError
from fmusmith.support.private_modules import BUILT_WITH
from fmusmith_harness.fmi.description import FmuFile
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.members import Member

C_TYPES: dict[str, Any] = {
    "Real": ctypes.c_double,
    "String": ctypes.c_char_p,
    "Integer": ctypes.c_int,
    "Boolean": ctypes.c_int,
}
STATUS_NAMES = ("OK", "Warning", "Discard", "Error", "Fatal", "Pending")
MOST_MESSAGES = 1000
PYTHONFMU_PREAMBLE = re.compile(r"^Fatal py exception encountered: .*\n")
# Loading changes the working directory, and FMPy keeps one logger for the whole process.
_loading = threading.Lock()
# Their instances still run, so they must not be collected.
_forgotten: list[object] = []
_listeners: dict[int, "Slave"] = {}


@fmi2.fmi2CallbackLoggerTYPE  # type: ignore[untyped-decorator]
def _logger(environment: int | None, name: bytes, status: int, category: bytes, message: bytes) -> None:
    # Some FMUs hand over something other than the environment that they were given.
    by_name = (slave for slave in list(_listeners.values()) if slave.name.encode() == name)
    if slave := _listeners.get(environment or 0) or next(by_name, None):
        slave.hear(status, (message or b"").decode(errors="replace").replace("##", "#").strip())


class Library:
    """An extracted FMU's code, which any number of instances share."""

    def __init__(self, fmu: FmuFile, folder: Path) -> None:
        self.fmu, self.resources = fmu, (folder / "resources").as_uri()
        is_pythonfmu = fmu.backend == "python" or fmu.tool.startswith("PythonFMU")
        if is_pythonfmu and not (folder / "resources" / BUILT_WITH).exists():
            # On its own, pythonfmu decodes no escape but a space's, and crashes where it finds no folder.
            self.resources = unquote(self.resources)
            if "%20" in self.resources:
                raise SimulationError(f'pythonfmu misreads the "%20" in {folder}; set TMPDIR to another folder')
        try:
            with _loading, chdir(Path.cwd()):
                self.handle = fmi2.FMU2Slave(
                    guid=fmu.guid,
                    unzipDirectory=os.fspath(folder),
                    modelIdentifier=fmu.identifier,
                    requireFunctions=False,
                )
        except Exception as error:  # FMPy raises plain Exceptions.
            cause = str(error).replace(os.fspath(folder), fmu.path.name)
            raise SimulationError(f"{cause}; `fmusmith check` lists what it needs") from None
        self.folder = folder
        self.is_fatal = False

    def close(self) -> None:
        """A foreign library goes with its process, which spares it an unloading that it may never have been through."""
        if self.fmu.backend:
            self.handle.freeLibrary()

    def forget_other_scripts(self) -> None:
        """Python caches modules by name, so a second pythonfmu FMU with a model.py would run the first one's."""
        for name, module in list(sys.modules.items()):
            origin = Path(getattr(module, "__file__", None) or "")
            is_anothers = origin.is_relative_to(self.folder.parent) and not origin.is_relative_to(self.folder)
            if is_anothers and not name.startswith(("pythonfmu", "fmu_")):
                _forgotten.append(sys.modules.pop(name))


class Slave:
    def __init__(self, member: Member, library: Library) -> None:
        self.name, self.fmu, self.library = member.name, member.fmu, library
        self.dll = library.handle.dll
        self.messages: list[tuple[int, str]] = []
        self.complaints: list[str] = []
        self.status = p.OK
        if self.fmu.tool.startswith("PythonFMU"):
            library.forget_other_scripts()
        _listeners[id(self)] = self
        self.callbacks = fmi2.fmi2CallbackFunctions(
            _logger, fmi2.defaultCallbacks.allocateMemory, fmi2.defaultCallbacks.freeMemory
        )
        self.callbacks.componentEnvironment = id(self)
        addLoggerProxy(ctypes.byref(self.callbacks))
        # Other tools' full logs trace every call, which would swamp the run.
        everything = member.logging or bool(self.fmu.backend) or self.fmu.tool.startswith("PythonFMU")
        wanted = [c.encode() for c in self.fmu.log_categories if re.search("(?i)error|warning|fatal|discard", c)]
        texts = (self.name.encode(), fmi2.fmi2CoSimulation, self.fmu.guid.encode(), library.resources.encode())
        self.instance = self.dll.fmi2Instantiate(*texts, ctypes.byref(self.callbacks), False, everything)
        if not self.instance:
            del _listeners[id(self)]
            raise SimulationError(self.reason("fmi2Instantiate", p.ERROR))
        if wanted and not everything:
            self.dll.fmi2SetDebugLogging(self.instance, True, len(wanted), (ctypes.c_char_p * len(wanted))(*wanted))

    def hear(self, status: int, text: str) -> None:
        text = PYTHONFMU_PREAMBLE.sub("", text)
        if status >= p.DISCARD and not any(complaint in text for complaint in self.complaints):
            self.complaints = [*self.complaints[-2:], text]
        if len(self.messages) < MOST_MESSAGES:
            self.messages.append((status, text))

    def reason(self, call: str, status: int) -> str:
        """Notes the status, which decides what may still be called."""
        self.status = status
        self.library.is_fatal |= status == p.FATAL and self.fmu.backend is None
        name = STATUS_NAMES[status] if 0 <= status < len(STATUS_NAMES) else status
        said = " ".join(" ".join(self.complaints).split())
        return said or f"{call} returned {name} without a reason; set logging = true on the component to hear more"

    def call(self, function: str, *arguments: Any) -> None:
        if (status := getattr(self.dll, function)(self.instance, *arguments)) not in (p.OK, p.WARNING):
            raise SimulationError(self.reason(function, status))

    def set(self, values: dict[str, Any]) -> None:
        by_type: dict[str, dict[int, Any]] = {}
        for name, value in values.items():
            variable = self.fmu.variables[name]
            by_type.setdefault(variable.access, {})[variable.reference] = (
                value.encode() if isinstance(value, str) else value
            )
        for access, given in by_type.items():
            references, typed = (ctypes.c_uint * len(given))(*given), (C_TYPES[access] * len(given))(*given.values())
            self.call(f"fmi2Set{access}", references, len(given), typed)

    def has_terminated(self) -> bool:
        terminated = ctypes.c_int(0)
        status = self.dll.fmi2GetBooleanStatus(self.instance, fmi2.fmi2Terminated, ctypes.byref(terminated))
        return status <= p.WARNING and terminated.value != 0

    def last_time(self, otherwise: float) -> float:
        time = ctypes.c_double()
        status = self.dll.fmi2GetRealStatus(self.instance, fmi2.fmi2LastSuccessfulTime, ctypes.byref(time))
        return time.value if status <= p.WARNING else otherwise

    def free(self) -> None:
        if self.status != p.FATAL and not self.library.is_fatal:
            self.dll.fmi2FreeInstance(self.instance)
        _listeners.pop(id(self), None)
