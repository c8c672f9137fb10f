"""What the harness asks of an FMU, whatever its version of FMI. Each version has one file that answers it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fmusmith.support.errors import SimulationError
from fmusmith_harness.fmi.description import FmuFile, Scalar

OK, WARNING, DISCARD, ERROR, FATAL, PENDING = range(6)
STATUS_NAMES = ("OK", "Warning", "Discard", "Error", "Fatal", "Pending")
MOST_MESSAGES = 1000
PYTHONFMU_PREAMBLE = re.compile(r"^Fatal py exception encountered: .*\n")
# FMI gives a message no time, so our own FMUs put it in front.
TIME_STAMP = re.compile(r"t = ([-+.\de]+) s: (.*)", re.DOTALL)
# Each message's instance, status and text, in the order of their arrival.
Log = list[tuple[str, str, str]]


class CallFailed(SimulationError):
    """`time` is the moment inside the step, if the FMU has told it."""

    def __init__(self, cause: str, time: float | None = None) -> None:
        super().__init__(cause if time is None else f"t = {time:.9g} s: {cause}")
        self.cause, self.time = cause, time


class Library(ABC):
    """An extracted FMU's code, which any number of instances share. After a fatal error, it takes no more calls."""

    fmu: FmuFile
    is_fatal = False

    @abstractmethod
    def instantiate(self, name: str, log: Log, *, logging: bool = False) -> "Instance":
        """With `logging`, the FMU is asked for all of its messages, and not only for warnings and errors."""

    @abstractmethod
    def close(self) -> None: ...


class Instance(ABC):
    """One running copy of an FMU. A call that fails raises CallFailed."""

    # What the FMU's functions take as their first argument.
    handle: int

    def __init__(self, name: str, library: Library, log: Log) -> None:
        self.name, self.library, self.fmu, self.log = name, library, library.fmu, log
        self.complaints: list[str] = []
        self.status = OK

    @abstractmethod
    def begin_initialization(
        self, start: float, stop: float, tolerance: float | None, values: Mapping[str, Any]
    ) -> None:
        """`values` are of parameters, start values and inputs. `stop` is a hint, beyond which the run may go."""

    @abstractmethod
    def end_initialization(self) -> None: ...

    @abstractmethod
    def set(self, values: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def reader(self, variables: Sequence[Scalar]) -> Callable[[], list[Any]]:
        """A function that gives their present values. They are all of one type."""

    @abstractmethod
    def step(self, time: float, length: float) -> bool:
        """False if the FMU has ended the run."""

    @abstractmethod
    def function(self, action: str, access: str = "") -> tuple[str, int]:
        """The name and the address of what does "get", "set" or "step", for compiled code to call."""

    @abstractmethod
    def ended_at(self, otherwise: float) -> float | None:
        """After a discarded step: when the FMU ended the run, or None if it only could not take the step."""

    @abstractmethod
    def keep_state(self) -> int:
        """A handle to a copy of the state, which stays inside this instance until it is dropped."""

    @abstractmethod
    def restore_state(self, state: int) -> None: ...

    @abstractmethod
    def drop_state(self, state: int) -> None: ...

    @abstractmethod
    def serialize(self, state: int) -> bytes: ...

    @abstractmethod
    def deserialize(self, content: bytes) -> int: ...

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def terminate(self) -> None: ...

    @abstractmethod
    def free(self) -> None: ...

    @property
    def is_alive(self) -> bool:
        """Whether it may be called at all."""
        return self.status != FATAL and not self.library.is_fatal

    def get(self, variables: Sequence[Scalar]) -> list[Any]:
        values: dict[Scalar, Any] = {}
        for access in dict.fromkeys(variable.access for variable in variables):
            alike = [variable for variable in variables if variable.access == access]
            values.update(zip(alike, self.reader(alike)()))
        return [values[variable] for variable in variables]

    def state_as_bytes(self) -> bytes:
        state = self.keep_state()
        content = self.serialize(state)
        self.drop_state(state)
        return content

    def restore_from_bytes(self, content: bytes) -> None:
        state = self.deserialize(content)
        self.restore_state(state)
        self.drop_state(state)

    def hear(self, status: int, text: str) -> None:
        text = PYTHONFMU_PREAMBLE.sub("", text)
        if status >= DISCARD and not any(complaint in text for complaint in self.complaints):
            self.complaints = [*self.complaints[-2:], text]
        if len(self.log) < MOST_MESSAGES:
            self.log.append((self.name, STATUS_NAMES[min(max(status, OK), PENDING)], text))

    def failure(self, call: str, status: int) -> CallFailed:
        """Notes the status, which decides what may still be called."""
        self.status = status
        self.library.is_fatal |= status == FATAL and self.fmu.backend is None
        name = STATUS_NAMES[status] if 0 <= status < len(STATUS_NAMES) else status
        said = " ".join(" ".join(self.complaints).split())
        if self.fmu.backend and (stamped := TIME_STAMP.match(said)):
            return CallFailed(stamped[2], float(stamped[1]))
        silent = f"{call} returned {name} without a reason; set logging = true on the component to hear more"
        return CallFailed(said or silent)
