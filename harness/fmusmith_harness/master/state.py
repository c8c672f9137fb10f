"""All that a run has to remember, so that it can be saved and can go back."""

from dataclasses import dataclass, field, replace
from typing import Any

from fmusmith_harness.fmi.instance import Log
from fmusmith_harness.planning.checks import Tally
from fmusmith_harness.planning.plan import Assignment
from fmusmith_harness.spec.expressions import Block


@dataclass(kw_only=True)
class MasterState:
    """The master's own part. The place in each input's table, and in the scenario's changes, follows from `index`."""

    # The number of steps whose rows have been judged and recorded.
    index: int = 0
    # One for each check.
    tallies: list[Tally]
    # What the user has set, and the FMUs have not been given yet.
    pending: list[Assignment] = field(default_factory=list)
    # The connected inputs that the user has taken over.
    overrides: dict[str, float] = field(default_factory=dict)
    # The values that the user has given to the scenario's [parameters], from which formulas go on.
    parameters: dict[str, Any] = field(default_factory=dict)
    # Every name that the user has set or taken over.
    steered: list[str] = field(default_factory=list)
    # A component with a longer step is ahead of the others. This is that step's index, and its values before it.
    held: dict[str, tuple[int, dict[str, float]]] = field(default_factory=dict)
    # The latest row, if the recording's interval has skipped it. A result always ends with the latest row.
    skipped_row: Block | None = None
    log: Log = field(default_factory=list)
    # Why the run stopped early: with a fault, or else normally.
    failure: str | None = None
    ended: str | None = None
    was_interrupted: bool = False
    # The stop condition is seen in the rows, when the FMUs have gone on already.
    is_overshot: bool = False

    def copy(self) -> "MasterState":
        return replace(
            self,
            tallies=[replace(tally) for tally in self.tallies],
            pending=self.pending.copy(),
            overrides=self.overrides.copy(),
            parameters=self.parameters.copy(),
            steered=self.steered.copy(),
            held=self.held.copy(),
            log=self.log.copy(),
        )


class KeptState:
    """Stands for a state that an FMU cannot serialise, and that its instance keeps for as long as this object lives."""

    def __init__(self, handle: int, keeper: object) -> None:
        self.handle, self.keeper = handle, keeper


@dataclass(frozen=True, kw_only=True)
class RunState:
    """The whole state of a run between two steps. It goes by names, so that it depends on no table's layout."""

    master: MasterState
    # The values that the master passes on and records.
    signals: dict[str, float]
    texts: dict[str, str]
    # Whether `signals` make a row that is not recorded yet.
    has_open_row: bool
    fmus: dict[str, bytes | KeptState]
