"""The block of memory, and the model's own functions, which each back end supplies."""

from abc import ABC, abstractmethod
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fmusmith.program import DERIVATIVES

# An annotation names the constant that holds an array's length.
Numbers: TypeAlias = NDArray[np.float64]
States: TypeAlias = Annotated[Numbers, "STATES"]


def largest(values: Numbers) -> float:
    """The greatest magnitude; NaN if there is one."""
    return float(np.abs(values).max(initial=0.0))


class Memory(ABC):
    """Attributes in capitals are constants of the program. The others start at zero, and are the saved state."""

    STATES: int
    FIRST_STATE: int

    values: Annotated[Numbers, "SLOTS"]
    x: Annotated[Numbers, "STATES", "values", "FIRST_STATE"]
    rates: Annotated[Numbers, "STATES", "values", "FIRST_DERIVATIVE"]
    mutables: Annotated[Numbers, "MUTABLES", "values", "FIRST_MUTABLE"]
    start_values: Annotated[Numbers, "MUTABLES", "values", "FIRST_START"]
    time: float
    tolerance: float
    # The groups of computed slots that are up to date.
    fresh: int
    # Whether the integrator's first slope still holds, and whether the events have seen the latest values.
    slope_known: bool
    settled: bool
    # Whether `prepare` has accepted the latest parameters.
    prepared: bool
    failure: int
    # The slot that a failure is about, plus one.
    culprit: int

    @abstractmethod
    def derivatives(self, time: float, x: States, out: States) -> None: ...

    @abstractmethod
    def checked_derivatives(self, time: float, x: States, out: States) -> int:
        """Also gives the code of a requirement that fails there."""

    @abstractmethod
    def prepare(self) -> int:
        """Takes note of new parameters, and gives the code of a requirement that they fail."""

    @abstractmethod
    def reset_private(self) -> None:
        """Gives an Algorithm's hidden arrays their start values; they are too large to keep a copy of."""

    @abstractmethod
    def compute(self, group: int) -> None: ...

    @abstractmethod
    def call(self, method: int, step: float) -> int:
        """Runs one of the program's methods, and gives its failure code."""

    def touch(self) -> None:
        """To be called when a slot was changed from outside the integrator."""
        self.fresh = 0
        self.slope_known = False
        self.settled = False

    def refresh(self, group: int) -> None:
        if not self.prepared:
            self.prepared = self.prepare() == 0
        if group == DERIVATIVES:
            self.derivatives(self.time, self.x, self.rates)
        else:
            self.compute(group)
        self.fresh = self.fresh | group

    def run(self, method: int, step: float) -> bool:
        self.failure = self.call(method, step)
        self.touch()
        return self.failure == 0

    def fail(self, code: int) -> bool:
        self.failure = code
        return False
