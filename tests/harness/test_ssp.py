import math
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from fmusmith import InputError
from fmusmith.native.zig import package_folder
from fmusmith.support.archive import write_archive
from fmusmith_harness import Scenario
from fmusmith_harness.planning.ssp_writer import write_ssp
from fmusmith_harness.spec.ssp.namespaces import NAMESPACES
from specimens import Gain, Lag, Machine
from support import built

XMLNS = " ".join(f'xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in ("ssd", "ssc", "ssv"))


def test_a_written_archive_is_valid_and_runs_to_the_same_results(tmp_path):
    components = {"machine": {"model": Machine, "parameters": {"gear": "HIGH", "levels": [1, 2, 3]}}, "gain": Gain}
    connections = {"gain.u": {"from": "machine.angle", "gain": -0.2, "offset": 0.1}, "machine.torque": "gain.y"}
    scenario = Scenario(start=1, stop=2, step=0.05, components=components, connections=connections)
    path = write_ssp(scenario, tmp_path / "loop.ssp", "host")
    schema = etree.XMLSchema(file=str(package_folder("fmpy") / "ssp" / "schema" / "SystemStructureDescription.xsd"))
    schema.assertValid(etree.fromstring(zipfile.ZipFile(path).read("SystemStructure.ssd")))
    assert Scenario.load(path).run().to_polars().equals(scenario.run().to_polars())
    with pytest.raises(InputError, match="cannot express timed changes"):
        write_ssp(scenario.changed(changes=[{"time": 1, "set": {"gain.k": 1}}]), path)


def test_an_archive_is_judged_as_its_scenario_and_says_what_others_will_not_see(tmp_path):
    (tmp_path / "zero.csv").write_text("time,x\n0,0\n9,0\n")
    checks = [{"name": "<a> & b", "expression": "'a-lag.x'", "reference": tmp_path / "zero.csv", "max": 0.5}]
    keys = {"checks": checks, "until": "time > 1", "plots": [{"signals": "b.y"}], "sweep": {"grid": {"b.k": [1]}}}
    components = {"a-lag": {"model": Lag, "logging": True}, "b": Gain}
    scenario = Scenario(stop=2, step=0.25, components=components, connections={"b.u": "a-lag.x"}, **keys)
    notes, expected = [], scenario.run()
    path = write_ssp(scenario, tmp_path / "a.ssp", "host", lambda text, _: notes.append(text))
    assert 'alone: the checks (1), the plots (1), until, method = "ordered", logging' in "\n".join(notes)
    assert "left out altogether: [sweep]" in notes
    (tmp_path / "zero.csv").unlink()
    result = Scenario.load(path).run()
    assert not result.passed and result.verdicts == expected.verdicts and result.time[-1] == 1.25
    assert result.to_polars().equals(expected.to_polars())


NUMBERS = st.floats(-3, 3)
WIRES = st.fixed_dictionaries({"from": st.sampled_from(["a.x", "b.y", "c.y"]), "gain": NUMBERS, "offset": NUMBERS})


@settings(max_examples=15)
@given(
    st.dictionaries(st.sampled_from(["a.u", "b.u", "c.u"]), WIRES | NUMBERS),
    st.fixed_dictionaries({"a.a": NUMBERS, "b.k": NUMBERS, "method": st.sampled_from(["ordered", "jacobi"])}),
    st.sampled_from([None, True, False]),
    st.sampled_from([None, 0.1]),
)
def test_any_system_comes_back_from_its_archive(tmp_path, connections, values, instant, tolerance):
    components = {"c": built(Gain), "a": {"model": built(Lag), "instant": instant}, "b": built(Gain)}
    keys = {"components": components, "connections": connections, "tolerance": tolerance}
    scenario = Scenario(stop=2, step=0.5, **keys).changed(values)
    again = Scenario.load(write_ssp(scenario, tmp_path / "system.ssp", "host"))
    assert again.tolerance == tolerance and again.run().to_polars().equals(scenario.run().to_polars())


def values(**numbers):
    entries = "".join(f'<ssv:Parameter name="{n}"><ssv:Real value="{v}"/></ssv:Parameter>' for n, v in numbers.items())
    return f"<ssv:ParameterSet {XMLNS}><ssv:Parameters>{entries}</ssv:Parameters></ssv:ParameterSet>"


NESTED = f"""<ssd:SystemStructureDescription {XMLNS} version="1.0" name="theirs"><ssd:System name="root">
<ssd:ParameterBindings><ssd:ParameterBinding source="resources/outer.ssv"><ssd:ParameterMapping>
  <ParameterMapping><MappingEntry source="half" target="inner.factor">
  <ssc:LinearTransformation factor="2"/></MappingEntry>
  </ParameterMapping></ssd:ParameterMapping></ssd:ParameterBinding></ssd:ParameterBindings>
<ssd:Elements>
  <ssd:Component name="lag" source="resources/Lag.fmu">
    <ssd:Connectors><ssd:Connector name="x" kind="output"><ssc:Real unit="m"/></ssd:Connector></ssd:Connectors>
    <ssd:ParameterBindings><ssd:ParameterBinding><ssd:ParameterValues>{values(a=-9, x=2)}</ssd:ParameterValues>
    </ssd:ParameterBinding></ssd:ParameterBindings></ssd:Component>
  <ssd:System name="inner">
    <ssd:Connectors><ssd:Connector name="in" kind="input"><ssc:Real unit="cm"/></ssd:Connector>
      <ssd:Connector name="factor" kind="parameter"/></ssd:Connectors>
    <ssd:Elements><ssd:Component name="gain" source="resources/the%20gain.fmu"/></ssd:Elements>
    <ssd:Connections>
      <ssd:Connection startConnector="in" endElement="gain" endConnector="u">
        <ssc:LinearTransformation offset="1"/></ssd:Connection>
      <ssd:Connection startConnector="factor" endElement="gain" endConnector="k"/></ssd:Connections></ssd:System>
</ssd:Elements>
<ssd:Connections><ssd:Connection endElement="lag" endConnector="x" startElement="inner" startConnector="in">
  <ssc:LinearTransformation factor="3"/></ssd:Connection></ssd:Connections>
</ssd:System><ssd:DefaultExperiment stopTime="2"/></ssd:SystemStructureDescription>"""


def theirs(tmp_path, description=NESTED):
    files = {
        "SystemStructure.ssd": description.encode(),
        "resources/outer.ssv": values(**{"lag.a": -1, "half": 2.5, "spare": 0}).encode(),
    }
    files |= {"resources/Lag.fmu": built(Lag).read_bytes(), "resources/the gain.fmu": built(Gain).read_bytes()}
    return Scenario.load(write_archive(tmp_path / "theirs.ssp", files))


def test_nested_systems_parameter_sets_units_and_transformations(tmp_path):
    result = theirs(tmp_path).run(settings={"step": 0.5})
    assert result["lag.x"][-1] == pytest.approx(2 * math.exp(-2))
    assert result["inner.gain.y"][-1] == pytest.approx(5 * (3 * 100 * 2 * math.exp(-1.5) + 1))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("resources/Lag.fmu", "../Lag.fmu", "neither a system nor an FMU inside"),
        ('endConnector="u"', 'endConnector="v"', "which its FMU does not have"),
        ('unit="cm"', 'unit="kg"', "cannot convert m to kg"),
        ('stopTime="2"', 'stopTime="two"', "is no number"),
        (
            "<ssd:Elements>\n",
            "<ssd:Elements>" + '<ssd:System name="s"><ssd:Elements>' * 40 + "</ssd:Elements></ssd:System>" * 40,
            "32 deep",
        ),
    ],
)
def test_a_faulty_archive_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        theirs(tmp_path, NESTED.replace(old, new))
