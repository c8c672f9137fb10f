"""Couples FMUs, checks requirements on their signals, and reports."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fmusmith_harness.reports.report import compare
    from fmusmith_harness.result import Result
    from fmusmith_harness.scenario import Scenario
    from fmusmith_harness.simulation.simulation import Simulation
    from fmusmith_harness.simulation.snapshot import Snapshot
    from fmusmith_harness.spec.schema import Check, Component, Connection
    from fmusmith_harness.studies.sweeps.sweep import sweep

__all__ = ["Check", "Component", "Connection", "Result", "Scenario", "Simulation", "Snapshot", "compare", "sweep"]

_HOMES = {
    "compare": "reports.report",
    "Result": "result",
    "Scenario": "scenario",
    "Simulation": "simulation.simulation",
    "Snapshot": "simulation.snapshot",
    "sweep": "studies.sweeps.sweep",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line can answer --help at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'spec.schema')}"), name)
