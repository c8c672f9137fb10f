"""A file means the same as an input, a reference, a parameter and a TimeTable."""

from math import pi

import pytest

from fmusmith import Input, InputError, Model, Output, Parameter, SimulationError, build, read_table, simulate
from fmusmith_harness import Scenario
from fmusmith_models.blocks import TimeTable


class Shaft(Model):
    limits = Parameter([0.0, 1.0], "rad/s", tunable=True)
    speed = Input(0.0, "rad/s")
    y = Output("rad/s")
    limit = Output("rad/s")

    def equations(self):
        self.y, self.limit = self.speed, self.limits[1]


@pytest.fixture
def file(tmp_path):
    def write(text, name="speed.csv"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def scenario(components=None, **keys):
    return Scenario(stop=1, step=0.5, components={"shaft": Shaft} | (components or {}), **keys)


def fed(path, **keys):
    return scenario(inputs={"shaft.speed": {"file": path, "interpolate": True} | keys}).run()["shaft.y"]


def through_a_time_table(path, model=TimeTable, connection=None, **parameters):
    source = {"model": model, "parameters": {"table": path} | parameters}
    return scenario({"source": source}, connections={"shaft.speed": connection or "source.y"}).run()["shaft.y"]


@pytest.mark.parametrize(
    "text",
    [
        "Time(ms),n(rpm)\n0,0\n1000,60\n",
        "Sample,n_rpm,t_ms,remark\n1,0,0,start\n2,60,1000,end\n",
        "stamp,n [deg/s]\n2026-03-14 10:00:00,0\n2026-03-14 10:00:01,360\n",
    ],
)
def test_a_file_gives_the_same_signal_wherever_it_is_used(file, text):
    path = file(text)
    assert fed(path)[:2] == pytest.approx([0, pi])
    assert through_a_time_table(path)[1] == pytest.approx(pi)
    check = {"expression": "shaft.y", "reference": path, "measure": "final"}
    assert scenario(connections={"shaft.speed": 1}, checks=[check]).run().verdicts[0].value == pytest.approx(2 * pi - 1)


def test_a_parameter_is_converted_when_it_is_given_set_or_changed(file):
    path = file("speed [rpm]\n0\n60\n")
    given = scenario({"shaft": {"model": Shaft, "parameters": {"limits": path}}}).run()
    changed = scenario(changes=[{"time": 0.5, "set": {"shaft.limits": path}}]).run()
    for result in (given, changed, scenario().run(settings={"shaft.limits": path})):
        assert result["shaft.limit"][-1] == pytest.approx(2 * pi)


def test_a_time_table_follows_a_change_of_the_files_unit_alone(file):
    assert through_a_time_table(file("time [ms],n [rad/s]\n0,0\n1000,60\n"))[1] == pytest.approx(30)
    assert through_a_time_table(file("time [ms],n [rpm]\n0,0\n1000,60\n"))[1] == pytest.approx(pi)


def test_a_built_time_table_converts_into_its_own_units(file, tmp_path):
    fmu = build(TimeTable(unit="rad/s"), tmp_path / "Table.fmu", backend="python")
    assert through_a_time_table(file("time [ms],n [rpm]\n0,0\n1000,60\n"), fmu)[1] == pytest.approx(pi)


def test_an_unknown_unit_is_refused_unless_the_bare_numbers_are_asked_for(file):
    path = file("time,n [blorps]\n0,0\n1,60\n")
    for use in (fed, through_a_time_table):
        with pytest.raises(InputError, match='speed.csv: column 2: the unit "blorps" is unknown'):
            use(path)
        assert use(path, unit="")[1] == 30


def test_a_gain_never_converts_a_second_time(file):
    assert fed(file("time,n_rpm\n0,0\n1,60\n"), gain=pi / 30)[1] == pytest.approx(pi)
    path = file("Time(ms),n(rpm)\n0,0\n1000,60\n")
    assert fed(path, gain=2)[1] == pytest.approx(2 * pi)
    with pytest.raises(InputError, match="would do it twice"):
        fed(path, gain=0.1047)
    with pytest.raises(InputError, match="would do it twice"):
        through_a_time_table(path, connection={"from": "source.y", "gain": 0.1047})


@pytest.mark.parametrize("start", [1773482400, 46095])
def test_dates_written_as_numbers_are_not_taken_for_the_runs_time(file, start):
    path = file(f"time,n\n{start},0\n{start + 1},60\n")
    with pytest.raises(InputError, match=f"runs from {start} to {start + 1} s, wholly outside the run"):
        fed(path)
    with pytest.raises(SimulationError, match="starts long after the run"):
        simulate(TimeTable(table=path), 1)


def test_row_numbers_are_not_taken_for_a_missing_signal(file):
    with pytest.raises(InputError, match='there is no column "speed"'):
        fed(file("Sample,time\n1,0\n2,1\n"))


def test_a_workbook_is_refused_with_the_remedy(file):
    path = file("PK\x03\x04", "speed.xlsx")
    with pytest.raises(InputError, match="save the sheet as CSV"):
        fed(path)
    with pytest.raises(InputError, match="save a table as a .csv file"):
        through_a_time_table(path)


@pytest.mark.parametrize(("expression", "column"), [("shaft.y * time", "angle"), ("shaft.y * 30 / pi", "speed")])
def test_a_reference_is_converted_for_a_product_but_not_for_a_conversion(file, expression, column):
    path = file("time,angle [deg],speed [rpm]\n0,0,30\n1,180,30\n")
    check = {"expression": expression, "reference": path, "column": column, "max": 1e-12}
    assert scenario(connections={"shaft.speed": pi}, checks=[check]).run().passed


def test_a_column_is_converted_as_a_parameter_and_never_saved_without_its_unit(file, tmp_path):
    limits = read_table(file("speed [rpm]\n0\n60\n"))["speed"]
    given = scenario({"shaft": {"model": Shaft, "parameters": {"limits": limits}}})
    assert given.run()["shaft.limit"][0] == pytest.approx(2 * pi)
    with pytest.raises(InputError, match="cannot keep the unit"):
        scenario({"shaft": {"model": "shaft.py:Shaft", "parameters": {"limits": limits}}}).save(tmp_path / "s.toml")
