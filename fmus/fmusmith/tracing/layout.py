"""Gives each variable its slots, and turns expressions into routines over them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.language.variables import Variable
from fmusmith.program import Routine
from fmusmith.stepping.constants import DERIVATIVES
from fmusmith.support.errors import InputError
from fmusmith.tracing.behaviour import Behaviour, pattern

ORDER = ("given", "computed", "held", "continuous", "private")


class SlotLayout:
    def __init__(self, behaviour: Behaviour, constants: list[Variable]) -> None:
        self.behaviour = behaviour
        self.derivatives = [_derivative_of(state) for state in behaviour.continuous]
        self.variables = [v for v in (*behaviour.variables, *self.derivatives, *constants) if v.size]
        self.first: dict[str, int] = {}
        self.end = 0
        in_order = []
        for storage in ORDER:
            self.first[storage] = self.end
            for variable in (v for v in self.variables if v.storage == storage):
                variable.offset = self.end
                self.end = variable.slots.stop
                in_order.append(variable)
        symbols = behaviour.symbols
        self.time = symbols.time
        self.values = symbols.column(*(v for v in in_order if v.storage in ORDER[:3]))
        self.x = symbols.column(*behaviour.continuous)
        self.everything = ca.vertcat(self.values, self.x, self.time)
        # Time is given the slot after the last, in the answers of `sources`.
        self.time_slot = self.first["private"]
        self.owners = [variable for variable in in_order if variable.storage != "private" for _ in variable.slots]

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
        return Routine(function, list(targets))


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
        storage="computed",
        initial="calculated",
        varies=True,
        group=DERIVATIVES,
    )
