import numpy as np
import pytest
import sympy as sm
import sympy.physics.mechanics as me

from fmusmith import InputError
from fmusmith_harness import Scenario
from fmusmith_models.simpro import ComputedTorque, Kinematics, SimproPlatform, TiltReference
from support import Fmu

SCALARS = {
    "cabin_mass": 500.0,
    "arm": 0.56,
    "height": 0.9,
    "barrel_mass": 6.0,
    "barrel_length": 0.6,
    "rod_mass": 3.0,
    "rod_length": 0.5,
    "damping": 200.0,
}


@pytest.fixture(scope="module")
def reference():
    """The accelerations by sympy's Kane's method. A slender rod is two half masses at its Gauss points."""
    q, u = me.dynamicsymbols("q:2"), me.dynamicsymbols("u:2")
    mass, arm, height, barrel_mass, barrel_length, rod_mass, rod_length, damping = scalars = sm.symbols(list(SCALARS))
    com, inertia, force, load = (sm.symbols(names) for names in ("c:3", "i:3", "f:2", "t:2"))
    world, cross, cabin = (me.ReferenceFrame(name) for name in "NAB")
    cross.orient_axis(world, world.x, q[0])
    cabin.orient_axis(cross, cross.y, q[1])
    rates = {angle.diff(): rate for angle, rate in zip(q, u)}

    def point(position):
        made = me.Point("p")
        made.set_vel(world, position.express(world).dt(world).xreplace(rates))
        return made

    centre = point(com[0] * cabin.x + com[1] * cabin.y + com[2] * cabin.z)
    bodies = [me.RigidBody("cabin", centre, cabin, mass, (me.inertia(cabin, *inertia), centre))]
    loads = [
        (centre, -mass * 9.81 * world.z),
        (cross, load[0] * world.x - load[1] * cross.y),
        (cabin, load[1] * cross.y),
    ]
    for (x, y), push in zip([(0, arm), (-arm, 0)], force):
        foot, head = x * world.x + y * world.y - height * world.z, (x * cabin.x + y * cabin.y).express(world)
        along, top = (head - foot).normalize(), point(head)
        loads.append((top, (push - damping * top.vel(world).dot(along)) * along))
        for share in (0.5 - 12**-0.5, 0.5 + 12**-0.5):
            for weight, at in (
                (barrel_mass, foot + share * barrel_length * along),
                (rod_mass, head - share * rod_length * along),
            ):
                bodies.append(me.Particle("half", point(at), weight / 2))
                loads.append((bodies[-1].point, -weight / 2 * 9.81 * world.z))
    kane = me.KanesMethod(world, q, u, [angle.diff() - rate for angle, rate in zip(q, u)])
    kane.kanes_equations(bodies, loads)
    plain = sm.symbols("x:4")
    matrices = [m.xreplace(dict(zip([*q, *u], plain))) for m in (kane.mass_matrix, kane.forcing)]
    function = sm.lambdify([plain, scalars, com, inertia, force, load], matrices, cse=True, docstring_limit=0)

    def accelerations(state, design, force, load=(0, 0)):
        numbers = [design[name] for name in SCALARS]
        return np.linalg.solve(*function(state, numbers, design["com"], design["inertia"], force, load)).ravel()

    return accelerations


def random_design(random):
    design = {name: value * random.uniform(0.6, 1.5) for name, value in SCALARS.items()}
    return design | {"com": random.uniform(-0.3, 0.8, 3), "inertia": random.uniform(100, 300, 3)}


@pytest.mark.parametrize("seed", range(8))
def test_the_platform_equals_an_independent_derivation(reference, seed):
    random = np.random.default_rng(seed)
    design = random_design(random) | ({"barrel_mass": 0.0, "rod_mass": 0.0} if seed == 0 else {})
    state, force, load = random.uniform(-0.5, 0.5, 4), random.uniform(-3000, 3000, 2), random.uniform(-500, 500, 2)
    start = dict(zip(("initial_pitch", "initial_roll", "pitch_rate", "roll_rate"), state))
    plant = Fmu(SimproPlatform).start(**design, **start, stroke=2.0, level_extension=1.0, force=force, load_torque=load)
    expected = reference(state, design, force, load)
    assert [plant["der(pitch_rate)"], plant["der(roll_rate)"]] == pytest.approx(expected, rel=1e-10)
    # Inverse dynamics undoes it.
    moved = reference(state, design, force)
    assert Kinematics(**design).force(state[:2], state[2:], moved) == pytest.approx(force, rel=1e-9)


def test_the_controller_gives_the_acceleration_of_its_law(reference):
    random = np.random.default_rng(1)
    design, state = random_design(random), random.uniform(-0.1, 0.1, 4)
    wanted = state[:2] + 0.001, state[2:] - 0.02, np.array([0.3, -0.4])
    names = ("pitch", "roll", "pitch_rate", "roll_rate", "reference", "reference_rate", "reference_acceleration")
    controller = Fmu(ComputedTorque).start(**design).step(0.001, **dict(zip(names, (*state, *wanted))))
    assert reference(state, design, controller["force"]) == pytest.approx(wanted[2] + 400 * 0.001 - 40 * 0.02)
    assert controller.step(0.001, reference=[1.0, -1.0])["force"].tolist() == [4712, -4418]


def test_without_damping_the_energy_is_conserved():
    hanging = {"com": [0.05, -0.02, -0.7], "initial_pitch": 0.15, "initial_roll": -0.1}
    plant = Fmu(SimproPlatform).start(tolerance=1e-10, damping=0.0, **hanging)
    before = plant["energy"]
    assert plant.step(10.0)["energy"] == pytest.approx(before, abs=1e-6)
    assert abs(plant["pitch"] - 0.15) > 0.01


def test_one_long_step_equals_many_short_ones():
    start = {"initial_pitch": 0.02, "initial_roll": -0.01, "force": [50.0, 90.0]}
    long, short = Fmu(SimproPlatform).start(**start).step(0.5), Fmu(SimproPlatform).start(**start).step(0.001, 500)
    for name in ("pitch", "roll", "pitch_rate", "roll_rate"):
        assert long[name] == pytest.approx(short[name], abs=1e-6)


@pytest.mark.parametrize("tilt", [(0.01, 0.01), (-0.01, 0.01), (-0.01, -0.01), (0.01, -0.01)])
def test_the_stops_catch_a_free_fall_within_three_millimetres(tilt):
    plant = Fmu(SimproPlatform).start(initial_pitch=tilt[0], initial_roll=tilt[1], damping=0.0)
    extensions = np.array([plant.step(0.001)["extension"] for _ in range(3000)])
    assert extensions.min() > -0.003 and extensions.max() < 0.323
    assert extensions[-1] == pytest.approx(np.where(np.array(tilt) > 0, 0.32, 0.0), abs=1e-4)
    assert plant["extension_rate"] == pytest.approx(0, abs=1e-5)


def test_a_start_beyond_the_stroke_is_refused():
    plant = Fmu(SimproPlatform)
    assert "cylinder 1 starts beyond its stroke" in plant.failure(lambda: plant.start(initial_pitch=0.5))


def test_the_kinematics_follow_the_geometry():
    kinematics, angles = Kinematics(arm=0.5, height=1.1), np.random.default_rng(0).uniform(-0.3, 0.4, (50, 2))
    pitch, roll = angles.T
    first = np.hypot(0.5 * np.cos(pitch) - 0.5, 0.5 * np.sin(pitch) + 1.1)
    second = np.linalg.norm(
        [0.5 - 0.5 * np.cos(roll), 0.5 * np.sin(pitch) * np.sin(roll), 1.1 + 0.5 * np.cos(pitch) * np.sin(roll)], axis=0
    )
    extension = kinematics.inverse(angles)
    assert extension == pytest.approx(np.c_[first, second] - 1.1 + 0.132)
    assert kinematics.forward(extension) == pytest.approx(angles, abs=1e-11)
    slopes = [
        (kinematics.inverse(angles + step) - kinematics.inverse(angles - step)) / 2e-6 for step in 1e-6 * np.eye(2)
    ]
    assert kinematics.jacobian(angles) == pytest.approx(np.stack(slopes, axis=-1), abs=1e-8)
    with pytest.raises(InputError, match=r"no tilt gives the extensions \[2.0, 0.1\]"):
        kinematics.forward([[0.1, 0.1], [2.0, 0.1]])
    with pytest.raises(InputError, match='did you mean "arm"'):
        Kinematics(arms=1.0)


@pytest.mark.parametrize("waveform", [1, 2, 3])
def test_the_reference_starts_smoothly_and_its_rates_are_its_derivatives(waveform):
    source = (
        Fmu(TiltReference)
        .set(start_time=0.1)
        .start(waveform=waveform, fade_time=1.0, sweep_time=3.0, amplitude=[0.1, 0.2])
    )
    rows = [(source.step(0.001)["position"], source["rate"], source["acceleration"]) for _ in range(2000)]
    position, rate, acceleration = np.swapaxes(rows, 0, 1)
    assert np.abs(rows[:100]).max() < 1e-12
    assert np.gradient(position, 0.001, axis=0)[1:-1] == pytest.approx(rate[1:-1], abs=1e-5)
    assert np.gradient(rate, 0.001, axis=0)[1:-1] == pytest.approx(acceleration[1:-1], abs=5e-3)
    start = np.array([0.4, 0.5])
    turns = {2: start * 1.9, 3: start * 1.9 + (1 - start) / 3 * 1.9**2 / 2}.get(waveform, 0.25)
    assert position[-1] == pytest.approx(np.array([0.1, 0.2]) * np.sin(2 * np.pi * turns))


@pytest.mark.parametrize("name", ["simpro-tracking", "simpro-step", "simpro-mismatch"])
def test_the_bundled_scenario_passes(name):
    assert Scenario.load(name).run().passed
