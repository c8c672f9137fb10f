"""Builds an FMU."""

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fmusmith.export.fingerprint import fingerprint, source_fingerprint
from fmusmith.export.loading import is_slave_class, loaded
from fmusmith.language.model import Model
from fmusmith.language.structure import configured
from fmusmith.native.zig import Platform, platforms_of
from fmusmith.python.front import python_platforms
from fmusmith.support.archive import is_own_fmu
from fmusmith.support.cache import cached
from fmusmith.support.errors import InputError, suggest
from fmusmith.support.files import copy_file
from fmusmith.support.outputs import check_replaceable, replacing

BACKENDS = ("native", "python")
Progress = Callable[[str], None]


def build(
    model: str | os.PathLike[str] | type | Model,
    output: str | os.PathLike[str] = ".",
    *,
    backend: str = "native",
    target: str = "all",
    options: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Path:
    """Writes `output/Class.fmu`, or `output` itself if it ends in .fmu, and gives its path.

    `model` is a class, "file.py:Class" or "package.module:Class". `options` and `parameters` replace its defaults.
    """
    if isinstance(model, str | os.PathLike):
        with loaded(os.fspath(model)) as cls:
            return build(
                cls, output, backend=backend, target=target, options=options, parameters=parameters, progress=progress
            )

    def destination(name: str) -> Path:
        return Path(output) if Path(output).suffix == ".fmu" else Path(output, name)

    # A pythonfmu script tells its name only as it is built, which is quick.
    if not is_slave_class(model):
        check_replaceable(destination(f"{getattr(model, '__name__', type(model).__name__)}.fmu"), is_own_fmu)
    settings = {**(options or {}), **(parameters or {})}
    built = build_cached(model, settings, backend=backend, target=target, progress=progress)
    with replacing(path := destination(built.name), is_own_fmu) as partial:
        shutil.copyfile(built, partial)
    return path


def build_cached(
    model: Any, settings: dict[str, Any], *, backend: str, target: str, progress: Progress | None = None
) -> Path:
    """The FMU inside the cache."""
    if isinstance(model, str | os.PathLike):
        with loaded(os.fspath(model)) as cls:
            return build_cached(cls, settings, backend=backend, target=target, progress=progress)
    if backend not in BACKENDS:
        raise InputError(f'there is no back end "{backend}"; {suggest(backend, BACKENDS)}')
    platforms = platforms_of(target)
    if backend == "python" or is_slave_class(model):
        platforms = python_platforms(platforms)
    announce = progress or (lambda _: None)
    if is_slave_class(model):
        from fmusmith.python.scripts import build_script

        return build_script(model, settings, platforms, announce)
    model = configured(model, settings)
    if (key := source_fingerprint(model)) is None:
        return _build_traced(model, backend, platforms, announce)

    def copy(path: Path) -> None:
        copy_file(_build_traced(model, backend, platforms, announce), path)

    return cached(fingerprint(key, backend, platforms), f"{type(model).__name__}.fmu", copy)


def _build_traced(model: Model, backend: str, platforms: list[Platform], progress: Progress) -> Path:
    # A build that follows from its source is found without any of this.
    from fmusmith.tracing.assemble import assemble

    program = assemble(model)
    if not (program.name.isascii() and program.name.isidentifier()):
        raise InputError(f"{program.name}: FMI allows only ASCII letters, digits and _ in a model's name; rename it")
    if not program.visible:
        raise InputError(f"{program.name} declares no variable; give it an Output at least")
    if backend == "python":
        from fmusmith.python.backend import build_python

        return build_python(program, platforms, progress)
    from fmusmith.native.backend import build_native

    return build_native(program, platforms, progress)
