"""Reads an SSP archive into the keys of a scenario. Nested systems are flattened, with dotted names."""

import xml.etree.ElementTree as ET
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fmusmith.support.errors import InputError, MisuseError
from fmusmith.support.units import BASES, BaseUnit, base_unit
from fmusmith_harness.fmi import archives
from fmusmith_harness.fmi.description import FmuFile, read_fmu
from fmusmith_harness.places import at
from fmusmith_harness.spec.ssp.namespaces import DESCRIPTION, NAMESPACES
from fmusmith_harness.spec.ssp.study import REFERENCES, unpacked_study, with_references

DEEPEST = 32
STEPS_BY_DEFAULT = 500
FLAGS = ("instant", "logging")


@dataclass(frozen=True)
class _Line:
    """y = gain * x + offset."""

    gain: float = 1.0
    offset: float = 0.0

    def then(self, other: "_Line") -> "_Line":
        return _Line(other.gain * self.gain, other.gain * self.offset + other.offset)


@dataclass
class _Structure:
    archive: zipfile.ZipFile
    folder: Path
    source: str
    fmus: dict[str, FmuFile] = field(default_factory=dict)
    # The attributes of each component's fmusmith annotation.
    annotated: dict[str, dict[str, str]] = field(default_factory=dict)
    units: dict[str, BaseUnit] = field(default_factory=dict)
    # All by the dotted name of a connector or a variable.
    unit_of: dict[str, str] = field(default_factory=dict)
    values: dict[str, tuple[Any, str, _Line]] = field(default_factory=dict)
    neighbours: dict[str, list[tuple[str, _Line, bool]]] = field(default_factory=dict)

    def document(self, name: str) -> ET.Element:
        root = ET.fromstring(archives.read_xml(self.archive, unquote(name).removeprefix("./"), self.source))
        for unit in root.iterfind(".//{*}Units/{*}Unit"):
            for base in unit.iterfind("{*}BaseUnit"):
                exponents = tuple((n, int(base.attrib[n])) for n in BASES.values() if int(base.get(n, 0)))
                scale = (float(base.get("factor", 1)), float(base.get("offset", 0)))
                self.units[unit.attrib["name"]] = BaseUnit(exponents, *scale)
        return root

    def add(self, element: ET.Element, prefix: str, depth: int = 0) -> None:
        """A system's own bindings come after its elements', and so win."""
        if depth > DEEPEST:
            raise MisuseError(f"systems nest more than {DEEPEST} deep; flatten them")
        for connector in element.iterfind("{*}Connectors/{*}Connector"):
            for real in connector.iterfind("{*}Real[@unit]"):
                self.unit_of[prefix + connector.attrib["name"]] = real.attrib["unit"]
        for inner in element.iterfind("{*}Elements/*"):
            name = prefix + inner.attrib["name"]
            if not inner.tag.endswith("System"):
                file = Path(unquote(inner.get("source", "")))
                if file.suffix.lower() != ".fmu" or file.as_posix() not in self.archive.namelist():
                    raise MisuseError(f'"{name}" is neither a system nor an FMU inside the archive; export it as one')
                self.fmus[name] = read_fmu(self.folder / file)
                for outputs in inner.iterfind("{*}Annotations/*/fmusmith:Outputs", NAMESPACES):
                    self.annotated[name] = outputs.attrib
            self.add(inner, f"{name}.", depth + 1)
        for connection in element.iterfind("{*}Connections/{*}Connection"):
            start, end = (
                prefix
                + ".".join(filter(None, (connection.get(f"{side}Element"), connection.attrib[f"{side}Connector"])))
                for side in ("start", "end")
            )
            converts = connection.get("suppressUnitConversion") not in ("true", "1")
            # SSP gives a connection no direction; the kinds of its ends do.
            for here, there in ((start, end), (end, start)):
                self.neighbours.setdefault(here, []).append((there, _transformation(connection), converts))
        for binding in element.iterfind("{*}ParameterBindings/{*}ParameterBinding"):
            self.bind(binding, prefix)

    def bind(self, binding: ET.Element, prefix: str) -> None:
        def content(element: ET.Element) -> ET.Element:
            return self.document(element.attrib["source"]) if element.get("source") else element

        targets: dict[str, list[tuple[str, _Line]]] = {}
        for mapping in binding.iterfind("{*}ParameterMapping"):
            for entry in content(mapping).iterfind(".//{*}MappingEntry"):
                targets.setdefault(entry.attrib["source"], []).append((entry.attrib["target"], _transformation(entry)))
        for parameter in content(binding).iterfind(".//{*}Parameters/{*}Parameter"):
            typed = next(child for child in parameter if "value" in child.attrib)
            kind, text = typed.tag.rpartition("}")[2], typed.attrib["value"]
            value = float(text) if kind in ("Real", "Integer") else text in ("true", "1") if kind == "Boolean" else text
            name = binding.get("prefix", "") + parameter.attrib["name"]
            for target, line in targets.get(name, [(name, _Line())]):
                self.values[prefix + target] = (value, typed.get("unit", ""), line)

    def conversion(self, given: str, wanted: str) -> _Line:
        if not given or not wanted or given == wanted:
            return _Line()
        ours, theirs = (self.units.get(unit) or base_unit(unit) for unit in (given, wanted))
        if not (line := ours.into(theirs)):
            raise MisuseError(f"cannot convert {given} to {wanted}; correct the unit, or suppress the conversion")
        return _Line(*line)

    def reached(self, origin: str, unit: str) -> list[tuple[str, _Line]]:
        """The connectors that a value at `origin` flows to, and what becomes of it on the way."""
        found, seen = [(origin, _Line(), unit)], {origin}
        for name, line, current in found:
            for there, transformation, converts in self.neighbours.get(name, ()):
                if there not in seen:
                    seen.add(there)
                    wanted = self.unit_of.get(there, "")
                    converted = line.then(self.conversion(current, wanted)) if converts else line
                    found.append((there, converted.then(transformation), wanted or current * converts))
        return [(name, line) for name, line, _ in found[1:]]


def _transformation(element: ET.Element) -> _Line:
    for child in element:
        if child.tag.endswith("LinearTransformation"):
            return _Line(float(child.get("factor", 1)), float(child.get("offset", 0)))
        if child.tag.endswith("MappingTransformation"):
            raise MisuseError("only linear transformations are supported; do the mapping inside a component")
    return _Line()


def read_ssp(path: Path, folder: Path) -> dict[str, Any]:
    archives.extract(path, folder, lambda name: name.lower().endswith(".fmu") or name.startswith(REFERENCES))
    with archives.opened(path) as archive, at(path.name):
        structure = _Structure(archive, folder, path.name)
        try:
            root = structure.document(DESCRIPTION)
            for system in root.iterfind("{*}System"):
                structure.add(system, "")
            return _experiment(root, structure) | _components(structure)
        except (KeyError, ValueError, StopIteration) as error:
            raise InputError(
                f"{path.name}: an attribute is missing or is no number ({error}); export it again"
            ) from None


def _components(structure: _Structure) -> dict[str, Any]:
    variables = {f"{c}.{name}": (c, v) for c, fmu in structure.fmus.items() for name, v in fmu.variables.items()}
    for fmu in structure.fmus.values():
        structure.units = fmu.units | structure.units
    structure.unit_of = {name: v.unit for name, (_, v) in variables.items() if v.unit} | structure.unit_of
    names = {name: structure.annotated.get(name, {}).get("name", name) for name in structure.fmus}
    labels = {name: f"{names[component]}.{variable.name}" for name, (component, variable) in variables.items()}
    connections, parameters = {}, {component: dict[str, Any]() for component in structure.fmus}
    for name in structure.neighbours.keys() - variables.keys():
        if name.rpartition(".")[0] in structure.fmus:
            raise MisuseError(f'a connection names "{name}", which its FMU does not have; correct the connector')
    for name in (n for n in structure.neighbours if n in variables and variables[n][1].causality == "output"):
        for target, line in structure.reached(name, structure.unit_of.get(name, "")):
            if target in variables:
                connections[labels[target]] = {
                    "from": labels[name],
                    "gain": line.gain,
                    "offset": line.offset,
                    "convert": False,
                }
    # A system's parameter or input passes its value on, over any that a component has of its own.
    for name, (value, unit, mapped) in sorted(structure.values.items(), key=lambda entry: entry[0] not in variables):
        own_unit = structure.unit_of.get(name, "")
        first = structure.conversion(unit, own_unit).then(mapped)
        onward = [] if name in variables else structure.reached(name, own_unit or unit)
        for target, line in [(name, _Line()), *onward]:
            # The standard has a name that matches nothing ignored, so that one set can serve several systems.
            if (
                target in variables
                and labels[target] not in connections
                and variables[target][1].initial != "calculated"
            ):
                component, variable = variables[target]
                line = first.then(line)
                parameters[component][variable.name] = (
                    line.gain * value + line.offset if isinstance(value, float) else value
                )
    components = {}
    for name, fmu in structure.fmus.items():
        flags = {key: text == "true" for key, text in structure.annotated.get(name, {}).items() if key in FLAGS}
        values = with_references(parameters[name], structure.annotated.get(name, {}).get("references", "{}"))
        components[names[name]] = {"model": fmu.path, "parameters": values, **flags}
    return {"components": components, "connections": connections}


def _experiment(root: ET.Element, structure: _Structure) -> dict[str, Any]:
    """Another tool's archive runs as it does there, by Jacobi's method."""

    def attribute(tag: str, name: str) -> str | None:
        return next((element.attrib[name] for element in root.iterfind(f".//{{*}}{tag}[@{name}]")), None)

    start = float(attribute("DefaultExperiment", "startTime") or 0.0)
    stop = float(attribute("DefaultExperiment", "stopTime") or start + 1.0)
    stated = attribute("Master", "stepSize") or attribute("FixedStepMaster", "stepSize")
    stated = stated or attribute("FixedStepAlgorithm", "baseStepSize")
    defaults = [fmu.default_step for fmu in structure.fmus.values() if fmu.default_step]
    step = float(stated) if stated else min(defaults, default=(stop - start) / STEPS_BY_DEFAULT)
    method, tolerance = attribute("Master", "method") or "jacobi", attribute("Master", "tolerance")
    study = unpacked_study(attribute("Master", "study") or "{}", structure.archive.namelist(), structure.folder)
    return {"start": start, "stop": stop, "step": step, "method": method, "tolerance": tolerance} | study
