"""Flattens a class, with its bases and its parts, into a list of variables and methods."""

import enum
import inspect
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from fmusmith.language.declarations import NOT_A_VALUE, Declaration, Input, Option, Output, Parameter, Quantity, State
from fmusmith.language.model import Algorithm, Model
from fmusmith.language.sharing import Bounds, narrowed, share
from fmusmith.language.triggers import Trigger, triggers_of
from fmusmith.language.variables import Enumeration, Kind, Role, Variable, numbers_of
from fmusmith.support.errors import InputError, MisuseError, place_of, suggest
from fmusmith.support.tables.stated import converted, headings_of
from fmusmith.support.units import base_unit

MOST_ELEMENTS = 200_000
MOST_HIDDEN_ELEMENTS = 100_000_000
ROLES: dict[type, Role] = {Parameter: "parameter", Input: "input", Output: "output", State: "state"}
KINDS: dict[type, Kind] = {float: "Real", int: "Integer", bool: "Boolean", str: "String"}
RESERVED = ("time", "der", "require", "log", "equations", "initialize", "terminate", "solver", "max_step", "files")


@dataclass(eq=False)
class Part:
    """One use of a model class: the whole model, or a model inside it."""

    cls: type[Model]
    prefix: str
    options: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    enumerations: dict[str, type[enum.Enum]] = field(default_factory=dict)
    parts: dict[str, "Part"] = field(default_factory=dict)
    methods: list[tuple["Part", str, Trigger]] = field(default_factory=list)
    shared_bounds: list[Bounds] = field(default_factory=list)

    @property
    def is_algorithm(self) -> bool:
        return issubclass(self.cls, Algorithm)

    def walk(self) -> Iterator["Part"]:
        yield self
        for part in self.parts.values():
            yield from part.walk()

    def all_variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for part in self.walk() for variable in part.variables.values()))

    def overrides(self, method: str) -> bool:
        return getattr(self.cls, method) is not getattr(Model, method)


def members_of(cls: type) -> dict[str, Any]:
    """The class's attributes in the order of declaration, bases first."""
    return {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}


def flatten(model: Model, prefix: str = "", whole: Part | None = None) -> Part:
    cls = type(model)
    members = members_of(cls)
    _check_class(cls, members)
    part = Part(cls, prefix)
    settings = {name: _bound(value, whole) for name, value in model._settings.items()}
    declared = {name: member for name, member in members.items() if isinstance(member, Declaration)}
    quantities = {name: member for name, member in declared.items() if isinstance(member, Quantity)}
    for name in settings:
        head = re.split(r"[.\[]", name)[0]
        if head not in declared and not isinstance(members.get(name.partition(".")[0]), Model):
            raise InputError(f'{cls.__name__} has no variable or option "{name}"; {suggest(head, declared)}')
    part.options = _options(cls, declared, settings)
    for name, member in members.items():
        if name in quantities:
            _add_variable(part, name, member, settings)
    for name, member in members.items():
        if isinstance(member, Model):
            inner = {key.removeprefix(f"{name}."): v for key, v in settings.items() if key.startswith(f"{name}.")}
            part.parts[name] = flatten(configured(member, inner), f"{prefix}{name}.", part)
            part.methods += part.parts[name].methods
        elif inspect.isfunction(member):
            # An override keeps the trigger of the method that it replaces, unless it states its own.
            inherited = (triggers_of(vars(base).get(name)) for base in cls.__mro__)
            part.methods += [(part, name, trigger) for trigger in next(filter(None, inherited), ())]
    if sum(variable.size for variable in part.all_variables() if not variable.hidden) > MOST_ELEMENTS:
        raise InputError(f"{cls.__name__} has more than {MOST_ELEMENTS} elements; give large states hidden=True")
    if whole is None:
        changed = narrowed(part.all_variables(), [bounds for each in part.walk() for bounds in each.shared_bounds])
        for each in part.walk():
            each.variables = {name: changed.get(variable, variable) for name, variable in each.variables.items()}
    return part


def configured(model: Model | type[Model], settings: dict[str, Any]) -> Model:
    """The model with these settings on top of those that it has."""
    cls, earlier = (model, {}) if isinstance(model, type) else (type(model), vars(model).get("_settings", {}))
    if not issubclass(cls, Model):
        raise InputError(f"{cls.__name__} is not a model; derive it from fmusmith.Model or fmusmith.Algorithm")
    copy = object.__new__(cls)
    Model.__init__(copy, **earlier | settings)
    return copy


def _check_class(cls: type[Model], members: dict[str, Any]) -> None:
    for name, member in members.items():
        if isinstance(member, Declaration):
            if name in RESERVED or name.startswith("_"):
                raise InputError(f'{member.place}: the name "{name}" is taken by Model itself; choose another')
            if not name.isascii():
                raise InputError(f'{member.place}: FMI allows only ASCII names; spell "{name}" out')
            if member.name != name:
                raise InputError(f'{member.place}: "{name}" and "{member.name}" share a declaration; give each its own')
        elif isinstance(member, list | tuple | set | dict) and not name.startswith("__"):
            _check_collection(cls, name, member)
        elif isinstance(member, type) and issubclass(member, Model):
            raise InputError(f"{cls.__name__}.{name} is a class; write {name} = {member.__name__}() to make it a part")
    if cls.__init__ is not Model.__init__:
        where = place_of(cls.__init__.__code__)
        raise InputError(f"{where}: a model has no __init__; declare an Option or a Parameter, or use initialize()")
    for name in ("initialise", "equation"):
        if inspect.isfunction(members.get(name)) and not triggers_of(members[name]):
            where = place_of(members[name].__code__)
            raise InputError(f"{where}: nothing calls {name}(); {suggest(name, ['initialize', 'equations'])}")
    if cls.solver not in ("auto", "explicit", "stiff"):
        raise InputError(f'{cls.__name__}: solver = "{cls.solver}" is unknown; use "auto", "explicit" or "stiff"')
    if cls.max_step is not None and not cls.max_step > 0:
        raise InputError(f"{cls.__name__}: max_step must be a positive number of seconds")


def _check_collection(cls: type, name: str, collection: Any) -> None:
    """Only what has a name of its own in the class's body becomes a variable or a part."""
    kind, own = type(collection).__name__, {id(member) for member in members_of(cls).values()}
    for element in _elements(collection):
        if not isinstance(element, Declaration | Model) or (id(element) in own and not _is_slip(collection)):
            continue
        if isinstance(element, Model):
            part = f"{type(element).__name__}()"
            raise InputError(
                f"{cls.__name__}.{name} is a {kind} with parts in it; "
                f"write one flat list of parts alone, as in {name} = [{part}, {part}]"
                if not _is_slip(collection)
                else f"{cls.__name__}.{name} is a tuple; remove the comma after {part}"
            )
        remedy = "remove the comma after the declaration" if _is_slip(collection) else "declare one array, with size="
        raise InputError(f'{element.place}: "{name}" is a {kind}; {remedy}')


def _is_slip(collection: Any) -> bool:
    return isinstance(collection, tuple) and len(collection) == 1


def _elements(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | set | dict):
        for element in value.values() if isinstance(value, dict) else value:
            yield from _elements(element)
    else:
        yield value


def _bound(value: Any, whole: Part | None) -> Any:
    """`Motor(resistance=resistance)` in a class body shares the enclosing model's variable or option."""
    if whole is None or not isinstance(value, Declaration):
        return value
    return whole.options[value.name] if isinstance(value, Option) else whole.variables[value.name]


def _lengths(quantity: Quantity) -> tuple[Any, ...]:
    return quantity.size if isinstance(quantity.size, tuple) else () if quantity.size is None else (quantity.size,)


def _options(cls: type, declared: dict[str, Declaration], settings: dict[str, Any]) -> dict[str, Any]:
    options = {name: member.default for name, member in declared.items() if isinstance(member, Option)}
    for name, member in declared.items():
        if isinstance(member, Quantity) and name in settings:
            options |= _options_decided_by(member, settings[name], set(settings))
    for name in options.keys() & settings.keys():
        default, value = declared[name].default, settings[name]
        if isinstance(default, enum.Enum) and isinstance(value, str):
            value = type(default).__members__.get(value, value)
        if type(default) is float and type(value) is int:
            value = float(value)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(default, int | float | str | enum.Enum) and type(value) is not type(default):
            raise InputError(f"{cls.__name__}: option {name} takes a value like {default!r}, not {value!r}")
        options[name] = value
    return options


def _units(quantity: Quantity) -> tuple[Any, ...]:
    return quantity.unit if isinstance(quantity.unit, tuple) else (quantity.unit,)


def _options_decided_by(quantity: Quantity, value: Any, given: set[str]) -> dict[str, Any]:
    """An array given as a setting decides the options that size it, and those of its units that its file states."""
    if not quantity.size or not any(isinstance(n, Option) for n in (*_lengths(quantity), *_units(quantity))):
        return {}
    try:
        array = value if isinstance(value, Variable) else numbers_of(value, columns=quantity.columns)
    except MisuseError:
        return {}  # Reported with the variable's name when its start value is encoded.
    options: dict[str, Any] = {
        n.name: length for n, length in zip(_lengths(quantity), array.shape) if isinstance(n, Option)
    }
    for unit, heading in zip(_units(quantity), headings_of(array).flat):
        if isinstance(unit, Option) and unit.name not in given and heading and (spelt := heading.spelt()):
            try:
                base_unit(spelt)
            except MisuseError as error:
                raise InputError(f'{heading.place}: {error}, or set {unit.name} = "" for the bare numbers') from None
            options[unit.name] = spelt
    return options


def _shape(quantity: Quantity, default: Any, options: dict[str, Any]) -> tuple[int, ...]:
    if quantity.size is None:
        return np.shape(np.array(default, dtype=object))
    shape = tuple(
        options[n.name] if isinstance(n, Option) else n(SimpleNamespace(**options)) if callable(n) else n
        for n in _lengths(quantity)
    )
    if not all(isinstance(n, int | np.integer) and n >= 0 for n in shape):
        raise MisuseError(f"the size of {quantity.name} must be whole numbers or Options, not {shape}")
    if math.prod(shape) > (most := MOST_HIDDEN_ELEMENTS if quantity.hidden else MOST_ELEMENTS):
        remedy = "" if quantity.hidden else ", or a hidden state"
        raise MisuseError(f"{quantity.name} has more than {most} elements; make it smaller{remedy}")
    return tuple(map(int, shape))


def _python_type(quantity: Quantity, default: Any) -> type:
    if quantity.type is not None or default is None:
        return quantity.type or float
    if isinstance(default, enum.Enum):
        return type(default)
    if isinstance(default, str):
        return str
    elements = np.array(default, dtype=object).ravel()
    if len(elements) and isinstance(elements[0], enum.Enum | bool):
        return type(elements[0])
    # `Parameter(2, "kg")` and `[0, 0, 1]` are how people write real numbers.
    return int if isinstance(default, int | np.integer) and not quantity.unit else float


def _add_variable(part: Part, name: str, quantity: Quantity, settings: dict[str, Any]) -> None:
    where = quantity.place
    try:
        default = quantity.default(SimpleNamespace(**part.options)) if callable(quantity.default) else quantity.default
        if isinstance(default, Declaration) or any(isinstance(length, Quantity) for length in _lengths(quantity)):
            raise MisuseError(NOT_A_VALUE)
        python_type = _python_type(quantity, default)
        if isinstance(python_type, type) and issubclass(python_type, enum.Enum):
            part.enumerations[name] = python_type
        variable = _declare(quantity, part.prefix + name, python_type, _shape(quantity, default, part.options))
        variable = _with_units(variable, quantity, part.options)
        if default is None:
            default = variable.enumeration.items[0][1] if variable.enumeration else 0
        if name not in settings:
            variable = variable.starting_at(default)
        where = part.cls.__name__
        part.variables[name] = _apply_settings(part, variable, name, settings)
    except MisuseError as error:
        raise InputError(f"{where}: {error}") from None


def _declare(quantity: Quantity, name: str, python_type: type, shape: tuple[int, ...]) -> Variable:
    is_enumeration = isinstance(python_type, type) and issubclass(python_type, enum.Enum)
    if not is_enumeration and python_type not in KINDS:
        raise MisuseError(f"the type of {name} must be float, int, bool, str or an Enum")
    if python_type is str and (shape or not isinstance(quantity, Parameter)):
        raise MisuseError(f'only a single Parameter can be text; give {name} a number first, as in (0.0, "m")')
    if python_type is str and quantity.unit:
        raise MisuseError(f"{name} is text, which has no unit; for the numbers in a file, give read_table(path).values")
    if quantity.hidden and quantity.output:
        raise MisuseError(f"{name} cannot be both hidden and an output")
    if quantity.nominal is not None and not 0 < quantity.nominal < math.inf:
        raise MisuseError(f"the nominal size of {name} must be positive")
    return Variable(
        name,
        next(role for base, role in ROLES.items() if isinstance(quantity, base)),
        "Enumeration" if is_enumeration else KINDS[python_type],
        shape,
        quantity.place,
        description=quantity.description,
        enumeration=Enumeration.of(python_type) if issubclass(python_type, enum.Enum) else None,
        min=None if quantity.min in (None, -math.inf) else quantity.min,
        max=None if quantity.max in (None, math.inf) else quantity.max,
        nominal=quantity.nominal,
        tunable=quantity.tunable,
        output=quantity.output,
        hidden=quantity.hidden,
        columns=quantity.columns,
    )


def _with_units(variable: Variable, quantity: Quantity, options: dict[str, Any]) -> Variable:
    name = variable.name
    units = tuple(options[unit.name] if isinstance(unit, Option) else unit for unit in _units(quantity))
    is_by_column = isinstance(quantity.unit, tuple)
    if not all(isinstance(unit, str) for unit in units) or (is_by_column and variable.role != "parameter"):
        raise MisuseError(f'the unit of {name} must be text, as in "m/s"; an Output takes its first value as start=')
    if is_by_column and variable.shape[-1:] != (len(units),):
        raise MisuseError(f"{name} has {len(units)} units; give one unit, or one for each column")
    if variable.columns and variable.shape[1:] != (len(variable.columns),):
        raise MisuseError(f"{name} names {len(variable.columns)} columns; give it size=(rows, {len(variable.columns)})")
    # FMI gives only a visible Real a unit; on anything else it is a remark, such as "teeth".
    if variable.kind == "Real" and not variable.hidden:
        try:
            for unit in filter(None, units):
                base_unit(unit)
        except MisuseError as error:
            raise MisuseError(f"{name}: {error}") from None
    return replace(variable, column_units=units) if len(set(units)) > 1 else replace(variable, unit=units[0])


def _apply_settings(part: Part, variable: Variable, name: str, settings: dict[str, Any]) -> Variable:
    if isinstance(shared := settings.get(name), Variable):
        return share(variable, shared, part.shared_bounds)
    if name in settings:
        variable = variable.starting_at(settings[name])
    if elements := [key for key in settings if key.startswith(f"{name}[")]:
        numbers = np.broadcast_to(variable.start, variable.size).copy()
        for key in elements:
            index = _flat_index(variable, key.removeprefix(name).replace(" ", ""))
            number = numbers_of(settings[key], variable.enumeration, is_array=False)
            numbers[index] = converted(number, [variable.unit_of(index)])
        variable = variable.starting_at(numbers.reshape(variable.shape))
    return variable


def _flat_index(variable: Variable, brackets: str) -> int:
    try:
        return int(
            np.ravel_multi_index([int(n) - 1 for n in brackets[1:].removesuffix("]").split(",")], variable.shape)
        )
    except ValueError:
        name, lengths = variable.name, ",".join(map(str, variable.shape))
        first = f"{name}[{','.join('1' * len(variable.shape))}]"
        remedy = f"the elements run from {first} to {name}[{lengths}]" if lengths else f"{name} is a single value"
        raise MisuseError(f"there is no {name}{brackets}; {remedy}") from None
