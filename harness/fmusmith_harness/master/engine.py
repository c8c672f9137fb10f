"""Holds the FMUs of a run and drives the compiled loop. It lives in a thread or in a process of its own."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import SimulationError
from fmusmith_harness.master.library import compiled_loop
from fmusmith_harness.master.slaves import STATUS_NAMES, Library, Slave
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.members import Member
from fmusmith_harness.planning.plan import Plan

BUFFER_VALUES = 1 << 18


class Board:
    """The header, the slots and the latest rows. In a file, they are still there after the engine has crashed."""

    def __init__(self, plan: Plan, path: Path | None) -> None:
        self.path = path
        width, slots = len(plan.signals), len(plan.tables.sources)
        self.capacity = min(max(BUFFER_VALUES // width, 16), plan.steps)
        size = p.HEADER_SIZE + slots + self.capacity * width
        block = (
            np.asarray(np.memmap(path, float, "r+" if path.exists() else "w+", shape=size)) if path else np.empty(size)
        )
        self.header = block[: p.HEADER_SIZE].view(np.int64)
        self.values = block[p.HEADER_SIZE : p.HEADER_SIZE + slots]
        self.rows = block[p.HEADER_SIZE + slots :].reshape(self.capacity, width)

    def leave_file(self) -> None:
        """Windows cannot delete a file that is still mapped."""
        self.header, self.values, self.rows = self.header.copy(), self.values.copy(), self.rows[:0].copy()


@dataclass
class Reply:
    """`ended` is a component's own, normal stop."""

    failure: str | None = None
    ended: str | None = None
    log: list[tuple[str, str, str]] = field(default_factory=list)


def folder_key(member: Member) -> str:
    """An FMU that allows one instance in a process gets a copy of its library for each component."""
    is_single = member.fmu.capabilities["canBeInstantiatedOnlyOncePerProcess"]
    return member.fmu.digest[:16] + (f"-{member.name.encode().hex()}" if is_single else "")


class Engine:
    """It can run one plan after another, and keeps the libraries loaded in between."""

    def __init__(self) -> None:
        self.libraries: dict[str, Library] = {}
        self.slaves: list[Slave] = []

    def load_loop(self) -> None:
        compiled_loop()

    def start(self, plan: Plan, folder: Path, board: Board | Path) -> Reply:
        """`folder` holds the extracted FMUs."""
        self.plan, self.tables = plan, plan.tables
        self.board = board if isinstance(board, Board) else Board(plan, board)
        self.board.header[: p.CASE], self.board.values[:] = 0, 0.0
        self.board.values[0] = plan.start
        self.gains, self.offsets = self.tables.gains.copy(), self.tables.offsets.copy()
        scratch = np.zeros(len(self.tables.sources) + 2, np.int32)
        self.arrays: tuple[Any, ...] = (
            self.board.header,
            self.tables.sources,
            self.tables.columns,
            self.board.values,
            self.gains,
        )
        self.arrays += (self.offsets, self.tables.series.copy(), self.board.rows, np.array(plan.clock, float), scratch)
        self.addresses = [array.ctypes.data for array in self.arrays]
        self.is_running = False
        with self._replying() as reply:
            for member in self._each(list(plan.members.values())):
                if (key := folder_key(member)) not in self.libraries:
                    self.libraries[key] = Library(member.fmu, folder / key)
                self.slaves.append(Slave(member, self.libraries[key]))
                self._begin_initialization(self.slaves[-1], member)
            self._propagate()
            for slave in self._each(self.slaves):
                slave.call("fmi2ExitInitializationMode")
            self.is_running = True
            self._run(self._bound(self.tables.begin), 1)
            self.step_table = self._bound(self.tables.step)
        return reply

    def _begin_initialization(self, slave: Slave, member: Member) -> None:
        plan, variables = self.plan, member.fmu.variables
        inputs = {name: value for name, value in member.values.items() if variables[name].causality == "input"}
        slave.call(
            "fmi2SetupExperiment", plan.tolerance is not None, plan.tolerance or 0.0, plan.start, False, plan.stop
        )
        slave.set({name: value for name, value in member.values.items() if name not in inputs})
        slave.call("fmi2EnterInitializationMode")
        slave.set(inputs)

    def _propagate(self) -> None:
        """Sources come first, so only a cycle needs more than one pass and a second that confirms it."""
        table = self._bound(self.tables.propagate)
        for _ in range(len(self.slaves) + 2 if len(table) else 0):
            before = self.board.values.tobytes()
            self._run(table, 1, strict=False)
            if self.board.values.tobytes() == before:
                break

    def advance(self, steps: int) -> Reply:
        with self._replying() as reply:
            reply.ended = self._run(self.step_table, steps)
        return reply

    def assign(self, member: str, values: dict[str, Any]) -> Reply:
        number = list(self.plan.members).index(member)
        self.board.header[p.BUSY_MEMBER] = number
        with self._replying() as reply:
            self.slaves[number].set(values)
        return reply

    def override(self, slot: int, value: float | None) -> Reply:
        """Holds a driven input at a value, or gives it back to its connection."""
        original = self.tables.gains[slot], self.tables.offsets[slot]
        self.gains[slot], self.offsets[slot] = original if value is None else (0.0, value)
        return Reply()

    def finish(self) -> Reply:
        with self._replying() as reply:
            for slave in self._each(self.slaves if self.is_running else []):
                if slave.status <= p.DISCARD and not slave.library.is_fatal:
                    slave.call("fmi2Terminate")
        for slave in self._each(self.slaves):
            slave.free()
        self.slaves = []
        return reply

    def close(self) -> None:
        for library in self.libraries.values():
            library.close()
        self.libraries = {}
        vars(self).pop("board", None)
        vars(self).pop("arrays", None)

    def _each(self, things: list[Any]) -> Iterator[Any]:
        for number, thing in enumerate(things):
            self.board.header[p.BUSY_MEMBER] = number
            yield thing

    @contextmanager
    def _replying(self) -> Iterator[Reply]:
        reply = Reply()
        try:
            yield reply
        except SimulationError as error:
            reply.failure = blame(self.plan, self.board, str(error))
        for slave in self.slaves:
            reply.log += [
                (slave.name, STATUS_NAMES[min(max(status, 0), p.PENDING)], text) for status, text in slave.messages
            ]
            slave.messages = []

    def _bound(self, table: NDArray[np.int64]) -> NDArray[np.int64]:
        """With the addresses that this process and these instances have."""
        rows, references = table.tolist(), self.tables.references.ctypes.data
        for row in (row for row in rows if row[p.CODE] <= p.STEP):
            slave = self.slaves[row[p.MEMBER]]
            row[p.FUNCTION] = ctypes.c_void_p.from_buffer(getattr(slave.dll, p.FUNCTIONS[row[p.CODE]])).value
            row[p.INSTANCE], row[p.REFERENCES] = slave.instance, references + 4 * row[p.REFERENCES]
        return np.array(rows, np.int64)

    def _run(self, table: NDArray[np.int64], steps: int, *, strict: bool = True) -> str | None:
        header = self.board.header
        compiled_loop()(steps, len(table), len(self.plan.signals), strict, table.ctypes.data, *self.addresses)
        status = int(header[p.STATUS])
        if status == p.OK:
            return None
        slave, code = self.slaves[header[p.BUSY_MEMBER]], table[header[p.OPERATION], p.CODE]
        if status == p.NOT_FINITE:
            slot = int(header[p.BAD_SLOT])
            name = self.tables.names[slot]
            raise SimulationError(
                f"{name} is {self.board.values[slot]}; the model or the loop around it diverges, or it divides by "
                "zero, takes a root of a negative number, or has a table whose breakpoints do not rise"
            )
        if status == p.TEXT_TOO_LONG:
            raise SimulationError(f"a String output is over {8 * p.TEXT_SLOTS} bytes long; leave it unconnected")
        reason = slave.reason(p.FUNCTIONS[code], status)
        if status == p.DISCARD and code == p.STEP:
            if slave.has_terminated():
                return self._end_early(slave, table)
            raise SimulationError(f"it discarded the step ({reason}); try a smaller one")
        raise SimulationError(reason)

    def _end_early(self, slave: Slave, table: NDArray[np.int64]) -> str:
        """If it got to the end of the step, so do the others, and that row is the last."""
        header, began = self.board.header, float(self.board.values[0])
        reached = slave.last_time(began)
        if abs(reached - began - self.plan.step) < 1e-6 * self.plan.step:
            header[p.STATUS] = p.OK
            self._run(table[header[p.OPERATION] + 1 :], 1)
        return f"{slave.name} ended the run at t = {reached:.9g} s"


def blame(plan: Plan, board: Board, cause: str) -> str:
    """With the time, which our own FMUs know more precisely, and the component that was called last."""
    stamped = re.match(r"t = (\S+) s: (.*)", cause, re.DOTALL)
    time, cause = stamped.groups() if stamped else (f"{board.values[0]:.9g}", cause)
    return f"t = {time} s: {list(plan.members)[board.header[p.BUSY_MEMBER]]}: {cause}"
