"""A scenario as users hold it, which can also run itself."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fmusmith_harness.progress import Progress
from fmusmith_harness.spec.scenario import BaseScenario

if TYPE_CHECKING:
    from fmusmith_harness.result import Result


class Scenario(BaseScenario):
    """Takes the keys of a scenario file as arguments, with classes in place of their names if you like."""

    if TYPE_CHECKING:
        # Type checkers would otherwise make one from the fields, which takes less than the inherited one does.
        def __init__(self, /, **keys: Any) -> None: ...

    def run(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        backend: str | None = None,
        formats: tuple[str, ...] = ("csv",),
        progress: Progress | None = None,
        realtime: bool = False,
        save_state: str | os.PathLike[str] | None = None,
        resume: str | os.PathLike[str] | None = None,
    ) -> "Result":
        """Writes the results and the report only when given a folder. The last three are the options of `fmusmith run`.

        A simulation that fails raises SimulationError, whose `result` holds everything up to then.
        """
        from fmusmith_harness.running import run_scenario

        scenario = self.changed({**(settings or {}), **({"backend": backend} if backend else {})})
        return run_scenario(
            scenario,
            None if folder is None else Path(folder),
            formats,
            progress or (lambda *_: None),
            realtime=realtime,
            save_state=None if save_state is None else Path(save_state),
            resume=None if resume is None else Path(resume),
        )
