"""Gives a scenario's [parameters] to its components and to the bounds of its checks."""

import copy
import enum
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from fmusmith.support.errors import MisuseError
from fmusmith.support.units import first_known
from fmusmith_harness.fmi.description import FmuFile, Scalar
from fmusmith_harness.spec.expressions import Expression, si_unit_of
from fmusmith_harness.spec.formulas import UNCHANGED, ParameterValues, Units, Value, numbers_in
from fmusmith_harness.spec.parameters import (
    needed_by,
    redefined,
    reference_in,
    references_of,
    stem,
    used_parameters,
    with_setting,
)
from fmusmith_harness.spec.schema import Check, Component, NumericCheck, Reference, ScenarioSpec, is_table


class SharedParameters:
    """Without the FMUs, which options may have yet to decide, no value is converted to a variable's unit."""

    def __init__(self, scenario: ScenarioSpec, fmus: Mapping[str, FmuFile] | None = None) -> None:
        self.fmus, self.checks = dict(fmus or {}), {check.name: check for check in scenario.checks}
        # Only those that refer to a parameter, and without their classes, since a plan is sent to other processes.
        self.components = {
            name: component.model_copy(update={"model": None})
            for name, component in scenario.components.items()
            if references_of(component)
        }
        self._define(scenario.parameters)
        if fmus is None:
            self._check_names(scenario)

    def _check_names(self, scenario: ScenarioSpec) -> None:
        """A misspelt name comes first, since it is why another is unused."""
        formulas = [(f"{name}.{key}", reference.formula) for name, key, reference in self.references()]
        formulas += [(f'check "{c.name}"', formula) for c in scenario.checks for formula in c.formulas.values()]
        for place, formula in formulas:
            try:
                self.values.evaluate(formula)
            except MisuseError as error:
                raise MisuseError(f"{place}: {error}") from None
        used = used_parameters(scenario)
        for name in (name for name in scenario.parameters if name not in used):
            raise MisuseError(
                f'nothing uses the parameter "{name}"; remove it, name it in a bound of a check, '
                f'or give it to a component, as in parameters = {{ {name} = {{ from = "{name}" }} }}'
            )

    def references(self) -> Iterator[tuple[str, str, Reference]]:
        """Each after the name of its component, and the variable or option that it sets."""
        for name, component in self.components.items():
            yield from ((name, key, reference) for key, reference in references_of(component).items())

    def variables(self, component: str, key: str) -> list[Scalar]:
        """Empty for an option."""
        fmu = self.fmus.get(component)
        return fmu.select(key) if fmu and (key in fmu.variables or stem(key) in fmu.arrays) else []

    def _define(self, definitions: Mapping[str, Any]) -> None:
        fmus = [fmu for name, fmu in self.fmus.items() if name in self.components]
        units = Units({unit: base for fmu in fmus for unit, base in fmu.units.items()})
        self.values = ParameterValues(definitions, None, units)
        if self.fmus and definitions:
            self.values = ParameterValues(definitions, self._implied_units(), units)

    def _implied_units(self) -> dict[str, str]:
        """A parameter that states no unit is in that of the variables that it is given to, which must agree."""
        units, definitions = self.values.units, self.values.definitions
        # The units that each parameter reaches, with a variable for each: as it is, and through formulas.
        direct: dict[str, dict[str, str]] = {}
        indirect: dict[str, dict[str, str]] = {}
        for name, key, reference in sorted(self.references(), key=lambda entry: "[" in entry[2].formula):
            wanted, origins = {v.unit for v in self.variables(name, key)}, self.values.referred_to(reference).origins
            if len(wanted) != 1 or not (unit := wanted.pop()) or any(origins.values()):
                continue
            source, element, end = reference.formula.replace(" ", "").partition("[")
            is_direct = source in origins and not reference_in(definitions[source]) and end.find("]") == len(end) - 1
            if is_direct:
                direct.setdefault(source if source in direct else source + element + end, {})[unit] = f"{name}.{key}"
            else:
                for origin in origins:
                    indirect.setdefault(origin, {})[unit] = f"{name}.{key}"
        # A formula may well give another quantity, but not the same one on two scales.
        for reached, allowed in ((direct, [UNCHANGED]), (indirect, [UNCHANGED, None])):
            for source in reached.keys() - (direct.keys() if reached is indirect else set()):
                pairs = ((one, other) for one in reached[source] for other in reached[source])
                for one, other in (pair for pair in pairs if units.line(*pair) not in allowed):
                    raise MisuseError(
                        f'the parameter "{source}" goes to {reached[source][one]} in {one} and to '
                        f"{reached[source][other]} in {other}; state its own unit, as in "
                        f'{stem(source)} = {{ value = ..., unit = "{one}" }}, or unit = "" for the bare number'
                    )
        return {source: min(reached, key=lambda unit: unit == "1") for source, reached in direct.items()}

    def value(self, component: str, key: str, given: Any) -> Any:
        """What a setting of a component comes to, in its variable's unit."""
        if not isinstance(given, Reference):
            return given
        if given.instead is not None:
            return given.instead
        try:
            value = self.values.referred_to(given)
            if not (variables := self.variables(component, key)):
                return value.content
            return self.values.units.convert(value, [v.unit for v in variables], relative=variables[0].relative)
        except MisuseError as error:
            raise MisuseError(f'{key} from "{given.formula}": {error}') from None

    def filled(self, name: str, component: Component) -> Component:
        """With values in place of its references."""
        if name not in self.components:
            return component
        tables = {"parameters": component.parameters, "options": component.options}
        return component.model_copy(
            update={table: {k: self.value(name, k, v) for k, v in given.items()} for table, given in tables.items()}
        )

    def converted(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings of a component that was built from bare numbers, with those in their variables' units."""
        references = references_of(self.components[name]) if name in self.components else {}
        values = {key: self.value(name, key, given) for key, given in references.items() if self.variables(name, key)}
        values = {key: value for key, value in values.items() if not is_table(value)}
        # An array of another size was built in, and comes before its elements.
        return {key: None for key in values if key not in settings} | settings | values

    def numeric(self, check: Check, expression: Expression) -> NumericCheck:
        """With numbers in place of its formulas."""
        keys = dict(check)
        units = {"after": "s", "before": "s"}
        if limits := {"settling_time": "s", "overshoot": "%"}.get(check.measure or ""):
            units |= {"min": limits, "max": limits}
        for key, formula in check.formulas.items():
            try:
                value = self.values.evaluate(formula)
                unit = units.get(key) or expression.unit or self._open_unit(expression, value)
                is_distance = key == "band" or (key != "target" and check.reference is not None)
                content = self.values.units.convert(value, [unit], relative=is_distance or expression.is_difference)
                if (numbers := numbers_in(content, "a bound")).size != 1:
                    raise MisuseError(f"a bound is one number, not {numbers.size}; take an element, as in x[1]")
            except MisuseError as error:
                raise MisuseError(f'{key} = "{formula}": {error}') from None
            keys[key] = numbers.item()
        try:
            return NumericCheck.model_validate(keys)
        except ValidationError as error:
            found = ", ".join(f"{key} = {keys[key]:g}" for key in check.formulas)
            raise MisuseError(f"with {found}, {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None

    def _open_unit(self, expression: Expression, bound: Value) -> str:
        """The unit for a bound of an expression that has no plain one, or "" where the bare number is right."""
        stated = ({bound.unit} if bound.unit else set(bound.origins.values())) - {"", "1"}
        signals = {signal.unit for signal in expression.signals.values()} - {"", "1"}
        if not signals or stated <= signals or self.values.units.agree(stated | signals):
            return ""
        if expression.is_si_product and first_known([bound.unit]):
            return si_unit_of(bound.unit)
        raise MisuseError(
            f"the bound is in {', '.join(sorted(stated))}, but the expression computes with "
            f"{', '.join(sorted(signals))}, so its unit is open; give the parameter in the unit of the signals, "
            'or with unit = "" to compare the bare numbers'
        )

    def __contains__(self, name: str) -> bool:
        return stem(name) in self.values.definitions

    def follows(self, formula: str, names: set[str]) -> bool:
        return not names.isdisjoint(needed_by([formula], self.values.definitions))

    @property
    def built_in(self) -> set[str]:
        """The parameters that options or tables come from, which only a new plan can change."""
        formulas = [reference.formula for name, key, reference in self.references() if not self.variables(name, key)]
        tables = {name for name, value in self.values.values.items() if is_table(value.content)}
        return needed_by(formulas, self.values.definitions) | tables

    def varied(self, settings: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The parameters after these settings, and the settings of components that they come to."""
        if not self.values.definitions:
            return self, dict(settings)
        varied = copy.copy(self)
        varied.components, definitions = dict(self.components), dict(self.values.definitions)
        own = {name: value for name, value in settings.items() if name not in self}
        for name, value in own.items():
            for owner in (owner for owner in self.components if name.startswith(f"{owner}.")):
                key = name.removeprefix(f"{owner}.")
                if stem(key) in map(stem, references_of(self.components[owner])):
                    varied.components[owner] = with_setting(varied.components[owner], key, value)
        if not (changed := {stem(name) for name in settings if name in self}):
            return varied, own
        for name in sorted(changed & self.built_in):
            raise MisuseError(f'the parameter "{name}" decides how a model is built; set it before the run')
        for name in (name for name in settings if name in self):
            definitions[stem(name)] = redefined(definitions[stem(name)], name, settings[name])
        varied._define(definitions)
        return varied, varied._following(changed) | own

    def _following(self, changed: set[str]) -> dict[str, Any]:
        """With the elements that are set by themselves, which must still win over their array."""
        arrays = {(n, stem(key)) for n, key, reference in self.references() if self.follows(reference.formula, changed)}
        return {
            f"{name}.{key}": self.value(name, key, given)
            for name, component in self.components.items()
            for key, given in (component.options | component.parameters).items()
            if (name, stem(key)) in arrays
        }

    def source_of(self, component: str, key: str) -> str | None:
        """The parameter that a component takes as it is."""
        given = references_of(self.components[component]).get(key) if component in self.components else None
        is_plain = given and given.instead is None and given.unit is None and given.formula in self.values.definitions
        return given.formula if given and is_plain else None

    def for_all(self, components: Collection[str], key: str, value: float) -> dict[str, float]:
        """The settings that give these components' copies a value: through their parameter, where they follow one."""
        settings = {}
        for name in components:
            if source := self.source_of(name, key):
                unit = next((variable.unit for variable in self.variables(name, key)), "")
                settings[source] = self.values.units.convert(Value(value, unit), [self.values.evaluate(source).unit])
        following = {
            name
            for name, own, reference in self.references()
            if own == key and reference.instead is None and self.follows(reference.formula, set(settings))
        }
        return settings | {f"{name}.{key}": value for name in components if name not in following}

    def checks_following(self, settings: Mapping[str, Any]) -> list[str]:
        changed = {stem(name) for name in settings if name in self}
        checks = self.checks.values() if changed else ()
        return [check.name for check in checks if any(self.follows(f, changed) for f in check.formulas.values())]

    def varied_in_run(self, settings: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        for name in self.checks_following(settings):
            raise MisuseError(
                f'a bound of the check "{name}" would move during the run; '
                "compare with the component's own variable in its expression instead"
            )
        return self.varied(settings)

    def mismatches(self) -> list[str]:
        """A note on each copy that is set by itself."""
        notes = []
        for name, key, reference in self.references():
            keys = list(self.components[name].parameters)
            later = [other for other in keys[keys.index(key) + 1 :] if stem(other) == stem(key)] if key in keys else []
            apart = [other for other in later if set(self.variables(name, other)) & set(self.variables(name, key))]
            if reference.instead is not None:
                apart.insert(0, key)
            notes += [f'{name}.{other} is set by itself, and does not follow "{reference.formula}"' for other in apart]
        return notes

    def strays(self, values: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """A note on each namesake of a shared variable that refers to no parameter and has another value."""
        linked = {(name, stem(key)) for name, key, _ in self.references()}
        notes = []
        for key, source in {key: name for name, key, r in self.references() if r.formula == key}.items():
            given = self.values.evaluate(key)
            for name in (name for name in self.fmus if (name, key) not in linked):
                own, theirs = self.variables(name, key), self.variables(source, key)
                if own and len(own) == len(theirs) and own[0].causality == "parameter" and own[0].kind == "Real":
                    numbers = [values[name].get(variable.name, variable.start) for variable in own]
                    is_comparable = own[0].unit == given.unit and not is_table(given.content) and None not in numbers
                    if is_comparable and not np.allclose(numbers, np.ravel(given.content), rtol=1e-9, atol=0):
                        notes.append(f'{name}.{key} differs from the parameter "{key}", and does not follow it')
        return notes

    def recorded(self) -> dict[str, Any]:
        """As a result lists them: arrays element by element."""
        found = {}
        for name in self.values.definitions:
            content = self.values.values[name].content
            if isinstance(content, Path | enum.Enum):
                content = content.name if isinstance(content, enum.Enum) else str(content)
            for index, element in np.ndenumerate(np.asarray(content)):
                found[f"{name}[{','.join(str(axis + 1) for axis in index)}]" if index else name] = element.item()
        return found
