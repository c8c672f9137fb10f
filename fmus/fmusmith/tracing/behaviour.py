"""What each method of a model does, checked for the mistakes that would otherwise pass in silence."""

import graphlib
import inspect
from dataclasses import dataclass, field
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.language.changes import may_change
from fmusmith.language.model import undeclared
from fmusmith.language.reach import reach
from fmusmith.language.structure import Part
from fmusmith.language.triggers import EachStep, Every, Trigger, When
from fmusmith.language.variables import Variable
from fmusmith.program import Storage
from fmusmith.support.errors import InputError, MisuseError, place_of
from fmusmith.tracing.derived import derive
from fmusmith.tracing.guards import refuse_text_comparisons
from fmusmith.tracing.recorder import Effects, Symbols, record
from fmusmith.tracing.signals import Signal, kind_of, sx_of

MOST_DEPENDENCIES = 10_000_000
# Enough to tell at once that there are too many; counting them all would take minutes and gigabytes.
SAMPLED_ROWS = 100


@dataclass(eq=False)
class Method:
    """`effects` is None for an Algorithm, whose `reads` and `writes` are only what it might touch."""

    part: Part
    name: str
    trigger: Trigger | None
    effects: Effects | None = None
    reads: list[Variable] = field(default_factory=list)
    writes: list[Variable] = field(default_factory=list)
    condition: Any = None

    @property
    def place(self) -> str:
        return place_of(getattr(self.part.cls, self.name).__code__)


def pattern(expressions: Any, unknowns: Any) -> list[list[int]]:
    """For each expression, the positions of the unknowns that appear in it."""
    rows: list[list[int]] = [[] for _ in range(expressions.numel())]
    if len(rows) * unknowns.numel() > MOST_DEPENDENCIES:
        sample = expressions[:: len(rows) // SAMPLED_ROWS + 1]
        if ca.jacobian_sparsity(sample, unknowns).nnz() * len(rows) / sample.numel() > MOST_DEPENDENCIES:
            raise MisuseError(
                f"its results depend on its variables in more than {MOST_DEPENDENCIES} pairs, and an FMU lists each; "
                "make the arrays smaller, or compute them in a method of an Algorithm"
            )
    if rows and unknowns.numel():
        for row, position in zip(*ca.jacobian_sparsity(expressions, unknowns).get_triplet()):
            rows[row].append(position)
    return rows


def stacked(expressions: Any) -> Any:
    return ca.densify(ca.vertcat(ca.SX(0, 1), *expressions))


class Behaviour:
    def __init__(self, root: Part) -> None:
        self.root = root
        self.symbols = Symbols()
        self.variables, derived = derive(root, self.symbols)
        self.equations = Effects()
        for variable, definition in derived.items():
            self.equations.assigned[variable] = dict(enumerate(ca.densify(definition).nonzeros()))
            self.equations.places[variable] = variable.place
        for part in root.walk():
            if part.overrides("equations"):
                self._add_equations(part)
        self.methods = [self._study(part, name, trigger) for part, name, trigger in root.methods]
        self.initializers, self.terminators = (
            [self._study(part, name, None) for part in root.walk() if part.overrides(name)]
            for name in ("initialize", "terminate")
        )
        self.storage = {variable: self._storage_of(variable) for variable in self.variables}
        self.computed = [variable for variable in self.variables if self.storage[variable] == "computed"]
        self.continuous = [variable for variable in self.variables if self.storage[variable] == "continuous"]
        self._placeholders = self.symbols.column(*self.computed)
        self._definitions = self._solve_definitions()
        self.rates = self.resolve(stacked(_in_order(self.equations.rates, self.continuous)))
        samples = [method for method in self.methods if isinstance(method.trigger, Every)]
        self.methods = self._sources_first(samples) + [method for method in self.methods if method not in samples]

    def resolve(self, expressions: Any) -> Any:
        """The expressions, with each variable that `equations` assigns replaced by its definition."""
        return ca.substitute(expressions, self._placeholders, self._definitions)

    def _sources_first(self, samples: list[Method]) -> list[Method]:
        """A part samples after the parts that feed it, as it would as a component; a class keeps its own order."""
        if len({method.part for method in samples}) < 2:
            return samples

        def feeds(source: Method, target: Method) -> bool:
            if source.part is target.part:
                return samples.index(source) < samples.index(target)
            assigned = target.effects.assigned.values() if target.effects else ()
            used = [new for elements in assigned for new in elements.values()]
            used.append(self.symbols.column(*(v for v in target.reads if self.storage[v] != "private")))
            written = self.symbols.column(*(v for v in source.writes if self.storage[v] != "private"))
            return bool(ca.depends_on(self.resolve(stacked(used)), written))

        waiting = {target: {source for source in samples if feeds(source, target)} for target in samples}
        order: list[Method] = []
        while waiting:
            order.append(next((m for m, sources in waiting.items() if sources.issubset(order)), next(iter(waiting))))
            del waiting[order[-1]]
        return order

    def _add_equations(self, part: Part) -> None:
        _check_signature(part, "equations", "self")
        effects = record(self.symbols, part, part.cls.equations, "equations")
        if effects.result is not None:
            where = place_of(part.cls.equations.__code__)
            raise InputError(f"{where}: what equations() returns is not used; call self.der and assign the outputs")
        for known, new in ((self.equations.assigned, effects.assigned), (self.equations.rates, effects.rates)):
            for variable in known.keys() & new.keys():
                raise InputError(f"{variable.place}: both {variable.name}'s model and the one around it define it")
            known |= new
        self.equations.places |= effects.places
        self.equations.requirements += effects.requirements

    def _study(self, part: Part, name: str, trigger: Trigger | None) -> Method:
        method = Method(part, name, trigger)
        takes_step = isinstance(trigger, EachStep)
        _check_signature(part, name, "self, step" if takes_step else "self")
        if isinstance(trigger, When):
            condition = record(self.symbols, part, trigger.condition, "condition").result
            if np.ndim(condition) or kind_of(condition) is not bool:
                raise InputError(f"{method.place}: @when needs one condition, as in `self.x < 0`; join several with &")
            method.condition = ca.SX(sx_of(condition))
        if part.is_algorithm:
            _study_algorithm(method)
        else:
            arguments = [Signal(self.symbols.step)] if takes_step else []
            method.effects = record(self.symbols, part, getattr(part.cls, name), "method", *arguments)
            method.writes = list(method.effects.assigned)
        return method

    def _storage_of(self, variable: Variable) -> Storage:
        writers = [method for method in (*self.methods, *self.initializers) if variable in method.writes]
        sure = [m for m in writers if m.effects or not variable.shape]
        if variable in self.equations.assigned:
            if sure:
                raise InputError(
                    f"{sure[0].place}: {variable.name} is assigned here and in equations(); keep one of the two"
                )
            _check_covered(variable, set(self.equations.assigned[variable]), "is never set; assign it in equations()")
            return "computed"
        if variable in self.equations.rates:
            _check_covered(variable, set(self.equations.rates[variable]), "has no derivative; give it one, if only 0")
            return "continuous"
        if writers and not _is_only_read(variable, writers):
            is_private = variable.hidden and variable.shape and variable not in self.symbols
            if variable.role == "output" and all(m.effects for m in writers):
                elements = {index for m in writers if m.effects for index in m.effects.assigned[variable]}
                _check_covered(variable, elements, "is never set; assign every element")
            return "private" if is_private and all(m.effects is None for m in writers) else "held"
        if variable.role == "output" and variable.size:
            raise InputError(f"{variable.place}: the output {variable.name} is never set; assign it in a method")
        if variable.role == "state" and variable.size:
            raise InputError(
                f"{variable.place}: nothing changes the state {variable.name}; give it a derivative with self.der, "
                "assign it in @every or @when, or make it a Parameter"
            )
        return "given"

    def _solve_definitions(self) -> Any:
        """Equations may use a computed variable before the line, or outside the part, that defines it."""
        definitions = stacked(_in_order(self.equations.assigned, self.computed))
        uses = pattern(definitions, self._placeholders)
        try:
            graphlib.TopologicalSorter(dict(enumerate(uses))).prepare()
        except graphlib.CycleError as error:
            elements = [(variable, name) for variable in self.computed for name in variable.element_names()]
            loop = [elements[index] for index in error.args[1]]
            raise InputError(
                f"{self.equations.places[loop[0][0]]}: algebraic loop {' -> '.join(name for _, name in loop)}; "
                "solve it by hand, or make one of them a State"
            ) from None
        while any(uses):
            definitions = ca.substitute(definitions, self._placeholders, definitions)
            uses = pattern(definitions, self._placeholders)
        return definitions


def _is_only_read(variable: Variable, writers: list[Method]) -> bool:
    """An Algorithm's `writes` has each array that it reads, if it changes any array at all."""

    def may_write(method: Method) -> bool:
        part = method.part
        if method.effects:
            return True
        name = next(name for name, own in part.variables.items() if own is variable)
        return may_change(reach(part.cls, getattr(part.cls, method.name)), name, part.variables)

    return variable.role == "output" and bool(variable.size) and not any(map(may_write, writers))


def _in_order(elements: dict[Variable, dict[int, Any]], variables: list[Variable]) -> list[Any]:
    return [elements[variable][index] for variable in variables for index in range(variable.size)]


def _check_covered(variable: Variable, indices: set[int], complaint: str) -> None:
    if missing := set(range(variable.size)) - indices:
        index = ", ".join(map(str, np.unravel_index(min(missing), variable.shape)))
        raise InputError(f"{variable.place}: self.{variable.name}[{index}] {complaint}")


def _check_signature(part: Part, name: str, arguments: str) -> None:
    function = getattr(part.cls, name)
    if len(inspect.signature(function).parameters) != len(arguments.split(",")):
        raise InputError(f"{place_of(function.__code__)}: write this method as `def {name}({arguments})`")


def _study_algorithm(method: Method) -> None:
    part = method.part
    found = reach(part.cls, getattr(part.cls, method.name))
    refuse_text_comparisons(part, found)
    for name, where in found.stored_on_self.items():
        if name in part.options or (name in part.variables and part.variables[name].role in ("parameter", "input")):
            raise InputError(f"{where}: {name} is not the model's to assign; declare a State or an Output instead")
        if not hasattr(part.cls, name) and not _is_kept_object(part, name):
            raise InputError(f"{where}: {undeclared(part.cls, name)}")
    for name, variable in part.variables.items():
        is_exposed = variable.shape and found.mutates
        if name in found.loaded:
            method.reads.append(variable)
        if variable.role in ("state", "output") and (name in found.stored or (is_exposed and name in found.loaded)):
            method.writes.append(variable)


def _is_kept_object(part: Part, name: str) -> bool:
    """An undeclared attribute is no slip of the pen if `initialize` creates it and some method uses it."""
    methods = ["initialize", "terminate", *(method for owner, method, _ in part.methods if owner is part)]
    reaches = [reach(part.cls, getattr(part.cls, method)) for method in methods]
    return name in reaches[0].stored and any(name in found.loaded for found in reaches)
