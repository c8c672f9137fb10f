"""The script that pythonfmu starts, copied into each Python FMU under a name of its own.

It passes each call on to the real slave, and turns an exception into a message for our library.
"""

import ctypes
import gc
import importlib
import inspect
import io
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

# The FMU's copy of pythonfmu is for importers that have none; it must not replace an installed one.
sys.path.sort(key=lambda entry: Path(entry) == Path(__file__).parent)

from pythonfmu import Fmi2Slave
from pythonfmu.enums import Fmi2Status
from pythonfmu.logmsg import LogMsg

private_modules = importlib.import_module(f"{__name__}_modules")

# pythonfmu releases a reference to these globals that it never took, each time it runs this script.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(globals()))


def passed_on(method: str) -> Callable[..., Any]:
    return lambda self, *arguments: self.call(lambda: getattr(self.slave, method)(*arguments))


def getter(method: str, blank: Any) -> Callable[..., Any]:
    """pythonfmu reads the list without looking at it, so one comes back after a failure too."""

    def get(self: "Entry", references: list[int]) -> list[Any]:
        values = self.call(lambda: list(getattr(self.slave, method)(references))) if references else []
        return values or [blank] * len(references)

    return get


class Entry(Fmi2Slave):  # type: ignore[misc]
    def __init__(self, **arguments: Any) -> None:
        resources = arguments["resources"]
        # pythonfmu puts this folder on the path at every instantiation, and never takes it off.
        sys.path[:] = [entry for entry in sys.path if entry != resources]
        sys.path_importer_cache.pop(resources, None)
        self.log_queue: list[LogMsg] = []
        self.slave: Any = None
        self.is_starting = True
        self.modules = private_modules.modules_in(Path(resources).resolve() / "code")
        self.slave = self.call(lambda: self.modules.make_slave(arguments))

    def __del__(self) -> None:
        # A Python that our library started has no command line. It is never ended, so nothing else would write out
        # what the slave has printed or left in an open file.
        if not sys.orig_argv:
            for stream in [value for value in gc.get_objects() if issubclass(type(value), io.IOBase)]:
                with suppress(OSError, ValueError):
                    stream.flush()
            self.slave = None
            gc.collect()

    def call(self, action: Callable[[], Any]) -> Any:
        try:
            result = self.modules.run(self.is_starting, action)
        except BaseException as error:
            self.take_messages()
            self.send(Fmi2Status.error, private_modules.FAILURE, self.explained(error))
            return None
        self.take_messages()
        return result

    def take_messages(self) -> None:
        while queue := getattr(self.slave, "log_queue", None):
            message = queue.pop(0)
            self.send(message.status, message.category, message.msg)

    def send(self, status: Fmi2Status, category: str, text: object) -> None:
        self.log_queue.append(LogMsg(status, category, str(text).encode(errors="replace").decode()))

    def explained(self, error: BaseException) -> str:
        if isinstance(error, getattr(self.slave, "explained_errors", ())):
            return str(error)
        places = [
            f"{Path(frame.filename).name}:{frame.lineno}: "
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_relative_to(self.modules.folder)
        ]
        remedy = ""
        if isinstance(error, ModuleNotFoundError):
            remedy = f"; install the FMU's resources/requirements.txt into the Python at {sys.prefix}"
        return f"{''.join(places[-1:])}{type(error).__name__}: {error}{remedy}"

    def setup_experiment(self, *arguments: float | None) -> None:
        def set_up() -> None:
            # Before version 0.7, pythonfmu gave the start time alone.
            parameters = inspect.signature(self.slave.setup_experiment).parameters.values()
            takes_any = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
            count = sum(parameter.kind < parameter.VAR_POSITIONAL for parameter in parameters)
            self.slave.setup_experiment(*(arguments if takes_any else arguments[:count]))

        self.call(set_up)

    def do_step(self, time: float, step: float) -> bool:
        self.is_starting = False
        # pythonfmu would take a missing `return` as the wish to end the run.
        return bool(self.call(lambda: (goes_on := self.slave.do_step(time, step)) is None or bool(goes_on)))

    enter_initialization_mode = passed_on("enter_initialization_mode")
    exit_initialization_mode = passed_on("exit_initialization_mode")
    terminate = passed_on("terminate")
    get_real, set_real = getter("get_real", 0.0), passed_on("set_real")
    get_integer, set_integer = getter("get_integer", 0), passed_on("set_integer")
    get_boolean, set_boolean = getter("get_boolean", False), passed_on("set_boolean")
    get_string, set_string = getter("get_string", ""), passed_on("set_string")

    def _get_fmu_state(self) -> bytes:
        return self.call(lambda: self.slave._fmu_state_to_bytes(self.slave._get_fmu_state())) or b""

    def _set_fmu_state(self, state: bytes) -> None:
        self.call(lambda: self.slave._set_fmu_state(self.slave._fmu_state_from_bytes(state)))

    _fmu_state_to_bytes = _fmu_state_from_bytes = staticmethod(bytes)
