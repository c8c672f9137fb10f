"""Our SSP archives in other masters, and OpenModelica's FMUs and archives in ours."""

import shutil
import subprocess

import fmpy
import numpy as np
import pytest

from fmusmith_harness import Scenario
from fmusmith_models.blocks import Pid
from specimens import Lag
from support import built, command

MASTERS = ["ecos", "libcosim", pytest.param("omsimulator", marks=pytest.mark.heavy)]


def assert_same_end(importers, tool, scenario, folder):
    ours, theirs = scenario.run(), importers.run(tool, scenario, folder)
    assert theirs == pytest.approx({signal: ours[signal][-1] for signal in theirs}, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("tool", MASTERS)
def test_the_platforms_loop_runs_to_our_results(importers, tmp_path, tool):
    assert_same_end(
        importers, tool, Scenario.load("simpro-tracking").changed(method="jacobi", stop=3.0, checks=[]), tmp_path
    )


@pytest.mark.parametrize("tool", ["ecos", "libcosim"])
def test_gains_offsets_and_parameters_run_to_our_results(importers, tmp_path, tool):
    """OMSimulator ignores a connection's transformation."""
    components = {
        "one": {"model": Lag, "parameters": {"a": -0.5, "x": 2}},
        "two": {"model": Lag, "parameters": {"b": 3}},
    }
    connections = {"two.u": {"from": "one.x", "gain": -0.5, "offset": 1}, "one.u": "two.x"}
    scenario = Scenario(stop=1, step=0.0625, method="jacobi", components=components, connections=connections)
    assert_same_end(importers, tool, scenario, tmp_path)


PLANT = """
model Plant
  parameter Real mass(unit="kg") = 2;
  input Real force(unit="N", start=0);
  output Real position(unit="m", start=1, fixed=true);
  output Boolean is_right = position > 0;
  output Integer turns(start=0, fixed=true);
  Real speed(unit="m/s", start=0, fixed=true);
equation
  der(position) = speed;
  mass * der(speed) = force - 8 * position - speed;
  when speed > 0 then turns = pre(turns) + 1; end when;
end Plant;
"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    omc = shutil.which("omc") or pytest.skip("omc is not on the PATH")
    folder = tmp_path_factory.mktemp("omc")
    (folder / "Plant.mo").write_text(PLANT)
    (folder / "export.mos").write_text('loadFile("Plant.mo"); buildModelFMU(Plant, "2.0", "cs"); getErrorString();')
    done = subprocess.run([omc, "export.mos"], cwd=folder, capture_output=True, text=True, check=True)
    assert (folder / "Plant.fmu").exists(), done.stdout
    return folder / "Plant.fmu"


@pytest.mark.heavy
def test_an_fmu_from_openmodelica_gives_fmpys_results(plant):
    values = {"mass": 3.0, "force": 1.5}
    ours = Scenario(stop=4, step=0.015625, components={"plant": {"model": plant, "parameters": values}}).run()
    theirs = fmpy.simulate_fmu(plant, stop_time=4, output_interval=0.015625, start_values=values)
    for name in ("position", "is_right", "turns"):
        assert ours[f"plant.{name}"] == pytest.approx(np.array(theirs[name], float), abs=1e-12)
    assert "pass  runs" in command("check", plant)[1]


@pytest.mark.heavy
def test_their_plant_under_our_controller_runs_again_in_omsimulator(importers, tmp_path, plant):
    components = {"pid": {"model": Pid, "parameters": {"kp": 20, "ki": 10, "kd": 5, "period": 0.0625}}, "plant": plant}
    connections = {"pid.measurement": "plant.position", "plant.force": "pid.command", "pid.reference": 0.5}
    scenario = Scenario(stop=4, step=0.0078125, method="jacobi", components=components, connections=connections)
    assert_same_end(importers, "omsimulator", scenario, tmp_path)


@pytest.mark.heavy
def test_an_archive_that_omsimulator_wrote_runs_to_its_results(tmp_path):
    simulator = shutil.which("OMSimulator") or pytest.skip("OMSimulator is not on the PATH")
    (tmp_path / "make.lua").write_text(f"""
        oms_newModel("m"); oms_addSystem("m.root", oms_system_wc)
        oms_addSubModel("m.root.lag", "{built(Lag)}"); oms_addSubModel("m.root.other", "{built(Lag)}")
        oms_addConnection("m.root.lag.x", "m.root.other.u"); oms_addConnection("m.root.other.x", "m.root.lag.u")
        oms_setReal("m.root.other.b", -3.0); oms_setFixedStepSize("m.root", 0.0625); oms_setStopTime("m", 2.0)
        oms_export("m", "theirs.ssp"); oms_instantiate("m"); oms_initialize("m"); oms_simulate("m")
        print(string.format("x = %.17g", oms_getReal("m.root.lag.x")))
    """)
    printed = subprocess.check_output([simulator, "make.lua"], cwd=tmp_path, text=True)
    assert Scenario.load(tmp_path / "theirs.ssp").run()["lag.x"][-1] == pytest.approx(
        float(printed.split("x = ")[1].split()[0])
    )
