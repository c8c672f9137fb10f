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
    RoutineName,
    Storage,
    StoredVariable,
    TracedMethod,
)
from fmusmith.stepping.constants import DERIVATIVES, HEAVY_OUTPUTS, LIGHT_OUTPUTS, Scales, Schedule
from fmusmith.stepping.failures import CHATTER, IMPOSSIBLE_PERIOD, MESSAGES
from fmusmith.support.errors import InputError, MisuseError
from fmusmith.tracing.access import access_to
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
        added: dict[Variable, Storage] = dict.fromkeys(self.literals, "given")
        self.layout = SlotLayout(behaviour, {**added, **dict.fromkeys(self.switching.variables, "held")})
        self.messages = [
            *MESSAGES,
            *(IMPOSSIBLE_PERIOD.format(method.part.prefix + method.name) for method in self.sampled),
            *(CHATTER.format(method.part.prefix + method.name) for method in self.events),
        ]
        self.parts: dict[Part, AlgorithmPart] = {}
        self.solver = "stiff" if any(part.cls.solver == "stiff" for part in root.walk()) else root.cls.solver
        self.groups = {variable: self._group_of(variable) for variable in behaviour.computed}
        self.groups |= dict.fromkeys(self.layout.derivatives, DERIVATIVES)

    def program(self) -> Program:
        behaviour, layout, factors = self.behaviour, self.layout, FactorTables()
        slots = layout.slots_in((*behaviour.computed, *layout.derivatives))
        results = ca.vertcat(behaviour.resolve(behaviour.symbols.column(*behaviour.computed)), behaviour.rates)
        computed = dict(zip(slots, layout.sources(results)))
        initializers = order_initializers(layout, computed)
        found = causality(layout, computed, initializers, events_in_steps=self.switching.has_moving_events)
        stored = {
            v: layout.stored(v, initial=found.initial[v], varies=v in found.varying, group=self.groups.get(v, 0))
            for v in layout.storage
        }
        variables = tuple(stored[variable] for variable in layout.variables)
        groups, routines = self._group_routines(), self._routines()
        # The stiff method's linear system comes first among the factors.
        jacobian, solvers = stiff_method(self.solver, layout, self.switching, factors)
        switches = self.switching.tables(layout, factors, self.groups)
        if all(method.effects for method in (*behaviour.methods, *initializers, *behaviour.terminators)):
            routines |= self._tangents(slots, results, initializers)
        ordered = [*self.sampled, *self.events, *self.steppers, *initializers, *behaviour.terminators]
        methods = tuple(self._method(method, stored) for method in ordered)
        own_text = (vars(base).get("__doc__") for base in self.root.cls.__mro__ if base not in Algorithm.__mro__)
        return Program(
            name=self.root.cls.__name__,
            documentation=inspect.cleandoc(next(filter(None, own_text), "")),
            variables=variables,
            clocks=tuple(Clock(stored[period], stored[offset]) for period, offset in self.clocks),
            methods=methods,
            routines=routines | jacobian,
            derivatives=layout.routine(behaviour.rates),
            groups=groups,
            messages=tuple(self.messages),
            causality=found.causality,
            block=layout.block,
            schedule=self._schedule(len(initializers), len(ordered)),
            switches=switches,
            factors=factors.pattern(),
            scales=self._scales(),
            solvers=solvers,
            access=access_to([variable for variable in variables if not variable.hidden]),
        )

    def _clock(self, method: Method) -> tuple[Variable, Variable]:
        """Its period and its offset."""
        assert isinstance(method.trigger, Every)
        period, offset = self._duration(method, method.trigger.period), self._duration(method, method.trigger.offset)
        if not (0 < period.start[0] < math.inf and 0 <= offset.start[0] < math.inf):
            raise InputError(f"{method.place}: @every needs a period above zero and an offset of zero or more")
        return period, offset

    def _duration(self, method: Method, duration: Duration) -> Variable:
        part = method.part
        if isinstance(duration, Declaration) and not isinstance(duration, Option):
            variable = part.variables.get(duration.name)
            is_parameter = variable and variable.role == "parameter" and self.behaviour.storage[variable] == "given"
            if not (variable and is_parameter) or variable.shape or variable.unit not in ("", "s"):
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

    def _group_of(self, variable: Variable) -> int:
        cost = ca.n_nodes(self.behaviour.resolve(self.behaviour.symbols.column(variable))) / variable.size
        return LIGHT_OUTPUTS if cost <= LIGHT_OPERATIONS else HEAVY_OUTPUTS

    def _group_routines(self) -> dict[int, Routine]:
        members: dict[int, list[Variable]] = {}
        for variable in self.behaviour.computed:
            members.setdefault(self.groups[variable], []).append(variable)
        return {
            group: self.layout.routine(self.switching.definitions(variables), self.layout.slots_in(variables))
            for group, variables in members.items()
        }

    def _routines(self) -> dict[RoutineName, Routine]:
        behaviour, layout, switching = self.behaviour, self.layout, self.switching
        requirements = list(zip(switching.holds, (message for _, message in behaviour.equations.requirements)))
        fixed = [
            all(s != layout.time_slot and layout.role(layout.owners[s]) == "parameter" for s in slots)
            for slots in layout.sources(stacked(switching.holds))
        ]
        static = [requirement for requirement, is_fixed in zip(requirements, fixed) if is_fixed]
        dynamic = [requirement for requirement, is_fixed in zip(requirements, fixed) if not is_fixed]
        rates = ca.SX.sym("rates", layout.x.numel())
        routines: dict[RoutineName, Routine] = {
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

    def _tangents(self, slots: list[int], results: Any, initializers: list[Method]) -> dict[RoutineName, Routine]:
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

        def tangent(targets: list[int], values: Any) -> Routine:
            return layout.routine(ca.jtimes(values, knowns, seed) if targets else stacked([]), targets, seed)

        return {
            "tangent": tangent(slots, results),
            "start_tangent": tangent(changed, stacked(start[slot] for slot in changed)),
        }

    def _method(self, method: Method, stored: dict[Variable, StoredVariable]) -> TracedMethod | AlgorithmMethod:
        if method.effects is None:
            part = method.part
            if part not in self.parts:
                variables = {name: stored[variable] for name, variable in part.variables.items()}
                self.parts[part] = AlgorithmPart(part.cls, part.options, variables, part.enumerations)
            groups = sum({stored[variable].group for variable in method.reads} - {DERIVATIVES})
            return AlgorithmMethod(self.parts[part], method.name, isinstance(method.trigger, EachStep), groups)
        targets, values = assignments(self.layout, method, self.switching.resolve)
        logs = method.effects.logs
        logged = self.switching.resolve(stacked(number for _, when, numbers in logs for number in (when, *numbers)))
        results = ca.vertcat(values, self.switching.resolve(self._failure(method.effects.requirements)), logged)
        routine = self.layout.routine(results, targets, self.behaviour.symbols.step)
        return TracedMethod(routine, tuple((text, len(numbers)) for text, _, numbers in logs))

    def _schedule(self, initializer_count: int, method_count: int) -> Schedule:
        first_initializer = len(self.behaviour.methods)
        return Schedule(
            CLOCKS=len(self.clocks),
            PERIOD_SLOT=tuple(self.layout.slots[period].start for period, _ in self.clocks),
            OFFSET_SLOT=tuple(self.layout.slots[offset].start for _, offset in self.clocks),
            EVENTS=len(self.events),
            FIRES_AT_START=tuple(int(isinstance(e.trigger, When) and e.trigger.at_start) for e in self.events),
            FIRST_INITIALIZER=first_initializer,
            FIRST_TERMINATOR=first_initializer + initializer_count,
            METHODS=method_count,
        )

    def _scales(self) -> Scales:
        switching = self.switching
        pairs = links(switching.tape, switching.rate_roots, self.layout.x, switching.rates_by_state)
        return Scales(
            NOMINAL=tuple(state.nominal or 0.0 for state in self.behaviour.continuous for _ in range(state.size)),
            MAX_STRIDE=float(min((part.cls.max_step or math.inf) for part in self.root.walk())),
            LINKS=len(pairs),
            LEADER=tuple(leader for leader, _ in pairs),
            FOLLOWER=tuple(follower for _, follower in pairs),
        )
