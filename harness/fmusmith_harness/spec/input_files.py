"""The files that a scenario reads, which no output may replace."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from fmusmith.export.loading import split_name
from fmusmith_harness.spec.file_keys import files_of_keys
from fmusmith_harness.spec.schema import Quantity, Reference, ScenarioSpec, is_table

_opened: ContextVar[set[Path] | None] = ContextVar("opened", default=None)


def named_files(scenario: ScenarioSpec) -> Iterator[Path]:
    """With links followed."""
    names = [*(feed.file for feed in scenario.inputs.values()), *(c.reference for c in scenario.checks)]
    sources = (split_name(str(component.model))[0] for component in scenario.components.values())
    names += [Path(source) for source in sources if source.lower().endswith((".py", ".fmu"))]
    names += [Path(value) for value in _values(scenario) if is_table(value)]
    yield from (Path(os.path.realpath(scenario.path(name))) for name in names if name)
    yield from (Path(os.path.realpath(file)) for file in files_of_keys(scenario))


def input_files(scenario: ScenarioSpec) -> set[Path]:
    """Any text counts, since an FMU may take it for the name of a file, from its working folder too."""
    values = _values(scenario)
    if sweep := scenario.sweep:
        varied = [*sweep.grid.values(), *(c.values() for c in sweep.cases), *(d.choice for d in sweep.random.values())]
        values += [value for options in varied for value in options or ()]
    texts = {value for value in values if isinstance(value, str | Path)}
    files = {*named_files(scenario), *map(scenario.path, texts), *(Path(text).absolute() for text in texts)}
    return files | {scenario.file} if scenario.file else files


def _values(scenario: ScenarioSpec) -> list[Any]:
    values = [*scenario.connections.values(), *(value for change in scenario.changes for value in change.set.values())]
    for component in scenario.components.values():
        values += [*component.parameters.values(), *component.options.values()]
    values += scenario.parameters.values()
    return [v.value if isinstance(v, Quantity) else v.instead if isinstance(v, Reference) else v for v in values]


@contextmanager
def noting_opened(files: set[Path]) -> Iterator[None]:
    """Adds the data files that this thread opens, since a model's own code may read what no scenario names."""
    _listen()
    token = _opened.set(files)
    try:
        yield
    finally:
        _opened.reset(token)


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (files := _opened.get()) is not None and not isinstance(arguments[0], int):
            name, _, flags = arguments
            if not flags & os.O_WRONLY and not os.fsdecode(name).endswith((".py", ".pyc")):
                files.add(Path(os.fsdecode(name)).absolute())

    sys.addaudithook(note)
