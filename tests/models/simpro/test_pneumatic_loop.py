from functools import cache

import numpy as np
import pytest

from fmusmith import SimulationError
from fmusmith_harness import Scenario, sweep
from fmusmith_models.simpro import ObserverComputedTorque
from fmusmith_models.simpro.analysis import Analysis
from fmusmith_models.simpro.motions import Manoeuvre
from support import built

ABRUPT = {"reference.waveform": "step", "reference.fade_time": 0.0}
PLANTS = ("plant", "joint_plant")


def error(result, plant="plant"):
    """In degrees."""
    angles = np.column_stack([result[f"{plant}.pitch"], result[f"{plant}.roll"]])
    return np.degrees(angles - result["reference.position"])


def rms(result, plant="plant"):
    return np.sqrt(np.mean(error(result, plant)[result.time >= 2] ** 2, axis=0))


fmu_of = cache(built)


def prebuilt(name):
    """With FMUs in place of classes, which each run would trace again."""
    scenario = Scenario.load(name)
    parts = scenario.components.items()
    return scenario.changed(components={key: dict(part) | {"model": fmu_of(part.model)} for key, part in parts})


@pytest.fixture(scope="module")
def analysis():
    return Analysis()


@pytest.fixture(scope="module")
def loop():
    return prebuilt("simpro-pneumatic")


@pytest.fixture(scope="module")
def rigs():
    return prebuilt("simpro-joint-control")


@pytest.mark.parametrize(("share", "allowed"), [(1.0, 0.05), (1.2, 0.1), (0.8, 0.1)])
def test_it_follows_ten_degrees_at_half_a_hertz(loop, share, allowed):
    result = loop.run(settings={"plant.cabin_mass": 500 * share, "plant.inertia": share * np.array([215, 165, 215])})
    assert result.passed and [note.split()[0] for note in result.notes] == ["plant.cabin_mass", "plant.inertia"]
    assert rms(result).max() < allowed


def test_the_stroke_and_the_supply_are_stated_once(loop):
    result = loop.run(settings={"stroke": 0.5, "level_extension": 0.25, "supply_pressure": 8e5, "bore": 0.11})
    assert result.passed and not result.notes
    assert {value for name, value in result.parameters.items() if name.endswith("stroke")} == {0.5}
    limits = [result.parameters[f"controller.max_{way}"] for way in ("push", "pull")]
    stalled = Analysis(supply_pressure=8e5, bore=0.11).capacity
    assert limits == pytest.approx([stalled.stall_push, stalled.stall_pull], rel=1e-6)


def test_a_cylinder_that_is_too_short_for_the_platform_stops_the_run(loop):
    with pytest.raises(SimulationError, match="cylinder1: .*past an end of its stroke") as caught:
        loop.run(settings={"cylinder1.stroke": 0.15})
    assert 0.153 < caught.value.result["plant.extension[1]"].max() < 0.156


def test_a_cabin_that_is_driven_into_its_stops_does_not_stop_the_run(loop):
    result = loop.run(settings={"reference.amplitude": [0.6, 0.6], "controller.max_error": 1, "stop": 4})
    assert result["plant.extension"].min() < 0 and result["plant.extension"].max() > 0.32


def test_the_drive_is_its_four_parts(loop, rigs):
    apart, together = (scenario.run(settings={"stop": 3}) for scenario in (loop, rigs))
    assert together["plant.pitch"] == pytest.approx(apart["plant.pitch"], abs=1e-7)


def test_computed_torque_beats_joint_control_tenfold(rigs):
    result = rigs.run()
    assert result.passed
    assert np.all(rms(result, "joint_plant") > 10 * rms(result))


def test_results_converge_as_the_coupling_step_shrinks(loop):
    slow = {f"{name}.period": 0.002 for name in ("controller", "servo1", "servo2")}
    pitches = [
        loop.run(settings={**slow, "stop": 2, "step": 0.002 / split, "tolerance": 1e-9})["plant.pitch"][::split]
        for split in (1, 2, 4, 8)
    ]
    changes = np.abs(np.diff(pitches, axis=0)).max(axis=1)
    assert changes[:-1] / changes[1:] == pytest.approx(2, rel=0.15)
    assert changes[0] < np.radians(0.001)


def test_a_jacobi_master_meets_the_target_too(loop):
    assert rms(loop.run(settings={"method": "jacobi", "stop": 6})).max() < 0.05


def test_an_unknown_payload_leaves_no_standing_error(rigs):
    payload = {f"{p}.{name}": value for p in PLANTS for name, value in (("cabin_mass", 600), ("com", [0.05, 0, 0.7]))}
    held = rigs.changed({"reference.waveform": "step", "stop": 8, **payload})
    result = held.run()
    assert max(abs(error(result, plant)[-1]).max() for plant in PLANTS) < 1e-6
    without = held.run(settings={"controller.observer_bandwidth": 0, "joint_controller.ki": 0})
    assert min(abs(error(without, plant)[-1]).min() for plant in PLANTS) > 0.02


def test_the_observer_finds_a_load(rigs):
    loaded = rigs.changed(connections=rigs.connections | {"plant.load_torque": [560.0, -280.0]})
    result = loaded.run(settings={"reference.amplitude": [0, 0], "stop": 3})
    assert result["controller.disturbance"][-1] == pytest.approx([-560 / 0.56, 280 / 0.56], rel=1e-6)


def test_an_observer_with_no_measured_force_takes_its_actuators_as_ideal():
    ideal = Scenario.load("simpro-tracking")
    observed = ideal.changed(components=ideal.components | {"controller": ObserverComputedTorque})
    loaded = observed.changed(connections=ideal.connections | {"plant.load_torque": [560.0, -280.0]})
    result = loaded.run(settings={"reference.amplitude": [0, 0], "stop": 3})
    assert result["controller.disturbance"][-1] == pytest.approx([-560 / 0.56, 280 / 0.56], rel=1e-6)


@pytest.mark.parametrize("degrees", [10, -11])
def test_a_step_that_saturates_the_valves_hardly_overshoots(rigs, degrees):
    result = rigs.run(settings={**ABRUPT, "reference.amplitude": np.radians([degrees] * 2), "stop": 3})
    assert abs(result["drive.opening"]).max() > 0.99
    assert max((error(result, plant) / degrees).max() for plant in PLANTS) < 0.05


@pytest.mark.parametrize("outage", [2.0, 20.0])
def test_nothing_winds_up_while_the_air_is_off(rigs, outage):
    """The cabin falls on its stops; however long it lies there, it comes back alike."""
    supply = [(1.0, 0.3e5), (1.0 + outage, 6e5)]
    changes = [{"time": t, "set": {f"{d}.supply_pressure": p for d in ("drive", "joint_drive")}} for t, p in supply]
    settings = {**ABRUPT, "reference.amplitude": np.radians([5, 5]), "stop": outage + 5}
    result = rigs.changed(changes=changes).run(settings=settings)
    for plant in PLANTS:
        assert result[f"{plant}.extension"].max() > 0.32
        assert error(result, plant)[result.time > 1 + outage].min() > -0.5
        assert abs(error(result, plant)[-1]).max() < 0.001


@pytest.mark.parametrize(("degrees", "frequency"), [(0.3, 3.0), (0.3, 4.0), (1, 2.3), (1, 2.6), (10, 0.6), (10, 0.9)])
def test_the_verdict_on_a_motion_foretells_the_closed_loop(analysis, rigs, degrees, frequency):
    amplitude = np.radians(degrees)
    settings = {"reference.amplitude": [amplitude] * 2, "reference.frequency": [frequency] * 2, "stop": 5}
    result = rigs.run(settings=settings)
    follows = abs(result["plant.pitch"] - result["reference.position"][:, 0]).max() < 0.1 * amplitude
    assert analysis.demand(Manoeuvre.sine(amplitude, frequency)).feasible == follows


def test_the_bundled_sweep_holds_at_every_payload_and_pressure():
    outcome = sweep(prebuilt("simpro-payload"), jobs=1)
    assert outcome.passed and outcome.count == 20
