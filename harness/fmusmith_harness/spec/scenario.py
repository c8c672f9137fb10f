"""A scenario: read from a file or written in Python, changed and saved."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, PrivateAttr, ValidationError

from fmusmith.support.documents import Format, Original
from fmusmith.support.errors import InputError, suggest
from fmusmith.support.scratch import Scratch
from fmusmith_harness.places import at
from fmusmith_harness.spec import schema
from fmusmith_harness.spec.bundled import bundled
from fmusmith_harness.spec.file_keys import file_key_names
from fmusmith_harness.spec.input_files import named_files
from fmusmith_harness.spec.parameters import redefined, stem, used_parameters, with_setting
from fmusmith_harness.spec.saving import agree, file_values

LARGEST_FILE = 16 << 20
SETTABLE = ("start", "stop", "step", "method", "tolerance", "timeout", "until", "backend")
# The table that each key of a scenario holds, for suggesting the nearest key inside it.
TABLES: dict[str, type[BaseModel]] = {
    "components": schema.Component,
    "connections": schema.Connection,
    "inputs": schema.Feed,
    "changes": schema.Change,
    "record": schema.Record,
    "checks": schema.Check,
    "plots": schema.Plot,
    "sweep": schema.Sweep,
}


class BaseScenario(schema.ScenarioSpec):
    """All of `Scenario` but `run`, which is built on this."""

    # An SSP's extracted files, which last as long as any copy of the scenario.
    _extracted: Scratch | None = PrivateAttr(None)

    def __init__(self, /, **keys: Any) -> None:
        source = keys.pop("_source", "scenario")
        for key in keys:
            if key not in type(self).model_fields and key not in file_key_names():
                known = suggest(key, [*type(self).model_fields, *file_key_names()])
                raise InputError(f'{source}: the key "{key}" is unknown; {known}')
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(f"{source}: {_explain(error)}") from None
        self._source = source

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> Self:
        """From a .toml file, an .ssp archive or the name of a bundled scenario."""
        path = Path(name)
        if not path.is_file():
            known = bundled()
            if str(name) not in known:
                nearby = [str(file) for file in path.parent.glob("*.toml")]
                raise InputError(f"{name}: no such file or bundled scenario; {suggest(str(name), [*known, *nearby])}")
            path = known[str(name)]
        if path.suffix.lower() == ".ssp":
            from fmusmith_harness.spec.ssp.reader import read_ssp

            extracted = Scratch()
            scenario = cls(_source=path.name, **read_ssp(path, extracted.path))
            scenario._extracted, text = extracted, ""
        else:
            text, keys = _read_toml(path)
            scenario = cls(**keys | {"_source": path.name})
        scenario._folder, scenario._original = path.absolute().parent, Original(path.absolute(), text)
        return scenario

    @property
    def extracted(self) -> Path | None:
        """The folder that holds the FMUs of an SSP."""
        return self._extracted.path.resolve() if self._extracted else None

    def changed(self, settings: Mapping[str, Any] | None = None, /, **keys: Any) -> Self:
        """A copy with other values for its parameters, for "component.parameter", and for keys such as stop or checks.

        A parameter goes with the last component or check that uses it.
        """
        fields = dict(self) | keys
        fields["components"] = dict(fields["components"])
        for name, value in (settings or {}).items():
            if is_settable_key(name):
                fields[name] = value
                continue
            if stem(name) in fields["parameters"]:
                with at(self.source):
                    definition = redefined(schema.read_definition(fields["parameters"][stem(name)]), name, value)
                fields["parameters"] = fields["parameters"] | {stem(name): definition}
                continue
            if name in fields["inputs"] and not isinstance(value, int | float):
                source = (
                    {"file": value, "data": None} if isinstance(value, str | Path) else {"file": None, "data": value}
                )
                fields["inputs"] = fields["inputs"] | {name: dict(fields["inputs"][name]) | source}
                continue
            if name in fields["connections"] and not isinstance(fields["connections"][name], str | schema.Connection):
                fields["connections"] = fields["connections"] | {name: value}
                continue
            if name in ("record.interval", "record.signals") and "record" not in fields["components"]:
                if name == "record.signals" and isinstance(value, str):
                    value = [pattern.strip() for pattern in re.split(r",(?![\d\s:,]*\])", value)]
                fields["record"] = dict(fields["record"]) | {name.removeprefix("record."): value}
                continue
            owner = max((c for c in fields["components"] if name.startswith(f"{c}.")), key=len, default=None)
            if owner is None:
                known = suggest(
                    name.partition(".")[0], [*fields["parameters"], *fields["components"], *SETTABLE, *file_key_names()]
                )
                raise InputError(
                    f'{self.source}: cannot set "{name}", which is not component.parameter or in [parameters]; {known}'
                )
            with at(self.source):
                key = name.removeprefix(f"{owner}.")
                fields["components"][owner] = with_setting(fields["components"][owner], key, value)
        copy = type(self)(_source=self.source, **fields)
        copy._folder, copy._extracted, copy._original = self._folder, self._extracted, self._original
        if "parameters" not in keys and (unused := used_parameters(self) - used_parameters(copy)):
            copy.parameters = {name: value for name, value in copy.parameters.items() if name not in unused}
        return copy

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """As a scenario file, with the comments of the one that it was loaded from, and paths that hold from there.

        It may replace that file, or one that it saved earlier. With `overwrite` it replaces any but its inputs.
        """
        import tomlkit

        if self._extracted:
            raise InputError(f"{self.source}: its FMUs are inside the archive; save it with `fmusmith ssp` instead")
        text = tomlkit.dumps(file_values(self, Path(path).absolute().parent))
        form, inputs = Format("scenario", _meaning, agree), list(named_files(self))
        return self._original.save(Path(path), text, form, inputs=inputs, overwrite=overwrite)


def is_settable_key(name: str) -> bool:
    """Whether a setting names a key of the whole scenario."""
    return name in SETTABLE or ("." not in name and name in file_key_names())


def _meaning(keys: dict[str, Any], folder: Path) -> dict[str, Any]:
    scenario = BaseScenario(**keys)
    scenario._folder = folder
    return file_values(scenario, folder)


def _read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: a scenario is {LARGEST_FILE >> 20} MiB at most; put tables in CSV files")
        text = path.read_text(encoding="utf-8-sig")
        return text, tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{path}: not a text file in UTF-8; give a .toml scenario, saved as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; arrays have a few axes at most") from None
    except ValueError as error:
        remedy = 'text needs straight "quotes", paths take / and numbers a decimal point, as in 0.5'
        line = re.search(r"line (\d+)", str(error))
        shown = " in " + ascii(text.split("\n")[int(line[1]) - 1][:100]) if line else ""
        raise InputError(f"{path}: {error}{shown}; this is TOML: {remedy}") from None


def _explain(error: ValidationError) -> str:
    """The first fault; an unknown key comes first, since it is why another is missing."""
    fault = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    *outer, key = [f"#{part + 1}" if isinstance(part, int) else part for part in fault["loc"]] or [""]
    inside = f"in {'.'.join(outer).replace('.#', ' #')}: " if outer else ""
    if fault["type"] == "extra_forbidden" and "parameters" in outer[:1]:
        return f'{inside}the key "{key}" is unknown; {suggest(key, ["value", "unit", "from"])}'
    if fault["type"] == "extra_forbidden" and outer[:1] == ["components"] and len(outer) > 2:
        return f'{inside}the key "{key}" is unknown; {suggest(key, ["from", "unit", "instead"])}'
    if fault["type"] == "extra_forbidden":
        table = schema.Distribution if outer[:2] == ["sweep", "random"] else TABLES[outer[0]]
        known = [field.alias or name for name, field in table.model_fields.items()]
        if key in (*BaseScenario.model_fields, *file_key_names()):
            return f'{inside}"{key}" belongs to the whole scenario; move it above the first [table]'
        return f'{inside}the key "{key}" is unknown; {suggest(key, known)}'
    if outer[:2] == ["sweep", "random"] and fault["type"] == "model_type":
        law = key.rpartition(".")[2]
        return f'{inside}"{key}" names no distribution; {suggest(law, schema.Distribution.model_fields)}'
    if fault["type"] == "missing" and key.startswith("#"):
        return f"{inside}give two numbers"
    if fault["type"] == "missing":
        return f'{inside}"{key}" is missing; add it'
    if fault["type"] == "too_long" and key == "components":
        return f"a scenario has {schema.MOST_COMPONENTS} components at most; join some into one model"
    if key == "format":
        return "this file has a later format than this version reads; upgrade fmusmith"
    if fault["type"] == "list_type" and key in TABLES:
        return f"each entry of {key} starts with [[{key}]], in double brackets"
    if fault["type"] == "model_type" and outer == ["inputs"]:
        return f'{inside}write "{key}" = {{ file = "name.csv" }}'
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    given = "" if isinstance(fault["input"], dict | list) else f", not {fault['input']!r}"
    return f"{inside}{key}: {cause}{given}"
