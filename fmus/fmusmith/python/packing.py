"""Packs a Python FMU, for a model and for a pythonfmu script alike, and tries what it has packed."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fmusmith.export.contents import Binding, Contents
from fmusmith.python.carrying import CarriedFiles
from fmusmith.python.changes import changes, loose_globals, refuse_edited, title
from fmusmith.support.archive import PACKING_LIST
from fmusmith.support.errors import InputError, explain
from fmusmith.support.pickling import pickled
from fmusmith.support.private_modules import BUILT_WITH, CHANGES, FACTORY, PREFIX, VERSION, modules_in
from fmusmith.support.scratch import Scratch

PYTHON = f"CPython {VERSION}, as a shared library"


class Resources:
    """All of the user's that goes into the FMU."""

    def __init__(self, carried: CarriedFiles, contents: Contents) -> None:
        refuse_edited(contents.functions, carried.sources)
        self.carried = carried
        self.changes = changes(contents.bindings, carried.sources)
        self.values = self.changes + loose_globals(contents.bindings, carried.sources)
        try:
            self.pickled_changes = portable_pickle([tuple(change) for change in self.changes], carried)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"{_unpicklable(self.changes)} has changed since its module was imported, and cannot be carried "
                f'({error}); create it in initialize(), or name the model as "file.py:Class"'
            ) from None

    def files(self, factory: str, own_code: dict[str, bytes]) -> dict[str, bytes]:
        """`factory` is the module:Class of the slave."""
        files = {f"resources/code/{path}": content for path, content in (self.carried.files | own_code).items()}
        files[f"resources/{FACTORY}"] = factory.encode()
        files[f"resources/{CHANGES}"] = self.pickled_changes
        files[f"resources/{BUILT_WITH}"] = VERSION.encode()
        if self.carried.files:
            self._try(files)
        files["resources/requirements.txt"] = _lines(self.carried.requirements())
        return files | {PACKING_LIST: _lines(self._packing_list())}

    def needs(self) -> list[str]:
        return [PYTHON, *self.carried.requirements()]

    def _packing_list(self) -> list[str]:
        lines = [f"packed {name} ({len(content)} bytes)" for name, content in sorted(self.carried.files.items())]
        if self.values:
            lines.append(f"packed the values of {', '.join(sorted(map(title, self.values)))}")
        return lines + [f"left out {name}, which is hidden; `files` can name it" for name in self._left_out()]

    def _left_out(self) -> list[str]:
        return sorted(self.carried.hidden - self.carried.files.keys())

    def _try(self, files: dict[str, bytes]) -> None:
        """Makes a slave from the packed files alone. A model's `initialize` is not run, as it may drive hardware."""
        with Scratch() as folder:
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            modules = modules_in(folder / "resources" / "code")
            try:
                modules.run(True, modules.make_slave, {"instance_name": "trial"})
            except (Exception, SystemExit) as error:
                # A port or a device may be held by the modules that this process imported itself.
                if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                    return
                cause = explain(error, "the FMU").replace(f"{modules.folder}/", "").replace(f"{modules.package}.", "")
                example = next(iter(self._left_out()), "data/*.csv")
                raise InputError(
                    f'{cause}, with only the files that the FMU carries; list others in files = ["{example}"]'
                ) from error
            finally:
                modules.forget()


def portable_pickle(value: Any, carried: CarriedFiles, reference: Callable[[Any], Any] | None = None) -> bytes:
    """The modules that it refers to are carried too."""
    return pickled(value, lambda path: Path(path).name, carried.add_module, reference)


def refuse_building_on_import(cls: type) -> None:
    if cls.__module__.startswith(PREFIX):
        raise InputError('this builds the FMU again whenever it is imported; put it under `if __name__ == "__main__":`')


def _unpicklable(bindings: list[Binding]) -> str:
    for binding in bindings:
        try:
            pickled(binding.value)
        except (TypeError, pickle.PicklingError):
            return title(binding)
    return "a value"


def _lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")
