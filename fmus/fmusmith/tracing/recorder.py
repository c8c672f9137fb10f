"""Runs one method on symbols and records what it does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import casadi as ca
import numpy as np

from fmusmith.language.model import bind, undeclared
from fmusmith.language.structure import MOST_ELEMENTS, Part
from fmusmith.language.variables import Variable, shape_words
from fmusmith.support.errors import InputError, MisuseError, caller, explain, place_of
from fmusmith.tracing.guards import guarded
from fmusmith.tracing.measures import measured
from fmusmith.tracing.operations import truth
from fmusmith.tracing.signals import ARRAYS, TRACING, Signal, from_sx, is_real, kind_of, lift, sx_of
from fmusmith.tracing.wiring import wired

SIGNAL_KINDS = {"Real": float, "Boolean": bool}


class Symbols:
    """The symbol of each variable, made on first use since an Algorithm's arrays may be huge."""

    def __init__(self) -> None:
        self.time = ca.SX.sym("time")
        self.step = ca.SX.sym("step")
        self._columns: dict[Variable, Any] = {}
        self._signals: dict[Variable, Any] = {}
        # By the identity of each signal's symbol.
        self.owners: dict[int, tuple[Variable, int]] = {}

    def __contains__(self, variable: Variable) -> bool:
        return variable in self._signals

    def column(self, *variables: Variable) -> Any:
        for variable in variables:
            if variable.size > MOST_ELEMENTS:
                raise MisuseError(
                    f"{variable.name} has more than {MOST_ELEMENTS} elements, which is too many to trace; "
                    "make it smaller, or leave it to the methods of an Algorithm"
                )
            if variable not in self._columns:
                self._columns[variable] = ca.SX.sym(variable.name, variable.size)
        return ca.vertcat(ca.SX(0, 1), *(self._columns[variable] for variable in variables))

    def signals(self, variable: Variable) -> Any:
        if variable not in self._signals:
            flat = from_sx(self.column(variable), (variable.size,), SIGNAL_KINDS.get(variable.kind, int))
            self.owners |= {id(signal.sx): (variable, index) for index, signal in enumerate(flat)}
            self._signals[variable] = flat
        return self._signals[variable]


@dataclass
class Effects:
    """Elements are keyed by their flat index."""

    assigned: dict[Variable, dict[int, Any]] = field(default_factory=dict)
    rates: dict[Variable, dict[int, Any]] = field(default_factory=dict)
    places: dict[Variable, str] = field(default_factory=dict)
    requirements: list[tuple[Any, str]] = field(default_factory=list)
    logs: list[tuple[str, Any, list[Any]]] = field(default_factory=list)
    result: Any = None

    def contents(self) -> Any:
        """All that is computed, in a form that can be compared."""
        values = [new for elements in (*self.assigned.values(), *self.rates.values()) for new in elements.values()]
        values += [holds for holds, _ in self.requirements]
        values += [number for _, when, numbers in self.logs for number in (when, *numbers)]
        if isinstance(self.result, Signal | bool | np.bool_):
            values.append(sx_of(self.result))
        graph = ca.Function("contents", [], [ca.cse(ca.vertcat(ca.SX(0, 1), *values))], {"allow_free": True})
        texts = [message for _, message in self.requirements] + [text for text, _, _ in self.logs]
        return graph.serialize(), [variable.name for variable in self.assigned], texts


class Text:
    """A String parameter in a trace."""

    def __init__(self, characters: Any) -> None:
        self.characters = characters

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, str):
            self._refuse()
        wanted = [*other.encode(), 0]
        return np.all(self.characters[: len(wanted)] == np.array(wanted))

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def _refuse(self, *_: Any) -> NoReturn:
        raise MisuseError("a traced model can only compare a String with == or !=; use an Option, or an Algorithm")

    __bool__ = __hash__ = __str__ = __len__ = __getattr__ = _refuse


class Recorder:
    """`mode` is "equations", "condition" (which may assign nothing) or "method"."""

    def __init__(self, symbols: Symbols, owner: Part, mode: str) -> None:
        self.symbols = symbols
        self.owner = owner
        self.own = set(owner.variables.values())
        self.mode = mode
        self.effects = Effects()
        self.values: dict[Variable, Any] = {}

    def is_writable(self, part: Part, variable: Variable) -> bool:
        if self.mode == "condition":
            return False
        if variable.role in ("parameter", "input"):
            return part is not self.owner and variable.name.startswith(part.prefix) and variable.kind != "String"
        return variable.role == "output" or self.mode == "method"

    def read(self, part: Part, variable: Variable) -> Any:
        if variable.kind == "String":
            return Text(self.symbols.signals(variable))
        if variable not in self.values:
            self._hold(variable, [self._with_unit(variable, signal) for signal in self.symbols.signals(variable)])
            if variable.shape:
                self.values[variable].flags.writeable = self.is_writable(part, variable)
                self.effects.places.setdefault(variable, caller())
        return self.values[variable]

    def write(self, part: Part, variable: Variable, value: Any) -> None:
        if not self.is_writable(part, variable):
            raise MisuseError(_why_fixed(variable, self.mode))
        elements = conform(variable.name, value, variable.shape).ravel()
        self._hold(variable, [self._admit(variable, element) for element in elements])
        self.effects.places[variable] = caller()
        self.effects.assigned[variable] = {}

    def finish(self) -> None:
        """Elements assigned in place show as a difference from the variable's own symbols."""
        for variable, value in self.values.items():
            whole = variable in self.effects.assigned
            pairs = enumerate(zip(np.asarray(value, dtype=object).ravel(), self.symbols.signals(variable)))
            changed = {index: new for index, (new, old) in pairs if whole or getattr(new, "sx", None) is not old.sx}
            try:
                # Not every way into an array, such as fill(), has been through `_admit`.
                elements = {index: sx_of(self._admit(variable, element)) for index, element in changed.items()}
            except MisuseError as error:
                raise InputError(f"{self.effects.places[variable]}: {error}") from None
            if elements:
                self.effects.assigned[variable] = elements

    def _hold(self, variable: Variable, elements: list[Any]) -> None:
        if not variable.shape:
            self.values[variable] = elements[0]
            return
        array = ARRAYS[SIGNAL_KINDS.get(variable.kind, int)](variable.shape, dtype=object)
        array.flat[:] = np.fromiter(elements, dtype=object, count=variable.size)
        array.admit = partial(self._admit, variable)
        self.values[variable] = array

    def _admit(self, variable: Variable, element: Any) -> Any:
        """The element as the variable holds it."""
        element = _of_kind(variable, element)
        if self.owner.parts and variable.kind == "Real":
            element = wired(element, variable, is_foreign=variable not in self.own)
        return self._with_unit(variable, element)

    def _with_unit(self, variable: Variable, element: Any) -> Any:
        if not self.owner.parts:
            return element
        return measured(element, variable.unit if variable.kind == "Real" else "", is_foreign=variable not in self.own)


def conform(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    elements = np.asarray(value, dtype=object)
    if elements.ndim and elements.shape != shape:
        raise MisuseError(f"{name} has {shape_words(shape)}, but the value has {shape_words(elements.shape)}")
    return np.broadcast_to(elements, shape)


def _why_fixed(variable: Variable, mode: str) -> str:
    if mode == "condition":
        return "the condition of @when cannot assign; do that in the method below it"
    if variable.role == "state":
        return f"equations() cannot assign the state {variable.name}; use self.der, or assign it in @every or @when"
    return f"the {variable.role} {variable.name} cannot be assigned; declare a State or an Output for the result"


def _of_kind(variable: Variable, element: Any) -> Any:
    sx_of(element)
    kind = kind_of(element)
    if variable.kind == "Boolean":
        if kind is not bool and (isinstance(element, Signal) or element not in (0, 1)):
            raise MisuseError(f"{variable.name} is a Boolean; assign it a condition, such as x > 0")
        return truth(element)
    if variable.kind != "Real" and is_real(element):
        raise MisuseError(f"{variable.name} is an integer but the value is real; declare it with 0.0, or use floor()")
    return element * 1 if kind is bool else element


@dataclass
class PartScope:
    recorder: Recorder
    part: Part

    def read(self, name: str) -> Any:
        if name == "time":
            return Signal(self.recorder.symbols.time)
        if name in self.part.parts:
            return bind(self.part.parts[name].cls, PartScope(self.recorder, self.part.parts[name]))
        if name in self.part.options:
            return self.part.options[name]
        return self.recorder.read(self.part, self.part.variables[name])

    def write(self, name: str, value: Any) -> None:
        if name in self.part.options:
            raise MisuseError(f"the option {name} is fixed by the build; declare a State for a value that changes")
        variable = self.part.variables[name]
        self.recorder.write(self.part, variable.source or variable, value)

    def keep(self, name: str) -> None:
        raise MisuseError(f"{undeclared(self.part.cls, name)} (for a value of your own, use a local or a State)")

    def der(self, state: Any, rate: Any) -> None:
        if self.recorder.mode != "equations":
            raise MisuseError("self.der belongs in equations(); here, assign the state's new value")
        states = np.asarray(state, dtype=object)
        for signal, value in zip(states.ravel(), conform("the state", rate, states.shape).ravel()):
            variable, index = self.recorder.symbols.owners.get(id(getattr(signal, "sx", None)), (None, 0))
            if variable is None or variable.role != "state":
                raise MisuseError("the first argument of self.der must be a State, or elements of one")
            if variable.kind != "Real":
                raise MisuseError(f"{variable.name} is not real, so it has no derivative; declare it with 0.0")
            if index in (rates := self.recorder.effects.rates.setdefault(variable, {})):
                raise MisuseError(f"{variable.element_names()[index]} has a derivative already; add the terms in one")
            rates[index] = sx_of(value)

    def require(self, condition: Any, message: str) -> None:
        holds = np.all(lift(condition)) if np.ndim(condition) else truth(condition)
        label = f"{self.part.prefix.removesuffix('.')}: " if self.part.prefix else ""
        if not isinstance(holds, Signal) and not holds and self.recorder.mode == "equations":
            raise MisuseError(label + message)
        self.recorder.effects.requirements.append((sx_of(holds), label + message))

    def log(self, text: str, values: tuple[Any, ...], when: Any) -> None:
        if self.recorder.mode != "method":
            raise MisuseError("equations() also runs at trial points, so it cannot log; log from @when or @every")
        if not isinstance(text, str):
            raise MisuseError('self.log takes text first, then numbers: self.log("x =", self.x)')
        numbers = [sx_of(number) for value in values for number in np.asarray(value, dtype=object).ravel()]
        self.recorder.effects.logs.append((text, sx_of(truth(when)), numbers))


def record(symbols: Symbols, part: Part, function: Callable[..., Any], mode: str, *arguments: Any) -> Effects:
    def trace() -> Effects:
        recorder = Recorder(symbols, part, mode)
        token = TRACING.set(True)
        try:
            recorder.effects.result = function(bind(part.cls, PartScope(recorder, part)), *arguments)
        except Exception as error:
            raise InputError(explain(error, place_of(function.__code__))) from error
        finally:
            TRACING.reset(token)
        recorder.finish()
        return recorder.effects

    return guarded(part, function, trace, Effects.contents)
