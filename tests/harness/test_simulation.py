"""Stepping from Python, and going back."""

import math
import signal
import zipfile

import numpy as np
import pytest

from fmusmith import InputError, SimulationError
from fmusmith.support.archive import write_archive
from fmusmith_harness import Scenario, Simulation
from fmusmith_harness.master.run import Run
from specimens import Gain, Lag, Machine, busy_scenario, outcome
from support import built

CRASH, FATAL = 1, 7


def lag(**keys):
    return Scenario(**{"stop": 1, "step": 0.1, "components": {"lag": Lag}} | keys)


def with_vendor(vendor, fault=0, **keys):
    components = {"ours": Gain, "vendor": {"model": vendor, "parameters": {"fault": fault}}}
    return Scenario(stop=1, step=0.1, components=components, connections={"ours.u": "vendor.y"}, **keys)


@pytest.mark.parametrize("keys", [{}, {"stop": 1.975}, {"until": "slow.x < 0.5"}, {"method": "jacobi"}])
def test_single_steps_give_the_rows_and_the_verdicts_of_a_run(keys):
    scenario = busy_scenario().changed(**keys)
    with Simulation(scenario) as simulation:
        while not simulation.is_over:
            simulation.step()
            assert simulation["machine.angle"] < 1
        assert outcome(simulation.result()) == outcome(scenario.run())
        assert simulation.time == simulation.result().time[-1]


def test_a_result_on_the_way_is_that_of_a_run_that_stops_there_and_never_changes():
    with Simulation(scenario := busy_scenario()) as simulation:
        simulation.advance_to(1.2)
        early = simulation.result()
        simulation.advance_to(2)
        assert outcome(simulation.result()) == outcome(scenario.run())
        simulation.reset()
        simulation.set({"machine.shift": 3})
        simulation.step(150)
    assert outcome(early) == outcome(scenario.run(settings={"stop": 1.2}))


def test_the_number_behind_a_mask_is_never_set():
    with Simulation(lag()) as simulation, pytest.raises(InputError, match="must be finite"):
        simulation.set({"lag.u": np.ma.masked_equal([-999.0], -999.0)})


def test_a_controller_in_python_gives_the_exact_sampled_loop(backend):
    decay = math.exp(-0.1)
    with Simulation(lag(), backend=backend, settings={"lag.b": 2}) as simulation:
        for _ in range(10):
            simulation.set({"lag.u": -simulation["lag.x"]})
            simulation.step()
        assert simulation["lag.x"] == pytest.approx((decay - 2 * (1 - decay)) ** 10, rel=1e-5)
        assert simulation.time == 1 and "set during the run: lag.u" in simulation.result().notes


def test_setting_equals_a_scenarios_changes():
    settings = [{"machine.shift": 2, "machine.label": "busy"}, {"machine.levels": [1, 2, 3.0], "machine.gain": 5}]
    settings += [{"machine.levels": np.array([4, 5, 6], np.float32), "slow.u": 2}, {"machine.levels[2]": 9}]
    scenario = busy_scenario().changed(changes=[])
    with Simulation(scenario) as simulation:
        for values in settings:
            simulation.step(7)
            simulation.set({"machine.gain": 7.0} if "machine.gain" in values else {})
            simulation.set(values)
        simulation.advance_to(2)
    changes = [{"time": 0.07 * number, "set": values} for number, values in enumerate(settings, 1)]
    assert outcome(simulation.result()) == outcome(scenario.changed(changes=changes).run())


def test_any_variable_array_or_expression_can_be_read():
    scenario = Scenario(stop=1, step=0.1, components={"m": Machine, "lag": Lag}, record={"signals": []})
    with Simulation(scenario.changed(connections={"m.torque": "lag.x"})) as simulation:
        assert (simulation["m.torque"], simulation["m.filtered"], simulation["m.label"]) == (1, 3, "idle")
        simulation.set({"m.levels": [1, 2, 3]})
        simulation.set({"m.levels[1]": 7.0})
        assert simulation["m.levels"].tolist() == [7, 2, 3]
        simulation.step(5)
        assert simulation["lag.x"] == pytest.approx(math.exp(-0.5), rel=1e-5)
        assert simulation["m.mixed"].tolist() == [11, 6] and simulation["m.weights[2,:]"].tolist() == [4, 5, 6]
        assert simulation["m.is_idle"] is True and simulation["m.samples"] == 5
        assert simulation["sum(m.mixed) + time"] == 17.5 and simulation["m.mixed > 7"].tolist() == [True, False]
        with pytest.raises(InputError, match='did you mean "angle"'):
            simulation["m.angel"]


def test_a_component_with_a_longer_step_shows_nothing_of_the_future():
    scenario = lag(components={"lag": {"model": Lag, "step": 0.5}}, record={"signals": []})
    with Simulation(scenario) as simulation:
        seen = []
        for count in (1, 3, 1, 2, 3):
            simulation.step(count)
            seen.append(simulation["lag.x"])
    assert seen == pytest.approx(np.exp([0, 0, -0.5, -0.5, -1]), rel=1e-5)


def test_a_reset_takes_start_values_for_one_run():
    with Simulation(lag()) as simulation:
        simulation.reset(settings={"lag.x": 3, "lag.a": -2})
        saved = simulation.snapshot()
        simulation.reset()
        assert simulation["lag.x"] == 1 and simulation.result().parameters["lag.a"] == -1
        simulation.restore(saved)
        simulation.advance_to(1)
        assert simulation["lag.x"] == pytest.approx(3 * math.exp(-2), rel=1e-5)
        assert simulation.result().parameters["lag.a"] == -2


def test_a_shared_parameter_sets_every_copy():
    gain = {"model": Gain, "parameters": {"u": 1, "k": {"from": "first * second"}}}
    with Simulation(lag(parameters={"first": 1, "second": 2}, components={"a": gain, "b": gain})) as simulation:
        simulation.set({"first": 3})
        simulation.set({"second": 5})
        simulation.step()
        assert simulation["a.y"] == simulation["b.y"] == 15


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda s: s.set({"machine.gain": 1.0, "machine.torque": 1}), "driven by a connection"),
        (lambda s: s.set({"machine.angle": 1}), "computed by the model"),
        (lambda s: s.set({"machine.mass": 1}), "cannot change during a run"),
        (lambda s: s.set({"machine.gain": math.nan}), "must be finite"),
        (lambda s: s.set({"machine.gain": 1.0, "machine.shift": 6}), "at most 5"),
        (lambda s: s.set({"machine.gain": [1, 2, 3]}), "the value has 3"),
        (lambda s: s.take_over("machine.gain", 1), "no number that a connection"),
        (lambda s: s.step(0.5), "advance_to"),
        (lambda s: s.step(-1), "restore a snapshot"),
        (lambda s: s.step(200), "beyond the scenario's stop"),
        (lambda s: s.advance_to(math.inf), "beyond the scenario's stop"),
        (lambda s: s.advance_to(0), "back to 0 s"),
    ],
)
def test_a_refusal_changes_nothing(action, message):
    with Simulation(busy_scenario()) as simulation:
        simulation.set({"machine.gain": 4.0})
        simulation.step()
        with pytest.raises(InputError, match=message):
            action(simulation)
        assert (simulation.time, simulation["machine.gain"]) == (0.01, 4)


def test_a_closed_simulation_keeps_its_result_and_takes_no_step():
    with Simulation(lag()) as simulation:
        simulation.set({"lag.u": 1.0})
        simulation.step()
    assert simulation.result()["lag.x"].tolist() == [1, 1]
    for action in (
        simulation.step,
        simulation.reset,
        lambda: simulation.set({"lag.u": 1.0}),
        lambda: simulation["lag.a"],
    ):
        with pytest.raises(InputError, match="closed"):
            action()


def test_snapshots_of_several_branches_each_come_back_whole():
    expected = outcome((scenario := busy_scenario()).run())
    with Simulation(scenario) as simulation:
        simulation.step(33)
        early = simulation.snapshot()
        simulation.advance_to(1.51)
        late = simulation.snapshot()
        simulation.restore(early)
        simulation.take_over("machine.torque", 0.5)
        simulation.set({"machine.gain": 9.0})
        simulation.advance_to(2)
        assert outcome(simulation.result()) != expected and simulation["machine.torque"] == 0.5
        for saved in (late, early, late):
            simulation.restore(saved)
            assert simulation.time == saved.time
            simulation.advance_to(2)
            assert outcome(simulation.result()) == expected


def test_what_is_set_and_not_yet_applied_is_part_of_a_snapshot():
    with Simulation(lag()) as simulation:
        simulation.set({"lag.u": 0.0})
        simulation.step()
        simulation.set({"lag.u": 5.0})
        saved = simulation.snapshot()
        simulation.set({"lag.u": 7.0})
        simulation.restore(saved)
        simulation.step()
        assert simulation["lag.x"] == pytest.approx(5 + (math.exp(-0.1) - 5) * math.exp(-0.1), rel=1e-5)


def test_more_single_steps_than_the_buffer_holds_are_all_recorded(monkeypatch):
    monkeypatch.setattr("fmusmith_harness.master.memory.BUFFER_VALUES", 1)
    with Simulation(lag(step=0.01)) as simulation:
        for _ in range(100):
            for value in range(15):
                simulation.set({"lag.u": value - 14})
            simulation.step()
        assert simulation.result()["lag.x"] == pytest.approx(np.exp(-np.arange(101) / 100), rel=1e-5)


def test_a_failed_step_keeps_the_result_and_a_snapshot_undoes_it():
    with Simulation(Scenario(stop=1, step=0.1, components={"m": Machine})) as simulation:
        simulation.step(2)
        saved = simulation.snapshot()
        simulation.set({"m.torque": 1.0})
        simulation.step()
        simulation.set({"m.torque": 1000.0})
        with pytest.raises(SimulationError, match=r"t = 0.3\d+ s: m: .*over speed") as caught:
            simulation.step()
        assert caught.value.result.time[-1] == 0.3 and not caught.value.result.passed
        with pytest.raises(InputError, match="the run is over"):
            simulation.step()
        simulation.restore(saved)
        simulation.advance_to(1)
        assert simulation.result().passed


@pytest.mark.parametrize("count", [1, 100])
def test_after_until_every_variable_is_that_of_the_last_row(count):
    scenario = lag(stop=100, until="lag.x < 0.5", components={"lag": Lag, "unseen": Lag}, record={"signals": []})
    with Simulation(scenario) as simulation:
        while not simulation.is_over:
            simulation.set({"unseen.u": -1.0})
            simulation.step(count)
        assert simulation.time == 0.7 and simulation["lag.x"] == pytest.approx(math.exp(-0.7), rel=1e-5)
        assert simulation["unseen.x"] == pytest.approx(2 * math.exp(-0.7) - 1, abs=1e-5)


def test_a_foreign_fmu_is_not_read_beyond_until(vendor):
    with Simulation(with_vendor(vendor, until="time > 0.25", record={"signals": ["ours.y"]})) as simulation:
        simulation.advance_to(1)
        assert (simulation.time, simulation["ours.y"], simulation["vendor.gain"]) == (0.3, 0, 1)
        with pytest.raises(InputError, match="add it to record.signals"):
            simulation["vendor.y"]


def test_a_simulation_goes_on_after_ctrl_c(monkeypatch):
    take = Run._take
    monkeypatch.setattr(Run, "_take", lambda *arguments: (signal.raise_signal(signal.SIGINT), take(*arguments))[1])
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Simulation(busy_scenario()) as simulation:
        with pytest.raises(KeyboardInterrupt):
            simulation.advance_to(2)
        monkeypatch.undo()
        signal.signal(signal.SIGINT, earlier)
        assert 0 < simulation.time < 2
        simulation.advance_to(2)
    assert outcome(simulation.result()) == outcome(busy_scenario().run())


def test_the_messages_of_an_abandoned_branch_are_gone():
    with Simulation(scenario := lag(stop=3, components={"m": Machine})) as simulation:
        saved = simulation.snapshot()
        for _ in range(2):
            simulation.restore(saved)
            for _ in range(30):
                simulation.step()
        assert simulation.result().log == scenario.run().log != []


def test_a_strict_foreign_fmu_is_steered_read_and_named_when_it_cannot_be_saved(vendor):
    with Simulation(with_vendor(vendor)) as simulation:
        for value in (1.0, 2.0, 3.0):
            simulation.set({"vendor.u": value, "vendor.gain": 2})
            assert simulation["vendor.u"] == value and simulation["vendor.fault"] == 0
            simulation.step()
        with pytest.raises(InputError, match=r"the state of vendor \(Vendor.fmu: canGetAndSetFMUstate is false"):
            simulation.snapshot()
        assert simulation["vendor.y"] == pytest.approx(1.2)
        simulation.reset()
        assert simulation["vendor.y"] == simulation.time == 0


@pytest.mark.parametrize("fault", [CRASH, FATAL])
def test_a_reset_follows_the_loss_of_a_foreign_fmu(vendor, fault):
    with Simulation(with_vendor(vendor, fault)) as simulation:
        with pytest.raises(SimulationError, match="t = 0.5 s: vendor"):
            simulation.step(10)
        simulation.reset()
        simulation.set({"vendor.u": 1})
        simulation.step(3)
        assert simulation["vendor.y"] == pytest.approx(0.3)


def test_a_foreign_fmu_that_cannot_serialise_still_goes_back(lag_without_serialising, tmp_path):
    with Simulation(lag(components={"lag": lag_without_serialising})) as simulation:
        simulation.step(3)
        simulation.snapshot()
        saved = simulation.snapshot()
        simulation.reset()
        simulation.snapshot()
        simulation.restore(saved)
        simulation.step(2)
        assert simulation["lag.x"] == pytest.approx(math.exp(-0.5), rel=1e-5)
        with pytest.raises(InputError, match="lag .*canSerializeFMUstate is false"):
            saved.save(tmp_path / "half.state")


@pytest.fixture
def lag_without_serialising(tmp_path):
    with zipfile.ZipFile(built(Lag)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files["modelDescription.xml"] = files["modelDescription.xml"].replace(b'canSerializeFMUstate="true"', b"")
    return write_archive(tmp_path / "Lag.fmu", files)


def test_rows_that_were_left_behind_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("fmusmith_harness.results.recording.BLOCK_VALUES", 8)
    with Simulation(lag(stop=10)) as simulation:
        for _ in range(20):
            saved = simulation.snapshot()
            simulation.set({"lag.u": 5.0})
            simulation.step(50)
            simulation.restore(saved)
            simulation.step()
        result = simulation.result()
        assert simulation.recording._file.length < 100
    assert result["lag.x"] == pytest.approx(np.exp(-np.arange(21) / 10), rel=1e-5)
