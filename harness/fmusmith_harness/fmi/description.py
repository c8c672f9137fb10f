"""What an FMU says about itself. Ours and a vendor's are read alike."""

import hashlib
import re
import xml.etree.ElementTree as ET
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import fmpy
from fmpy.model_description import ValidationError

from fmusmith.export.description import TOOL
from fmusmith.language.variables import Kind
from fmusmith.support.errors import InputError, MisuseError, suggest
from fmusmith.support.units import BASES, BaseUnit
from fmusmith_harness.fmi import archives
from fmusmith_harness.names import Index, arrays_of, elements_of, whole_name

LONGEST_FAULT = 400
_PART = r"(?:[A-Za-z_]\w*|'(?:[^'\\]|\\.)+')(?:\[\d+(?:,\d+)*\])?"
STRUCTURED = re.compile(rf"(?:der\()?{_PART}(?:\.{_PART})*(?:(?:,\d+)?\))?", re.ASCII)


@dataclass(eq=False, slots=True)
class Scalar:
    """One variable of an FMU. `depends` names the inputs that it follows directly; None means all."""

    name: str
    reference: int
    kind: Kind
    causality: str
    variability: str
    initial: str | None
    description: str
    unit: str
    relative: bool
    start: Any
    min: float | None
    max: float | None
    items: dict[str, int]
    depends: list[str] | None = None
    # For an output that belongs to the start of a step: each period and offset, a number or a parameter's name.
    clocks: list[tuple[str, str]] | None = None

    @property
    def access(self) -> str:
        """The type in the names of the FMI calls for it."""
        return "Integer" if self.kind == "Enumeration" else self.kind


@dataclass(eq=False)
class FmuFile:
    path: Path
    digest: str
    name: str
    description: str
    guid: str
    identifier: str
    tool: str
    platforms: list[str]
    capabilities: dict[str, bool]
    log_categories: list[str]
    default_step: float | None
    variables: dict[str, Scalar]
    units: dict[str, BaseUnit]
    # None for an FMU that fmusmith did not write.
    backend: str | None = None
    faults: list[str] = field(default_factory=list)

    @cached_property
    def arrays(self) -> dict[str, dict[Index, Scalar]]:
        return arrays_of(self.variables.items())

    def having(self, causality: str) -> list[Scalar]:
        return [variable for variable in self.variables.values() if variable.causality == causality]

    def select(self, name: str) -> list[Scalar]:
        """One variable, a whole array, or a slice such as x[2:4] or m[1,:], both ends included."""
        if name in self.variables:
            return [self.variables[name]]
        if elements := elements_of(self.arrays, name):
            return elements
        known = dict.fromkeys(map(whole_name, self.variables))
        raise MisuseError(f'{self.name} has no variable "{name}"; {suggest(whole_name(name), known)}')

    def require_host_binary(self) -> None:
        if fmpy.platform not in self.platforms:
            has = ", ".join(self.platforms) or "none"
            raise InputError(
                f"{self.path.name}: has no binary for {fmpy.platform} (it has {has}); export it for this host"
            )

    def extract(self, folder: Path) -> Path:
        def is_needed(name: str) -> bool:
            return not name.startswith(("sources/", "documentation/"))

        return archives.extract(self.path, folder, is_needed)


def read_fmu(path: Path, *, validate: bool = False) -> FmuFile:
    """Another tool's FMU is always validated."""
    status = path.stat() if path.is_file() else None
    return _read(path.absolute(), validate, status and (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=256)
def _read(path: Path, validate: bool, stamp: object) -> FmuFile:
    with archives.opened(path) as archive:
        export = _own_annotation(archives.read_xml(archive, "modelDescription.xml", path.name), path.name)
        names = [name.replace("\\", "/") for name in archive.namelist()]
    validate = validate or export is None
    try:
        description, faults = _parse(path, validate)
        fmu = _describe(path, description, names)
        if export is not None:
            _add_annotation(fmu, export)
    except Exception as error:  # FMPy raises whatever the fault happens to cause.
        raise InputError(f"{path.name}: its description cannot be read ({error!r}); export it again") from None
    # FMPy's own test of names takes minutes on a large FMU.
    if validate and description.variableNamingConvention == "structured":
        faults += [f'"{name}" is not a structured name.' for name in fmu.variables if not STRUCTURED.fullmatch(name)]
    fmu.faults = [fault if len(fault) <= LONGEST_FAULT else f"{fault[:LONGEST_FAULT]}..." for fault in faults]
    return fmu


def _own_annotation(content: bytes, source: str) -> ET.Element | None:
    """What fmusmith adds to its FMUs. Any other kind than FMI 2.0 for co-simulation is refused."""
    root = ET.fromstring(content)
    version = root.get("fmiVersion", "of no stated version")
    if not version.startswith("2."):
        raise InputError(f"{source}: this is FMI {version}; export it as FMI 2.0 for co-simulation")
    if root.find("CoSimulation") is None:
        raise InputError(f"{source}: offers Model Exchange only; export it for co-simulation")
    return root.find(f"VendorAnnotations/Tool[@name='{TOOL}']/Export")


def _parse(path: Path, validate: bool) -> tuple[Any, list[str]]:
    """With what validation finds, and a run can live with."""
    try:
        return fmpy.read_model_description(path, validate=validate, validate_model_structure=True), []
    except ValidationError as error:
        faults = list(error.problems)
    except KeyError as error:
        faults = [f"A variable has a display unit, but its unit {error} is not defined."]
    return fmpy.read_model_description(path, validate=False), faults


def _describe(path: Path, description: Any, names: list[str]) -> FmuFile:
    interface = description.coSimulation
    library = re.compile(rf"binaries/([^/]+)/{re.escape(interface.modelIdentifier)}\.(so|dll|dylib)")
    variables = {variable.name: _scalar(variable) for variable in description.modelVariables}
    for output in description.outputs:
        if output.dependencies is not None:
            variables[output.variable.name].depends = [v.name for v in output.dependencies if v.causality == "input"]
    units = {
        unit.name: BaseUnit(
            tuple((name, int(getattr(base, name))) for name in BASES.values() if getattr(base, name)),
            float(base.factor),
            float(base.offset),
        )
        for unit in description.unitDefinitions
        if (base := unit.baseUnit)
    }
    step = description.defaultExperiment and description.defaultExperiment.stepSize
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return FmuFile(
        path,
        digest,
        description.modelName,
        description.description or "",
        description.guid,
        interface.modelIdentifier,
        description.generationTool or "",
        [match[1] for name in names if (match := library.fullmatch(name))],
        {name: value for name in dir(interface) if isinstance(value := getattr(interface, name), bool)},
        [category.name for category in description.logCategories],
        float(step) if step else None,
        variables,
        units,
    )


def _scalar(variable: Any) -> Scalar:
    def inherited(name: str) -> Any:
        return getattr(variable, name, None) or getattr(variable.declaredType, name, None)

    parse: Any = {"Real": float, "String": str, "Boolean": lambda text: text in ("true", "1")}.get(variable.type, int)
    low, high = inherited("min"), inherited("max")
    return Scalar(
        variable.name,
        variable.valueReference,
        variable.type,
        variable.causality,
        variable.variability,
        variable.initial,
        variable.description or "",
        inherited("unit") or "",
        inherited("relativeQuantity") in (True, "true"),
        None if variable.start is None else parse(variable.start),
        None if low is None else float(low),
        None if high is None else float(high),
        {item.name: int(item.value) for item in getattr(variable.declaredType, "items", None) or ()},
    )


def _add_annotation(fmu: FmuFile, export: ET.Element) -> None:
    fmu.backend = export.attrib["backend"]
    clocks = [(clock.attrib["period"], clock.attrib["offset"]) for clock in export.iter("Clock")]
    by_reference = {variable.reference: variable for variable in fmu.variables.values()}
    for instant in export.iter("Instant"):
        for reference in instant.attrib["valueReferences"].split():
            by_reference[int(reference)].clocks = [clocks[int(index)] for index in instant.attrib["clocks"].split()]
