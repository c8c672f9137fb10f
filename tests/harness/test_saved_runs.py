"""A run is saved, and goes on elsewhere."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fmusmith import InputError, SimulationError
from fmusmith.support.archive import write_archive
from fmusmith_harness import Result, Scenario, Simulation, Snapshot
from fmusmith_harness.master.run import Run
from specimens import Gain, Lag, busy_scenario, outcome
from support import COMMAND, built, command

MODEL = """
from fmusmith import Model, State

class Decay(Model):
    x = State(1.0, output=True)

    def equations(self):
        self.der(self.x, -2 * self.x)
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_another_process_goes_on_to_the_same_files():
    Path("u.csv").write_text("time,u\n0,0\n1,1\n2,-1\n")
    scenario = busy_scenario().changed({"gain.u": "u.csv"})
    late = {"name": "late", "expression": "slow.x", "after": 1.5, "max": 1}
    scenario.changed(checks=[*scenario.checks, late]).save("s.toml")
    assert command("run", "s.toml", "-o", "whole")[0] == 1
    status, printed = command("run", "s.toml", "--set", "stop=1", "--save-state", "half.state")
    assert status == 1 and 'the check "late" begins after the stop' in printed
    assert subprocess.run([*COMMAND, "run", "s.toml", "--resume", "half.state"], capture_output=True).returncode == 1
    assert Path("out/results.csv").read_bytes() == Path("whole/results.csv").read_bytes()
    assert Result.load("out").verdicts == Result.load("whole").verdicts


def test_a_run_is_resumed_again_and_again_from_stops_inside_steps():
    scenario = busy_scenario().changed({"gain.u": np.sin})
    for stop, resume in ((0.3, None), (0.935, "run.state"), (1.7, "run.state"), (2, "run.state")):
        result = scenario.run(settings={"stop": stop}, resume=resume, save_state="run.state")
        assert outcome(result) == outcome(scenario.run(settings={"stop": stop}))


def test_a_snapshots_file_holds_what_was_set_by_hand(backend):
    scenario = busy_scenario().changed(backend=backend)
    with Simulation(scenario) as first, Simulation(scenario) as second:
        first.step(33)
        first.set({"slow.u": 3, "machine.label": "busy", "machine.gain": 4})
        first.take_over("machine.torque", 0.2)
        first.snapshot().save("half.state")
        second.restore("half.state")
        assert second.time == 0.33 and second["slow.x"] == first["slow.x"]
        first.advance_to(2)
        second.advance_to(2)
    assert outcome(second.result()) == outcome(first.result())


def test_a_foreign_fmu_that_serialises_is_resumed_in_its_own_process():
    with zipfile.ZipFile(built(Lag)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files["modelDescription.xml"] = files["modelDescription.xml"].replace(b'Tool name="fmusmith"', b'Tool name="other"')
    scenario = Scenario(stop=2, step=0.5, components={"lag": write_archive(Path("Lag.fmu").absolute(), files)})
    scenario.run(settings={"stop": 1}, save_state="half.state")
    result = scenario.run(resume="half.state")
    assert result.plan.members["lag"].fmu.backend is None
    assert result["lag.x"] == pytest.approx(np.exp(-np.arange(5) / 2), rel=1e-5)


def test_a_step_that_the_stop_has_cut_short_is_not_continued():
    with Simulation(busy_scenario(), settings={"stop": 1.01}) as simulation:
        simulation.advance_to(1.01)
        simulation.snapshot().save("cut.state")
    with pytest.raises(InputError, match="cut short"):
        busy_scenario().run(resume="cut.state")


def test_an_interrupted_run_is_saved(monkeypatch):
    advance, scenario = Run.advance, busy_scenario()
    with monkeypatch.context() as patch, pytest.raises(SimulationError, match="interrupted") as caught:
        patch.setattr(Run, "advance", lambda run, end: (run.patience.interrupt(), advance(run, 7)))
        scenario.run(save_state="run.state")
    assert caught.value.was_interrupted and Snapshot.load("run.state").time == 0.07
    assert outcome(scenario.run(resume="run.state")) == outcome(scenario.run())


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda s: s.changed({"slow.a": -2}), 'the settings of "slow"'),
        (lambda s: s.changed({"gain.u": np.cos}), "its inputs"),
        (lambda s: s.changed(step=0.005), "its step"),
        (lambda s: s.changed(checks=s.checks[1:]), "its checks"),
        (lambda s: s.changed(changes=[]), "its changes"),
        (lambda s: s.changed(connections={}), "its connections"),
        (lambda s: s.changed(record={}), "what it records"),
        (lambda s: s.changed(components=s.components | {"more": Lag}), "other components"),
        (lambda s: s.changed(stop=0.5), "after the stop"),
    ],
)
def test_another_scenario_is_refused(other, message):
    busy_scenario().run(settings={"stop": 1}, save_state="half.state")
    with pytest.raises(InputError, match=message):
        other(busy_scenario()).run(resume="half.state")


def test_an_edited_model_is_refused_and_a_later_release_runs_the_saved_fmu(monkeypatch):
    Path("decay.py").write_text(MODEL)
    scenario = Scenario(stop=2, step=0.5, components={"decay": "decay.py:Decay"})
    scenario.run(settings={"stop": 1}, save_state="half.state")
    # This stands for an FMU that another release has built, which cannot take the saved state.
    Path("decay.py").write_text(MODEL.replace("-2 * self.x", "-3 * self.x"))
    with pytest.raises(InputError, match='the model of "decay" differs'):
        scenario.run(resume="half.state")
    monkeypatch.setattr("fmusmith_harness.simulation.snapshot.toolchain", lambda: "later")
    result = scenario.run(resume="half.state")
    assert result["decay.x"] == pytest.approx(np.exp(-2 * result.time), rel=1e-4)
    assert "so the FMUs in half.state are used" in result.notes[-1]
    with Simulation(scenario) as simulation:
        simulation.restore("half.state")
        simulation.advance_to(2)
        assert outcome(simulation.result()) == outcome(result)


def test_damage_anywhere_is_refused():
    Scenario(stop=1, step=0.5, components={"gain": Gain}).run(save_state="good.state")
    good = Path("good.state").read_bytes()
    places = [
        *range(0, 60, 3),
        *np.random.default_rng(0).integers(len(good), size=30),
        *range(len(good) - 150, len(good), 5),
    ]
    flipped = (good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :] for i in places)
    for content in (b"", good[:-1], good[: len(good) // 2], good + b"\n", *flipped):
        Path("bad.state").write_bytes(content)
        with pytest.raises(InputError, match="bad.state: damaged"):
            Snapshot.load("bad.state")


def test_a_later_format_asks_for_an_upgrade():
    with zipfile.ZipFile("later.state", "w") as archive:
        archive.writestr("state.json", json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 2; upgrade fmusmith"):
        Snapshot.load("later.state")


def test_a_state_replaces_no_other_file_and_needs_fmus_that_save(vendor):
    Scenario(stop=1, step=0.5, components={"gain": Gain}).save("s.toml")
    shutil.copy("s.toml", "mine.txt")
    for name, message in (
        ("s.toml", "is an input"),
        ("mine.txt", "would be lost"),
        ("out/run.json", "results go there"),
    ):
        status, printed = command("run", "s.toml", "--save-state", name)
        assert status == 2 and message in printed
    with pytest.raises(InputError, match="the state of theirs"):
        Scenario(stop=1, step=0.5, components={"theirs": vendor}).run("out", save_state="v.state")
    assert sorted(path.name for path in Path().iterdir()) == ["mine.txt", "s.toml"]
