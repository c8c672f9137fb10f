"""Tests of an FMU's behaviour. They run in a child process, and each gives what went wrong, or None."""

from pathlib import Path

from fmusmith.support.errors import SimulationError
from fmusmith_harness.fmi.description import FmuFile
from fmusmith_harness.fmi.instance import Instance
from fmusmith_harness.fmi.loading import load_library

STEPS = 20
Row = list[tuple[str, str]]


class Trials:
    def attempt(self, name: str, fmu: FmuFile, folder: Path) -> str | None:
        try:
            if not hasattr(self, "library"):
                self.fmu, self.library = fmu, load_library(fmu, folder)
                self.step = fmu.default_step or 0.01
                self.outputs = fmu.having("output")
                self.expected = self.whole_run(self.instance())
            problem: str | None = getattr(self, name)()
        except SimulationError as error:
            return str(error)
        return problem

    def instance(self) -> Instance:
        return self.library.instantiate("check", [])

    def start(self, instance: Instance) -> Instance:
        instance.begin_initialization(0.0, 0.0, None, {})
        instance.end_initialization()
        return instance

    def advance(self, instance: Instance, first: int, end: int) -> list[Row]:
        """The outputs after each step, as text so that NaN equals NaN."""
        rows = []
        for index in range(first, end):
            if not instance.step(index * self.step, self.step):
                break
            rows.append([(output.name, repr(value)) for output, value in zip(self.outputs, instance.get(self.outputs))])
        return rows

    def whole_run(self, instance: Instance, *, free: bool = True) -> list[Row]:
        rows = self.advance(self.start(instance), 0, STEPS)
        instance.terminate()
        if free:
            instance.free()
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
        instance = self.instance()
        self.whole_run(instance, free=False)
        instance.reset()
        return self.differs(self.whole_run(instance))

    def shares_nothing(self) -> str | None:
        half = len(self.expected) // 2
        first = self.start(self.instance())
        rows = self.advance(first, 0, half)
        other = self.whole_run(self.instance())
        return self.differs(rows + self.advance(first, half, STEPS)) or self.differs(other)

    def restores(self, *, through_bytes: bool = False) -> str | None:
        half = len(self.expected) // 2
        instance = self.start(self.instance())
        self.advance(instance, 0, half)
        state = instance.keep_state()
        self.advance(instance, half, len(self.expected))
        instance.restore_state(instance.deserialize(instance.serialize(state)) if through_bytes else state)
        return self.differs(self.advance(instance, half, len(self.expected)), half)

    def serializes(self) -> str | None:
        return self.restores(through_bytes=True)
