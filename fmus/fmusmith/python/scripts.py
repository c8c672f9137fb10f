"""Builds a class that was written for pythonfmu itself, unchanged."""

import inspect
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

from fmusmith.errors import InputError, explain
from fmusmith.export.archive import write_archive
from fmusmith.export.cache import cached
from fmusmith.export.description import add, serialized
from fmusmith.export.documentation import notices
from fmusmith.export.fingerprint import fingerprint, toolchain
from fmusmith.python.backend import PYTHON, slave_files
from fmusmith.python.carrying import Cargo


def build_script(cls: type, settings: dict[str, Any]) -> Path:
    if settings:
        raise InputError(f"{cls.__name__} is a pythonfmu slave, whose defaults stand in its script; change them there")
    cargo = Cargo()
    cargo.add_module(cls.__module__)
    cargo.add_class(cls)
    if not cargo.files:
        raise InputError(f"{cls.__name__} must stand in a file; save it as one, and build file.py:{cls.__name__}")
    try:
        slave = cls(instance_name="description", resources=str(Path(inspect.getfile(cls)).parent))
        root = slave.to_xml({"needsExecutionTool": False})
    except Exception as error:
        raise InputError(explain(error, cls.__name__)) from error
    del root.attrib["generationDateAndTime"], root.attrib["guid"]
    _add_initial_unknowns(root)
    root.set("guid", guid := fingerprint(toolchain(), cargo.files, serialized(root)))

    def make(path: Path) -> None:
        files = slave_files(slave.modelName, guid, cargo.files, f"{cls.__module__}:{cls.__name__}")
        files |= notices([PYTHON, *cargo.requirements()], ["fmusmith", "pythonfmu"])
        write_archive(path, files | {"modelDescription.xml": serialized(root)})

    return cached(guid, f"{slave.modelName}.fmu", make)


def _add_initial_unknowns(root: ET.Element) -> None:
    """The standard requires them, and pythonfmu writes none."""
    indices = [
        index
        for index, variable in enumerate(root.iter("ScalarVariable"), 1)
        if variable.get("causality") in ("output", "calculatedParameter")
        and variable.get("initial") != "exact"
        and variable.get("variability") != "constant"
    ]
    for structure in root.iter("ModelStructure") if indices else ():
        section = add(structure, "InitialUnknowns")
        for index in indices:
            add(section, "Unknown", index=index)
