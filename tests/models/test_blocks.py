import control
import numpy as np
import pytest
from scipy import signal

from fmusmith import Model, SimulationError, equilibrium, simulate
from fmusmith.math import normal
from fmusmith_harness import Scenario
from fmusmith_models import blocks


def test_the_sources_follow_their_formulas():
    def y(block):
        return simulate(block, 3, 0.1)["y"]

    t = np.arange(31) / 10
    assert y(blocks.Constant(value=2.0)) == pytest.approx(2)
    assert y(blocks.Step(start_time=0.8, height=2, offset=1)) == pytest.approx(1 + 2 * (t >= 0.8))
    assert y(blocks.Ramp(start_time=1, duration=0.5, height=-2)) == pytest.approx(np.interp(t, [1, 1.5], [0, -2]))
    assert y(blocks.Sine(amplitude=2, frequency=0.3, phase=1)) == pytest.approx(2 * np.sin(0.6 * np.pi * t + 1))
    chirp = blocks.Chirp(start_frequency=0.2, end_frequency=2, duration=3)
    assert y(chirp) == pytest.approx(signal.chirp(t, 0.2, 3, 2, phi=-90), abs=1e-12)


def test_a_table_of_any_length_comes_from_a_file(tmp_path):
    (tmp_path / "table.csv").write_text("time,value\n0.5,1\n1,3\n2,-1\n")
    table = {"model": "fmusmith_models.blocks:TimeTable", "parameters": {"table": str(tmp_path / "table.csv")}}
    result = Scenario(stop=3, step=0.25, components={"table": table}).run()
    assert result["table.y"] == pytest.approx(np.interp(result.time, [0.5, 1, 2], [1, 3, -1]))
    with pytest.raises(SimulationError, match="times must rise"):
        simulate(blocks.TimeTable(table=[[1, 0], [0, 1]]), 1)


@pytest.mark.parametrize(
    "system",
    [
        signal.TransferFunction([2, 1], [3, 2, 5]),
        signal.TransferFunction([2, 1, 1], [3, 2, 5]).to_ss(),
        signal.ZerosPolesGain([], [-1, -2, -3], 4),
        control.tf([1, 4], [2, 1]),
        control.tf([3], [2]),
        control.ss([[0, 1], [-2, -1]], [[0], [1]], [[1, 0]], [[0.5]]),
    ],
)
def test_a_linear_system_gives_its_own_step_response(system):
    run = simulate(blocks.from_system(system), 2, 0.1, inputs={"u": 1.0})
    is_scipy = isinstance(system, signal.lti)
    expected = signal.step(system, T=run.time)[1] if is_scipy else control.step_response(system, run.time).outputs
    assert run["y"].ravel() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("form", [lambda system: system, lambda system: system.to_ss()])
def test_a_sampled_system_gives_its_own_step_response(form):
    system = signal.TransferFunction([1, 0.5, 0.1], [2, -1, 0.3], dt=0.1)
    run = simulate(blocks.from_system(form(system)), 1, 0.1, inputs={"u": 1.0})
    assert run["y"].ravel()[:-1] == pytest.approx(signal.dstep(system, n=10)[1][0].ravel())


def test_the_pid_is_its_transfer_function_within_its_limits():
    pid = blocks.Pid(period=0.1, kp=2, ki=3, kd=0.5, filter_time=0.3)
    run = simulate(pid, 2, 0.1, inputs={"measurement": np.sin})
    z = control.tf([1, 0], [1], 0.1)
    s = (z - 1) / (0.1 * z)
    expected = control.forced_response(-(2 + 3 / s + 0.5 * s / (0.3 * s + 1)), run.time, np.sin(run.time)).outputs
    assert run["command"][:-1] == pytest.approx(expected[:-1], abs=1e-9)


def test_the_pid_leaves_its_limit_as_soon_as_the_error_turns():
    pid = blocks.Pid(period=0.1, kp=0.5, ki=2, min_output=-1, max_output=1)
    run = simulate(pid, 10.1, 0.1, inputs={"reference": lambda time: 1.0 if time < 9.95 else -0.1})
    assert run["command"][99:101] == pytest.approx([1, 0.5 - 0.05 - 0.02])


@pytest.mark.parametrize("inductance", [0.0, 0.01])
def test_the_motor_follows_its_torque_speed_line(inductance):
    motor = blocks.DcMotor(resistance=2, inductance=inductance, torque_constant=0.05, gear_ratio=10, efficiency=0.8)
    assert equilibrium(motor, {"voltage": 20, "speed": 4})["torque"] == pytest.approx(0.8 * 0.5 * (12 - 2) / 2)
    assert equilibrium(motor, {"voltage": 0, "speed": 4})["torque"] == pytest.approx(-0.5 / 0.8)
    current = simulate(motor, 0.005, inputs={"voltage": 2})["current"][-1]
    assert current == pytest.approx(1 - np.exp(-1) if inductance else 1)


def test_the_sensor_delays_rounds_and_adds_seeded_noise():
    run = simulate(blocks.Sensor(period=0.1, delay=0.3, resolution=0.25), 1, 0.1, inputs={"u": lambda time: 1 + time})
    assert run["y"][:-1] == pytest.approx(0.25 * np.round((1 + np.maximum(run.time[:-1] - 0.3, 0)) / 0.25))
    first, again, other = (simulate(blocks.Sensor(noise=2.0, seed=seed), 10, 0.01)["y"] for seed in (1, 1, 2))
    assert first.std() == pytest.approx(2, rel=0.1) and (first == again).all() and (first != other).all()
    with pytest.raises(SimulationError, match="whole number of periods"):
        simulate(blocks.Sensor(delay=0.015), 1)


class TwoSensors(Model):
    a = blocks.Sensor(noise=1.0)
    b = blocks.Sensor(noise=1.0)
    given = blocks.Sensor(noise=1.0, seed=0)


def test_each_sensor_has_its_own_noise_which_is_the_same_in_every_run_and_back_end():
    def noise(backend):
        result = Scenario(stop=10, step=0.01, backend=backend, components={"a": TwoSensors, "b": TwoSensors}).run()
        assert result["b.given.y"][:-1] == pytest.approx(normal(0, np.arange(1000)))
        return np.array([result[f"{name}.y"] for name in ("a.a", "a.b", "b.a", "b.b", "a.given")])

    native = noise("native")
    assert np.cov(native) == pytest.approx(np.eye(5), abs=0.15)
    assert noise("python") == pytest.approx(native, abs=1e-12)
