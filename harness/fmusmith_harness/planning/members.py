"""The components of a scenario: their FMUs, their steps and the values they start from."""

import enum
import inspect
import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.export.fingerprint import fingerprint
from fmusmith.export.loading import is_slave_class, loaded
from fmusmith.language.model import Model
from fmusmith.language.structure import configured, flatten
from fmusmith.language.variables import Enumeration, Variable, numbers_of, shape_words
from fmusmith.support.errors import MisuseError, suggest
from fmusmith.support.tables.stated import converted, is_stated
from fmusmith_harness.fmi.description import FmuFile, Scalar, read_fmu
from fmusmith_harness.names import ELEMENT
from fmusmith_harness.places import at
from fmusmith_harness.planning.parameters import SharedParameters
from fmusmith_harness.spec.file_keys import settings_from_files, values_from_files
from fmusmith_harness.spec.schema import Component, ScenarioSpec, is_table, located


@dataclass(eq=False)
class Member:
    """It steps once in `every` steps of the scenario, in `substeps` parts."""

    name: str
    fmu: FmuFile
    model: str
    every: int = 1
    substeps: int = 1
    instant: bool | None = None
    logging: bool = False
    values: dict[str, Any] = field(default_factory=dict)

    def is_instant(self, output: Scalar) -> bool:
        return output.clocks is not None if self.instant is None else self.instant

    def value_of(self, name: str) -> Any:
        return self.values.get(name, self.fmu.variables[name].start)


Port = tuple[Member, Scalar]


def label(port: Port) -> str:
    return f"{port[0].name}.{port[1].name}"


def find_ports(members: dict[str, Member], name: str) -> list[Port]:
    """The variables behind "component.variable"; a component's own name may hold dots."""
    owners = [name[:index] for index, character in enumerate(name) if character == "." and name[:index] in members]
    if not owners:
        head = name.partition(".")[0]
        if not head.strip("+-0123456789 "):
            raise MisuseError("a constant takes no quotes; remove them")
        if "." not in name:
            known = (f"{m.name}.{v}" for m in members.values() for v in m.fmu.variables)
            raise MisuseError(f'"{name}" is not component.variable; {suggest(name, known)}')
        raise MisuseError(f'there is no component "{head}"; {suggest(head, members)}')
    member = members[owners[-1]]
    return [(member, variable) for variable in member.fmu.select(name[len(member.name) + 1 :])]


def checked_values(variables: list[Scalar], name: str, value: Any, folder: Path) -> dict[str, Any]:
    """What to set on each element, checked against the FMU's types and bounds."""
    first = variables[0]
    if first.causality != "input" and (first.initial == "calculated" or first.variability == "constant"):
        raise MisuseError(f"{name} is computed by the model; set a parameter, an input or a state's start value")
    if first.kind == "String":
        if not isinstance(value, str | Path):
            raise MisuseError(f"{name} takes text in quotes, not {value!r}")
        return {variable.name: str(value) for variable in variables}
    if first.items and isinstance(value, str | enum.Enum):
        item = value if isinstance(value, str) else value.name
        if item not in first.items:
            raise MisuseError(f'{name} has no member "{item}"; {suggest(item, first.items)}')
        value = first.items[item]
    numbers = _numbers(name, value, folder)
    if numbers.ndim and numbers.size != len(variables):
        if len(variables) == 1 and numbers.size == 2:
            raise MisuseError(f"{name} takes one number, not 2; write it with a decimal point, as in 1.5")
        size = shape_words((len(variables),) if len(variables) > 1 else ())
        raise MisuseError(f"{name} has {size}, but the value has {numbers.size}")
    if numbers.squeeze().ndim > 1:
        axes = zip(*(match[2].split(",") for v in variables if (match := ELEMENT.fullmatch(v.name))))
        shape = tuple(length for axis in axes if (length := len(set(axis))) > 1)
        if len(shape) > 1 and numbers.squeeze().shape != shape:
            raise MisuseError(
                f"{name} has {shape_words(shape)}, but the value has {shape_words(numbers.shape)}; transpose it"
            )
    numbers = converted(numbers, [variable.unit for variable in variables], relative=first.relative)
    elements = np.broadcast_to(numbers.ravel(), len(variables)).tolist()
    return {variable.name: _checked(variable, number) for variable, number in zip(variables, elements)}


def _numbers(name: str, value: Any, folder: Path, columns: tuple[str, ...] = ()) -> NDArray[np.float64]:
    try:
        return numbers_of(_located(value, folder), is_array=is_table(value), columns=columns)
    except MisuseError as error:
        is_file = isinstance(value, str) and Path(value).suffix[1:].isalpha()
        remedy = "save a table as a .csv file" if is_file else "write numbers with a decimal point, and no unit"
        raise MisuseError(f"{name}: {error}; {remedy}") from None


def _checked(variable: Scalar, number: float) -> Any:
    enumeration = Enumeration(variable.name, tuple(variable.items.items())) if variable.items else None
    rules = Variable(
        variable.name, "input", variable.kind, (), "", enumeration=enumeration, min=variable.min, max=variable.max
    )
    if rule := rules.broken_rule(number):
        raise MisuseError(f"{variable.name} must be {rule}, not {number:g}")
    return {"Real": float, "Boolean": bool}.get(variable.kind, int)(number)


def _located(value: Any, folder: Path) -> Any:
    return located(folder, value) if is_table(value) else value


class MemberBuilder:
    """Builds each model once, however many components or cases use it."""

    def __init__(
        self, target: str = "host", progress: Callable[[str], None] | None = None, *, bake: bool = False
    ) -> None:
        """With `bake`, a component's parameters also become the defaults of its FMU."""
        self.target, self.progress, self.bake = target, progress, bake
        self._built: dict[Any, FmuFile] = {}

    def members(self, scenario: ScenarioSpec) -> dict[str, Member]:
        with at(scenario.source):
            shared = SharedParameters(scenario)
        # A parameter is converted to its variable's unit, which only the FMU tells; to bake it in takes another build.
        first = MemberBuilder(progress=self.progress) if self.bake and scenario.parameters else self
        built = first._fmus(scenario, shared)
        with at(scenario.source):
            shared = SharedParameters(scenario, {name: fmu for name, (fmu, _) in built.items()})
        if first is not self:
            built = self._fmus(scenario, shared)
        members = {}
        for name, component in scenario.components.items():
            with at(f'{scenario.source}: component "{name}"'):
                fmu, settings = built[name]
                members[name] = _member(scenario, name, component, fmu, shared.converted(name, settings))
        return members

    def _fmus(self, scenario: ScenarioSpec, shared: SharedParameters) -> dict[str, tuple[FmuFile, dict[str, Any]]]:
        """Each with what is left to set on it."""
        built = {}
        for name, component in scenario.components.items():
            with at(f'{scenario.source}: component "{name}"'):
                if not (name[:1].isalnum() or name[:1] == "_") or name == "time" or not name.isprintable():
                    raise MisuseError('a name starts with a letter and is not "time"; rename it')
                built[name] = self._fmu(scenario, shared.filled(name, component))
        return built

    def _fmu(self, scenario: ScenarioSpec, component: Component) -> tuple[FmuFile, dict[str, Any]]:
        model = component.model
        if not (isinstance(model, str | Path) and str(model).lower().endswith(".fmu")):
            return self._build(scenario, component)
        if component.options:
            raise MisuseError("options are fixed when an FMU is built; name the class instead of the .fmu")
        return read_fmu(scenario.path(model)), component.parameters

    def _build(self, scenario: ScenarioSpec, component: Component) -> tuple[FmuFile, dict[str, Any]]:
        from fmusmith.building import build_cached

        with ExitStack() as stack:
            model = component.model
            if isinstance(model, str | Path):
                model = stack.enter_context(loaded(str(model).replace("\\", "/"), scenario.folder))
            if not (inspect.isclass(model) or isinstance(model, Model)):
                raise MisuseError(f'model = {model!r} names nothing; write "file.py:Class" or "file.fmu"')
            options: dict[str, Any] = {}
            parameters = component.options | component.parameters
            if not is_slave_class(model):
                cls = model if inspect.isclass(model) else type(model)
                parameters = settings_from_files(scenario, cls) | parameters
                options, parameters = _split_settings(model, parameters, scenario.folder)
                if self.bake:
                    options |= {name: _located(value, scenario.folder) for name, value in parameters.items()}
            backend = component.backend or scenario.backend
            if (key := (scenario.folder, component.model, backend, fingerprint(options))) not in self._built:
                path = build_cached(model, options, backend=backend, target=self.target, progress=self.progress)
                self._built[key] = read_fmu(path)
        return self._built[key], parameters


def _member(scenario: ScenarioSpec, name: str, component: Component, fmu: FmuFile, settings: dict[str, Any]) -> Member:
    shown = Path(component.model).name if isinstance(component.model, str | Path) else fmu.name
    member = Member(name, fmu, shown, *_rates(component.step, scenario.step), component.instant, component.logging)
    for key, value in (values_from_files(scenario, name, fmu, settings) | settings).items():
        member.values |= checked_values(fmu.select(key), key, value, scenario.folder)
    return member


def _split_settings(model: Any, settings: dict[str, Any], folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """What needs another build (options, and arrays of another size), and what can be set on the FMU."""
    if not settings:
        return {}, {}
    root = flatten(configured(model, {}))
    names = {part.prefix + option for part in root.walk() for option in part.options}
    options = {name: value for name, value in settings.items() if name in names}
    arrays = {v.name: v for v in flatten(configured(model, options)).all_variables() if v.shape}
    values = {}
    for name in arrays.keys() & settings.keys():
        array, numbers = arrays[name], _numbers(name, settings[name], folder, arrays[name].columns)
        is_reshaped = numbers.ndim == len(array.shape) and numbers.shape != array.shape
        if is_reshaped or (numbers.ndim and numbers.size != array.size) or not numbers.size:
            options[name] = numbers
        elif is_stated(numbers) and numbers.shape == array.shape and not all(array.units):
            # The file may decide a unit that the class leaves open.
            options[name] = numbers
        elif is_table(settings[name]):
            values[name] = numbers
    parameters = {name: value for name, value in (settings | values).items() if name not in options}
    return dict(sorted(options.items())), parameters


def whole_ratio(longer: float, shorter: float) -> int | None:
    ratio = longer / shorter
    return round(ratio) if math.isfinite(ratio) and abs(ratio - round(ratio)) <= 1e-9 * ratio else None


def _rates(own: float | None, step: float) -> tuple[int, int]:
    ratio = whole_ratio(max(own or step, step), min(own or step, step))
    if ratio is None or ratio > 1e9:
        raise MisuseError(f"its step of {own:g} s must be a whole multiple or a whole fraction of step = {step:g}")
    return (ratio, 1) if own and own > step else (1, ratio)
