import dataclasses
import xml.etree.ElementTree as ET
import zipfile

import fmpy
import pytest
from fmpy.validation import validate_fmu

from fmusmith.tracing.assemble import assemble
from specimens import Machine
from support import built


@pytest.fixture
def description(backend):
    return fmpy.read_model_description(built(Machine, backend))


def test_validation_finds_nothing(backend):
    assert validate_fmu(str(built(Machine, backend))) == []


def test_outputs_list_exactly_what_they_depend_on(description):
    found = {output.variable.name: {v.name for v in output.dependencies} for output in description.outputs}
    assert found == dict.fromkeys(("angle", "samples", "passes", "noise", "weight", "is_idle"), set()) | {
        "mixed[1]": {"levels[1]", "levels[2]", "shift"},
        "mixed[2]": {"levels[3]"},
        "load": {"torque", "angle", "filtered"},
    }


def test_initial_unknowns_reach_through_initialize(description):
    found = {unknown.variable.name: {v.name for v in unknown.dependencies} for unknown in description.initialUnknowns}
    assert (found["filtered"], found["load"], found["weight"]) == ({"torque"}, {"torque", "angle"}, {"mass"})


def test_the_class_is_all_in_the_description(description):
    variables = {variable.name: variable for variable in description.modelVariables}
    mass = variables["mass"]
    assert (float(mass.start), mass.min, mass.max, mass.unit, mass.description) == (
        0.1 + 0.2,
        "0.001",
        "100.0",
        "kg",
        "Of the bob",
    )
    assert (mass.variability, variables["gain"].variability, variables["angle"].displayUnit) == (
        "fixed",
        "tunable",
        "deg",
    )
    assert [(item.name, item.value) for item in variables["gear"].declaredType.items] == [("LOW", "1"), ("HIGH", "4")]
    assert description.description == 'A pendulum with one of everything: 100% <safe> & "quoted".'
    assert all(v.type == "Real" for v in variables.values() if v.variability == "continuous")
    assert not any(v.causality == "independent" for v in variables.values())
    assert description.guid.isalnum() and not description.coSimulation.needsExecutionTool
    assert {v.unit for v in variables.values() if v.unit} == {u.name for u in description.unitDefinitions if u.baseUnit}


def test_the_flags_say_what_each_back_end_can_do(description, backend):
    assert description.coSimulation.providesDirectionalDerivative == (backend == "native")
    assert description.coSimulation.canSerializeFMUstate


def test_the_annotation_lists_the_instant_outputs(description, backend):
    root = ET.fromstring(zipfile.ZipFile(built(Machine, backend)).read("modelDescription.xml"))
    names = {str(variable.valueReference): variable.name for variable in description.modelVariables}
    instant = {names[r]: e.get("clocks") for e in root.iter("Instant") for r in e.get("valueReferences").split()}
    assert instant == {"samples": "0", "noise": "0", "mixed[1]": "", "mixed[2]": "", "is_idle": ""}
    assert root.find(".//Clock").attrib == {"period": "period", "offset": "0.0"}


def test_no_part_of_a_program_can_be_changed():
    program = assemble(Machine())
    parts = (program, *program.constants, *program.variables, *program.clocks, *program.routines.values())
    for part in (*parts, *program.methods, program.causality):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(part, dataclasses.fields(part)[0].name, None)
