"""modelDescription.xml, for both back ends."""

import xml.etree.ElementTree as ET

from fmusmith.language.variables import Enumeration, decode_text
from fmusmith.program import Program, StoredVariable
from fmusmith.stepping.system import DEFAULT_TOLERANCE
from fmusmith.support.units import DEGREES, DEGREES_PER_RADIAN, base_unit
from fmusmith.support.xml_writing import add, serialized
from fmusmith.version import __version__

TOOL = "fmusmith"
LOG_CATEGORIES = {
    "logEvents": "What the model writes with self.log",
    "logStatusError": "The cause of an error",
    "logAll": "Everything",
}


def model_description(program: Program, guid: str, backend: str) -> bytes:
    root = add(
        ET.Element("document"),
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=program.name,
        guid=guid,
        description=" ".join(program.documentation.partition("\n\n")[0].split()) or None,
        generationTool=f"{TOOL} {__version__}",
        variableNamingConvention="structured",
        numberOfEventIndicators=0,
    )
    is_traced_c = backend == "native" and not program.algorithms
    cosimulation = add(
        root,
        "CoSimulation",
        modelIdentifier=program.name,
        needsExecutionTool=False,
        canHandleVariableCommunicationStepSize=True,
        canNotUseMemoryManagementFunctions=True,
        canGetAndSetFMUstate=True,
        canSerializeFMUstate=True,
        providesDirectionalDerivative=is_traced_c,
    )
    if is_traced_c:
        add(add(cosimulation, "SourceFiles"), "File", name=f"{program.name}.c")
    _add_units(root, program)
    type_names = _add_types(root, program)
    categories = add(root, "LogCategories")
    for name, description in LOG_CATEGORIES.items():
        add(categories, "Category", name=name, description=description)
    periods = [float(clock.period.start[0]) for clock in program.clocks]
    add(root, "DefaultExperiment", startTime=0.0, tolerance=DEFAULT_TOLERANCE, stepSize=min(periods, default=None))
    _add_annotation(root, program, backend)
    indices = {slot: index for index, slot in enumerate(program.owners, 1)}
    variables = add(root, "ModelVariables")
    for slot in indices:
        _add_variable(variables, program, slot, indices, type_names)
    _add_structure(add(root, "ModelStructure"), program, indices)
    return serialized(root)


def _add_units(root: ET.Element, program: Program) -> None:
    names = {unit for v in program.visible if v.kind == "Real" for unit in v.units if unit}
    definitions = add(root, "UnitDefinitions") if names else root
    for name in sorted(names):
        unit, base = add(definitions, "Unit", name=name), base_unit(name)
        if not base.fits_fmi:
            continue
        factor = None if base.factor == 1 else base.factor
        add(unit, "BaseUnit", **dict(base.exponents), factor=factor, offset=base.offset or None)
        if name in DEGREES:
            add(unit, "DisplayUnit", name=DEGREES[name], factor=DEGREES_PER_RADIAN)


def _add_types(root: ET.Element, program: Program) -> dict[Enumeration, str]:
    names: dict[Enumeration, str] = {}
    enumerations = dict.fromkeys(variable.enumeration for variable in program.visible if variable.enumeration)
    definitions = add(root, "TypeDefinitions") if enumerations else root
    for enumeration in enumerations:
        # A type may not share its name with another type or with a variable.
        taken = enumeration.name in (*names.values(), *program.names.values())
        names[enumeration] = f"{enumeration.name}_{len(names)}" if taken else enumeration.name
        items = add(add(definitions, "SimpleType", name=names[enumeration]), "Enumeration")
        for name, value in enumeration.items:
            add(items, "Item", name=name, value=value)
    return names


def _add_annotation(root: ET.Element, program: Program, backend: str) -> None:
    """Lists the outputs that belong to the start of a step, with their clocks, for a master that adds no delay."""
    export = add(add(add(root, "VendorAnnotations"), "Tool", name=TOOL), "Export", backend=backend)
    for clock in program.clocks:
        times = {"period": clock.period, "offset": clock.offset}
        add(export, "Clock", **{name: float(v.start[0]) if v.hidden else v.name for name, v in times.items()})
    by_clocks: dict[tuple[int, ...], list[int]] = {}
    for slot, clocks in program.causality.instant.items():
        by_clocks.setdefault(clocks, []).append(slot)
    for clocks, slots in by_clocks.items():
        add(export, "Instant", valueReferences=" ".join(map(str, slots)), clocks=" ".join(map(str, clocks)))


def _variability(variable: StoredVariable) -> str:
    if variable.role == "parameter":
        return "tunable" if variable.tunable else "fixed"
    return "continuous" if variable.kind == "Real" and (variable.role == "input" or variable.varies) else "discrete"


def _add_variable(
    parent: ET.Element, program: Program, slot: int, indices: dict[int, int], type_names: dict[Enumeration, str]
) -> None:
    variable = program.owners[slot]
    is_given = variable.storage == "given"
    element = add(
        parent,
        "ScalarVariable",
        name=program.names[slot],
        valueReference=slot,
        description=variable.description or None,
        causality=variable.role if is_given else "output" if variable.output else "local",
        variability=_variability(variable),
        initial=None if is_given else variable.initial,
    )
    spell = {"Real": float, "Boolean": bool}.get(variable.kind, int)
    start = decode_text(variable.start) if variable.kind == "String" else spell(variable.start[slot - variable.offset])
    is_real = variable.kind == "Real"
    unit = variable.unit_of(slot - variable.offset) if is_real else ""
    state = slot - program.block.FIRST_DERIVATIVE + program.block.FIRST_STATE
    add(
        element,
        variable.kind,
        declaredType=type_names[variable.enumeration] if variable.enumeration else None,
        unit=unit or None,
        displayUnit=DEGREES.get(unit),
        min=None if variable.min is None else spell(variable.min),
        max=None if variable.max is None else spell(variable.max),
        nominal=variable.nominal if is_real else None,
        start=None if variable.initial == "calculated" else start,
        derivative=indices[state] if variable.role == "derivative" else None,
    )


def _add_structure(structure: ET.Element, program: Program, indices: dict[int, int]) -> None:
    def is_exposed(variable: StoredVariable) -> bool:
        return variable.output or variable.role == "derivative" or variable.storage == "continuous"

    flow = program.causality
    for tag, dependencies, variables in (
        ("Outputs", flow.direct, [v for v in program.visible if v.output]),
        ("Derivatives", flow.direct, [v for v in program.visible if v.role == "derivative"]),
        ("InitialUnknowns", flow.initial, [v for v in program.visible if is_exposed(v) and v.initial != "exact"]),
    ):
        slots = [slot for variable in variables for slot in variable.slots]
        section = add(structure, tag) if slots else structure
        for slot in slots:
            known = sorted(indices[source] for source in dependencies.get(slot, ()) if source in indices)
            add(
                section,
                "Unknown",
                index=indices[slot],
                dependencies=" ".join(map(str, known)) if slot in dependencies else None,
            )
