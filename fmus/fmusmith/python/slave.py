"""A program as a pythonfmu slave, which keeps the rules of the C runtime."""

import hashlib
import math
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from pythonfmu import Fmi2Slave
from pythonfmu.enums import Fmi2Status

from fmusmith.language.variables import LARGEST_INTEGER, Variable, decode_text
from fmusmith.program import Program
from fmusmith.python.instance import Instance
from fmusmith.support.errors import SimulationError

Call = TypeVar("Call", bound=Callable[..., Any])
BEFORE_START = ("instantiated", "initializing")
RUNNING = (*BEFORE_START, "stepping")
ANY_PHASE = (*RUNNING, "terminated", "failed")


def _unpickled(content: bytes) -> Any:
    """With the classes of this FMU's own modules, which are those of the package around this one."""
    return sys.modules[__name__.partition(".")[0]].carried.unpickled(content)


@cache
def _program(folder: str) -> Program:
    return cast(Program, _unpickled(Path(folder, "program.pickle").read_bytes()))


def _fmi(*phases: str) -> Callable[[Call], Call]:
    def guard(call: Call) -> Call:
        @wraps(call)
        def guarded(self: "Slave", *arguments: Any) -> Any:
            try:
                if self.phase not in phases:
                    now = "after an error" if self.phase == "failed" else f"while the FMU is {self.phase}"
                    raise SimulationError(f"{call.__name__} is not allowed {now}")
                return call(self, *arguments)
            except BaseException:
                self.phase = "failed"
                raise

        return cast(Call, guarded)

    return guard


class Slave(Fmi2Slave):  # type: ignore[misc]
    explained_errors = (SimulationError,)

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.program = _program(self.resources)
        self.identity = Path(self.resources, "guid.txt").read_bytes()
        self.instance = Instance(self.program, lambda text: self.log(text, Fmi2Status.ok, "logEvents"))
        if self.program.checksum_slot >= 0:
            self.instance.values[self.program.checksum_slot] = zlib.crc32(self.instance_name.encode())
        self.phase = "instantiated"
        self.initialized = self.needs_terminate = False
        self.next_time, self.stop_time = 0.0, math.inf

    @_fmi(*BEFORE_START)
    def setup_experiment(self, start: float, stop: float | None = None, tolerance: float | None = None) -> None:
        if not math.isfinite(start):
            raise SimulationError("the start time must be finite")
        self.instance.set_up(start, tolerance or 0.0)
        self.next_time, self.stop_time = start, math.inf if stop is None else stop
        self.initialized = False

    @_fmi("instantiated")
    def enter_initialization_mode(self) -> None:
        self.phase = "initializing"

    @_fmi("initializing")
    def exit_initialization_mode(self) -> None:
        self._initialize()
        self.phase = "stepping"

    def _initialize(self) -> None:
        """Whatever an earlier, provisional `initialize` opened is closed first."""
        if self.initialized:
            return
        if self.needs_terminate:
            self.needs_terminate = False
            self.instance.checked(self.instance.terminate)
        self.instance.checked(self.instance.initialize)
        self.initialized = self.needs_terminate = True

    @_fmi("stepping")
    def do_step(self, time: float, step: float) -> bool:
        rounding = 0.01 * step + 1e-7 * abs(self.next_time)
        if not 0 < step < math.inf:
            raise SimulationError(f"the step must be positive and finite, not {step:g}")
        if not abs(time - self.next_time) <= rounding:
            raise SimulationError(f"the step starts at {time:.9g} s, but the model is at {self.next_time:.9g} s")
        if time + step > self.stop_time + rounding:
            raise SimulationError(f"the step ends at {time + step:.9g} s, after the stop time; set a later one or none")
        self.next_time = time + step
        self.instance.checked(self.instance.step, time, step)
        return True

    @_fmi("stepping")
    def terminate(self) -> None:
        self.phase = "terminated"
        self.instance.checked(self.instance.terminate)

    def _variables(self, references: list[int], kind: str) -> list[Variable]:
        variables = [self.program.owners.get(reference) for reference in references]
        for reference, variable in zip(references, variables):
            if variable is None or variable.kind.replace("Enumeration", "Integer") != kind:
                raise SimulationError(f"no {kind} variable has the value reference {reference}; import the FMU again")
        return cast(list[Variable], variables)

    @_fmi(*ANY_PHASE)
    def _get(self, references: list[int], kind: str) -> list[Any]:
        variables = self._variables(references, kind)
        if kind == "String":
            return [decode_text(self.instance.values[variable.slots]) for variable in variables]
        if self.phase in BEFORE_START and any(variable.storage != "given" for variable in variables):
            # A failure may only mean that the importer has not set everything yet.
            with suppress(SimulationError):
                self._initialize()
        values = self.instance.read(references, sum({variable.group for variable in variables}))
        if kind == "Integer" and not (fits := np.abs(values + 0.5) <= LARGEST_INTEGER + 0.5).all():
            raise SimulationError(f"{variables[int(np.argmin(fits))].name} is no 32-bit integer; make it a Real")
        return list(values.astype({"Real": float, "Integer": int, "Boolean": bool}[kind]).tolist())

    @_fmi(*RUNNING)
    def _set(self, references: list[int], values: list[Any], kind: str) -> None:
        instance = self.instance
        for slot, value, variable in zip(references, values, self._variables(references, kind)):
            name = self.program.names[slot]
            if not variable.settable:
                raise SimulationError(f"{name} is computed by the model and cannot be set")
            if self.phase == "stepping" and variable.role != "input" and not variable.tunable:
                raise SimulationError(f"{name} is fixed once initialisation has ended; set it before")
            if kind != "String" and (rule := variable.broken_rule(value)):
                raise SimulationError(f"{name} must be {rule}, not {value:g}")
            numbers = variable.encode(value).tolist() if kind == "String" else [value]
            first = slot + self.program.constants["TO_START"] if variable.role == "state" else slot
            if instance.values[first : first + len(numbers)].tolist() != numbers:
                instance.values[first : first + len(numbers)] = numbers
                instance.touch()
                instance.prepared &= variable.role != "parameter"
                self.initialized = False

    def get_real(self, references: list[int]) -> list[float]:
        return self._get(references, "Real")

    def get_integer(self, references: list[int]) -> list[int]:
        return self._get(references, "Integer")

    def get_boolean(self, references: list[int]) -> list[bool]:
        return self._get(references, "Boolean")

    def get_string(self, references: list[int]) -> list[str]:
        return self._get(references, "String")

    def set_real(self, references: list[int], values: list[float]) -> None:
        self._set(references, values, "Real")

    def set_integer(self, references: list[int], values: list[int]) -> None:
        self._set(references, values, "Integer")

    def set_boolean(self, references: list[int], values: list[bool]) -> None:
        self._set(references, list(map(bool, values)), "Boolean")

    def set_string(self, references: list[int], values: list[str]) -> None:
        self._set(references, values, "String")

    @_fmi(*ANY_PHASE)
    def _get_fmu_state(self) -> bytes:
        protocol = (self.phase, self.initialized, self.needs_terminate, self.next_time, self.stop_time)
        objects = [scope.objects for scope in self.instance.scopes.values()]
        try:
            body = pickle.dumps((protocol, self.instance.save(), objects))
        except (TypeError, AttributeError, pickle.PicklingError) as error:
            raise SimulationError(f"the state cannot be saved: {error}; keep only objects that pickle takes") from None
        return hashlib.sha256(self.identity + body).digest() + body

    @_fmi(*ANY_PHASE)
    def _set_fmu_state(self, state: bytes) -> None:
        if state[:32] != hashlib.sha256(self.identity + state[32:]).digest():
            raise SimulationError("this saved state is damaged or comes from another FMU; restore one from this build")
        protocol, fields, objects = _unpickled(state[32:])
        self.phase, self.initialized, self.needs_terminate, self.next_time, self.stop_time = protocol
        self.instance.restore(fields)
        for scope, kept in zip(self.instance.scopes.values(), objects):
            vars(scope.model).update(kept)

    _fmu_state_to_bytes = _fmu_state_from_bytes = staticmethod(bytes)
