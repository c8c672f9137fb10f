"""Write a dynamic model once in Python; get an FMI 2.0 co-simulation FMU."""

from fmusmith.analysis import Equilibrium, equilibrium, linearize
from fmusmith.errors import FmusmithError, InputError, SimulationError
from fmusmith.export.builder import build
from fmusmith.language.declarations import Input, Option, Output, Parameter, State
from fmusmith.language.model import Algorithm, Model
from fmusmith.language.triggers import each_step, every, when
from fmusmith.probing import Probe
from fmusmith.simulation import Trajectory, simulate
from fmusmith.tables import read_table
from fmusmith.version import __version__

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
