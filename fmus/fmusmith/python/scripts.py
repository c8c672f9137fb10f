"""Builds a class that was written for pythonfmu itself, unchanged."""

import inspect
import math
import re
import xml.etree.ElementTree as ET
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fmusmith.export.contents import Contents, is_importable
from fmusmith.export.documentation import notices
from fmusmith.export.fingerprint import extended, fingerprint, key_of, toolchain
from fmusmith.native.zig import Platform
from fmusmith.python.carrying import CarriedFiles
from fmusmith.python.front import front_files
from fmusmith.python.packing import Resources, refuse_building_on_import
from fmusmith.support.archive import write_archive
from fmusmith.support.cache import cached
from fmusmith.support.errors import InputError, explain, place_of
from fmusmith.support.scratch import Scratch
from fmusmith.support.xml_writing import add, serialized

ARGUMENTS = {
    "do_step": ["current_time", "step_size"],
    "enter_initialization_mode": [],
    "exit_initialization_mode": [],
    "terminate": [],
}
STRUCTURED_PART = r"([A-Za-z_]\w*|'[^']+')(\[\d+(,\d+)*\])?"
STRUCTURED_NAME = re.compile(rf"(der\()?{STRUCTURED_PART}(\.{STRUCTURED_PART})*(?(1)(,\d+)?\))", re.ASCII)


def build_script(
    cls: type, settings: dict[str, Any], platforms: list[Platform], progress: Callable[[str], None]
) -> Path:
    if settings:
        raise InputError(f"{cls.__name__} is a pythonfmu slave, whose defaults stand in its script; change them there")
    refuse_building_on_import(cls)
    # Before the slave is made, which may well count its instances or fill a cache.
    contents = Contents(cls)
    carried = CarriedFiles(contents.functions)
    carried.add_class(cls)
    carried.add_imports_of_listed_modules()
    carried.add_module(cls.__module__)
    if cls.__module__ not in carried.sources or not is_importable(cls) or cls.__name__ != cls.__qualname__:
        raise InputError(f"{cls.__name__} must stand in a file; save it as one, and build file.py:{cls.__name__}")
    carried.refuse_outside(function.__code__ for function in contents.functions)
    root, identifier = _description(cls)
    xml = serialized(root)

    def make(path: Path) -> None:
        resources = Resources(carried, contents)
        root.set("guid", guid := fingerprint(toolchain(), carried.files, resources.changes, xml, depth="names"))
        _refuse_invalid(cls, root)
        files = resources.files(f"{cls.__module__}:{cls.__name__}", {})
        files |= front_files(identifier, guid, platforms, progress)
        files |= notices(resources.needs(), ["fmusmith", "pythonfmu"])
        write_archive(path, files | {"modelDescription.xml": serialized(root)})

    key = extended(key_of(contents), toolchain(), carried.files, sorted(carried.hidden), xml, platforms)
    return cached(key, f"{identifier}.fmu", make)


def _description(cls: type) -> tuple[ET.Element, str]:
    """Without a GUID; and the name of the library."""
    try:
        slave = cls(instance_name="description", resources=str(Path(inspect.getfile(cls)).parent))
        root = slave.to_xml({"needsExecutionTool": False})
        # Text that XML cannot hold would fail later, with no place.
        ET.fromstring(serialized(root))
    except (Exception, SystemExit) as error:
        raise InputError(explain(error, cls.__name__)) from error
    _check_signatures(slave)
    if not slave.vars:
        raise InputError(f"{cls.__name__} registers no variable; call self.register_variable in __init__")
    del root.attrib["generationDateAndTime"], root.attrib["guid"]
    identifier = re.sub(r"\W|^(?=\d)", "_", slave.modelName, flags=re.ASCII)
    for element in root.iter("CoSimulation"):
        element.set("modelIdentifier", identifier)
    registered = {variable.name: variable for variable in slave.vars.values()}
    if not all(map(STRUCTURED_NAME.fullmatch, registered)):
        root.set("variableNamingConvention", "flat")
    for element in root.iter("ScalarVariable"):
        _complete_variable(element, getattr(registered.get(element.attrib["name"]), "start", None))
    _add_initial_unknowns(root)
    return root, identifier


def _check_signatures(slave: Any) -> None:
    for name, arguments in ARGUMENTS.items():
        method = getattr(slave, name)
        try:
            inspect.signature(method).bind(*arguments)
        except TypeError:
            where = place_of(method.__code__) if inspect.ismethod(method) else type(slave).__name__
            raise InputError(f"{where}: write this method as `def {name}({', '.join(['self', *arguments])})`") from None


def _complete_variable(element: ET.Element, start: Any) -> None:
    """pythonfmu leaves out what the script does, even where the standard's default is not allowed."""
    typed, causality = element[0], element.get("causality", "local")
    if causality in ("parameter", "calculatedParameter"):
        element.attrib.setdefault("variability", "fixed")
    elif typed.tag != "Real":
        element.attrib.setdefault("variability", "discrete")
    if causality == "input":
        element.attrib.pop("initial", None)
    elif causality in ("output", "local") and "start" in typed.attrib and element.get("variability") != "constant":
        element.attrib.setdefault("initial", "exact" if causality == "output" else "approx")
    # It also rounds to 16 digits, and importers write start values back.
    if typed.tag == "Real" and "start" in typed.attrib and start is not None:
        text = repr(float(start))
        typed.set("start", "NaN" if math.isnan(start) else text.replace("inf", "INF"))


def _add_initial_unknowns(root: ET.Element) -> None:
    """The standard requires them, and pythonfmu writes none."""
    indices = [
        index
        for index, variable in enumerate(root.iter("ScalarVariable"), 1)
        if variable.get("causality") in ("output", "calculatedParameter")
        and variable.get("initial") != "exact"
        and variable.get("variability") != "constant"
    ]
    for structure in root.iter("ModelStructure") if indices and root.find(".//InitialUnknowns") is None else ():
        section = add(structure, "InitialUnknowns")
        for index in indices:
            add(section, "Unknown", index=index)


def _refuse_invalid(cls: type, root: ET.Element) -> None:
    from fmpy.validation import validate_fmu

    with Scratch() as folder:
        (folder / "modelDescription.xml").write_bytes(serialized(root))
        problems = validate_fmu(str(folder))
    if problems:
        problem = re.sub(r" \(line \d+[^)]*\)", "", problems[0]).rstrip(".")
        raise InputError(f"{cls.__name__}: FMI does not allow its description ({problem}); change its variables")
