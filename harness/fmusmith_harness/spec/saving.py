"""A scenario as the values of a file."""

import enum
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from fmusmith.export.loading import split_name
from fmusmith.support.errors import InputError
from fmusmith.support.tables.stated import is_stated
from fmusmith_harness.spec import schema


def file_values(scenario: schema.ScenarioSpec, folder: Path) -> dict[str, Any]:
    """Without the defaults, and with paths that hold from `folder`."""

    def relocated(name: str | Path) -> str:
        file = scenario.path(name).absolute()
        # On Windows, no relative path leads to another drive.
        if file.drive != folder.drive:
            return file.as_posix()
        relative = os.path.relpath(file, folder)
        # From a folder that is a link, ".." leads elsewhere than its spelling suggests.
        if os.path.realpath(folder / relative) != os.path.realpath(file):
            relative = os.path.relpath(file.resolve(), folder.resolve())
        return Path(relative).as_posix()

    def plain(value: Any, key: str = "") -> Any:
        if key == "model":
            return _model_name(value, relocated)
        if isinstance(value, schema.Feed) and value.file is None:
            raise InputError("a scenario file cannot keep an input that is given in Python; save it as a CSV file")
        if isinstance(value, BaseModel):
            fields = type(value).model_fields.items()
            given = ((n, f) for n, f in fields if n in value.model_fields_set and getattr(value, n) is not None)
            return {f.alias or n: plain(getattr(value, n), n) for n, f in given if _differs(getattr(value, n), f)}
        if isinstance(value, dict):
            return {name: plain(entry) for name, entry in value.items()}
        if is_stated(value):
            raise InputError(
                "a scenario file cannot keep the unit of a table's column; name the file, or use in_unit()"
            )
        if isinstance(value, list | tuple):
            return [plain(entry) for entry in value]
        if isinstance(value, Path) or (schema.is_table(value) and scenario.path(value).is_file()):
            return relocated(value)
        return value.name if isinstance(value, enum.Enum) else np.asarray(value).tolist()

    values: dict[str, Any] = plain(scenario) | {key: relocated(file) for key, file in scenario.plugin_files.items()}
    for check in values.get("checks", ()):
        if check.get("name") == check["expression"]:
            del check["name"]
    return values


def agree(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Order counts among the components, and between an array and its elements, of which the later wins."""

    def order(values: dict[str, Any]) -> list[Any]:
        return [
            (name, sorted(component.get("parameters", ()), key=lambda key: key.partition("[")[0]))
            for name, component in values["components"].items()
        ]

    return first == second and order(first) == order(second)


def _differs(value: Any, field: Any) -> bool:
    default = field.get_default(call_default_factory=True)
    return field.is_required() or default is None or bool(value != default)


def _model_name(model: Any, relocated: Callable[[str | Path], str]) -> str:
    if isinstance(model, str | Path):
        source, member = split_name(str(model))
        is_file = source.lower().endswith((".py", ".fmu"))
        return ":".join(filter(None, (relocated(source) if is_file else source, member)))
    if not inspect.isclass(model) or model.__module__ == "__main__" or "<" in model.__qualname__:
        raise InputError(
            f"{model!r} has no name that a file could use; put the class in a module, and settings in parameters"
        )
    if model.__module__.startswith("fmusmith_models"):
        return f"{model.__module__}:{model.__name__}"
    return f"{relocated(inspect.getfile(model))}:{model.__name__}"
