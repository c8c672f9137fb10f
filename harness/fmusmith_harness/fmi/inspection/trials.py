"""Tests of an FMU's behaviour. They run in a child process, and each gives what went wrong, or None."""

import ctypes
from pathlib import Path

from fmusmith.support.errors import SimulationError
from fmusmith_harness.fmi.description import FmuFile, Scalar
from fmusmith_harness.master.slaves import C_TYPES, Library, Slave
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.members import Member

STEPS = 20
Row = list[tuple[str, str]]


class Trials:
    def attempt(self, name: str, fmu: FmuFile, folder: Path) -> str | None:
        try:
            if not hasattr(self, "library"):
                self.fmu, self.library = fmu, Library(fmu, folder)
                self.step = fmu.default_step or 0.01
                self.outputs: dict[str, list[Scalar]] = {}
                for output in fmu.having("output"):
                    self.outputs.setdefault(output.access, []).append(output)
                self.expected = self.whole_run(self.instance())
            problem: str | None = getattr(self, name)()
        except SimulationError as error:
            return str(error)
        return problem

    def instance(self) -> Slave:
        return Slave(Member("check", self.fmu, ""), self.library)

    def start(self, slave: Slave) -> Slave:
        slave.call("fmi2SetupExperiment", False, 0.0, 0.0, False, 0.0)
        slave.call("fmi2EnterInitializationMode")
        slave.call("fmi2ExitInitializationMode")
        return slave

    def advance(self, slave: Slave, first: int, end: int) -> list[Row]:
        """The outputs after each step, as text so that NaN equals NaN."""
        rows = []
        for index in range(first, end):
            status = slave.dll.fmi2DoStep(slave.instance, index * self.step, self.step, False)
            if status == p.DISCARD and slave.has_terminated():
                break
            if status > p.WARNING:
                raise SimulationError(slave.reason("fmi2DoStep", status))
            rows.append([entry for outputs in self.outputs.values() for entry in _get(slave, outputs)])
        return rows

    def whole_run(self, slave: Slave, *, free: bool = True) -> list[Row]:
        rows = self.advance(self.start(slave), 0, STEPS)
        slave.call("fmi2Terminate")
        if free:
            slave.free()
        return rows

    def differs(self, rows: list[Row], first: int = 0) -> str | None:
        for index, (row, expected) in enumerate(zip(rows, self.expected[first:]), first + 1):
            for (name, value), (_, wanted) in zip(row, expected):
                if value != wanted:
                    return f"after step {index}, {name} is {value} and not {wanted}"
        return None

    def runs(self) -> str | None:
        bad = (f"{name} is {value}" for row in self.expected for name, value in row if value in ("nan", "inf", "-inf"))
        return next(bad, None)

    def repeats(self) -> str | None:
        return self.differs(self.whole_run(self.instance()))

    def resets(self) -> str | None:
        slave = self.instance()
        self.whole_run(slave, free=False)
        slave.call("fmi2Reset")
        return self.differs(self.whole_run(slave))

    def shares_nothing(self) -> str | None:
        half = len(self.expected) // 2
        first = self.start(self.instance())
        rows = self.advance(first, 0, half)
        other = self.whole_run(self.instance())
        return self.differs(rows + self.advance(first, half, STEPS)) or self.differs(other)

    def restores(self, *, through_bytes: bool = False) -> str | None:
        half, state = len(self.expected) // 2, ctypes.c_void_p()
        slave = self.start(self.instance())
        self.advance(slave, 0, half)
        slave.call("fmi2GetFMUstate", ctypes.byref(state))
        self.advance(slave, half, len(self.expected))
        if through_bytes:
            size = ctypes.c_size_t()
            slave.call("fmi2SerializedFMUstateSize", state, ctypes.byref(size))
            blob = ctypes.create_string_buffer(size.value)
            slave.call("fmi2SerializeFMUstate", state, blob, size)
            state = ctypes.c_void_p()
            slave.call("fmi2DeSerializeFMUstate", blob, size, ctypes.byref(state))
        slave.call("fmi2SetFMUstate", state)
        return self.differs(self.advance(slave, half, len(self.expected)), half)

    def serializes(self) -> str | None:
        return self.restores(through_bytes=True)


def _get(slave: Slave, variables: list[Scalar]) -> Row:
    """They are all of one type."""
    access, count = variables[0].access, len(variables)
    references, values = (ctypes.c_uint * count)(*(v.reference for v in variables)), (C_TYPES[access] * count)()
    slave.call(f"fmi2Get{access}", references, count, values)
    return [(variable.name, repr(value)) for variable, value in zip(variables, values)]
