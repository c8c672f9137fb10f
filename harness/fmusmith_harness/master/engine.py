"""Holds the FMUs of a run and drives the compiled loop. It lives in a thread or in a process of its own."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import SimulationError
from fmusmith_harness.fmi.instance import DISCARD, OK, CallFailed, Instance, Library, Log
from fmusmith_harness.fmi.loading import load_library
from fmusmith_harness.master.library import compiled_loop
from fmusmith_harness.master.memory import SharedMemory, blame
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.members import Member
from fmusmith_harness.planning.plan import Plan

Operations = NDArray[np.int64]
T = TypeVar("T")


@dataclass
class Reply:
    """`ended` is a component's own, normal stop. A process that `is_spoilt` by a fatal error can start no other run."""

    failure: str | None = None
    ended: str | None = None
    log: Log = field(default_factory=list)
    answer: Any = None
    is_spoilt: bool = False


def folder_key(member: Member) -> str:
    """An FMU that allows one instance in a process gets a copy of its library for each component."""
    is_single = member.fmu.capabilities["canBeInstantiatedOnlyOncePerProcess"]
    return member.fmu.digest[:16] + (f"-{member.name.encode().hex()}" if is_single else "")


class Engine:
    """It can run one plan after another, and keeps the libraries loaded in between."""

    def __init__(self) -> None:
        self.libraries: dict[str, Library] = {}
        self.instances: list[Instance] = []
        self.log: Log = []
        # The instances that hold states which they cannot serialise. They are reset, and not made anew.
        self.keepers: dict[str, Instance] = {}

    def load_loop(self) -> None:
        compiled_loop()

    def start(self, plan: Plan, folder: Path, memory: SharedMemory | Path) -> Reply:
        """`folder` holds the extracted FMUs."""
        self._lay_out(plan, memory if isinstance(memory, SharedMemory) else SharedMemory(plan, memory))
        self.is_running = False
        with self._replying() as reply:
            for number, member in enumerate(self._each(plan.members.values())):
                self.instances.append(instance := self._instantiate(member, folder))
                self.setters[number] = instance.function("set", "Real")[1], instance.handle
                instance.begin_initialization(plan.start, plan.stop, plan.tolerance, member.values)
            self._propagate()
            for instance in self._each(self.instances):
                instance.end_initialization()
            self.is_running = True
            self._run(self._bound(self.tables.begin), 1)
            self.step_table = self._bound(self.tables.step)
        return reply

    def _lay_out(self, plan: Plan, memory: SharedMemory) -> None:
        self.plan, self.tables, self.memory = plan, plan.tables, memory
        memory.header[: p.CASE], memory.values[:] = 0, 0.0
        memory.values[0] = plan.start
        self.gains, self.offsets = self.tables.gains.copy(), self.tables.offsets.copy()
        self.setters = np.zeros((len(plan.members), 2), np.int64)
        # In the order of the loop's arguments.
        self.arrays: list[NDArray[Any]] = [
            memory.header,
            self.tables.sources,
            self.tables.columns,
            self.setters,
            memory.request_keys,
            memory.request_values,
            memory.values,
            self.gains,
            self.offsets,
            self.tables.series.copy(),
            memory.rows,
            np.array(plan.clock, float),
            np.zeros(len(self.tables.sources) + 2, np.int32),
        ]
        self.addresses = [array.ctypes.data for array in self.arrays]

    def _instantiate(self, member: Member, folder: Path) -> Instance:
        if keeper := self.keepers.get(member.name):
            keeper.reset()
            return keeper
        if (key := folder_key(member)) not in self.libraries:
            self.libraries[key] = load_library(member.fmu, folder / key)
        return self.libraries[key].instantiate(member.name, self.log, logging=member.logging)

    def _propagate(self) -> None:
        """Sources come first, so only a cycle needs more than one pass and a second that confirms it."""
        table, values = self._bound(self.tables.propagate), self.memory.values
        for _ in range(len(self.instances) + 2 if len(table) else 0):
            before = values.tobytes()
            self._run(table, 1, strict=False)
            if values.tobytes() == before:
                break
        for name, slot in self.tables.inputs.items():
            values[slot] = values[self.tables.start_inputs[name]]

    def advance(self, steps: int) -> Reply:
        with self._replying() as reply:
            reply.ended = self._run(self.step_table, steps)
        return reply

    def single_step(self) -> Callable[[], int]:
        """For a caller in this process. It takes a step and gives its status, of which `report` tells more."""
        return partial(compiled_loop(), self._arguments(self.step_table, 1, strict=True))

    def report(self) -> Reply:
        with self._replying() as reply:
            reply.ended = self._explain(self.step_table)
        return reply

    def assign(self, member: str, values: dict[str, Any]) -> Reply:
        with self._replying() as reply:
            self.instance_of(member).set(values)
        return reply

    def read(self, member: str, names: list[str]) -> Reply:
        with self._replying() as reply:
            instance = self.instance_of(member)
            reply.answer = instance.get([instance.fmu.variables[name] for name in names])
        return reply

    def instance_of(self, member: str) -> Instance:
        self.memory.header[p.BUSY_MEMBER] = number = list(self.plan.members).index(member)
        return self.instances[number]

    def override(self, values: dict[str, float]) -> Reply:
        """Holds these driven inputs at their values, and gives all others back to their connections."""
        self.gains[:], self.offsets[:] = self.tables.gains, self.tables.offsets
        for name, value in values.items():
            self.gains[self.tables.inputs[name]], self.offsets[self.tables.inputs[name]] = 0.0, value
        return Reply()

    def save(self, unused: list[tuple[str, int]]) -> Reply:
        """Answers with each FMU's state: as bytes, or else as a handle. `unused` are earlier handles."""
        with self._replying() as reply:
            for member, handle in unused:
                self.instance_of(member).drop_state(handle)
            reply.answer = {instance.name: self._state_of(instance) for instance in self._each(self.instances)}
        return reply

    def _state_of(self, instance: Instance) -> bytes | int:
        if instance.fmu.capabilities["canSerializeFMUstate"]:
            return instance.state_as_bytes()
        self.keepers[instance.name] = instance
        return instance.keep_state()

    def restore(self, states: dict[str, bytes | int]) -> Reply:
        with self._replying() as reply:
            for instance in self._each(self.instances):
                if isinstance(state := states[instance.name], bytes):
                    instance.restore_from_bytes(state)
                else:
                    instance.restore_state(state)
        return reply

    def finish(self) -> Reply:
        with self._replying() as reply:
            for instance in self._each(self.instances if self.instances and self.is_running else []):
                if instance.status <= DISCARD and instance.is_alive:
                    instance.terminate()
        for instance in self._each(self.instances):
            if instance.name not in self.keepers:
                instance.free()
        self.instances = []
        return reply

    def close(self) -> None:
        for keeper in self.keepers.values():
            keeper.free()
        for library in self.libraries.values():
            library.close()
        self.libraries, self.keepers = {}, {}
        vars(self).pop("memory", None)
        vars(self).pop("arrays", None)

    def _each(self, things: Iterable[T]) -> Iterator[T]:
        """One for each member, which is named in the header meanwhile."""
        for number, thing in enumerate(things):
            self.memory.header[p.BUSY_MEMBER] = number
            yield thing

    @contextmanager
    def _replying(self) -> Iterator[Reply]:
        reply = Reply()
        try:
            yield reply
        except CallFailed as error:
            reply.failure = blame(self.plan, self.memory, error.cause, error.time)
            reply.is_spoilt = any(library.is_fatal for library in self.libraries.values())
        except SimulationError as error:
            reply.failure = blame(self.plan, self.memory, str(error))
        reply.log = self.log.copy()
        self.log.clear()

    def _bound(self, table: Operations) -> Operations:
        """With the addresses that this process and these instances have."""
        rows, references = table.tolist(), self.tables.references.ctypes.data
        for row in (row for row in rows if row[p.CODE] <= p.STEP):
            instance = self.instances[row[p.MEMBER]]
            row[p.FUNCTION] = instance.function(*p.CALLS[row[p.CODE]])[1]
            row[p.INSTANCE], row[p.REFERENCES] = instance.handle, references + 4 * row[p.REFERENCES]
        return np.array(rows, np.int64)

    def _arguments(self, table: Operations, steps: int, *, strict: bool) -> Any:
        numbers = [steps, len(table), len(self.plan.signals), strict, table.ctypes.data, *self.addresses]
        return (ctypes.c_int64 * len(numbers))(*numbers)

    def _run(self, table: Operations, steps: int, *, strict: bool = True) -> str | None:
        status = compiled_loop()(self._arguments(table, steps, strict=strict))
        return None if status == OK else self._explain(table)

    def _explain(self, table: Operations) -> str | None:
        """Raises what stopped the loop, unless it is a component's normal end."""
        header = self.memory.header
        status, header[p.STATUS] = int(header[p.STATUS]), OK
        if status == OK:
            return None
        if status == p.NOT_FINITE:
            slot = int(header[p.BAD_SLOT])
            raise SimulationError(
                f"{self.tables.names[slot]} is {self.memory.values[slot]}; the model or the loop around it diverges, "
                "or it divides by zero, takes a root of a negative number, or has a table whose breakpoints do not rise"
            )
        if status == p.TEXT_TOO_LONG:
            raise SimulationError(f"a String output is over {8 * p.TEXT_SLOTS} bytes long; leave it unconnected")
        instance, operation = self.instances[header[p.BUSY_MEMBER]], header[p.OPERATION]
        code = p.SET_REAL if operation == p.REQUEST else table[operation, p.CODE]
        failure = instance.failure(instance.function(*p.CALLS[code])[0], status)
        if status != DISCARD or code != p.STEP:
            raise failure
        began = float(self.memory.values[0])
        if (reached := instance.ended_at(began)) is None:
            raise SimulationError(f"it discarded the step ({failure}); try a smaller one")
        # If it got to the end of the step, so do the others, and that row is the last.
        if abs(reached - began - self.plan.step) < 1e-6 * self.plan.step:
            self._run(table[operation + 1 :], 1)
        return f"{instance.name} ended the run at t = {reached:.9g} s"
