import numpy as np
import pytest
import sympy as sm
import sympy.physics.mechanics as me
from scipy.spatial.transform import Rotation

from fmusmith import simulate
from fmusmith_harness import Scenario
from fmusmith_models.rover import Rover, RoverInverse
from support import Fmu

G = 9.81
# None of these is a default.
SIZES = {
    "chassis_mass": 3.0,
    "wheel_mass": 0.2,
    "fork_mass": 0.05,
    "caster_mass": 0.07,
    "fork_gyration": 0.015,
    "com_height": 0.06,
    "wheel_radius": 0.05,
    "caster_radius": 0.02,
    "track": 0.3,
    "axle_offset": 0.09,
    "swivel_offset": 0.16,
    "trail": 0.03,
}
INERTIA = [0.02, 0.03, 0.04]
LIGHT = SIZES | dict.fromkeys(("wheel_mass", "fork_mass", "caster_mass"), 0.0)
MASS = 3.0 + 0.4 + 0.05 + 0.07
WHEELBASE = 0.09 + 0.16 + 0.03


@pytest.fixture(scope="module")
def reference():
    """Ten speeds by sympy's Kane's method and eight multipliers, for wheels that each stand on a plane of their own."""
    mass, wheel_mass, fork_mass, caster_mass, gyration, height, big, small, track, ahead, behind, trail = sizes = (
        sm.symbols(list(SIZES))
    )
    swivel, u = me.dynamicsymbols("swivel"), sm.Matrix(me.dynamicsymbols("u:10"))
    gravity, torque, normals = sm.symbols("g:3"), sm.symbols("t:2"), [sm.Matrix(sm.symbols(f"n{i}:3")) for i in "lrc"]
    world, chassis, fork = (me.ReferenceFrame(name) for name in "NCF")

    def vector(components):
        return components[0] * chassis.x + components[1] * chassis.y + components[2] * chassis.z

    chassis.orient_axis(world, world.z, 0)
    chassis.set_ang_vel(world, vector(u[3:6]))
    fork.orient_axis(chassis, chassis.z, swivel)
    fork.set_ang_vel(world, vector(u[3:6]) + u[8] * chassis.z)
    com = me.Point("com")
    com.set_vel(world, vector(u[:3]))

    def carried(point, offset, frame):
        made = point.locatenew("p", offset)
        made.v2pt_theory(point, world, frame)
        return made

    pin = carried(com, vector([-behind, 0, 2 * small - height]), chassis)
    bodies = [
        me.RigidBody("chassis", com, chassis, mass, (me.inertia(chassis, *INERTIA), com)),
        me.RigidBody("fork", pin, fork, fork_mass, (me.inertia(fork, *[fork_mass * gyration**2] * 3), pin)),
    ]
    hubs = [carried(com, vector([ahead, side * track / 2, big - height]), chassis) for side in (1, -1)]
    hubs.append(carried(pin, -trail * fork.x - small * fork.z, fork))
    rows = []
    for hub, holder, spin, weight, radius, normal in zip(
        hubs,
        (chassis, chassis, fork),
        (u[6], u[7], u[9]),
        (wheel_mass, wheel_mass, caster_mass),
        (big, big, small),
        normals,
    ):
        wheel, moment, up = me.ReferenceFrame("W"), weight * radius**2 / 4, vector(normal)
        wheel.orient_axis(holder, holder.y, 0)
        wheel.set_ang_vel(world, holder.ang_vel_in(world) + spin * holder.y)
        inertia = me.inertia(holder, moment, 2 * moment, moment)
        wheel.set_ang_vel(holder, spin * holder.y)
        bodies.append(me.RigidBody("wheel", hub, wheel, weight, (inertia, hub)))
        down = (up.dot(holder.y) * holder.y - up) / sm.sqrt(1 - up.dot(holder.y) ** 2)
        slip = hub.vel(world) + wheel.ang_vel_in(world).cross(radius * down)
        forward = down.cross(holder.y)
        rows.append([slip.dot(direction) for direction in (up, forward, up.cross(forward))])
    loads = [(body.masscenter, body.mass * vector(gravity)) for body in bodies]
    loads += [(body.frame, drive * chassis.y) for body, drive in zip(bodies[2:], torque)]
    loads.append((chassis, -sum(torque) * chassis.y))
    others = me.dynamicsymbols("q:9")
    coordinates = [*others[:8], swivel, others[8]]
    kane = me.KanesMethod(world, coordinates, u, [q.diff() - rate for q, rate in zip(coordinates, u)])
    kane.kanes_equations(bodies, loads)
    slips = sm.Matrix([*(row[0] for row in rows), *(row[1] for row in rows), rows[0][2] + rows[1][2], rows[2][2]])
    plain = sm.symbols("x:11")
    matrices = [m.xreplace(dict(zip([*u, swivel], plain))) for m in (kane.mass_matrix, kane.forcing, slips)]
    arguments = [plain, sizes, gravity, torque, [entry for normal in normals for entry in normal]]
    function = sm.lambdify(arguments, matrices, cse=True, docstring_limit=0)

    def solve(rover, world_normals, torque):
        """The accelerations of the ten speeds, and the normal forces."""
        turned = Rotation.from_euler("ZYX", [rover[name] for name in ("yaw", "pitch", "roll")]).inv()
        gravity, normals = turned.apply([0, 0, -G]), turned.apply(world_normals)

        def at(speeds, angle=rover["caster_angle"], normals=normals):
            return function([*speeds, angle], list(SIZES.values()), gravity, torque, normals.ravel())

        matrix = np.hstack([at(unit)[2] for unit in np.eye(10)])
        speeds = np.linalg.solve(np.vstack([matrix, np.eye(10)[6:8]]), [*np.zeros(8), *rover["wheel_rate"]])
        # A complex step differentiates the constraints along the motion, to rounding.
        later = at(
            speeds, rover["caster_angle"] + 1e-30j * speeds[8], normals - 1e-30j * np.cross(speeds[3:6], normals)
        )
        mass_matrix, forcing, _ = at(speeds)
        system = np.block([[mass_matrix, -matrix.T], [matrix, np.zeros((8, 8))]])
        solution = np.linalg.solve(system, np.vstack([forcing, -later[2].imag * 1e30])).ravel()
        felt = solution[:3] + np.cross(speeds[3:6], speeds[:3]) - gravity
        return {"rates": solution[6:8], "normal_force": solution[10:13], "gyro": speeds[3:6], "accelerometer": felt}

    return solve


def assert_agrees(rover, expected):
    assert [rover[f"der(wheel_rate[{i}])"] for i in (1, 2)] == pytest.approx(expected.pop("rates"), rel=1e-8)
    for name, values in expected.items():
        assert rover[name] == pytest.approx(values, rel=1e-8, abs=1e-9), name


@pytest.mark.parametrize("seed", range(6))
def test_on_a_plane_it_equals_an_independent_derivation_and_the_inverse_undoes_it(reference, seed):
    random = np.random.default_rng(seed)
    slope, heading, swivel = random.uniform(-0.5, 0.5), *random.uniform(-3, 3, 2)
    torque, rates = random.uniform(-0.3, 0.3, 2), random.uniform(-15, 15, 2)
    state = SIZES | {"chassis_inertia": INERTIA, "slope": slope, "initial_heading": heading, "caster_angle": swivel}
    rover = Fmu(Rover).start(**state, wheel_rate=rates, torque=torque)
    expected = reference(rover, [[-np.sin(slope), 0, np.cos(slope)]] * 3, torque)
    inverse = Fmu(RoverInverse).start(**state, wheel_rate=rates, wheel_acceleration=expected["rates"])
    assert inverse["torque"] == pytest.approx(torque, rel=1e-8)
    assert inverse["normal_force"] == pytest.approx(expected["normal_force"], rel=1e-8)
    assert_agrees(rover, expected)


def on_profile(**values):
    return Fmu(Rover, terrain="profile").start(**SIZES, chassis_inertia=INERTIA, corner_radius=0.1, **values)


def test_astride_a_corner_it_equals_an_independent_derivation(reference):
    start = {"initial_position": [0.38, 0.0], "initial_heading": -0.6, "wheel_rate": [24.0, 23.0]}
    rover = on_profile(tolerance=1e-11, **start, stop_on_lift_off=False).step(0.13)
    rover.set(torque=[0.05, 0.2])
    level, ramp = [0, 0, 1], [-np.sin(np.radians(20)), 0, np.cos(np.radians(20))]
    assert abs(rover["roll"]) > 0.02
    assert_agrees(rover, reference(rover, [ramp, level, level], [0.05, 0.2]))


def test_over_the_profile_the_work_is_the_gain_in_energy():
    torque = np.array([0.31, 0.3])
    rover = on_profile(tolerance=1e-9, initial_heading=0.05, wheel_rate=30.0, torque=torque, stop_on_lift_off=False)
    before = rover["energy"]
    rover.step(0.1, 10)
    assert rover["position"][2] > 0.15 and abs(rover["yaw"]) > 0.3
    assert rover["energy"] - before == pytest.approx(torque @ rover["wheel_angle"], rel=1e-6)


def test_after_1000_s_of_circling_across_a_corner_the_wheels_are_on_the_ground():
    ground = [[-5.0, 0.0], [0.25, 0.0], [5.0, 0.2], [6.0, 0.2]]
    rover, heights = on_profile(profile=ground, wheel_rate=[6.0, 12.0]), []
    for _ in range(1000):
        # A weak speed control keeps it on its circle.
        for _ in range(5):
            rover.step(0.2, torque=0.005 * (np.array([6.0, 12.0]) - rover["wheel_rate"]))
        heights.append(rover["contact_error"])
    assert rover["yaw"] > 500 and max(heights) < 1e-6


def test_after_1000_s_of_circling_on_a_slope_it_is_on_its_circle():
    rover = Fmu(RoverInverse).start(**SIZES, slope=0.2, wheel_rate=[6.0, 12.0]).step(1.0, 1000)
    assert rover["position"] @ [-np.sin(0.2), 0, np.cos(0.2)] == pytest.approx(0.06, abs=1e-9)
    assert rover["pose"] == pytest.approx([0.45 * np.sin(1000), 0.45 * (1 - np.cos(1000)), 1000], abs=1e-4)
    assert rover["encoder"].tolist() == [int(6000 * 960 / (2 * np.pi)), int(12000 * 960 / (2 * np.pi))]


@pytest.mark.parametrize("degrees", [10, 20, 30])
def test_it_climbs_at_the_slope_with_the_torque_that_lifts_its_weight(degrees):
    slope = np.radians(degrees)
    rover = Fmu(RoverInverse).start(**SIZES, slope=slope, wheel_rate=10.0)
    start = rover["position"]
    assert rover.step(0.01, 200)["position"] - start == pytest.approx([np.cos(slope), 0, np.sin(slope)])
    assert rover["pitch"] == pytest.approx(-slope)
    assert rover["torque"] == pytest.approx([MASS * G * np.sin(slope) * 0.05 / 2] * 2)
    assert rover["accelerometer"] == pytest.approx([G * np.sin(slope), 0, G * np.cos(slope)])


def test_the_default_rover_needs_a_friction_of_1_1_to_climb_30_degrees():
    climb = {"slope": np.radians(30), "wheel_rate": 10.0}
    assert Fmu(RoverInverse).start(**climb, friction=1.2).step(1.0)["friction_needed"] == pytest.approx(
        [1.1, 1.1, 0], abs=0.05
    )
    rover = Fmu(RoverInverse).start(**climb, friction=1.0)
    assert "the left wheel slips" in rover.failure(lambda: rover.step(0.01))


def test_the_wheels_inertia_slows_the_acceleration():
    rover = Fmu(Rover).start(**SIZES, torque=0.1).step(1.0)
    assert rover["wheel_rate"] * 0.05 == pytest.approx([0.2 / 0.05 / (MASS + 0.2 + 0.07 / 2)] * 2)


def test_acceleration_moves_load_to_the_caster():
    rover = Fmu(RoverInverse).start(**LIGHT, wheel_acceleration=2.0 / 0.05)
    caster = 3.0 * (G * 0.09 + 2.0 * 0.06) / WHEELBASE
    assert rover["normal_force"] == pytest.approx([(3.0 * G - caster) / 2] * 2 + [caster])


def test_a_turn_moves_load_to_the_outer_wheel():
    rover = Fmu(RoverInverse).start(**LIGHT, wheel_rate=[16.0, 22.0]).step(5.0)
    left, right, caster = rover["normal_force"]
    caster_y = -0.03 * np.sin(rover["caster_angle"])
    assert (right - left) * 0.15 - caster * caster_y == pytest.approx(3.0 * 0.95 * 1.0 * 0.06, rel=1e-6)


def test_a_wheel_that_would_lift_off_stops_the_run():
    rover = Fmu(Rover).start(torque=-0.5)
    assert "the caster wheel lost contact with the ground" in rover.failure(lambda: rover.step(0.01))


def test_the_joints_friction_takes_its_power():
    rover = Fmu(RoverInverse).start(**SIZES, wheel_rate=10.0, bearing_friction=0.002, caster_friction=0.001)
    assert rover["torque"].sum() * 10 == pytest.approx(2 * 0.002 * 10**2 + 0.001 * 25**2)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"corner_radius": 0.05}, "twice the radius"),
        ({"profile": [[-1, 0], [1, 0], [0.5, 1], [3, 1]]}, "x must rise"),
        ({"profile": [[-1, 0], [1, 0], [1.01, 0.01], [3, 0.01]]}, "too short"),
    ],
)
def test_a_profile_that_a_wheel_cannot_follow_is_refused(values, cause):
    rover = Fmu(Rover, terrain="profile")
    assert cause in rover.failure(lambda: rover.start(**values).step(0.01))


def test_the_simplified_model_is_the_whole_one_going_straight():
    whole = Fmu(Rover).start(**SIZES, slope=0.2, torque=0.25).step(1.0)
    simple = simulate(Rover(simplified=True, **SIZES, slope=0.2), 1.0, 0.1, inputs={"torque": [0.2, 0.3]})
    for name in ("position", "wheel_rate", "normal_force", "energy"):
        assert simple[name][-1] == pytest.approx(whole[name])


@pytest.mark.parametrize("name", ["rover-slope", "rover-circle", "rover-profile"])
def test_the_bundled_scenario_passes(name):
    assert Scenario.load(name).run().passed


def test_the_bundled_path_is_followed_to_its_last_waypoint():
    result = Scenario.load("rover-path").run()
    assert result.passed and np.linalg.norm(result["rover.pose"][-1, :2] - [0.0, 0.5]) < 0.02


def test_a_profile_is_not_ignored_on_a_plane():
    rover = Fmu(Rover)
    assert 'terrain = "profile"' in rover.failure(lambda: rover.start(profile=[[0, 0], [1, 0], [2, 1], [3, 1]]))
