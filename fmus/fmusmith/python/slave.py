"""The adapter from pythonfmu's FMI 2.0 calls to the rules in `stepping/core/calls.py`."""

import hashlib
import math
import pickle
import sys
import zlib
from collections.abc import Callable, Iterable
from functools import cache, wraps
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import numpy as np
from pythonfmu import Fmi2Slave
from pythonfmu.enums import Fmi2Status

from fmusmith.language.variables import TEXT_BYTES, decode_text
from fmusmith.program import Program
from fmusmith.python.instance import Instance
from fmusmith.stepping.constants import BOOLEAN, INTEGER, REAL, STRING, TYPE_NAMES
from fmusmith.stepping.refusals import MODEL_FAILED, REFUSALS
from fmusmith.support.errors import SimulationError

Call = TypeVar("Call", bound=Callable[..., Any])


def _unpickled(content: bytes) -> Any:
    """Takes the classes from this FMU's own copy of each module, in the package around this one."""
    return sys.modules[__name__.partition(".")[0]].carried.unpickled(content)


@cache
def _program(folder: str) -> Program:
    return cast(Program, _unpickled(Path(folder, "program.pickle").read_bytes()))


class _Refused(Exception):
    """The instance holds the reason."""


def _need(is_accepted: bool) -> None:
    if not is_accepted:
        raise _Refused


def _fmi(name: str) -> Callable[[Call], Call]:
    def guard(call: Call) -> Call:
        @wraps(call)
        def guarded(self: "Slave", *arguments: Any) -> Any:
            try:
                with np.errstate(all="ignore"):
                    return call(self, *arguments)
            except _Refused:
                _raise_refusal(self.instance, name)
            except BaseException:
                self.instance.stop()
                raise

        return cast(Call, guarded)

    return guard


def _raise_refusal(instance: Instance, call: str) -> NoReturn:
    if instance.refusal == MODEL_FAILED:
        instance.raise_failure()
    message = REFUSALS[instance.refusal].format(
        fmi="fmi2",
        call=call,
        value=instance.refused_value,
        limit=instance.refused_limit,
        number=instance.refused_slot,
        name=instance.program.names.get(instance.refused_slot),
        type=TYPE_NAMES[instance.refused_type],
    )
    raise SimulationError(message) from None


class Slave(Fmi2Slave):  # type: ignore[misc]
    explained_errors = (SimulationError,)

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.program = _program(self.resources)
        self.identity = Path(self.resources, "guid.txt").read_bytes()
        self.instance = Instance(self.program, lambda text: self.log(text, Fmi2Status.ok, "logEvents"))
        if self.program.checksum_slot >= 0:
            self.instance.values[self.program.checksum_slot] = zlib.crc32(self.instance_name.encode())

    @_fmi("fmi2SetupExperiment")
    def setup_experiment(self, start: float, stop: float | None = None, tolerance: float | None = None) -> None:
        _need(self.instance.set_up_experiment(start, math.inf if stop is None else stop, tolerance or 0.0))

    @_fmi("fmi2EnterInitializationMode")
    def enter_initialization_mode(self) -> None:
        _need(self.instance.enter_initialization())

    @_fmi("fmi2ExitInitializationMode")
    def exit_initialization_mode(self) -> None:
        _need(self.instance.exit_initialization())

    @_fmi("fmi2DoStep")
    def do_step(self, time: float, step: float) -> bool:
        _need(self.instance.do_step(time, step))
        return True

    @_fmi("fmi2Terminate")
    def terminate(self) -> None:
        _need(self.instance.end_run())

    def _get(self, references: list[int], kind: int) -> list[float]:
        _need(all(self.instance.make_readable(slot, kind) for slot in references))
        return list(self.instance.values[references].tolist())

    def _set(self, references: list[int], kind: int, values: Iterable[float]) -> None:
        _need(self.instance.may_set())
        _need(all(self.instance.set_number(slot, kind, value) for slot, value in zip(references, values)))

    @_fmi("fmi2GetReal")
    def get_real(self, references: list[int]) -> list[float]:
        return self._get(references, REAL)

    @_fmi("fmi2GetInteger")
    def get_integer(self, references: list[int]) -> list[int]:
        return list(map(int, self._get(references, INTEGER)))

    @_fmi("fmi2GetBoolean")
    def get_boolean(self, references: list[int]) -> list[bool]:
        return list(map(bool, self._get(references, BOOLEAN)))

    @_fmi("fmi2GetString")
    def get_string(self, references: list[int]) -> list[str]:
        self._get(references, STRING)
        return [decode_text(self.instance.values[slot : slot + TEXT_BYTES]) for slot in references]

    @_fmi("fmi2SetReal")
    def set_real(self, references: list[int], values: list[float]) -> None:
        self._set(references, REAL, values)

    @_fmi("fmi2SetInteger")
    def set_integer(self, references: list[int], values: list[int]) -> None:
        self._set(references, INTEGER, values)

    @_fmi("fmi2SetBoolean")
    def set_boolean(self, references: list[int], values: list[bool]) -> None:
        self._set(references, BOOLEAN, map(bool, values))

    @_fmi("fmi2SetString")
    def set_string(self, references: list[int], values: list[str]) -> None:
        _need(self.instance.may_set())
        for first, text in zip(references, map(str.encode, values)):
            _need(self.instance.may_set_text(first, len(text)))
            for slot, byte in enumerate(text.ljust(TEXT_BYTES, b"\0"), first):
                self.instance.set_byte(slot, byte)

    @_fmi("fmi2GetFMUstate")
    def _get_fmu_state(self) -> bytes:
        objects = [scope.objects for scope in self.instance.scopes.values()]
        try:
            body = pickle.dumps((self.instance.save(), objects))
        except (TypeError, AttributeError, pickle.PicklingError) as error:
            raise SimulationError(f"the state cannot be saved: {error}; keep only objects that pickle takes") from None
        return hashlib.sha256(self.identity + body).digest() + body

    @_fmi("fmi2SetFMUstate")
    def _set_fmu_state(self, state: bytes) -> None:
        _need(state[:32] == hashlib.sha256(self.identity + state[32:]).digest() or self.instance.refuse_state())
        fields, objects = _unpickled(state[32:])
        self.instance.restore(fields)
        for scope, kept in zip(self.instance.scopes.values(), objects):
            vars(scope.model).update(kept)

    _fmu_state_to_bytes = _fmu_state_from_bytes = staticmethod(bytes)
