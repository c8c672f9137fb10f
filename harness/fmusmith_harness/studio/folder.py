"""The folder that the studio was started in, which is all that its page can read or write."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path

from fmusmith.support.errors import InputError
from fmusmith_harness.scenario import Scenario
from fmusmith_harness.spec.bundled import bundled
from fmusmith_harness.spec.input_files import named_files

MOST_FOLDERS, MOST_LISTED = 500, 200


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._admitted: set[Path] = set()

    def path(self, name: str) -> Path:
        """Where a name typed on the page leads, with its links followed."""
        if not name.strip() or not name.isprintable():
            raise InputError("the name is empty or holds a control character; type another")
        path = Path(os.path.realpath(self.root / name.strip().replace("\\", "/")))
        if self.root not in path.parents:
            raise InputError(f'"{name}" is not inside {self.root}, where the studio was started; choose a name there')
        return path

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def admit(self, name: str) -> Scenario:
        """The scenario on the command line may be anywhere, and so may the files that it names."""
        scenario = Scenario.load(name)
        self._admitted |= set(named_files(scenario))
        return scenario

    def open(self, name: str) -> Scenario:
        known = bundled()
        is_bundled = name in known
        if not (is_bundled or self.path(name).is_file()):
            raise InputError(f'there is no file "{name}" in {self.root}; choose one from the list')
        scenario = Scenario.load(known[name] if is_bundled else self.path(name))
        homes = {self.root, *(path.parent.resolve() for path in known.values())}
        for path in named_files(scenario):
            is_near = any(path.is_relative_to(home) for home in homes)
            if not (is_near or path in self._admitted or _is_extracted(scenario, path)):
                raise InputError(
                    f"{name} needs {path}, outside {self.root}; start the studio in a folder that holds both"
                )
        return scenario

    def listing(self) -> list[str]:
        """The scenarios here, then the bundled ones."""
        found = []
        for folder, folders, files in itertools.islice(os.walk(self.root), MOST_FOLDERS):
            folders[:] = sorted(n for n in folders if n[0] not in "._" and not Path(folder, n, "pyvenv.cfg").exists())
            found += [self.name_of(path) for name in sorted(files) if _is_scenario(path := Path(folder, name))]
        return [*found[:MOST_LISTED], *bundled()]


def _is_scenario(path: Path) -> bool:
    if path.suffix.lower() not in (".toml", ".ssp") or path.is_symlink() or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as stream:
        return path.suffix.lower() == ".ssp" or bool(re.search(rb"(?m)^[ \t\[]*components\b", stream.read(1 << 16)))
    return False


def _is_extracted(scenario: Scenario, path: Path) -> bool:
    return scenario.extracted is not None and path.is_relative_to(scenario.extracted)
