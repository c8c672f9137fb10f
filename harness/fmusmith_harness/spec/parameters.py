"""A scenario's [parameters]: what refers to which, and how a setting changes them."""

import graphlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith_harness.names import arrays_of, elements_of
from fmusmith_harness.spec.schema import Component, Quantity, Reference, ScenarioSpec, is_table, read_definition

# A word that is no part of a number, and no function.
NAME = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()")


def stem(name: str) -> str:
    """The array that an element or a slice belongs to."""
    return name.partition("[")[0]


def reference_in(definition: Any) -> Reference | None:
    """For a parameter that is defined by others."""
    if isinstance(definition, str) and not is_table(definition):
        return Reference.model_validate({"from": definition})
    return definition if isinstance(definition, Reference) else None


def references_of(component: Component) -> dict[str, Reference]:
    settings = component.options | component.parameters
    return {key: value for key, value in settings.items() if isinstance(value, Reference)}


def formulas_of(scenario: ScenarioSpec) -> Iterator[str]:
    """Those of its components and its checks."""
    for component in scenario.components.values():
        yield from (reference.formula for reference in references_of(component).values())
    for check in scenario.checks:
        yield from check.formulas.values()


def needed_by(formulas: Iterable[str], definitions: Mapping[str, Any]) -> set[str]:
    """The parameters in these formulas, and those that define them in turn."""
    needed: set[str] = set()
    waiting = list(formulas)
    while waiting:
        for name in NAME.findall(waiting.pop()):
            if name in definitions and name not in needed:
                needed.add(name)
                if reference := reference_in(definitions[name]):
                    waiting.append(reference.formula)
    return needed


def used_parameters(scenario: ScenarioSpec) -> set[str]:
    return needed_by(formulas_of(scenario), scenario.parameters) if scenario.parameters else set()


def in_order(definitions: Mapping[str, Any]) -> list[str]:
    """Each name comes after those that define it."""
    graph = {}
    for name, definition in definitions.items():
        reference = reference_in(definition)
        graph[name] = [other for other in NAME.findall(reference.formula if reference else "") if other in definitions]
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        circle = " -> ".join(reversed(error.args[1]))
        raise MisuseError(f"the parameters refer to each other in a circle, {circle}; give one a value") from None


def positions(name: str, shape: tuple[int, ...]) -> list[int]:
    """Where the elements of an array, or of a slice such as com[1:2], stand when it is flattened."""
    names = (f"{stem(name)}[{','.join(str(axis + 1) for axis in index)}]" for index in np.ndindex(shape))
    found = elements_of(arrays_of((element, position) for position, element in enumerate(names)), name)
    if not found:
        raise MisuseError(f"there is no {name}; only an array has elements, as in x[1] or x[1:2]")
    return found


def redefined(definition: Any, name: str, value: Any) -> Any:
    """A parameter, once it or some of its elements are set. A unit that it states stays."""
    if isinstance(value, dict | Quantity | Reference):
        return _read(name, value)
    if name != stem(name):
        value = _with_elements(definition.value if isinstance(definition, Quantity) else definition, name, value)
    is_text = isinstance(definition, Quantity) and isinstance(definition.value, str)
    unit = definition.unit if isinstance(definition, Quantity | Reference) else None
    if unit is None and not is_text:
        return value
    return _read(name, {"from" if reference_in(value) and not is_text else "value": value, "unit": unit})


def _read(name: str, value: Any) -> Any:
    try:
        return read_definition(value)
    except ValueError:
        raise MisuseError(f'cannot set "{name}" to that table; give a value, or {{ from = "a formula" }}') from None


def _with_elements(whole: Any, name: str, value: Any) -> Any:
    try:
        array = np.array(whole, float)
        array.ravel()[positions(name, array.shape)] = np.array(value, float).ravel()
    except (ValueError, TypeError):
        raise MisuseError(
            f"cannot set {name}; give a number for each element, or set {stem(name)} as a whole"
        ) from None
    return array.tolist()


def with_setting(component: Component, key: str, value: Any) -> Component:
    """A value that replaces a reference keeps it on record, so that a run can tell of the mismatch."""
    if isinstance(value, dict) and "from" in value:
        value = _read(key, value)
    elif not isinstance(value, Reference) and (reference := references_of(component).get(key)):
        value = reference.model_copy(update={"instead": value})
    # It goes last, and so wins over the elements that the file sets.
    parameters = {name: given for name, given in component.parameters.items() if name != key} | {key: value}
    return component.model_copy(update={"parameters": parameters})
