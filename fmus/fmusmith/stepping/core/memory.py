"""The block of memory, and the model's own functions, which each back end supplies."""

from abc import abstractmethod
from typing import Annotated, TypeAlias

from fmusmith.stepping.constants import Block, SwitchTables
from fmusmith.stepping.subset import Numbers, States
from fmusmith.stepping.system import System

# For each relation, how far it is from switching: the left side of a comparison less its right side.
# The angles of the sines and cosines follow.
Gaps: TypeAlias = Annotated[Numbers, "GAPS"]


class Memory(System, Block, SwitchTables):
    values: Annotated[Numbers, "SLOTS"]
    x: Annotated[Numbers, "STATES", "values", "FIRST_STATE"]
    rates: Annotated[Numbers, "STATES", "values", "FIRST_DERIVATIVE"]
    mutables: Annotated[Numbers, "MUTABLES", "values", "FIRST_MUTABLE"]
    start_values: Annotated[Numbers, "MUTABLES", "values", "FIRST_START"]
    # The groups of computed slots that are up to date.
    fresh: int
    # Whether the events have seen the latest values.
    settled: bool
    # Whether `prepare` has accepted the latest parameters.
    prepared: bool

    @abstractmethod
    def derivatives(self, time: float, x: States, out: States) -> None:
        """The derivatives with every switch frozen in its mode, so that they are smooth also past its edge."""

    @abstractmethod
    def checked_derivatives(self, time: float, x: States, out: States, gaps: Gaps) -> int:
        """Also gives the gaps, and the code of a requirement that fails there."""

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
