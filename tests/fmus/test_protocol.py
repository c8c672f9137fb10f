"""The calls of FMI 2.0 co-simulation (section 4.2.4), in both back ends."""

import ctypes
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fmpy import fmi2

from fmusmith import Input, Model, Output, Parameter, State
from specimens import Lag, Machine
from support import ROOT, Fmu

SIGNALS = ("angle", "rate", "noise", "samples", "passes", "load")


def signals(fmu):
    return [fmu[name] for name in SIGNALS]


def test_inputs_can_be_set_and_outputs_read_before_initialisation(backend):
    fmu = Fmu(Machine, backend).set(torque=2.0)
    assert fmu["filtered"] == 6


def test_outputs_follow_what_was_set_so_far_and_the_run_is_the_same(backend):
    late = Fmu(Machine, backend)
    late.slave.setupExperiment(startTime=0.0)
    late.slave.enterInitializationMode()
    assert late["load"] == 0
    assert late.set(torque=1.0, angle=0.5)["load"] == pytest.approx(math.sin(0.5) + 3)
    assert late.set(mass=2.0)["weight"] == 2 * 9.81
    late.slave.exitInitializationMode()
    early = Fmu(Machine, backend).start(torque=1.0, angle=0.5, mass=2.0)
    assert signals(late.step(1.0)) == signals(early.step(1.0))


def test_a_get_after_a_set_changes_nothing(backend):
    plain, curious = Fmu(Machine, backend).start(), Fmu(Machine, backend).start()
    for torque in (0.1, -0.2, 0.3):
        signals(curious.set(torque=5.0))
        assert signals(curious.step(0.25, torque=torque)) == signals(plain.step(0.25, torque=torque))


def test_a_tunable_parameter_acts_at_once(backend):
    assert Fmu(Machine, backend).start(levels=1.0).step(0.1).set(gain=7.0)["mixed[2]"] == 7


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda fmu: fmu.slave.getReal([999_999]), "no Real variable has the value reference 999999"),
        (lambda fmu: fmu.slave.setReal(fmu.references("shift"), [1.0]), "no Real variable"),
        (lambda fmu: fmu.set(mass=1.0), "mass is fixed once initialisation has ended"),
        (lambda fmu: fmu.set(load=1.0), "load is computed by the model"),
        (lambda fmu: fmu.set(shift=6), "shift must be at most 5"),
        (lambda fmu: fmu.set(levels=[0, math.inf, 0]), "levels[2] must be finite"),
        (lambda fmu: fmu.set(torque=math.nan), "torque must be finite"),
        (lambda fmu: fmu.set(label="x" * 2000), "less than 1024 bytes"),
        (lambda fmu: fmu.step(0.0), "the step must be positive"),
        (lambda fmu: fmu.step(-0.1), "the step must be positive"),
        (lambda fmu: fmu.slave.doStep(5.0, 0.1), "the model is at 0 s"),
        (lambda fmu: fmu.step(1.0, torque=1e3), 'over speed: 100% of ##1 "limit"'),
        (lambda fmu: fmu.slave.enterInitializationMode(), "is not allowed"),
    ],
)
def test_a_wrong_call_while_stepping_is_an_error_with_its_cause(backend, action, cause):
    fmu = Fmu(Machine, backend, logging=False).start()
    assert cause in fmu.failure(lambda: action(fmu))


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda fmu: fmu.step(0.1), "is not allowed"),
        (lambda fmu: fmu.start(math.nan), "the start time must be finite"),
        (lambda fmu: fmu.set(mass=0.0), "mass must be at least 0.001"),
        (lambda fmu: fmu.set(gear=2), "gear must be one of"),
        (lambda fmu: fmu.set(filtered=1.0), "filtered is computed by the model"),
    ],
)
def test_a_wrong_call_before_initialisation_is_an_error_with_its_cause(backend, action, cause):
    fmu = Fmu(Machine, backend)
    assert cause in fmu.failure(lambda: action(fmu))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda fmu: fmu.step(0.1),
            "fmi2DoStep is not allowed before initialisation; call fmi2EnterInitializationMode",
        ),
        (lambda fmu: fmu.start().slave.doStep(0.123456789, 1e-3), "starts at 0.123456789 s, but the model is at 0 s"),
        (lambda fmu: fmu.start().slave.doStep(math.nan, 1.0), "the step starts at"),
        (lambda fmu: fmu.start().step(math.inf), "the step must be positive and finite, not inf"),
        (lambda fmu: fmu.slave.getBoolean([2**31 - 1]), "no Boolean variable has the value reference 2147483647;"),
        (lambda fmu: fmu.set(mass=-1e-7), "mass must be at least 0.001, not -1e-07"),
    ],
)
def test_both_back_ends_refuse_in_the_same_words(action, message):
    def said(backend):
        fmu = Fmu(Machine, backend)
        return fmu.failure(lambda: action(fmu))

    assert message in said("native") == said("python")


def test_after_an_error_only_a_reset_or_a_saved_state_goes_on(backend):
    fmu = Fmu(Machine, backend).start().step(0.1)
    saved = fmu.slave.getFMUstate()
    fmu.failure(lambda: fmu.set(mass=1.0))
    assert fmu["samples"] == 1
    for refused in (fmu.slave.terminate, lambda: fmu.step(0.1), lambda: fmu.set(torque=1.0)):
        assert "after an error" in fmu.failure(refused)
    fmu.slave.setFMUstate(saved)
    assert fmu.step(0.1)["samples"] == 2


def test_a_wrong_guid_or_type_gives_no_instance_and_null_is_harmless(backend):
    fmu = Fmu(Lag, backend)
    dll, callbacks = fmu.slave.dll, ctypes.byref(fmu.callbacks)
    resources = Path(fmu.slave.unzipDirectory, "resources").as_uri().encode()
    assert not dll.fmi2Instantiate(b"x", fmi2.fmi2CoSimulation, b"other", resources, callbacks, False, False)
    assert not dll.fmi2Instantiate(b"x", fmi2.fmi2ModelExchange, fmu.description.guid.encode(), b"", callbacks, 0, 0)
    assert "GUID" in fmu.messages[0] and "co-simulation only" in fmu.messages[1]
    dll.fmi2FreeInstance(None)
    assert dll.fmi2DoStep(None, 0.0, 1.0, True) == fmi2.fmi2Error


def test_any_non_zero_boolean_is_true(backend):
    fmu = Fmu(Machine, backend).start(angle=0.0, torque=0.03, enabled=False)
    fmu.slave.fmi2SetBoolean(
        fmu.slave.component, (ctypes.c_uint * 1)(*fmu.references("enabled")), 1, (ctypes.c_int * 1)(-8)
    )
    assert fmu["enabled"] == 1 and fmu.step(0.01)["rate"] > 0


def test_a_reset_gives_a_fresh_instance(backend):
    used = Fmu(Machine, backend).start(5.0, 1e-3, mass=5.0, label="busy").step(1.0, gain=3.0)
    used.slave.reset()
    assert (used["mass"], used["gain"], used["label"]) == (0.1 + 0.2, 2, b"idle")
    assert signals(used.start().step(1.0)) == signals(Fmu(Machine, backend).start().step(1.0))


def test_any_start_time_and_variable_steps_give_the_same_run(backend):
    shifted = Fmu(Machine, backend).start(-1000.5)
    for step in (0.013, 0.5, 1e-6, 0.486999):
        shifted.step(step)
    assert signals(shifted) == pytest.approx(signals(Fmu(Machine, backend).start().step(1.0)), abs=1e-6)


def test_the_stop_time_forgives_rounding_only(backend):
    fmu = Fmu(Lag, backend)
    fmu.slave.setupExperiment(startTime=0.0, stopTime=0.3)
    fmu.slave.enterInitializationMode()
    fmu.slave.exitInitializationMode()
    assert fmu.step(0.1, 3).time > 0.3
    assert "after the stop time" in fmu.failure(lambda: fmu.step(0.1))


def test_logging_follows_its_categories():
    fmu = Fmu(Machine, logging=False).start().step(1.0)
    fmu.slave.setDebugLogging(True, ["logStatusError"])
    assert fmu.step(2.0)["passes"] == 2 and not fmu.messages
    fmu.slave.setDebugLogging(True, ["logEvents"])
    assert len(fmu.step(2.0).messages) == 1 and "through zero at -0.93" in fmu.messages[0]
    assert "unknown log category" in fmu.failure(lambda: fmu.slave.setDebugLogging(True, ["nonsense"]))


def test_a_saved_state_goes_on_bit_for_bit_in_another_process(backend, tmp_path):
    fmu = Fmu(Machine, backend).start(torque=0.2).step(0.37, 3)
    (tmp_path / "state").write_bytes(fmu.slave.serializeFMUstate(fmu.slave.getFMUstate()))
    script = (
        f"from support import *; fmu = Fmu(Path({str(fmu.path)!r})); fmu.time = {fmu.time!r}\n"
        f"fmu.slave.setFMUstate(fmu.slave.deSerializeFMUstate(Path({str(tmp_path / 'state')!r}).read_bytes()))\n"
        f"fmu.step(0.37, 5); print([fmu[name] for name in {SIGNALS}])"
    )
    other = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "tests", capture_output=True, text=True, check=True
    )
    assert other.stdout.strip() == str(signals(fmu.step(0.37, 5)))


@pytest.mark.parametrize("damage", ["short", "flipped", "foreign"])
def test_a_damaged_or_foreign_state_is_an_error(backend, damage):
    other, fmu = Fmu(Lag, backend).start(), Fmu(Machine, backend).start()
    blob = fmu.slave.serializeFMUstate(fmu.slave.getFMUstate())
    foreign = other.slave.serializeFMUstate(other.slave.getFMUstate())
    bad = {"short": blob[:-8], "flipped": blob[:99] + bytes([blob[99] ^ 1]) + blob[100:], "foreign": foreign}[damage]
    assert "saved state" in fmu.failure(lambda: fmu.slave.setFMUstate(fmu.slave.deSerializeFMUstate(bad)))


def test_a_live_handle_is_reused_and_freeing_nulls_it():
    slave = Fmu(Lag).start().slave
    handle = slave.getFMUstate()
    address = handle.value
    slave.fmi2GetFMUstate(slave.component, ctypes.byref(handle))
    assert handle.value == address
    slave.freeFMUstate(handle)
    assert handle.value is None


def test_directional_derivatives_are_exact():
    def derivative(unknown, **seeds):
        knowns = [fmu.references(name)[0] for name in seeds]
        return fmu.slave.getDirectionalDerivative(fmu.references(unknown), knowns, list(seeds.values()))[0]

    fmu = Fmu(Machine).set(torque=2.0, mass=4.0)
    fmu.slave.enterInitializationMode()
    assert derivative("load", torque=1.0) == pytest.approx(math.sin(0.3) + 3, abs=1e-15)
    fmu.slave.exitInitializationMode()
    angle = fmu.step(0.4)["angle"]
    assert derivative("load", torque=2.0, angle=3.0) == pytest.approx(
        2 * math.sin(angle) + 6 * math.cos(angle), abs=1e-14
    )
    assert derivative("der(rate)", angle=1.0, mass=1.0) == pytest.approx(-9.81 * math.cos(angle) - 2 / 16, abs=1e-14)
    assert (derivative("angle", angle=2.0), derivative("angle", torque=1.0)) == (2, 0)


def test_many_instances_are_made_stepped_and_freed_on_different_threads(backend):
    fmus = [Fmu(Machine, backend) for _ in range(8)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda pair: pair[1].start(torque=0.1 * (pair[0] % 2)), enumerate(fmus)))
        for _ in range(5):
            list(threads.map(lambda fmu: fmu.step(0.05, 4), fmus))
        results = [signals(fmu) for fmu in fmus]
        list(threads.map(lambda fmu: fmu.slave.fmi2FreeInstance(fmu.slave.component), fmus))
    assert results == [signals(Fmu(Machine, backend).start(torque=0.1 * i).step(0.05, 20)) for i in (0, 1)] * 4


def test_work_kept_from_the_end_of_a_step_follows_parameters_inputs_and_a_restored_state():
    def wave(x, gain, u):
        return sum(np.sin(gain * k * x) for k in range(1, 20)) * u

    class Resting(Model):
        gain = Parameter(1.0, tunable=True)
        u = Input(1.0)
        speed = Input(0.0)
        x = State(0.3)
        y = Output()

        def equations(self):
            self.der(self.x, self.speed)
            self.y = wave(self.x, self.gain, self.u)
            self.require(self.y < 50, "too high")

    fmu = Fmu(Resting).start().step(1.0)
    saved = fmu.slave.getFMUstate()
    assert fmu.set(gain=2.0)["y"] == pytest.approx(wave(0.3, 2, 1))
    assert fmu.step(1.0, u=3.0, speed=0.1)["y"] == pytest.approx(wave(0.4, 2, 3))
    fmu.slave.setFMUstate(saved)
    fmu.time = 1.0
    assert fmu["y"] == pytest.approx(wave(0.3, 1, 1))
    assert "t = 1 s: too high" in fmu.failure(lambda: fmu.step(1.0, gain=0.3, u=5.0))


def test_terminate_sees_a_parameter_that_was_tuned_after_the_last_step():
    class Square(Model):
        side = Parameter(2.0, tunable=True)
        area = Output()

        def initialize(self):
            self.area = 0.0

        def terminate(self):
            self.area = self.side**2

    fmu = Fmu(Square).start().step(1.0).set(side=3.0)
    fmu.slave.terminate()
    assert fmu["area"] == 9
