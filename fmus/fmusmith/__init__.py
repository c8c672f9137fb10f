"""Write a dynamic model once in Python; get an FMI 2.0 co-simulation FMU."""

import importlib
from typing import TYPE_CHECKING, Any

from fmusmith.language.declarations import Input, Option, Output, Parameter, Seed, State
from fmusmith.language.model import Algorithm, Model
from fmusmith.language.triggers import each_step, every, when
from fmusmith.support.errors import FmusmithError, InputError, SimulationError
from fmusmith.support.tables import read_table
from fmusmith.version import __version__

if TYPE_CHECKING:
    from fmusmith.analysis import Equilibrium, equilibrium, linearize
    from fmusmith.building import build
    from fmusmith.probing import Probe
    from fmusmith.simulation import Trajectory, simulate

__all__ = [
    "Algorithm",
    "Equilibrium",
    "FmusmithError",
    "Input",
    "InputError",
    "Model",
    "Option",
    "Output",
    "Parameter",
    "Probe",
    "Seed",
    "SimulationError",
    "State",
    "Trajectory",
    "__version__",
    "build",
    "each_step",
    "equilibrium",
    "every",
    "linearize",
    "read_table",
    "simulate",
    "when",
]


def __getattr__(name: str) -> Any:
    """These need CasADi, which a process that only runs FMUs is spared."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = {"build": "building", "Probe": "probing", "simulate": "simulation", "Trajectory": "simulation"}
    home = homes.get(name, "analysis")
    return getattr(importlib.import_module(f"{__name__}.{home}"), name)
