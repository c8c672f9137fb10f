"""A program, run by the interpreter."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from fmusmith.program import AlgorithmMethod, Program, Routine
from fmusmith.python.algorithm_scope import AlgorithmScope
from fmusmith.stepping.core.calls import Calls
from fmusmith.stepping.failures import DIVERGED, RAISED
from fmusmith.stepping.stepper import Stepper
from fmusmith.stepping.subset import Numbers
from fmusmith.support.errors import FmusmithError, SimulationError


class _Evaluator:
    """Calls a routine through CasADi's buffers, which is many times faster than through its matrices."""

    def __init__(self, routine: Routine, values: Numbers) -> None:
        function = routine.function
        self.time, self.x, self.extra = (np.zeros(function.nnz_in(index)) for index in (0, 2, 3))
        self.out = np.zeros(function.nnz_out(0))
        self.targets = np.array(routine.targets, dtype=int)
        self._buffer, self._evaluate = function.buffer()
        for index, argument in enumerate((self.time, values[: function.nnz_in(1)], self.x, self.extra)):
            self._buffer.set_arg(index, argument.data)
        self._buffer.set_res(0, self.out.data)

    def __call__(self, time: float, x: Numbers, extra: Any = 0.0) -> Numbers:
        self.time[0], self.x[:], self.extra[:] = time, x, extra
        self._evaluate()
        return self.out


class Interpreter(Calls):
    """The model's core with the model's own functions, and no solver."""

    # Whether an `initialize` has run, and so may have opened something.
    needs_terminate: bool

    def __init__(self, program: Program, log: Callable[[str], None]) -> None:
        super().__init__(*program.constants)
        self.program = program
        self.send_log = log
        self.raised = FmusmithError()
        self.values[:] = program.defaults()
        self.routines = {name: _Evaluator(routine, self.values) for name, routine in program.routines.items()}
        self.groups = {group: _Evaluator(routine, self.values) for group, routine in program.groups.items()}
        self.traced = {
            index: _Evaluator(method.routine, self.values)
            for index, method in enumerate(program.methods)
            if not isinstance(method, AlgorithmMethod)
        }
        self.scopes = {m.part: AlgorithmScope(m.part, self.values, self.log) for m in program.algorithms}
        self.instantiate()

    def derivatives(self, time: float, x: Numbers, out: Numbers) -> None:
        out[:] = self.routines["derivatives"](time, x)

    def checked_derivatives(self, time: float, x: Numbers, out: Numbers, gaps: Numbers) -> int:
        if "checked_derivatives" not in self.routines:
            self.derivatives(time, x, out)
            return 0
        results = self.routines["checked_derivatives"](time, x)
        out[:], gaps[:] = results[: self.STATES], results[self.STATES : -1]
        return int(results[-1])

    def jacobian(self, time: float, x: Numbers, out: Numbers) -> None:
        out[:] = self.routines["jacobian"](time, x)

    def conditions(self, time: float, x: Numbers, out: Numbers) -> None:
        out[:] = self.routines["conditions"](time, x)

    def cells(self, time: float, x: Numbers, out: Numbers) -> None:
        out[:] = self.routines["cells"](time, x)

    def edge_rates(self, time: float, x: Numbers, rates: Numbers, out: Numbers) -> None:
        out[:] = self.routines["edge_rates"](time, x, rates)

    def prepare(self) -> int:
        return int(self.routines["parameter_failure"](self.time, self.x)[0])

    def reset_private(self) -> None:
        private = slice(self.FIRST_PRIVATE, self.FIRST_START)
        self.values[private] = self.program.defaults()[private]

    def compute(self, group: int) -> None:
        self.values[self.groups[group].targets] = self.groups[group](self.time, self.x)

    def call(self, method: int, step: float) -> int:
        called = self.program.methods[method]
        if isinstance(called, AlgorithmMethod):
            for group in self.groups:
                if called.groups & group:
                    self.refresh(group)
            arguments = [step] if called.takes_step else []
            try:
                self.scopes[called.part].run(called.name, self.time, *arguments)
            except FmusmithError as error:
                self.raised = error
                return RAISED
            return 0
        evaluator = self.traced[method]
        assigned, (failure, *logged) = np.split(evaluator(self.time, self.x, step), [len(evaluator.targets)])
        self.values[evaluator.targets] = assigned
        for text, count in called.logs:
            if logged[0]:
                self.log(text, logged[1 : 1 + count])
            logged = logged[1 + count :]
        return int(failure)

    def log(self, text: str, numbers: Any) -> None:
        self.send_log(" ".join([f"t = {self.time:.9g} s: {text}", *(f"{number:.9g}" for number in numbers)]))

    def initialize(self) -> bool:
        """Whatever an earlier, provisional `initialize` opened is closed first."""
        if self.needs_terminate:
            self.needs_terminate = False
            if not self.terminate():
                return False
        self.needs_terminate = super().initialize()
        return self.needs_terminate

    def checked(self, action: Callable[..., bool], *arguments: float) -> None:
        """Runs one of the stepper's methods, and raises its failure."""
        with np.errstate(all="ignore"):
            if not action(*arguments):
                self.raise_failure()

    def raise_failure(self) -> NoReturn:
        if self.failure == RAISED:
            raise SimulationError(f"t = {self.time:.9g} s: {self.raised}") from self.raised.__cause__
        state = self.program.names.get(self.FIRST_STATE + self.culprit, "a hidden state")
        subject = f"{state} " if self.failure == DIVERGED else ""
        raise SimulationError(f"t = {self.time:.9g} s: {subject}{self.program.messages[self.failure]}")

    def read(self, slots: Any, groups: int) -> Numbers:
        """`groups` has the bit of each group that the slots belong to."""
        stale = groups & ~self.fresh
        while stale:
            self.refresh(stale & -stale)
            stale &= stale - 1
        return np.array(self.values[slots])


class Instance(Interpreter, Stepper):
    """A model that steps by itself."""
