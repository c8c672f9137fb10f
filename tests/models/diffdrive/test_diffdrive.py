import numpy as np
import pytest

from fmusmith import InputError, simulate
from fmusmith_harness import Scenario
from fmusmith_models.blocks import PathFollower, WheelSpeedControl
from fmusmith_models.diffdrive import DiffDrive
from support import Fmu

G, M, m, R, TRACK, YAW_INERTIA, RISE, BALL, BEARING = 9.81, 14.0, 0.9, 0.11, 0.5, 0.4, 0.07, 0.3, 0.04
SIZES = {
    "chassis_mass": M,
    "wheel_mass": m,
    "wheel_radius": R,
    "track": TRACK,
    "chassis_inertia": [0.2, 0.3, YAW_INERTIA],
    "com_rise": RISE,
    "ball_offset": BALL,
    "bearing_offset": BEARING,
}


@pytest.mark.parametrize("seed", range(6))
def test_the_eighteen_equations_of_the_annex_hold(seed):
    """Equations 197 to 214 of the thesis in the robot's axes. Its wheel 1 is the right one, and e = -com_offset.

    Added to them: the slope, the acceleration of an offset centre of mass, and the motors' reaction on the chassis.
    The moments on the chassis are taken from its free body, since the annex's 209 and 210 mix the signs.
    """
    random = np.random.default_rng(seed)
    offset, slope, heading = random.uniform([0, -0.3, -3], [0.15, 0.3, 3]) * (seed > 0)
    (C3, C1), (w3, w1) = torque, rates = random.uniform(-2, 2, 2), random.uniform(-6, 6, 2)
    state = {"com_offset": offset, "slope": slope, "initial_heading": heading, "wheel_rate": rates, "torque": torque}
    robot = Fmu(DiffDrive).start(**SIZES, **state)
    a3, a1 = robot["der(wheel_rate[1])"], robot["der(wheel_rate[2])"]
    turn, turning, e, f = R * (w1 - w3) / TRACK, R * (a1 - a3) / TRACK, -offset, TRACK - 2 * BEARING
    gx, gy, gz = G * np.array([np.sin(slope) * np.cos(heading), -np.sin(slope) * np.sin(heading), np.cos(slope)])
    R16, R3, R14 = robot["normal_force"]
    R15, R1 = -robot["traction_force"]
    R9, R4 = robot["bearing_forward_force"] * [1, -1]
    R11, R6 = robot["bearing_vertical_force"] * [-1, 1]
    R13, R8 = robot["bearing_yaw_moment"] * [-1, 1]
    # The annex leaves the left wheel no side force, so the left wheel's share passes through the bearings.
    R2, moved = -robot["side_force"], robot["wheel_side_force"][0]
    R10, R5 = robot["bearing_axial_force"] * [1, -1] + moved
    R12, R7 = robot["bearing_roll_moment"] * [1, -1] + moved * R
    on_chassis = [
        ([-e, -f / 2, -RISE], [R4, R5, -R6]),
        ([-e, f / 2, -RISE], [-R9, -R10, R11]),
        ([-BALL, 0, -RISE - R], [0, 0, R14]),
    ]
    moment = sum(np.cross(*load) for load in on_chassis) + np.array([R7 - R12, -C1 - C3, R13 - R8])
    equations = [
        (m * (R * a1 + gx), -(R1 + R4)),
        (m * (R * w1 * turn + gy), -(R2 + R5)),
        (R3 + R6, m * gz),
        (M * (R * (a1 + a3) / 2 - e * turn**2 + gx), R4 - R9),
        (M * (R * (w1 + w3) / 2 * turn + e * turning + gy), R5 - R10),
        (R11 + R14 - R6, M * gz),
        (m * (R * a3 + gx), R9 - R15),
        (m * (R * w3 * turn + gy), R10),
        (R16 - R11, m * gz),
        (-m * R**2 / 2 * w1 * turn, R6 * BEARING - R2 * R - R7),
        (m * R**2 / 2 * a1, R1 * R + C1),
        (m * R**2 / 4 * turning, R8 + R4 * BEARING),
        (0, moment[0]),
        (0, moment[1]),
        (YAW_INERTIA * turning, f / 2 * (R4 + R9) + e * (R10 - R5) + R13 - R8),
        (-m * R**2 / 2 * w3 * turn, R12 + R11 * BEARING),
        (m * R**2 / 2 * a3, R15 * R + C3),
        (m * R**2 / 4 * turning, R9 * BEARING - R13),
    ]
    left, right = np.transpose(equations)
    assert left == pytest.approx(right, abs=1e-9)
    assert (robot["speed"], robot["yaw_rate"]) == pytest.approx((R * (w1 + w3) / 2, turn))
    assert robot["wheel_side_force"] == pytest.approx(-R2 * np.array([R16, R3]) / (R16 + R3))
    assert robot["friction_needed"][1] == pytest.approx(np.hypot(R1, robot["wheel_side_force"][1]) / R3)


def test_bearing_friction_sets_the_speed_down_a_slope():
    robot = Fmu(DiffDrive).start(**SIZES, slope=-0.05, bearing_friction=0.2).step(20.0)
    assert robot["speed"] == pytest.approx((M + 2 * m) * G * np.sin(0.05) * R**2 / (2 * 0.2))


def test_the_work_of_the_motors_is_the_gain_in_energy():
    robot = Fmu(DiffDrive).start(tolerance=1e-9, **SIZES, slope=0.1, torque=[1.0, 1.2])
    before = robot["energy"]
    assert robot.step(2.0)["energy"] - before == pytest.approx(robot["wheel_angle"] @ [1.0, 1.2])


def test_hard_braking_lifts_the_ball():
    robot = Fmu(DiffDrive).start(torque=-5.0)
    assert "the ball lost contact" in robot.failure(lambda: robot.step(0.01))


def test_the_bundled_scenario_passes_also_from_a_start_that_faces_away():
    scenario = Scenario.load("diffdrive-path")
    assert scenario.run().passed
    away = scenario.run(settings={"robot.initial_heading": 3.0, "robot.initial_position": [0.0, 0.5]})
    assert away["robot.pose"][-1, :2] == pytest.approx([-1.0, 1.5], abs=0.03)


def test_the_speed_control_does_not_wind_up_against_a_blocked_wheel():
    control = Fmu(WheelSpeedControl).start(encoder=[700, -30], reference=[10.0, 0.0]).step(0.01, 500)
    assert control["voltage"].tolist() == [12.0, 0.0]
    assert control.step(0.01, 2, reference=[-10.0, 0.0])["voltage"][0] < 0


def followed(waypoints, **tuning):
    """The positions of an ideal robot with the follower's default sizes."""
    follower, poses = Fmu(PathFollower, points=7).start(waypoints=waypoints, **tuning), [np.zeros(3)]
    while follower.time < 30 and not follower["arrived"]:
        left, right = 0.035 * follower.step(0.02, pose=poses[-1])["wheel_rate"]
        speed, heading = (left + right) / 2, poses[-1][2]
        poses.append(poses[-1] + 0.02 * np.r_[speed * np.cos(heading), speed * np.sin(heading), (right - left) / 0.16])
    return np.array(poses)[:, :2]


@pytest.mark.parametrize("tuning", [{"speed": 1.5}, {"lookahead": 0.03}, {"acceleration": 0.1}])
def test_the_follower_arrives_although_its_wheels_are_slow_for_its_tuning(tuning):
    waypoints = [[0, 0], [1, 0], [2, 0], [3, 0], [3, 0.5], [3, 1], [2, 1]]
    assert followed(waypoints, **tuning)[-1] == pytest.approx([2, 1], abs=0.02)


def test_the_follower_turns_back_half_a_lookahead_before_a_dead_end():
    """There, the point a lookahead further along the path is the robot's own."""
    positions = followed([[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1], [1, 0], [2, 0]], lookahead=0.5)
    assert positions[:, 1].max() == pytest.approx(1 - 0.5 / 2, abs=0.06)
    assert positions[-1] == pytest.approx([2, 0], abs=0.02)


def test_a_robot_that_starts_beside_the_paths_end_still_drives_all_of_it():
    positions = followed([[3 - i / 2, 0.1] for i in range(7)])
    assert positions[:, 0].max() == pytest.approx(3, abs=2 * 0.15)
    assert positions[-1] == pytest.approx([0, 0.1], abs=0.02)


def test_a_single_waypoint_is_refused():
    with pytest.raises(InputError, match="two waypoints at least"):
        simulate(PathFollower(waypoints=[[1.0, 1.0]]), 0.1)


def test_a_repeated_waypoint_is_refused():
    follower = Fmu(PathFollower, points=7)
    assert "a waypoint equals the one before it" in follower.failure(lambda: follower.start(waypoints=0.0))
