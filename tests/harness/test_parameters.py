"""A scenario's [parameters]: each size is stated once."""

import math
import zipfile

import numpy as np
import pytest

from fmusmith import Input, InputError, Model, Option, Output, Parameter
from fmusmith.support.archive import write_archive
from fmusmith_harness import Result, Scenario, Simulation, sweep
from fmusmith_harness.planning.ssp_writer import write_ssp
from fmusmith_harness.spec.expressions import Columns, Expression
from specimens import Gain, Machine
from support import built, command

FILE = """stop = 0.2
step = 0.1

[parameters]
gain = 2.0  # stated once
square = "gain**2"

[components.first]
model = "specimens:Gain"
parameters = { k = { from = "gain" }, u = 1 }

[components.second]
model = "specimens:Gain"
parameters.k = { from = "gain" }

[connections]
"second.u" = "first.y"

[[checks]]
name = "squares"
expression = "second.y"
min = "square - 0.01"
max = "square + 0.01"
"""


class Sizes(Model):
    count = Option(2)
    metres = Parameter(1.0, "m", max=10.0)
    millimetres = Parameter(1.0, "mm")
    angle = Parameter(0.0, "rad")
    heat = Parameter(0.0, "K")
    celsius = Parameter(0.0, "degC")
    point = Parameter([0.0, 0.0, 0.0], "mm")
    u = Input(0.0, size=count)
    y = Output("mm")

    def equations(self):
        self.y = self.millimetres


def refer(formula, **keys):
    return {"from": formula, **keys}


def sized(parameters, checks=(), **settings):
    components = {"a": {"model": Sizes, "parameters": settings}}
    return Scenario(stop=0.1, step=0.1, parameters=parameters, components=components, checks=list(checks))


def mismatches(result):
    return [note.split()[0] for note in result.notes if "does not follow" in note]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "s.toml").write_text(FILE)
    return tmp_path / "s.toml"


def test_a_setting_reaches_every_component_and_bound_and_the_files_of_the_run(path, tmp_path):
    status, printed = command("run", path, "--set", "gain=3", "-o", tmp_path / "out")
    assert status == 0 and "allowed: at least 8.99 and at most 9.01" in printed and "follow" not in printed
    result = Result.load(tmp_path / "out")
    assert result["second.y"][-1] == 9
    assert [result.parameters[name] for name in ("gain", "square", "first.k")] == [3, 9, 3]
    assert "<code>square</code></td><td>9<" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_one_copy_can_be_set_by_itself_and_the_run_says_so_also_after_saving(path):
    Scenario.load(path).changed({"second.k": 5, "gain": 4}).save(path)
    assert "gain = 4  # stated once" in path.read_text()
    result = Scenario.load(path).run(settings={"gain": 3})
    assert result["second.y"][-1] == 15 and not result.passed
    assert mismatches(result) == ["second.k"]


def test_a_namesake_that_refers_to_nothing_is_noted():
    components = {"a": {"model": Gain, "parameters": {"k": refer("k")}}, "b": Gain}
    scenario = Scenario(stop=1, step=1, parameters={"k": 1}, components=components)
    assert not mismatches(scenario.run()) and "b.k differs" in scenario.run(settings={"k": 2}).notes[-1]


def test_a_sweep_moves_the_components_and_the_bounds(path):
    swept = sweep(path, cases=[{"gain": 3}, {"gain": 0.5}, {"gain": 3, "second.k": 2}, {"square": 5}], jobs=1)
    assert [case.metrics["squares"] for case in swept.cases] == [9, 0.25, 6, 4]
    assert [case.outcome for case in swept.cases] == ["pass", "pass", "fail", "fail"]


def test_a_timed_change_reaches_every_copy_and_moves_no_bound(path):
    scenario = Scenario.load(path).changed(changes=[{"time": 0.1, "set": {"gain": 3}}])
    assert scenario.changed(checks=[]).run()["second.y"][[0, -1]].tolist() == [4, 9]
    with pytest.raises(InputError, match='a bound of the check "squares" would move'):
        scenario.run()


def test_a_stated_unit_is_converted_for_each_variable_and_each_bound():
    parameters = {"size": {"value": 32, "unit": "cm"}, "lock": {"value": 30, "unit": "deg"}}
    parameters["room"] = {"value": 20, "unit": "degC"}
    uses = {"metres": refer("size"), "millimetres": refer("size - 2"), "angle": refer("lock"), "heat": refer("room")}
    scenario = sized(parameters, [{"expression": "a.y", "max": "size"}], point=refer("size / 2", unit="cm"), **uses)
    result = scenario.run(settings={"size": 50})
    found = [result.parameters[f"a.{name}"] for name in (*uses, "point[2]")]
    assert found == pytest.approx([0.5, 480, math.pi / 6, 293.15, 250])
    assert result.verdicts[0].margin == pytest.approx(20)


@pytest.mark.parametrize(
    ("expression", "value", "unit", "margin"),
    [
        ("abs(a.heat - 299)", 2, "degC", 1),
        ("max(0, a.heat - 299) + 0.5", 3.6, "degF", 0.5),
        ("a.heat - (a.heat - 299)", 30, "degC", 4.15),
        ("a.heat + 1", 30, "degC", 2.15),
        ("a.metres * a.metres", 50_000, "cm2", 1),
        ("sqrt(a.metres**2 + a.metres**2)", 3000, "mm", 3 - math.sqrt(8)),
        ("2 * a.y", 5, "mm", 3),
        ("2 * a.metres", 5, "m", 1),
        ("1000 * a.metres", 2001, "", 1),
    ],
)
def test_a_bound_is_converted_for_a_product_and_for_a_difference_of_temperatures(expression, value, unit, margin):
    check = {"expression": expression, "max": "limit"}
    result = sized({"limit": {"value": value, "unit": unit}}, [check], metres=2, heat=300).run()
    assert result.verdicts[0].margin == pytest.approx(margin)


@pytest.mark.parametrize(("text", "expected"), [("rise", True), ("heat", False), ("heat - rise", False)])
def test_a_relative_quantity_is_a_difference(text, expected):
    expression = Expression(text, lambda name: Columns([1], [name], "K", is_difference=name == "rise"))
    assert expression.is_difference == expected


def test_a_reference_for_a_difference_of_temperatures_takes_no_offset(tmp_path):
    (tmp_path / "rise.csv").write_text("time,rise [degF]\n0,18\n1,18\n")
    check = {"expression": "a.heat - 290", "reference": tmp_path / "rise.csv", "max": 1e-9}
    assert sized({}, [check], heat=300).run().passed


@pytest.mark.parametrize(
    ("expression", "unit"),
    [("2 * a.angle", "deg"), ("(a.y + a.y) / 2", "m"), ("a.celsius + 273.15", "K"), ("a.heat - 273", "degF")],
)
def test_a_bound_in_another_unit_than_a_scaled_signal_is_refused(expression, unit):
    with pytest.raises(InputError, match=f"the bound is in {unit}, but .* its unit is open"):
        sized({"limit": {"value": 30, "unit": unit}}, [{"expression": expression, "max": "limit"}]).run()


def test_a_simulation_reads_the_parameters_that_it_sets(path):
    scenario = Scenario.load(path).changed(checks=[{"expression": "second.y", "min": 0}])
    with Simulation(scenario) as simulation:
        saved = simulation.snapshot()
        assert simulation["gain"] == 2
        simulation.set({"gain": 3})
        assert simulation["gain"] == simulation["first.k"] == 3
        simulation.restore(saved)
        assert simulation["gain"] == 2
    with Simulation(sized({"at": [1, 2, 3], "twice": "2 * at"}, point=refer("twice"))) as simulation:
        assert simulation["twice"].tolist() == [2, 4, 6] and simulation["at[2]"] == 2
    timed = scenario.changed(changes=[{"time": 0.1, "set": {"gain": 3}}])
    with Simulation(timed) as simulation, pytest.raises(InputError, match="read a component's copy"):
        simulation["gain"]


def test_a_parameter_without_a_unit_has_that_of_its_variable():
    check = {"expression": "a.y", "max": "size"}
    result = sized({"size": 0.3}, [check], metres=refer("size"), millimetres=refer("size - 0.1")).run()
    assert result.parameters["a.millimetres"] == pytest.approx(200)
    assert result.verdicts[0].margin == pytest.approx(100)


def test_arrays_their_elements_and_options_follow():
    uses = {"point": refer("2 * at"), "millimetres": refer("at[3]"), "count": refer("n + 1")}
    scenario = sized({"at": [1, 2, 3], "n": 2}, **uses)
    result = scenario.run(settings={"a.point[1]": 9, "at[3]": 4})
    assert [result.parameters[f"a.point[{i}]"] for i in (1, 2, 3)] == [9, 4, 8]
    assert result.parameters["a.millimetres"] == result.parameters["at[3]"] == 4
    assert len(result.plan.members["a"].fmu.arrays["u"]) == 3 and mismatches(result) == ["a.point[1]"]
    varied = result.plan.with_values({"at": [5, 6, 7]}).members["a"]
    assert [varied.value_of(f"point[{i}]") for i in (1, 2, 3)] == [9, 12, 14]
    check = {"name": "n", "expression": "sum(a.u + 1)", "measure": "final"}
    swept = sweep(scenario.changed(checks=[check]), grid={"n": [2, 3]}, jobs=1)
    assert [case.metrics["n"] for case in swept.cases] == [3, 4]


def test_text_matrices_and_tables_can_be_shared(tmp_path):
    (tmp_path / "w.csv").write_text("1,2,3\n4,5,7\n")
    parameters = {"gear": {"value": "LOW"}, "w": tmp_path / "w.csv"}
    machine = {"model": built(Machine), "parameters": {"gear": refer("gear"), "weights": refer("w")}}
    scenario = Scenario(stop=0.1, step=0.1, parameters=parameters, components={"m": machine})
    found = scenario.run(settings={"gear": "HIGH"}).parameters
    assert (found["m.gear"], found["m.weights[2,3]"]) == (4, 7)
    doubled = scenario.run(settings={"w": np.eye(2, 3), "m.weights": refer("2 * w")}).parameters
    assert (doubled["m.weights[2,2]"], doubled["m.weights[2,1]"]) == (2, 0)
    with pytest.raises(InputError):
        scenario.save(tmp_path / "w.csv", overwrite=True)


CENTIMETRES = {"value": 1, "unit": "cm"}


@pytest.mark.parametrize(
    ("parameters", "uses", "message"),
    [
        ({"x": 1, "y": 2}, {"metres": refer("x")}, 'nothing uses the parameter "y"'),
        ({"x": 1, "y": "z", "z": 1}, {"metres": refer("x")}, 'nothing uses the parameter "y"'),
        ({"x": "y", "y": refer("2 * x")}, {"metres": refer("x")}, "in a circle"),
        ({"x": "x + 1"}, {"metres": refer("x")}, "in a circle, x -> x"),
        ({"stroke": 1}, {"metres": refer("strok")}, 'a.metres: .* no "strok".*stroke'),
        ({}, {"metres": refer("a.angle")}, 'no "a.angle"'),
        ({"x": "time"}, {"metres": refer("x")}, "depends on the time"),
        ({"x": 0}, {"metres": refer("1 / x")}, "no finite number"),
        ({"x": 11}, {"metres": refer("x")}, "metres must be"),
        ({"x": 1}, {"metres": refer("x[2]")}, r"there is no x\[2\]"),
        ({"step": 1}, {"metres": refer("step")}, '"step" is a key of the scenario'),
        ({"pi": 3}, {"metres": refer("pi")}, "a meaning of its own"),
        ({"a.metres": 3}, {}, "cannot stand in a formula"),
        ({"x": {"valeu": 1}}, {"metres": refer("x")}, '"valeu" is unknown'),
        ({"x": 1}, {"metres": refer("x", gain=2)}, '"gain" is unknown'),
        ({"x": {"value": 1, "unit": "Nm"}}, {"metres": refer("x")}, 'write "N.m"'),
        ({"x": 1}, {"metres": refer("x"), "millimetres": refer("x")}, "a.metres in m and to a.millimetres in mm"),
        ({"x": 1}, {"metres": refer("x / 2"), "millimetres": refer("x / 2")}, "state its own unit"),
        ({"x": 1, "y": "x"}, {"metres": refer("x"), "angle": refer("y")}, "cannot convert m to rad"),
        ({"x": 1}, {"metres": refer("x"), "millimetres": refer("x / 2")}, "the unit of its result is open"),
        ({"x": CENTIMETRES, "y": CENTIMETRES | {"unit": "m"}}, {"metres": refer("y + x")}, "result is open"),
        ({"x": {"value": 9, "unit": "degC"}}, {"heat": refer("x + 273.15")}, "result is open"),
        ({"x": {"value": 300, "unit": "K"}}, {"celsius": refer("x - 273.15")}, "result is open"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(parameters, uses, message):
    with pytest.raises(InputError, match=message):
        sized(parameters, **uses).run()


@pytest.mark.parametrize(
    ("bounds", "message"),
    [({"min": "x", "max": 0}, "with min = 1, `min` is above `max`"), ({"max": "a.y"}, 'check "a.y": .* no "a.y"')],
)
def test_an_impossible_bound_is_refused(bounds, message):
    with pytest.raises(InputError, match=message):
        sized({"x": 1}, [{"expression": "a.y", **bounds}], millimetres=refer("x")).run()


def test_a_parameter_goes_with_its_last_user(path):
    unchecked = Scenario.load(path).changed(checks=[])
    assert unchecked.parameters == {"gain": 2} and unchecked.run().passed
    with pytest.raises(InputError, match='cannot set "square"'):
        unchecked.changed({"square": 1})


def test_an_ssp_archive_keeps_the_parameters_and_yields_to_another_tools_edit(tmp_path):
    uses = {"metres": refer("size"), "millimetres": refer("size"), "count": refer("n"), "angle": refer("n / 10")}
    parameters = {"size": {"value": 32, "unit": "cm"}, "n": 2, "at": np.arange(3.0)}
    scenario = sized(parameters, [{"expression": "a.y", "max": "size + 1"}], point=refer("at"), **uses)
    path = write_ssp(scenario.changed({"a.point[2]": 7}), tmp_path / "a.ssp", "host")
    result = Scenario.load(path).run(settings={"size": 50, "at": [4, 5, 6]})
    found = [result.parameters[f"a.{name}"] for name in ("metres", "angle", "point[1]", "point[2]")]
    assert found == pytest.approx([0.5, 0.2, 4, 7]) and result.verdicts[0].margin == pytest.approx(10)
    assert result.plan.members["a"].fmu.variables["metres"].start == pytest.approx(0.32)
    with pytest.raises(InputError, match='cannot set "n"'):
        Scenario.load(path).changed({"n": 3})

    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files["SystemStructure.ssd"] = files["SystemStructure.ssd"].replace(b'value="0.32"', b'value="0.4"')
    edited = Scenario.load(write_archive(tmp_path / "b.ssp", files)).run()
    assert edited.parameters["a.metres"] == 0.4 and "a.metres" in mismatches(edited)
