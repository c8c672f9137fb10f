"""Gives each variable its slots, and turns expressions into routines over them."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.language.variables import Role, Variable
from fmusmith.program import Initial, Routine, Storage, StoredVariable, slots_of
from fmusmith.stepping.constants import Block
from fmusmith.support.errors import InputError
from fmusmith.tracing.behaviour import Behaviour, pattern

ORDER: tuple[Storage, ...] = ("given", "computed", "held", "continuous", "private")


class SlotLayout:
    def __init__(self, behaviour: Behaviour, added: Mapping[Variable, Storage]) -> None:
        """`added` holds the variables that the model does not declare."""
        self.behaviour = behaviour
        self.derivatives = [_derivative_of(state) for state in behaviour.continuous]
        self.storage: dict[Variable, Storage] = {
            **behaviour.storage,
            **dict.fromkeys(self.derivatives, "computed"),
            **added,
        }
        self.variables = [variable for variable in self.storage if variable.size]
        self.slots = dict.fromkeys(self.storage, range(-1, -1))
        self.first: dict[Storage, int] = {}
        self.end = 0
        in_order = []
        for storage in ORDER:
            self.first[storage] = self.end
            for variable in (v for v in self.variables if self.storage[v] == storage):
                self.slots[variable] = slots_of(variable, storage, self.end)
                self.end = self.slots[variable].stop
                in_order.append(variable)
        symbols = behaviour.symbols
        self.time = symbols.time
        self.values = symbols.column(*(v for v in in_order if self.storage[v] in ORDER[:3]))
        self.x = symbols.column(*behaviour.continuous)
        self.everything = ca.vertcat(self.values, self.x, self.time)
        # Time is given the slot after the last, in the answers of `sources`.
        self.time_slot = self.first["private"]
        self.owners = [v for v in in_order if self.storage[v] != "private" for _ in self.slots[v]]
        mutables = self.first["private"] - self.first["held"]
        self.block = Block(
            STATES=self.x.numel(),
            SLOTS=self.end + mutables,
            FIRST_COMPUTED=self.first["computed"],
            FIRST_DERIVATIVE=self.first["held"] - self.x.numel(),
            FIRST_MUTABLE=self.first["held"],
            MUTABLES=mutables,
            TO_START=self.end - self.first["held"],
            FIRST_STATE=self.first["continuous"],
            FIRST_PRIVATE=self.first["private"],
            FIRST_START=self.end,
        )

    def role(self, variable: Variable) -> Role:
        """A part's parameter or input is a local variable if the model around the part assigns it."""
        is_assigned = variable.role in ("parameter", "input") and self.storage[variable] != "given"
        return "local" if is_assigned else variable.role

    def stored(self, variable: Variable, *, initial: Initial, varies: bool, group: int) -> StoredVariable:
        declared = {field.name: getattr(variable, field.name) for field in dataclasses.fields(variable)}
        if self.role(variable) != variable.role:
            declared |= {"role": "local", "min": None, "max": None, "tunable": False}
        storage, offset = self.storage[variable], self.slots[variable].start
        return StoredVariable(**declared, storage=storage, offset=offset, initial=initial, varies=varies, group=group)

    def slots_in(self, variables: Iterable[Variable]) -> list[int]:
        """Without the private ones, which no expression reads."""
        return [slot for v in variables if self.storage[v] != "private" for slot in self.slots[v]]

    def sources(self, expressions: Any) -> list[list[int]]:
        """The slots that each expression reads."""
        return pattern(expressions, self.everything)

    def moves(self, slots: Sequence[int]) -> bool:
        """Whether any of them changes between events."""
        return any(slot >= self.first["continuous"] for slot in slots)

    def routine(self, results: Any, targets: Sequence[int] = (), extra: Any = None) -> Routine:
        arguments = [self.time, self.values, self.x, ca.SX(0, 1) if extra is None else extra]
        function = ca.Function("routine", arguments, [ca.densify(ca.cse(results))], {"allow_free": True})
        if function.has_free():
            raise InputError(
                f"{self.behaviour.root.cls.__name__}: the result depends on {function.get_free()[0]}, a symbol from "
                "outside this build; substitute it, and keep no signal in a global or a cache"
            )
        return Routine(function, tuple(targets))


def _derivative_of(state: Variable) -> Variable:
    unit = "" if not state.unit else f"{state.unit}/s" if "/" not in state.unit else f"({state.unit})/s"
    return dataclasses.replace(
        state,
        role="derivative",
        unit=unit,
        description="",
        nominal=None,
        output=False,
        start=np.zeros(state.size),
    )
