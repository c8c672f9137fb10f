"""A system of differential equations: all that the model's core and the solvers know of each other."""

from abc import abstractmethod

from fmusmith.stepping.constants import Dimension
from fmusmith.stepping.fields import Fields
from fmusmith.stepping.subset import States

DEFAULT_TOLERANCE = 1e-6
TIGHTEST_TOLERANCE = 1e-13


class System(Fields, Dimension):
    x: States
    slope: States
    # Whether `slope` still is the flow at `x`, with the modes that hold there.
    slope_known: bool
    time: float
    first_time: float
    # The communication step. Time is counted from its start, where it has more digits to spare.
    start: float
    length: float
    elapsed: float
    tolerance: float
    # The error that the latest stride was allowed in each state.
    allowed: States
    failure: int
    # The index of the state that has diverged.
    culprit: int

    @abstractmethod
    def flow(self, time: float, x: States, out: States) -> None:
        """The derivatives of the states."""

    def set_up(self, time: float, tolerance: float) -> None:
        self.time = time
        self.first_time = time
        self.tolerance = max(tolerance, TIGHTEST_TOLERANCE) if tolerance > 0.0 else DEFAULT_TOLERANCE

    def set_step(self, start: float, length: float) -> None:
        self.start = start
        self.length = length
        self.time = start
        self.elapsed = 0.0

    def duration(self) -> float:
        """The length of the run so far, or of the step if that is longer."""
        return max(self.time - self.first_time, self.length)

    def fail(self, code: int) -> bool:
        self.failure = code
        return False
