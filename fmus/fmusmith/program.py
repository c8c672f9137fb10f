"""A model as both back ends execute it: a flat block of slots, and the functions over it."""

import enum
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.language.model import Model
from fmusmith.language.variables import DTYPES, Variable

# A hidden parameter of a model with a Seed: the CRC-32 of the name that the importer gives the instance.
NAME_CHECKSUM = "name checksum"


@dataclass
class Routine:
    """A CasADi function of (time, values, x, extra). Its first results go to the slots in `targets`."""

    function: Any
    targets: list[int] = field(default_factory=list)


@dataclass
class TracedMethod:
    """After its targets, the routine gives a failure code, then for each log a flag and that log's numbers."""

    routine: Routine
    logs: list[tuple[str, int]]


@dataclass(eq=False)
class AlgorithmPart:
    cls: type[Model]
    options: dict[str, Any]
    variables: dict[str, Variable]
    enumerations: dict[str, type[enum.Enum]]


@dataclass
class AlgorithmMethod:
    part: AlgorithmPart
    name: str
    takes_step: bool
    # The groups of computed variables that it reads.
    groups: int


@dataclass
class Clock:
    period: Variable
    offset: Variable


@dataclass
class Causality:
    """By slot. A slot that `initial` lacks may depend on anything."""

    direct: dict[int, list[int]]
    initial: dict[int, list[int]]
    # The clocks behind each output that belongs to the start of a step.
    instant: dict[int, tuple[int, ...]]


@dataclass
class Program:
    """The block holds, in order: given, computed, held, continuous and private slots; then start values."""

    name: str
    documentation: str
    variables: list[Variable]
    clocks: list[Clock]
    # In order: clocks, events, those of each step, initialize, terminate.
    methods: list[TracedMethod | AlgorithmMethod]
    routines: dict[str, Routine]
    # The derivatives as written; in `routines`, their switches are frozen.
    derivatives: Routine
    groups: dict[int, Routine]
    # The sizes and tables that the stepper reads.
    constants: dict[str, Any]
    messages: list[str]
    causality: Causality

    @property
    def algorithms(self) -> list[AlgorithmMethod]:
        return [method for method in self.methods if isinstance(method, AlgorithmMethod)]

    @property
    def visible(self) -> list[Variable]:
        return [variable for variable in self.variables if not variable.hidden]

    @property
    def checksum_slot(self) -> int:
        return next((variable.offset for variable in self.variables if variable.name == NAME_CHECKSUM), -1)

    @cached_property
    def owners(self) -> dict[int, Variable]:
        """The variable behind each value reference."""
        return {slot: v for v in self.visible for slot in (v.slots[:1] if v.kind == "String" else v.slots)}

    @cached_property
    def names(self) -> dict[int, str]:
        return {slot: name for v in self.visible for slot, name in zip(v.slots, v.element_names())}

    def defaults(self) -> NDArray[np.float64]:
        block = np.zeros(self.constants["SLOTS"])
        for variable in self.variables:
            slots = block[variable.slots.start : variable.slots.stop]
            typed = slots.view(DTYPES[variable.kind]) if variable.storage == "private" else slots
            typed[: variable.size] = variable.start
        first, count = self.constants["FIRST_MUTABLE"], self.constants["MUTABLES"]
        block[self.constants["FIRST_START"] :] = block[first : first + count]
        return block
