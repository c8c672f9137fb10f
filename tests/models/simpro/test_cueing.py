import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fmusmith_harness import Scenario
from fmusmith_harness.spec.bundled import copy_bundled
from fmusmith_models.simpro import FeltForce, Kinematics, MotionCueing
from support import Fmu

G = 9.81


def test_a_held_acceleration_becomes_the_tilt_that_feels_like_it():
    pitch, roll = Fmu(MotionCueing).start().step(30.0, longitudinal_acceleration=3, lateral_acceleration=-2)["position"]
    right, forward, _ = Rotation.from_euler("XY", [pitch, roll]).inv().apply([0, 0, G])
    assert (forward, -right) == pytest.approx((1.5, -1.0), rel=1e-5)


def test_small_accelerations_pass_through_four_lags():
    cueing = Fmu(MotionCueing).start(tolerance=1e-10, filter_time=0.2).step(0.6, longitudinal_acceleration=0.01)
    share = 1 - np.exp(-3) * (1 + 3 + 3**2 / 2 + 3**3 / 6)
    assert cueing["position"][0] == pytest.approx(share * 0.005 / G, rel=1e-4)


def test_the_vehicles_turning_is_felt_at_first_and_then_washed_out():
    cueing = Fmu(MotionCueing).start(rotation_lag=1e-3, vehicle_pitch_rate=0.02, vehicle_roll_rate=0.04)
    # The step response of s / (s + 1)^2 is t exp(-t), which is flat at t = 1.
    assert cueing.step(1.0)["position"] == pytest.approx(0.5 * np.array([-0.02, 0.04]) / np.e, rel=1e-3)
    assert cueing.step(30.0)["position"] == pytest.approx(0, abs=1e-6)


def test_no_drive_takes_it_out_of_the_workspace_or_past_the_tilt_rate():
    cueing, random, rows = Fmu(MotionCueing).start(), np.random.default_rng(1), []
    for forward, left in [(50, 50), (-50, 50), (-50, -50), (50, -50)]:
        cueing.set(longitudinal_acceleration=forward, lateral_acceleration=left)
        for pitching, rolling in random.normal(0, 1, (20, 2)):
            cueing.set(vehicle_pitch_rate=pitching, vehicle_roll_rate=rolling)
            rows += [[*cueing.step(0.1)["position"], np.hypot(*cueing["tilt_rate"])] for _ in range(8)]
    angles, rates = np.degrees(rows)[:, :2], np.degrees(rows)[:, 2]
    assert (angles.min(), angles.max(), rates.max()) == pytest.approx((-12, 18, 3), abs=1e-3)
    extension = Kinematics().inverse(np.radians(angles))
    assert extension.min() > 0.01 and extension.max() < 0.31


def test_rate_and_acceleration_are_the_references_derivatives():
    cueing = Fmu(MotionCueing).start(tolerance=1e-10, lateral_acceleration=4, vehicle_pitch_rate=0.05).step(0.3)
    before, now, after = (
        np.array([cueing.step(1e-4)["position"], cueing["rate"], cueing["acceleration"]]) for _ in "123"
    )
    assert (after - before)[:2] / 2e-4 == pytest.approx(now[1:], rel=1e-4)


def test_a_range_with_no_room_is_refused():
    cueing = Fmu(MotionCueing)
    assert "rotation_range" in cueing.failure(lambda: cueing.start(rotation_range=0.5).step(0.01))


def test_the_felt_force_is_the_heads_acceleration_less_gravity():
    head, start, rates, accelerations = (
        [0.2, -0.1, 1.2],
        np.array([0.2, -0.15]),
        np.array([0.5, 0.8]),
        np.array([2, -1]),
    )

    def attitude(time):
        return Rotation.from_euler("XY", start + rates * time + accelerations * time**2 / 2)

    felt = Fmu(FeltForce).start(head=head, period=1e-6)
    for time in (-1e-6, 0.0):
        values = [*attitude(time).as_euler("XYZ")[:2], *(rates + accelerations * time)]
        felt.step(1e-6, **dict(zip(("pitch", "roll", "pitch_rate", "roll_rate"), values)))
    moving = np.diff([attitude(time).apply(head) for time in (-1e-4, 0, 1e-4)], 2, axis=0)[0] / 1e-8
    expected = attitude(0).inv().apply(moving + [0, 0, G])
    assert [-felt["lateral"], felt["longitudinal"], felt["vertical"]] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["simpro-cueing", "simpro-cueing-drive"])
def test_the_bundled_drives_pass_their_checks(name):
    assert Scenario.load(name).run().passed


def test_a_real_drive_is_felt_without_touching_a_stop(data, tmp_path):
    scenario, log = copy_bundled("simpro-cueing-drive", tmp_path)
    shutil.copyfile(data / "drive" / "highway.csv", log)
    result = Scenario.load(scenario).run(tmp_path / "out")
    assert result.passed
    assert "true (filtered), scaled, and felt" in (tmp_path / "out" / "report.html").read_text("utf-8")

    time, forward = np.loadtxt(log, delimiter=",", skiprows=1, usecols=(0, 1)).T
    # Means over 3 s; the four lags delay the cue by 0.7 s.
    true = np.interp(result.time - 0.7, time, forward)[:6000].reshape(-1, 300).mean(axis=1)
    felt = result["felt.longitudinal"][:6000].reshape(-1, 300).mean(axis=1)
    assert np.polyfit(true, felt, 1)[0] == pytest.approx(0.5, rel=0.1)
    assert np.corrcoef(true, felt)[0, 1] > 0.98


@pytest.mark.parametrize("step", [0.00025, 0.001, 0.0025, 0.01])
def test_the_swing_of_the_head_is_felt_at_any_step(step):
    """Pitching up at 2 rad/s2 throws a head 1.2 m above the pivot backwards."""
    felt = Fmu(FeltForce).start()
    forces = [felt.step(step, pitch_rate=2.0 * felt.time)["longitudinal"] for _ in range(20)]
    assert forces[5:] == pytest.approx([-2.0 * 1.2] * 15)
