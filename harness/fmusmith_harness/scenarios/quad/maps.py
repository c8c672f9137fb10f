"""What a scenario's `map` means for the quad's models, and for any other that has their parameters."""

import itertools
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fmusmith import InputError
from fmusmith.support.errors import MisuseError
from fmusmith_harness.fmi.description import FmuFile, Scalar
from fmusmith_harness.spec.file_keys import FileKey
from fmusmith_harness.spec.formulas import Units
from fmusmith_models.quad import Quad
from fmusmith_models.quad.maps import Map, table_named_by
from fmusmith_models.quad.shared import Mapped, Pilot

# What a variable of each name takes from a map, and the units of its columns.
PARTS: dict[str, tuple[Callable[[Map], Any], tuple[str, ...]]] = {
    "goal": (lambda field: field.goal, ("m",)),
    "goal_x": (lambda field: field.goal[0], ("m",)),
    "goal_y": (lambda field: field.goal[1], ("m",)),
    "initial_pose": (lambda field: field.start, ("m", "m", "rad")),
    "border": (lambda field: field.border, ("m",)),
    "circles": (lambda field: field.circles, ("m", "m", "m")),
    "boxes": (lambda field: field.boxes, ("m", "m", "m", "m", "rad")),
}


def map_settings(model: type, path: Path) -> dict[str, Any]:
    """The options and parameter values that the map gives a component of this class."""
    field = Map.load(path)
    settings = field.parameters() if issubclass(model, Mapped) else {}
    if issubclass(model, Quad):
        settings["initial_pose"] = list(field.start)
    if issubclass(model, Pilot):
        settings["goal"] = list(field.goal)
    return settings


def map_values(fmu: FmuFile, path: Path, given: Collection[str] = ()) -> dict[str, Any]:
    """For a model of the user's own, or one that came ready built: these are known by their variables."""
    found = {name: v for name in PARTS if name not in given and (v := _settable(fmu, name))}
    if not {"border", "circles", "boxes"} <= fmu.arrays.keys():
        found = {name: variables for name, variables in found.items() if name not in ("border", "circles", "boxes")}
    if not found:
        return {}
    field, units = Map.load(path), Units(fmu.units)
    values: dict[str, Any] = {}
    for name, variables in found.items():
        part, columns = PARTS[name]
        numbers = np.ravel(part(field))
        if name in ("circles", "boxes"):
            if len(numbers) > len(variables):
                raise MisuseError(
                    f"{path.name} has {len(numbers) // len(columns)} {name}, and there is room for "
                    f"{len(variables) // len(columns)}; build it with a larger max_{name}"
                )
            numbers = np.pad(numbers, (0, len(variables) - len(numbers)))
        elif name == "goal" and len(variables) == 3:
            # The third is a heading or a height, which a map does not give.
            variables = variables[:2]
        lines = [units.line(unit, variable.unit) for unit, variable in zip(itertools.cycle(columns), variables)]
        # With another size or quantity, it only happens to have the name.
        if len(numbers) == len(variables) and None not in lines:
            values |= {v.name: line[0] * number for v, line, number in zip(variables, lines, numbers) if line}
    return values


def _settable(fmu: FmuFile, name: str) -> list[Scalar]:
    variables = fmu.select(name) if name in fmu.variables or name in fmu.arrays else []
    return [v for v in variables if v.causality in ("parameter", "input") and v.kind in ("Real", "Integer")]


def _goal_notes(fmus: Mapping[str, FmuFile], drivers: Mapping[str, Collection[str]]) -> list[str]:
    """A controller may have no use for a goal, or may know it by another name; only its author can tell."""
    if any(len(_settable(fmu, "goal")) in (2, 3) or _settable(fmu, "goal_x") for fmu in fmus.values()):
        return []
    vehicles = [name for name, fmu in fmus.items() if "initial_pose" in fmu.arrays]
    return [
        f"{name} steers {vehicle}, but nothing takes the map's goal; if it should, name its parameter goal[2]"
        for vehicle in vehicles
        for name in sorted(drivers[vehicle])
        if vehicle in drivers[name]
    ]


def _table_of_map(path: Path) -> list[Path]:
    # Whatever is wrong with the map is explained when it is loaded.
    with suppress(InputError):
        if table := table_named_by(path):
            return [table]
    return []


MAP = FileKey(map_settings, _table_of_map, map_values, _goal_notes)
