"""FMI 2.0 for co-simulation, loaded through FMPy. Every fmi2 call of the harness is named here."""

import ctypes
import os
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fmpy import fmi2
from fmpy.logging import addLoggerProxy

from fmusmith.support.errors import SimulationError
from fmusmith.support.private_modules import BUILT_WITH
from fmusmith_harness.fmi.description import FmuFile, Scalar
from fmusmith_harness.fmi.instance import DISCARD, ERROR, OK, WARNING, Instance, Library, Log

C_TYPES: dict[str, Any] = {
    "Real": ctypes.c_double,
    "String": ctypes.c_char_p,
    "Integer": ctypes.c_int,
    "Boolean": ctypes.c_int,
}
# Loading changes the working directory, and FMPy keeps one logger for the whole process.
_loading = threading.Lock()
# Their instances still run, so they must not be collected.
_forgotten: list[object] = []
_listeners: dict[int, "Fmi2Instance"] = {}


@fmi2.fmi2CallbackLoggerTYPE  # type: ignore[untyped-decorator]
def _logger(environment: int | None, name: bytes, status: int, category: bytes, message: bytes) -> None:
    # Some FMUs hand over something other than the environment that they were given.
    by_name = (instance for instance in list(_listeners.values()) if instance.name.encode() == name)
    if instance := _listeners.get(environment or 0) or next(by_name, None):
        instance.hear(status, (message or b"").decode(errors="replace").replace("##", "#").strip())


class Fmi2Library(Library):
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

    def instantiate(self, name: str, log: Log, *, logging: bool = False) -> Instance:
        if self.fmu.tool.startswith("PythonFMU"):
            self._forget_other_scripts()
        return Fmi2Instance(name, self, log, logging)

    def close(self) -> None:
        """A foreign library goes with its process, which spares it an unloading that it may never have been through."""
        if self.fmu.backend:
            self.handle.freeLibrary()

    def _forget_other_scripts(self) -> None:
        """Python caches modules by name, so a second pythonfmu FMU with a model.py would run the first one's."""
        for name, module in list(sys.modules.items()):
            origin = Path(getattr(module, "__file__", None) or "")
            is_anothers = origin.is_relative_to(self.folder.parent) and not origin.is_relative_to(self.folder)
            if is_anothers and not name.startswith(("pythonfmu", "fmu_")):
                _forgotten.append(sys.modules.pop(name))


class Fmi2Instance(Instance):
    def __init__(self, name: str, library: Fmi2Library, log: Log, logging: bool) -> None:
        super().__init__(name, library, log)
        self.dll = library.handle.dll
        _listeners[id(self)] = self
        self.callbacks = fmi2.fmi2CallbackFunctions(
            _logger, fmi2.defaultCallbacks.allocateMemory, fmi2.defaultCallbacks.freeMemory
        )
        self.callbacks.componentEnvironment = id(self)
        addLoggerProxy(ctypes.byref(self.callbacks))
        # Other tools' full logs trace every call, which would swamp the run.
        everything = logging or bool(self.fmu.backend) or self.fmu.tool.startswith("PythonFMU")
        texts = (name.encode(), fmi2.fmi2CoSimulation, self.fmu.guid.encode(), library.resources.encode())
        self.handle = self.dll.fmi2Instantiate(*texts, ctypes.byref(self.callbacks), False, everything)
        if not self.handle:
            del _listeners[id(self)]
            raise self.failure("fmi2Instantiate", ERROR)
        if not everything:
            self._ask_for_complaints()

    def _ask_for_complaints(self) -> None:
        if wanted := [c.encode() for c in self.fmu.log_categories if re.search("(?i)error|warning|fatal|discard", c)]:
            self.dll.fmi2SetDebugLogging(self.handle, True, len(wanted), (ctypes.c_char_p * len(wanted))(*wanted))

    def _call(self, function: str, *arguments: Any) -> None:
        if (status := getattr(self.dll, function)(self.handle, *arguments)) not in (OK, WARNING):
            raise self.failure(function, status)

    def begin_initialization(
        self, start: float, stop: float, tolerance: float | None, values: Mapping[str, Any]
    ) -> None:
        inputs = {name: value for name, value in values.items() if self.fmu.variables[name].causality == "input"}
        self._call("fmi2SetupExperiment", tolerance is not None, tolerance or 0.0, start, False, stop)
        self.set({name: value for name, value in values.items() if name not in inputs})
        self._call("fmi2EnterInitializationMode")
        self.set(inputs)

    def end_initialization(self) -> None:
        self._call("fmi2ExitInitializationMode")

    def set(self, values: Mapping[str, Any]) -> None:
        by_type: dict[str, dict[int, Any]] = {}
        for name, value in values.items():
            variable = self.fmu.variables[name]
            by_type.setdefault(variable.access, {})[variable.reference] = (
                value.encode() if isinstance(value, str) else value
            )
        for access, given in by_type.items():
            references, typed = (ctypes.c_uint * len(given))(*given), (C_TYPES[access] * len(given))(*given.values())
            self._call(f"fmi2Set{access}", references, len(given), typed)

    def reader(self, variables: Sequence[Scalar]) -> Callable[[], list[Any]]:
        access, count = variables[0].access, len(variables)
        references, values = (ctypes.c_uint * count)(*(v.reference for v in variables)), (C_TYPES[access] * count)()
        name, address = self.function("get", access)
        # Without declared types, ctypes passes these ready-made arguments several times as fast.
        function = ctypes.CFUNCTYPE(ctypes.c_int)(address)
        handle, size = ctypes.c_void_p(self.handle), ctypes.c_size_t(count)

        def read() -> list[Any]:
            if (status := function(handle, references, size, values)) > WARNING:
                raise self.failure(name, status)
            numbers: list[Any] = values[:]
            return numbers

        if access == "String":
            return lambda: [(text or b"").decode(errors="replace") for text in read()]
        if access == "Boolean":
            return lambda: [number != 0 for number in read()]
        return read

    def step(self, time: float, length: float) -> bool:
        status = self.dll.fmi2DoStep(self.handle, time, length, False)
        if status == DISCARD and self.ended_at(time) is not None:
            return False
        if status > WARNING:
            raise self.failure("fmi2DoStep", status)
        return True

    def function(self, action: str, access: str = "") -> tuple[str, int]:
        name = "fmi2DoStep" if action == "step" else f"fmi2{action.title()}{access}"
        return name, ctypes.c_void_p.from_buffer(getattr(self.dll, name)).value or 0

    def ended_at(self, otherwise: float) -> float | None:
        terminated, time = ctypes.c_int(0), ctypes.c_double()
        status = self.dll.fmi2GetBooleanStatus(self.handle, fmi2.fmi2Terminated, ctypes.byref(terminated))
        if status > WARNING or not terminated.value:
            return None
        status = self.dll.fmi2GetRealStatus(self.handle, fmi2.fmi2LastSuccessfulTime, ctypes.byref(time))
        return time.value if status <= WARNING else otherwise

    def keep_state(self) -> int:
        state = ctypes.c_void_p()
        self._call("fmi2GetFMUstate", ctypes.byref(state))
        return state.value or 0

    def restore_state(self, state: int) -> None:
        self._call("fmi2SetFMUstate", state)
        self.status, self.complaints = OK, []

    def drop_state(self, state: int) -> None:
        self._call("fmi2FreeFMUstate", ctypes.byref(ctypes.c_void_p(state)))

    def serialize(self, state: int) -> bytes:
        size = ctypes.c_size_t()
        self._call("fmi2SerializedFMUstateSize", state, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        self._call("fmi2SerializeFMUstate", state, content, size)
        return content.raw

    def deserialize(self, content: bytes) -> int:
        state, buffer = ctypes.c_void_p(), ctypes.create_string_buffer(content, len(content))
        self._call("fmi2DeSerializeFMUstate", buffer, len(content), ctypes.byref(state))
        return state.value or 0

    def reset(self) -> None:
        self._call("fmi2Reset")
        self.status, self.complaints = OK, []

    def terminate(self) -> None:
        self._call("fmi2Terminate")

    def free(self) -> None:
        if self.is_alive:
            self.dll.fmi2FreeInstance(self.handle)
        _listeners.pop(id(self), None)
