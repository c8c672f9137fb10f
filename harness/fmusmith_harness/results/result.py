"""The signals and the verdicts of a run."""

import json
import os
import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import InputError, MisuseError, suggest
from fmusmith_harness.master.run import Run
from fmusmith_harness.master.state import MasterState
from fmusmith_harness.names import Index, arrays_of, elements_of
from fmusmith_harness.places import at
from fmusmith_harness.planning.checks import Verdict
from fmusmith_harness.planning.plan import Plan, Signal
from fmusmith_harness.results import files
from fmusmith_harness.results.folders import PARTIAL, locked
from fmusmith_harness.results.ownership import RECORD
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.spec.expressions import Columns, Expression
from fmusmith_harness.spec.schema import Plot, ScenarioSpec

if TYPE_CHECKING:
    import polars as pl

FORMAT = 1
# What rows are loaded from; the first is faster.
TABLES = ("results.parquet", "results.csv")
MOVING_SECONDS = 2.0
_version = cache(version)


@dataclass(repr=False)
class BaseResult:
    """All of `Result` but its plots and its report, which are made from this."""

    name: str
    signals: list[Signal]
    recording: Recording
    verdicts: list[Verdict] = field(default_factory=list)
    failure: str | None = None
    ended: str | None = None
    notes: list[str] = field(default_factory=list)
    log: list[tuple[str, str, str]] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    # At the start: the scenario's parameters, and each parameter and held input as "component.name".
    parameters: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    plots: list[Plot] = field(default_factory=list)
    # The rest is not saved with it.
    scenario: ScenarioSpec | None = None
    plan: Plan | None = None
    inputs: set[Path] = field(default_factory=set)
    loaded_from: Path | None = None

    @classmethod
    def of(
        cls, run: Run, state: MasterState, recording: Recording, scenario: ScenarioSpec, seconds: float = 0.0
    ) -> Self:
        """`state` is an outcome of the run."""
        plan = run.plan
        parameters = plan.parameters.recorded() | {
            f"{member.name}.{name}": member.value_of(name)
            for member in plan.members.values()
            for name, variable in member.fmu.variables.items()
            if variable.causality == "parameter" or name in member.values
        }
        provenance = {
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(seconds, 6),
            "versions": {"python": platform.python_version()} | {n: _version(n) for n in ("fmusmith", "fmpy", "numpy")},
            "settings": scenario.model_dump(
                mode="json", include={"start", "stop", "step", "method", "tolerance", "until"}
            ),
            "changes": [
                {"time": plan.start + c.index * plan.step, "component": c.member, **c.values} for c in plan.changes
            ],
            "connections": list(dict.fromkeys(link.text for link in plan.wiring.links)),
            "components": {
                name: {"model": m.model, "tool": m.fmu.tool, "guid": m.fmu.guid, "sha256": m.fmu.digest}
                for name, m in plan.members.items()
            },
        }
        return cls(
            name=Path(plan.source).stem,
            signals=[plan.signals[column] for column in plan.recorded],
            recording=recording,
            verdicts=run.verdicts(state),
            failure=state.failure,
            ended=state.ended,
            notes=plan.notes.copy(),
            log=state.log,
            texts=run.texts,
            parameters=parameters,
            provenance=provenance,
            plots=scenario.plots,
            scenario=scenario,
            plan=plan,
        )

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """From the folder that a run wrote."""
        path = Path(folder, RECORD)
        if not path.exists() and Path(folder, PARTIAL).exists():
            # A writer is putting its files in place, or was killed as it did.
            with locked(Path(folder), MOVING_SECONDS):
                pass
        try:
            saved = json.loads(text := path.read_text(encoding="utf-8-sig"))
            if saved.pop("format") > FORMAT:
                raise InputError(f"{path}: written by a later version; upgrade fmusmith")
            signals = [Signal(**signal) for signal in saved.pop("signals")]
            saved["verdicts"] = [
                Verdict(**v | {"value": float(v["value"]), "margin": v["margin"] and float(v["margin"])})
                for v in saved["verdicts"]
            ]
            saved["plots"] = [Plot(**plot) for plot in saved["plots"]]
            listed = saved.pop("files", TABLES)
            tables = [Path(folder, name) for name in TABLES if name in listed and Path(folder, name).exists()]
            if not tables:
                raise ValueError(f"it has no {' or '.join(TABLES)}")
            recording = files.read_rows(tables[0], signals)
            if path.read_text(encoding="utf-8-sig") != text:
                raise InputError(f"{folder}: another run replaced these results as they were read; try again")
            return cls(signals=signals, recording=recording, loaded_from=Path(folder).absolute(), **saved)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: cannot be read ({error}); name a folder that a run has written") from None

    @property
    def passed(self) -> bool:
        return not self.failure and all(verdict.passed for verdict in self.verdicts)

    @property
    def time(self) -> NDArray[np.float64]:
        return self.recording.rows()[:, 0]

    @cached_property
    def _arrays(self) -> dict[str, dict[Index, int]]:
        return arrays_of((signal.name, column) for column, signal in enumerate(self.signals))

    @cached_property
    def names(self) -> dict[str, list[int]]:
        """The columns of each signal, and of each array."""
        return files.columns_by_name(self.signals)

    def find(self, name: str) -> Columns:
        columns = self.names.get(name) or elements_of(self._arrays, name)
        if not columns:
            raise MisuseError(f'"{name}" was not recorded; {suggest(name, self.names)}')
        first = self.signals[columns[0]]
        return Columns(columns, [self.signals[column].name for column in columns], first.unit, first.kind == "Boolean")

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        rows = self.recording.rows()
        if columns := self.names.get(name):
            return rows[:, columns[0]] if self.signals[columns[0]].name == name else rows[:, columns]
        with at(self.name):
            values = Expression(name, self.find)(rows)
        return values[:, 0] if values.shape[1] == 1 else values

    def to_polars(self) -> "pl.DataFrame":
        return files.frame(self.signals, self.recording.rows())

    def to_pandas(self) -> Any:
        """Indexed by time. pandas must be installed."""
        import pandas as pd

        return pd.DataFrame({series.name: series.to_numpy() for series in self.to_polars()}).set_index("time")

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else self.failure or "a check failed"
        return f"<Result of {self.name}: {self.recording.length} rows of {len(self.signals) - 1} signals; {verdict}>"
