"""Chooses the code that speaks an FMU's version of FMI."""

from pathlib import Path

from fmusmith_harness.fmi.description import FmuFile
from fmusmith_harness.fmi.fmi2 import Fmi2Library
from fmusmith_harness.fmi.instance import Library


def load_library(fmu: FmuFile, folder: Path) -> Library:
    """`folder` holds the extracted FMU. A description of any other version than 2.0 is refused as it is read."""
    return Fmi2Library(fmu, folder)
