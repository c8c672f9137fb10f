"""The finished cases of a sweep, one line each, from which an interrupted one resumes."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fmusmith_harness.planning.checks import Verdict
from fmusmith_harness.results.ownership import JOURNAL
from fmusmith_harness.studies.sweeps.cases import Case
from fmusmith_harness.studies.sweeps.traces import LAYERS, TRACE_POINTS, Traces


class Journal:
    """A line counts only for the same FMUs, scenario and settings, which its key stands for."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL

    def read(self, cases: list[dict[str, Any]], keys: list[str]) -> Iterator[tuple[Case, Traces | None]]:
        """Those that ran into an error are tried again."""
        wanted = dict(zip(keys, range(1, len(keys) + 1)))
        with self.path.open("a+", encoding="utf-8") as lines:
            lines.seek(0)
            for line in lines:
                # The last line is torn if the sweep was killed while writing it.
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    verdicts = [Verdict(**verdict) for verdict in entry["verdicts"]]
                    traces = np.frombuffer(base64.b64decode(entry["traces"]), np.float32)
                    traces = traces.reshape(len(LAYERS), -1, TRACE_POINTS)
                    number = wanted.pop(entry["key"])
                    yield Case(number, cases[number - 1], verdicts, None, entry["time"]), traces
        if len(wanted) == len(keys):
            self.path.unlink()

    def append(self, finished: list[tuple[Case, Traces | None]], keys: list[str]) -> None:
        entries = (
            {
                "key": keys[case.number - 1],
                "verdicts": list(map(asdict, case.verdicts)),
                "time": case.time,
                "traces": "" if traces is None else base64.b64encode(traces.tobytes()).decode(),
            }
            for case, traces in finished
            if not case.failure
        )
        with self.path.open("a", encoding="utf-8") as lines:
            lines.writelines(f"\n{json.dumps(entry)}" for entry in entries)
