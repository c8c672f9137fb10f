"""The keys that plug-ins add to scenarios. The value of each is the name of a file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmusmith.support.errors import FmusmithError, InputError, MisuseError, explain
from fmusmith_harness import plugins
from fmusmith_harness.fmi.description import FmuFile
from fmusmith_harness.spec.parameters import stem
from fmusmith_harness.spec.schema import ScenarioSpec


@dataclass(frozen=True)
class FileKey:
    """What an entry point in the group fmusmith.keys names."""

    # The options and parameters that the file gives a component of this class. The component's own win.
    settings: Callable[[type, Path], Mapping[str, Any]]
    # The other files that the file names, which no output may replace.
    named_files: Callable[[Path], Iterable[Path]] = lambda _: ()
    # Values for any FMU, by the names of its variables. It is told the names that are set or driven otherwise.
    values: Callable[[FmuFile, Path, Collection[str]], Mapping[str, Any]] = lambda *_: {}
    # What a run should tell its user, from each component's FMU and the components that drive it.
    notes: Callable[[Mapping[str, FmuFile], Mapping[str, Collection[str]]], Iterable[str]] = lambda *_: ()


def file_key_names() -> list[str]:
    return [name for name in plugins.names(plugins.KEYS) if name not in ScenarioSpec.model_fields]


def settings_from_files(scenario: ScenarioSpec, model: type) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, path in _used(scenario):
        with _reading(path):
            settings |= key.settings(model, path)
    return settings


def values_from_files(scenario: ScenarioSpec, component: str, fmu: FmuFile, given: Collection[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, path in _used(scenario):
        driven = (name for name in (*scenario.connections, *scenario.inputs) if name.startswith(f"{component}."))
        with _reading(path):
            values |= key.values(fmu, path, {*given, *(stem(name.removeprefix(f"{component}.")) for name in driven)})
    return values


def notes_from_keys(
    scenario: ScenarioSpec, fmus: Mapping[str, FmuFile], drivers: Mapping[str, Collection[str]]
) -> list[str]:
    return [note for key, _ in _used(scenario) for note in key.notes(fmus, drivers)]


def files_of_keys(scenario: ScenarioSpec) -> Iterator[Path]:
    """Each comes before those that it names, so that a caller can refuse it unread."""
    for key, path in _used(scenario):
        yield path
        with _reading(path):
            named = list(key.named_files(path))
        yield from named


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """A plug-in's parser fails in its own way on a faulty file, which is still bad input."""
    try:
        yield
    except (FmusmithError, MisuseError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot be read ({explain(error, 'its plug-in')}); correct the file") from error


def _used(scenario: ScenarioSpec) -> Iterator[tuple[FileKey, Path]]:
    for name, path in scenario.plugin_files.items():
        yield plugins.load(plugins.KEYS, name), path
