"""A model as both back ends execute it: a flat block of slots, and the functions over it."""

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fmusmith.language.model import Model
from fmusmith.language.variables import DTYPES, Variable
from fmusmith.stepping.constants import (
    Access,
    Block,
    Constants,
    FactorPattern,
    Scales,
    Schedule,
    SolverTables,
    SwitchTables,
)

# A hidden parameter of a model with a Seed: the CRC-32 of the name that the importer gives the instance.
NAME_CHECKSUM = "name checksum"

# given: set by the importer; computed: by equations(); held: by other methods; private: by an Algorithm alone.
Storage = Literal["given", "computed", "held", "continuous", "private"]
Initial = Literal["exact", "approx", "calculated"]
RoutineName = Literal[
    "derivatives",
    "parameter_failure",
    "conditions",
    "edge_rates",
    "cells",
    "checked_derivatives",
    "jacobian",
    "tangent",
    "start_tangent",
]


def slots_of(variable: Variable, storage: Storage, offset: int) -> range:
    """A private array is packed in its own type; everything else is stored as doubles."""
    width = np.dtype(DTYPES[variable.kind]).itemsize if storage == "private" else 8
    return range(offset, offset + math.ceil(variable.size * width / 8))


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredVariable(Variable):
    """Each element takes one slot of the model's memory, and the slot's index is its value reference."""

    storage: Storage
    offset: int
    initial: Initial
    # Whether it changes between events.
    varies: bool
    # The bit of the group that computes it, or 0.
    group: int

    @property
    def slots(self) -> range:
        return slots_of(self, self.storage, self.offset)

    @property
    def references(self) -> range:
        return self.slots[:1] if self.kind == "String" else self.slots

    @property
    def settable(self) -> bool:
        return self.storage == "given" or (self.role == "state" and self.initial != "calculated")

    @property
    def is_assignable(self) -> bool:
        """Whether a method of the Algorithm that declares it may assign it."""
        return self.role in ("state", "output") and self.storage != "computed"


@dataclass(frozen=True)
class Routine:
    """A CasADi function of (time, values, x, extra). Its first results go to the slots in `targets`."""

    function: Any
    targets: Sequence[int] = ()


@dataclass(frozen=True)
class TracedMethod:
    """After its targets, the routine gives a failure code, then for each log a flag and that log's numbers."""

    routine: Routine
    logs: tuple[tuple[str, int], ...]


@dataclass(frozen=True, eq=False)
class AlgorithmPart:
    cls: type[Model]
    options: Mapping[str, Any]
    variables: Mapping[str, StoredVariable]
    enumerations: Mapping[str, type[enum.Enum]]


@dataclass(frozen=True)
class AlgorithmMethod:
    part: AlgorithmPart
    name: str
    takes_step: bool
    # The groups of computed variables that it reads.
    groups: int


@dataclass(frozen=True)
class Clock:
    period: StoredVariable
    offset: StoredVariable


@dataclass(frozen=True)
class Causality:
    """What each slot depends on. A slot that `initial` lacks may depend on anything."""

    direct: Mapping[int, Sequence[int]]
    initial: Mapping[int, Sequence[int]]
    # The clocks behind each output that belongs to the start of a step.
    instant: Mapping[int, tuple[int, ...]]


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    documentation: str
    variables: tuple[StoredVariable, ...]
    clocks: tuple[Clock, ...]
    # In the order of the schedule.
    methods: tuple[TracedMethod | AlgorithmMethod, ...]
    # Only those that the model needs.
    routines: Mapping[RoutineName, Routine]
    # The derivatives as written; in `routines`, their switches are frozen.
    derivatives: Routine
    groups: Mapping[int, Routine]
    # By failure code.
    messages: tuple[str, ...]
    causality: Causality
    block: Block
    schedule: Schedule
    switches: SwitchTables
    factors: FactorPattern
    scales: Scales
    solvers: SolverTables
    access: Access

    @property
    def constants(self) -> tuple[Constants, ...]:
        """All that the stepping classes read."""
        return self.block, self.schedule, self.switches, self.factors, self.scales, self.solvers, self.access

    @property
    def algorithms(self) -> list[AlgorithmMethod]:
        return [method for method in self.methods if isinstance(method, AlgorithmMethod)]

    @property
    def visible(self) -> list[StoredVariable]:
        return [variable for variable in self.variables if not variable.hidden]

    @property
    def checksum_slot(self) -> int:
        return next((variable.offset for variable in self.variables if variable.name == NAME_CHECKSUM), -1)

    @cached_property
    def owners(self) -> dict[int, StoredVariable]:
        """The variable behind each value reference."""
        return {slot: variable for variable in self.visible for slot in variable.references}

    @cached_property
    def names(self) -> dict[int, str]:
        return {slot: name for v in self.visible for slot, name in zip(v.slots, v.element_names())}

    def defaults(self) -> NDArray[np.float64]:
        block = np.zeros(self.block.SLOTS)
        for variable in self.variables:
            slots = block[variable.slots.start : variable.slots.stop]
            typed = slots.view(DTYPES[variable.kind]) if variable.storage == "private" else slots
            typed[: variable.size] = variable.start
        first, count = self.block.FIRST_MUTABLE, self.block.MUTABLES
        block[self.block.FIRST_START :] = block[first : first + count]
        return block
