"""Writes a scenario as an SSP archive."""

import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

from fmusmith.support.archive import is_own_archive, write_archive
from fmusmith.support.errors import InputError
from fmusmith.support.outputs import check_replaceable, replacing
from fmusmith.support.xml_writing import add, serialized
from fmusmith_harness.planning.members import Member, MemberBuilder, checked_values
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.progress import BUILDING, NOTE, Progress
from fmusmith_harness.spec.input_files import input_files
from fmusmith_harness.spec.parameters import references_of, used_parameters
from fmusmith_harness.spec.schema import ScenarioSpec
from fmusmith_harness.spec.ssp.namespaces import DESCRIPTION, NAMESPACES
from fmusmith_harness.spec.ssp.study import omissions, packed_study

PARAMETER_SET = "initialValues"


def is_own_ssp(path: Path) -> bool:
    return is_own_archive(path, DESCRIPTION, b"<fmusmith:Master ")


def write_ssp(
    scenario: ScenarioSpec,
    path: Path,
    target: str = "all",
    progress: Progress = lambda *_: None,
    *,
    overwrite: bool = False,
) -> Path:
    """Parameters also become the defaults of the FMUs that are built, since some tools apply a set only when asked."""
    is_own, inputs = (lambda _: True, set()) if overwrite else (is_own_ssp, input_files(scenario))
    check_replaceable(path, is_own, inputs)
    own_steps = [name for name, component in scenario.components.items() if component.step not in (None, scenario.step)]
    for is_used, what, remedy in (
        (scenario.inputs, "inputs from a CSV file", "feed them from a TimeTable block"),
        (scenario.changes, "timed changes", "drive an input from a Step block"),
        (own_steps, "a step for each component", "remove those steps"),
    ):
        if is_used:
            raise InputError(f"{scenario.source}: SSP 1.0 cannot express {what}; {remedy}")
    plan = make_plan(scenario, MemberBuilder(target, lambda text: progress(text, BUILDING), bake=True))
    if built_in := plan.parameters.built_in:
        progress(f"built into the FMUs, and no longer to be set: {', '.join(sorted(built_in))}", NOTE)
    scenario = _without_built_in(scenario, plan)
    for note in omissions(scenario):
        progress(note, NOTE)
    if scenario.method != "jacobi":
        progress('other tools delay each connection by a step; method = "jacobi" shows here what they will give', NOTE)
    if scaled := [link.text for link in plan.wiring.links if (link.gain, link.offset) != (1, 0)]:
        progress(f"OMSimulator ignores the gain, offset or unit conversion of {scaled[0]}; do it inside a model", NOTE)
    names = {name: re.sub(r"\W", "_", name, flags=re.ASCII) for name in plan.members}
    if len(set(names.values())) < len(names):
        raise InputError(
            f"{scenario.source}: other tools need component names that differ in letters or digits; rename one"
        )
    sources = {member.fmu.digest: f"resources/{names[name]}.fmu" for name, member in reversed(plan.members.items())}
    files = {sources[member.fmu.digest]: member.fmu.path.read_bytes() for member in plan.members.values()}
    study, references = packed_study(scenario)
    files[DESCRIPTION] = serialized(_description(scenario, plan, names, sources, study))
    with replacing(path, is_own, inputs) as partial:
        write_archive(partial, files | references)
    return path


def _without_built_in(scenario: ScenarioSpec, plan: Plan) -> ScenarioSpec:
    """With numbers in place of all that follows a parameter which an FMU cannot be given any more."""
    parameters = plan.parameters
    built_in = parameters.built_in
    if not built_in:
        return scenario
    components = {}
    for name, component in scenario.components.items():
        kept = {k: r for k, r in references_of(component).items() if not parameters.follows(r.formula, built_in)}
        components[name] = component.model_copy(update={"parameters": kept, "options": {}})
    frozen = parameters.checks_following(dict.fromkeys(built_in))
    checks = [made.check if check.name in frozen else check for check, made in zip(scenario.checks, plan.criteria)]
    rest = scenario.model_copy(update={"components": components, "checks": checks})
    used = used_parameters(rest)
    return rest.model_copy(update={"parameters": {n: v for n, v in scenario.parameters.items() if n in used}})


def _references(scenario: ScenarioSpec, plan: Plan, member: Member) -> str | None:
    """Each with the values that it gives, by which a reader knows those that were set by themselves."""
    found = {}
    for key, reference in references_of(scenario.components[member.name]).items():
        found[key] = {"reference": reference.model_dump(by_alias=True, exclude={"instead"}), "values": {}}
        if reference.instead is None:
            value = plan.parameters.value(member.name, key, reference)
            found[key]["values"] = checked_values(member.fmu.select(key), key, value, plan.folder)
    return json.dumps(found) if found else None


def _description(
    scenario: ScenarioSpec, plan: Plan, names: dict[str, str], sources: dict[str, str], study: dict[str, Any]
) -> ET.Element:
    title = re.sub(r"^(?![A-Za-z])|\W", "_", Path(scenario.source).stem, flags=re.ASCII).strip("_") or "model"
    declarations = {f"xmlns:{prefix}": name for prefix, name in NAMESPACES.items()}
    root = add(ET.Element("document"), "ssd:SystemStructureDescription", **declarations, version="1.0", name=title)
    system = add(root, "ssd:System", name="root", description=scenario.description or None)
    elements = add(system, "ssd:Elements")
    for name, member in plan.members.items():
        _add_component(elements, member, names[name], sources[member.fmu.digest], _references(scenario, plan, member))
    connections = add(system, "ssd:Connections") if plan.wiring.links else system
    for (member, output), link in plan.wiring.connections:
        is_scaled = (link.gain, link.offset) != (1, 0)
        connection = add(
            connections,
            "ssd:Connection",
            startElement=names[member.name],
            startConnector=output.name,
            endElement=names[link.target[0].name],
            endConnector=link.target[1].name,
            # The factor holds the conversion already.
            suppressUnitConversion=output.unit != link.target[1].unit or None,
        )
        if is_scaled:
            add(connection, "ssc:LinearTransformation", factor=link.gain, offset=link.offset)
    information = add(add(_annotation(system, "org.openmodelica"), "oms:Annotations"), "oms:SimulationInformation")
    add(information, "oms:FixedStepMaster", description="oms-ma", stepSize=plan.step)
    experiment = add(root, "ssd:DefaultExperiment", startTime=plan.start, stopTime=plan.stop)
    algorithm = add(_annotation(experiment, "com.opensimulationplatform"), "osp:Algorithm")
    add(algorithm, "osp:FixedStepAlgorithm", baseStepSize=plan.step)
    add(
        _annotation(experiment, "fmusmith"),
        "fmusmith:Master",
        stepSize=plan.step,
        method=scenario.method,
        tolerance=plan.tolerance,
        study=json.dumps(study) if study else None,
    )
    return root


def _annotation(parent: ET.Element, kind: str) -> ET.Element:
    existing = [child for child in parent if child.tag == "ssd:Annotations"]
    return add(existing[0] if existing else add(parent, "ssd:Annotations"), "ssc:Annotation", type=kind)


def _add_component(parent: ET.Element, member: Member, name: str, source: str, references: str | None) -> None:
    component = add(parent, "ssd:Component", name=name, type="application/x-fmu-sharedlibrary", source=source)
    ports = [*member.fmu.having("input"), *member.fmu.having("output")]
    connectors = add(component, "ssd:Connectors") if ports else component
    for variable in ports:
        add(add(connectors, "ssd:Connector", name=variable.name, kind=variable.causality), f"ssc:{variable.access}")
    if member.values:
        values = add(add(add(component, "ssd:ParameterBindings"), "ssd:ParameterBinding"), "ssd:ParameterValues")
        parameters = add(add(values, "ssv:ParameterSet", version="1.0", name=PARAMETER_SET), "ssv:Parameters")
        for variable_name, value in member.values.items():
            kind = member.fmu.variables[variable_name].access
            add(add(parameters, "ssv:Parameter", name=variable_name), f"ssv:{kind}", value=value)
    # The checks know it by the name that it has in the scenario.
    own = {
        "references": references,
        "instant": member.instant,
        "logging": member.logging or None,
        "name": member.name if member.name != name else None,
    }
    if any(value is not None for value in own.values()):
        add(_annotation(component, "fmusmith"), "fmusmith:Outputs", **own)
