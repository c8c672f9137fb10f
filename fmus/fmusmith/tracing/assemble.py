"""From a model class to its program."""

import inspect
import math
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.language.declarations import Declaration, Option
from fmusmith.language.model import Algorithm, Model
from fmusmith.language.structure import Part, flatten
from fmusmith.language.triggers import Duration, EachStep, Every, When
from fmusmith.language.variables import Variable
from fmusmith.program import (
    AlgorithmMethod,
    AlgorithmPart,
    Clock,
    Program,
    Routine,
    TracedMethod,
)
from fmusmith.stepping.constants import DERIVATIVES, HEAVY_OUTPUTS, LIGHT_OUTPUTS
from fmusmith.stepping.failures import CHATTER, IMPOSSIBLE_PERIOD, MESSAGES
from fmusmith.support.errors import InputError, MisuseError
from fmusmith.tracing.behaviour import Behaviour, Method, stacked
from fmusmith.tracing.causality import assignments, causality, order_initializers
from fmusmith.tracing.layout import SlotLayout
from fmusmith.tracing.links import links
from fmusmith.tracing.sparse import FactorTables
from fmusmith.tracing.stiffness import stiff_method
from fmusmith.tracing.switching import Switching

# An output that takes more operations than this is computed only when one of its like is read.
LIGHT_OPERATIONS = 40


def assemble(model: Model) -> Program:
    try:
        return _Assembler(flatten(model)).program()
    except MisuseError as error:
        raise InputError(f"{type(model).__name__}: {error}") from None


class _Assembler:
    def __init__(self, root: Part) -> None:
        self.root = root
        self.behaviour = behaviour = Behaviour(root)
        self.sampled, self.events, self.steppers = (
            [method for method in behaviour.methods if isinstance(method.trigger, kind)]
            for kind in (Every, When, EachStep)
        )
        self.literals: list[Variable] = []
        self.clocks = [self._clock(method) for method in self.sampled]
        self.switching = Switching(behaviour, self.events)
        self.layout = SlotLayout(behaviour, [*self.literals, *self.switching.variables])
        self.messages = [
            *MESSAGES,
            *(IMPOSSIBLE_PERIOD.format(method.part.prefix + method.name) for method in self.sampled),
            *(CHATTER.format(method.part.prefix + method.name) for method in self.events),
        ]
        self.parts: dict[Part, AlgorithmPart] = {}
        self.solver = "stiff" if any(part.cls.solver == "stiff" for part in root.walk()) else root.cls.solver
        self.constants: dict[str, Any] = {}

    def program(self) -> Program:
        behaviour, layout = self.behaviour, self.layout
        slots = [slot for variable in (*behaviour.computed, *layout.derivatives) for slot in variable.slots]
        results = ca.vertcat(behaviour.resolve(behaviour.symbols.column(*behaviour.computed)), behaviour.rates)
        computed = dict(zip(slots, layout.sources(results)))
        initializers = order_initializers(layout, computed)
        flow = causality(layout, computed, initializers, events_in_steps=self.switching.has_moving_events)
        groups = self._groups()
        routines = self._routines() | self._solver_routines()
        if all(method.effects for method in (*behaviour.methods, *initializers, *behaviour.terminators)):
            routines |= self._tangents(slots, results, initializers)
        ordered = [*self.sampled, *self.events, *self.steppers, *initializers, *behaviour.terminators]
        methods = [self._method(method) for method in ordered]
        self._add_sizes(len(initializers), len(ordered))
        own_text = (vars(base).get("__doc__") for base in self.root.cls.__mro__ if base not in Algorithm.__mro__)
        return Program(
            self.root.cls.__name__,
            inspect.cleandoc(next(filter(None, own_text), "")),
            layout.variables,
            self.clocks,
            methods,
            routines,
            layout.routine(behaviour.rates),
            groups,
            self.constants,
            self.messages,
            flow,
        )

    def _clock(self, method: Method) -> Clock:
        assert isinstance(method.trigger, Every)
        clock = Clock(self._duration(method, method.trigger.period), self._duration(method, method.trigger.offset))
        if not (0 < clock.period.start[0] < math.inf and 0 <= clock.offset.start[0] < math.inf):
            raise InputError(f"{method.place}: @every needs a period above zero and an offset of zero or more")
        return clock

    def _duration(self, method: Method, duration: Duration) -> Variable:
        part = method.part
        if isinstance(duration, Declaration) and not isinstance(duration, Option):
            variable = part.variables.get(duration.name)
            if variable is None or variable.role != "parameter" or variable.shape or variable.unit not in ("", "s"):
                raise InputError(f"{method.place}: @every needs a single Parameter of this class, in seconds")
            return variable
        seconds = part.options[duration.name] if isinstance(duration, Option) else duration
        self.literals.append(Variable("seconds", "parameter", "Real", (), "", hidden=True, start=np.array([seconds])))
        return self.literals[-1]

    def _failure(self, requirements: list[tuple[Any, str]]) -> Any:
        """The code of the first requirement that does not hold, or zero."""
        code = ca.SX(0)
        for holds, message in reversed(requirements):
            if message not in self.messages:
                self.messages.append(message)
            code = ca.if_else(holds, code, self.messages.index(message))
        return code

    def _groups(self) -> dict[int, Routine]:
        behaviour = self.behaviour
        members: dict[int, list[Variable]] = {}
        for variable in behaviour.computed:
            cost = ca.n_nodes(behaviour.resolve(behaviour.symbols.column(variable))) / variable.size
            variable.group = LIGHT_OUTPUTS if cost <= LIGHT_OPERATIONS else HEAVY_OUTPUTS
            members.setdefault(variable.group, []).append(variable)
        return {
            group: self.layout.routine(
                self.switching.definitions(variables), [slot for v in variables for slot in v.slots]
            )
            for group, variables in members.items()
        }

    def _routines(self) -> dict[str, Routine]:
        behaviour, layout, switching = self.behaviour, self.layout, self.switching
        requirements = list(zip(switching.holds, (message for _, message in behaviour.equations.requirements)))
        fixed = [
            all(s != layout.time_slot and layout.owners[s].role == "parameter" for s in slots)
            for slots in layout.sources(stacked(switching.holds))
        ]
        static = [requirement for requirement, is_fixed in zip(requirements, fixed) if is_fixed]
        dynamic = [requirement for requirement, is_fixed in zip(requirements, fixed) if not is_fixed]
        rates = ca.SX.sym("rates", layout.x.numel())
        routines = {
            "derivatives": layout.routine(switching.rates),
            "parameter_failure": layout.routine(self._failure(static)),
            "conditions": layout.routine(switching.conditions),
            "edge_rates": layout.routine(switching.edge_rates(rates), extra=rates),
            "cells": layout.routine(switching.cells),
        }
        if dynamic or switching.relations:
            results = ca.vertcat(switching.checked_rates, switching.gaps, self._failure(dynamic))
            routines["checked_derivatives"] = layout.routine(results)
        return routines

    def _solver_routines(self) -> dict[str, Routine]:
        layout, switching, factors = self.layout, self.switching, FactorTables()
        routines, constants = stiff_method(self.solver, layout, switching, factors)
        pairs = links(switching.tape, switching.rate_roots, layout.x, switching.rates_by_state)
        computed = layout.first["held"] - layout.x.numel() - layout.first["computed"]
        self.constants |= constants | switching.constants(factors) | factors.constants()
        self.constants |= {
            "LINKS": len(pairs),
            "LEADER": [leader for leader, _ in pairs],
            "FOLLOWER": [follower for _, follower in pairs],
            "FIRST_COMPUTED": layout.first["computed"],
            "AVERAGED_SLOTS": computed if switching.averaged else 0,
            "AVERAGED_GROUPS": sum({variable.group for variable in switching.averaged}),
        }
        return routines

    def _tangents(self, slots: list[int], results: Any, initializers: list[Method]) -> dict[str, Routine]:
        """Each takes a seed for every slot, and gives the slots that follow from it."""
        layout = self.layout
        knowns = ca.vertcat(layout.values, layout.x)
        seed = ca.SX.sym("seed", knowns.numel())
        start = ca.SX(knowns)
        for method in initializers:
            targets, values = assignments(layout, method)
            if targets:
                start[targets] = ca.substitute(values, knowns, start)
        changed = sorted({slot for method in initializers for slot in assignments(layout, method)[0]})
        return {
            name: layout.routine(ca.jtimes(values, knowns, seed) if targets else stacked([]), targets, seed)
            for name, targets, values in (
                ("tangent", slots, results),
                ("start_tangent", changed, stacked(start[slot] for slot in changed)),
            )
        }

    def _method(self, method: Method) -> TracedMethod | AlgorithmMethod:
        if method.effects is None:
            part = method.part
            if part not in self.parts:
                self.parts[part] = AlgorithmPart(part.cls, part.options, part.variables, part.enumerations)
            groups = sum({variable.group for variable in method.reads} - {DERIVATIVES})
            return AlgorithmMethod(self.parts[part], method.name, isinstance(method.trigger, EachStep), groups)
        targets, values = assignments(self.layout, method, self.switching.resolve)
        logs = method.effects.logs
        logged = self.switching.resolve(stacked(number for _, when, numbers in logs for number in (when, *numbers)))
        results = ca.vertcat(values, self.switching.resolve(self._failure(method.effects.requirements)), logged)
        routine = self.layout.routine(results, targets, self.behaviour.symbols.step)
        return TracedMethod(routine, [(text, len(numbers)) for text, _, numbers in logs])

    def _add_sizes(self, initializer_count: int, method_count: int) -> None:
        layout, states = self.layout, self.behaviour.continuous
        mutables = layout.first["private"] - layout.first["held"]
        first_initializer = len(self.behaviour.methods)
        self.constants |= {
            "SLOTS": layout.end + mutables,
            "FIRST_MUTABLE": layout.first["held"],
            "FIRST_PRIVATE": layout.first["private"],
            "FIRST_START": layout.end,
            "TO_START": layout.end - layout.first["held"],
            "MUTABLES": mutables,
            "FIRST_STATE": layout.first["continuous"],
            "FIRST_DERIVATIVE": layout.first["held"] - layout.x.numel(),
            "STATES": layout.x.numel(),
            "NOMINAL": [state.nominal or 0.0 for state in states for _ in state.slots],
            "MAX_STRIDE": float(min((part.cls.max_step or math.inf) for part in self.root.walk())),
            "CLOCKS": len(self.clocks),
            "PERIOD_SLOT": [clock.period.offset for clock in self.clocks],
            "OFFSET_SLOT": [clock.offset.offset for clock in self.clocks],
            "EVENTS": len(self.events),
            "FIRES_AT_START": [int(isinstance(e.trigger, When) and e.trigger.at_start) for e in self.events],
            "FIRST_INITIALIZER": first_initializer,
            "FIRST_TERMINATOR": first_initializer + initializer_count,
            "METHODS": method_count,
        }
