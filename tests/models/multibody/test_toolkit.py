import json

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from fmusmith import (
    Input,
    InputError,
    Model,
    Option,
    Output,
    Parameter,
    Probe,
    SimulationError,
    State,
    linearize,
    simulate,
)
from fmusmith.math import array, concatenate, cos, jacobian, rotation_x, sin
from fmusmith.tracing.assemble import assemble
from fmusmith_models.multibody import Mechanism, Motion, Multibody, Plane, Profile, Scene, Tube, X, Y, Z, rod_inertia
from fmusmith_models.rover import Rover
from support import Fmu

G = 9.81


def bar(mechanism, name, length, mass=1.0):
    return mechanism.body(name, mass, [length / 2, 0, 0], rod_inertia(mass, [length, 0, 0]))


class FourBar(Multibody):
    """In a plane that leans, so that its three redundant constraints are not plain zeros."""

    drive = Option("free")
    lengths = Parameter([0.1, 0.35, 0.25, 0.3], "m")
    masses = Parameter([1.0, 2.0, 1.5], "kg")
    lean = Parameter(0.4, "rad")
    torque = Input(0.0, "N.m")
    angle = State([1.0, -0.3, -2.6], "rad", output=True)
    rate = State([3.0, 0.0, 0.0], "rad/s", output=True)
    energy, error, effort = Output("J"), Output(), Output("N.m")
    support = Output("N", size=3)

    def mechanism(self):
        mechanism, axis = Mechanism(gravity=[0, -G, 0]), rotation_x(self.lean) @ array(Z)
        parent, at = mechanism.world, 0.0
        for i, name in enumerate(("crank", "coupler", "rocker")):
            link = bar(mechanism, name, self.lengths[i], self.masses[i])
            motion = {"position": self.angle[i], "rate": None if i and self.drive == "reduced" else self.rate[i]}
            if i == 0 and self.drive == "prescribed":
                motion["acceleration"] = 0.0
            mechanism.revolute("ABC"[i], parent, link, axis, at=[at, 0, 0], keep_start=i == 0, **motion)
            parent, at = link, self.lengths[i]
        mechanism.revolute("D", mechanism.world, parent, axis, at=[self.lengths[3], 0, 0], child_at=[at, 0, 0])
        mechanism.joints["A"].actuate(self.torque)
        return mechanism

    def equations(self):
        motion = self.move()
        self.energy, self.error = motion.energy, motion.constraint_error
        self.effort = motion.effort("A") if self.drive == "prescribed" else 0.0
        self.support = motion.reaction("A").force + motion.reaction("D").force
        if self.drive == "prescribed":
            self.der(self.angle[0], self.rate[0])
            self.der(self.rate[0], 0.0)
        if self.drive == "reduced":
            self.der(self.rate[1:], 0.0)


def four_bar_centres(crank):
    """In closed form, as complex numbers: the links' centres, and their directions."""
    b = 0.1 * np.exp(1j * crank)
    reach = 0.3 - b
    c = b + 0.35 * reach / abs(reach) * np.exp(
        1j * np.arccos((0.35**2 + abs(reach) ** 2 - 0.25**2) / (0.7 * abs(reach)))
    )
    return np.array([b / 2, (b + c) / 2, (c + 0.3) / 2]), np.array([b, c - b, 0.3 - c])


def four_bar_energies(crank):
    """Its inertia at the crank, and its potential energy."""
    (ahead, turned), (behind, unturned) = four_bar_centres(crank + 1e-5), four_bar_centres(crank - 1e-5)
    masses = np.array([1.0, 2.0, 1.5])
    inertia = masses @ (abs(ahead - behind) ** 2 + abs(turned - unturned) ** 2 / 12) / 2e-5**2
    return np.array([inertia, G * np.cos(0.4) * masses @ four_bar_centres(crank)[0].imag])


def four_bar_torque(crank, rate):
    """What Lagrange's equation asks for to keep the crank's rate."""
    slopes = (four_bar_energies(crank + 1e-4) - four_bar_energies(crank - 1e-4)) / 2e-4
    return slopes[0] * rate**2 / 2 + slopes[1]


@pytest.mark.parametrize("drive", ["free", "reduced"])
def test_a_four_bar_is_assembled_and_moves_as_lagranges_equation_says(drive):
    def motion(_, x):
        return x[1], (0.3 - four_bar_torque(*x)) / four_bar_energies(x[0])[0]

    expected = solve_ivp(motion, (0, 1), [1.0, 3.0], rtol=1e-8, atol=1e-8).y[:, -1]
    run = simulate(FourBar(drive=drive), 1.0, 0.25, inputs={"torque": 0.3}, tolerance=1e-8)
    assert np.cumsum(run["angle"][0]) == pytest.approx(np.angle(four_bar_centres(1.0)[1]), abs=1e-9)
    assert [run["angle"][-1, 0], run["rate"][-1, 0]] == pytest.approx(expected, rel=1e-4)
    assert run["energy"][-1] - run["energy"][0] == pytest.approx(0.3 * (run["angle"][-1, 0] - 1.0), abs=1e-6)


def test_a_driven_four_bar_gives_the_torque_and_the_reactions():
    run = simulate(FourBar(drive="prescribed"), 2.0, 0.25, tolerance=1e-9)
    for crank, effort, support in zip(run["angle"][:, 0], run["effort"], run["support"]):
        assert effort == pytest.approx(four_bar_torque(crank, 3.0), abs=1e-5)
        before, now, after = (four_bar_centres(crank + step)[0] @ [1.0, 2.0, 1.5] for step in (-1e-4, 0, 1e-4))
        change = (before - 2 * now + after) / 1e-8 * 3.0**2
        expected = rotation_x(0.4) @ [change.real, change.imag, 0] + [0, 4.5 * G, 0]
        assert support == pytest.approx(expected, abs=1e-4)


def test_a_loop_does_not_drift_and_takes_a_massless_link():
    linkage = Fmu(FourBar).start(masses=[1.0, 0.0, 1.5], rate=[20.0, 0.0, 0.0])
    assert max(linkage.step(1.0)["error"] for _ in range(200)) < 1e-6
    assert linkage["angle"][0] > 1000


def test_a_parallelogram_stops_where_it_could_fold_either_way():
    linkage = Fmu(FourBar).start(lengths=[0.1, 0.3, 0.1, 0.3], angle=[1.0, -1.1, -2.0], rate=[30.0, 0.0, 0.0])
    assert 'joint "D" is at a singular position' in linkage.failure(lambda: linkage.step(0.001, 1000))


@pytest.mark.parametrize("step", [0.0002, 0.013, 2.0])
@pytest.mark.parametrize("drive", ["free", "reduced"])
def test_no_step_jumps_a_change_point(drive, step):
    """The parallelogram first lies flat at half a turn."""
    sizes = {"lengths": [0.1, 0.3, 0.1, 0.3], "angle": [1.0, -1.1, -2.0], "rate": [30.0, 0.0, 0.0]}
    linkage = Fmu(FourBar(drive=drive)).start(**sizes)
    assert "could go on in two ways" in linkage.failure(lambda: linkage.step(step, round(2 / step)))
    assert linkage["angle"][0] == pytest.approx(np.pi, abs=0.01)


@pytest.mark.parametrize("size", [1e-5, 1e3])
def test_a_slider_crank_with_one_rate_runs_at_any_size(size):
    def describe(mechanism, q, u):
        crank, rod = bar(mechanism, "crank", size), bar(mechanism, "rod", 3 * size)
        slider, shoe = mechanism.body("slider", 1.0), mechanism.body("shoe", 0.0)
        mechanism.revolute("main", mechanism.world, crank, Z, position=q[0], rate=u[0])
        mechanism.revolute("big end", crank, rod, Z, at=[size, 0, 0], position=q[1])
        mechanism.revolute("pin", rod, shoe, Z, at=[3 * size, 0, 0], position=q[2])
        mechanism.prismatic("guide", mechanism.world, slider, X, position=q[3])
        mechanism.weld("bolt", shoe, slider)

    class Engine(described(describe, 4)):
        rate = State([10.0])

    crank, _, _, travel = simulate(Engine(position=[0, 0, 0, 4 * size]), 1.0, 0.25)["position"].T
    assert travel / size == pytest.approx(np.cos(crank) + np.sqrt(9 - np.sin(crank) ** 2), rel=1e-4)


def test_an_impossible_or_singular_mechanism_names_the_joint():
    linkage = Fmu(FourBar)
    assert 'joint "D" cannot be assembled' in linkage.failure(lambda: linkage.start(lengths=[0.1, 0.1, 0.1, 0.5]))
    linkage = Fmu(FourBar).start(masses=0.0)
    assert 'joint "A" is singular' in linkage.failure(lambda: linkage.step(0.01))
    with pytest.raises(SimulationError, match='joint "D" (cannot follow|is out of place|is at a singular)'):
        simulate(FourBar(drive="prescribed", lengths=[0.25, 0.2, 0.2, 0.3], angle=[1.0, -1.0, -1.6]), 1.0, 0.1)


class SliderCrank(Multibody):
    """Each kind of joint can close its loop; those with more freedom leave the same motion."""

    closing = Option("prismatic")
    position = State([0.7, -1.0, 0.4], output=True)
    rate = State([5.0, 0.0, 0.0], output=True)
    travel, energy = Output("m"), Output("J")

    def mechanism(self):
        mechanism = Mechanism()
        crank, rod, slider = bar(mechanism, "crank", 0.1), bar(mechanism, "rod", 0.3), mechanism.body("slider", 2.0)
        first, second, third = ({"position": q, "rate": u} for q, u in zip(self.position, self.rate))
        mechanism.revolute("main", mechanism.world, crank, Z, keep_start=True, **first)
        mechanism.revolute("big end", crank, rod, Z, at=[0.1, 0, 0], **second)
        if self.closing == "prismatic":
            mechanism.revolute("pin", rod, slider, Z, at=[0.3, 0, 0], **third)
            mechanism.prismatic("guide", mechanism.world, slider, X)
        else:
            mechanism.prismatic("guide", mechanism.world, slider, X, **third)
            axes = {"spherical": [], "universal": [(Z, Y)], "revolute": [Z]}[self.closing]
            getattr(mechanism, self.closing)("pin", rod, slider, *axes, at=[0.3, 0, 0])
        mechanism.joints["guide"].spring(100.0, rest=0.3)
        return mechanism

    def equations(self):
        motion = self.move()
        self.travel, self.energy = motion.position("guide"), motion.energy


@pytest.mark.parametrize("closing", ["prismatic", "revolute", "universal", "spherical"])
def test_a_slider_crank_follows_its_formula_and_keeps_its_energy(closing):
    run = simulate(SliderCrank(closing=closing), 1.0, 0.1, tolerance=1e-8)
    crank = run["position"][:, 0]
    assert run["travel"] == pytest.approx(0.1 * np.cos(crank) + np.sqrt(0.09 - 0.01 * np.sin(crank) ** 2), abs=1e-7)
    assert run["energy"] == pytest.approx(run["energy"][0], rel=1e-6) and np.ptp(crank) > 3


TENSOR = np.array([[0.5, 0.1, -0.05], [0.1, 0.8, 0.2], [-0.05, 0.2, 1.0]])


class Tumbler(Multibody):
    position = State([0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0], output=True)
    rate = State([1.0, 0.0, 4.0, 2.0, -3.0, 1.0], output=True)
    accelerometer, centre = Output("m/s2", size=3), Output("m", size=3)

    def mechanism(self):
        mechanism = Mechanism()
        body = mechanism.body("body", 2.0, [0.1, 0.2, 0.0], TENSOR)
        mechanism.free("flight", mechanism.world, body, position=self.position, rate=self.rate)
        mechanism.push(body, [4.0, 0.0, 0.0], at=[0.1, 0.2, 0.0])
        return mechanism

    def equations(self):
        motion = self.move()
        self.accelerometer = motion.imu("body", [0.1, 0.2, 0.0]).accelerometer
        self.centre = motion.pose("body", [0.1, 0.2, 0.0]).position


def test_a_thrown_body_flies_a_parabola_and_keeps_its_angular_momentum():
    run = simulate(Tumbler, 2.0, 0.5, tolerance=1e-9)
    turned, time = Rotation.from_quat(run["position"][:, 3:], scalar_first=True), run.time[:, None]
    start = np.array([1.0, 0.0, 4.0]) + np.cross([2.0, -3.0, 1.0], [0.1, 0.2, 0.0])
    assert run["centre"] == pytest.approx([0.1, 0.2, 0.0] + start * time + np.array([2, 0, -G]) * time**2 / 2, abs=1e-6)
    assert turned.apply(run["rate"][:, 3:] @ TENSOR) == pytest.approx(np.tile(TENSOR @ [2, -3, 1], (5, 1)), abs=1e-7)
    assert turned.apply(run["accelerometer"]) == pytest.approx(np.tile([2.0, 0, 0], (5, 1)), abs=1e-9)


def described(describe, size=2):
    class Small(Multibody):
        position = State(0.0, size=size, output=True)
        rate = State(0.0, size=size, output=True)

        def mechanism(self):
            mechanism = Mechanism()
            describe(mechanism, self.position, self.rate)
            return mechanism

    return Small


def test_a_body_on_a_ball_joint_swings_as_a_compound_pendulum():
    def describe(mechanism, q, u):
        bob = mechanism.body("bob", 2.0, [0, 0, -0.5], [0.1, 0.3, 0.2])
        mechanism.spherical("ball", mechanism.world, bob, position=q, rate=u)

    squares = np.sort(np.linalg.eigvals(linearize(described(describe, 3)).A).imag ** 2)
    assert squares == pytest.approx([0, 0, G / 0.8, G / 0.8, G / 0.6, G / 0.6])


def test_a_strut_is_a_spring_and_a_damper():
    def describe(mechanism, q, u):
        block = mechanism.body("block", 2.0)
        mechanism.prismatic("rail", mechanism.world, block, X, position=q, rate=u)
        strut = mechanism.strut("strut", mechanism.world, block, at=[-0.3, 0.4, 0])
        strut.spring(50.0, rest=0.5)
        strut.damper(4.0)

    assert linearize(described(describe, 1)).A[1] == pytest.approx([-50 * 0.36 / 2, -4 * 0.36 / 2])


def test_a_ball_rolls_down_a_tilted_beam_at_five_sevenths_of_gravity():
    def describe(mechanism, q, u):
        beam, carrier = mechanism.body("beam", 1.0), mechanism.body("carrier", 0.0)
        mechanism.revolute("hinge", mechanism.world, beam, Y, position=0.3, rate=0.0, acceleration=0.0)
        mechanism.prismatic("along", beam, carrier, X, at=[0, 0, 0.02], position=q[0], rate=u[0])
        mechanism.wheel("ball", carrier, Plane(beam), 0.02, 1.0, [0.4 * 0.02**2] * 2, position=q[1], rate=u[1])

    assert simulate(described(describe), 0.1, 0.1)["rate"][-1, 0] == pytest.approx(0.1 * 5 / 7 * G * np.sin(0.3))


def test_a_coin_is_put_on_the_ground_and_topples():
    class Coin(Multibody):
        position = State([0.0, 0.0, 0.12, 0.0, 0.0, 0.0], output=True)
        rate = State(0.0, size=6, output=True)

        def mechanism(self):
            mechanism = Mechanism()
            coin = mechanism.body("coin", 1.0, inertia=[0.0025, 0.005, 0.0025])
            mechanism.free("loose", mechanism.world, coin, position=self.position, rate=self.rate)
            mechanism.disc("rim", coin, Plane(mechanism.world), 0.1, Y)
            return mechanism

    # It falls over at the rate sqrt(4 g / 5 r).
    assert np.linalg.eigvals(linearize(Coin).A).real.max() == pytest.approx(np.sqrt(4 * G / 0.5))


def pinned(kind, *axes):
    """A free body, held at the origin by a joint that closes a loop."""

    def describe(mechanism, q, u):
        top = mechanism.body("top", 1.0, inertia=[2.0, 2.0, 2.0])
        mechanism.free("loose", mechanism.world, top, position=q, rate=u)
        return getattr(mechanism, kind)("pin", mechanism.world, top, *axes)

    return describe


def test_a_spring_in_a_closing_joint_swings_through_half_a_turn():
    model = described(lambda *given: pinned("revolute", Z)(*given).spring(8.0, rest=3.0), 6)
    run = simulate(model(position=[0, 0, 0, 2.7, 0, 0]), 2.0, 0.5)
    assert run["position"][:, 3] == pytest.approx(3 - 0.3 * np.cos(2 * run.time), abs=1e-5)
    with pytest.raises(SimulationError, match='joint "pin" closes a loop, so it cannot turn half a turn'):
        simulate(model(position=[0, 0, 0, 3.0, 0, 0], rate=[0, 0, 0, 0, 0, 10]), 1.0)


def test_a_damper_acts_in_a_closing_ball_joint():
    model = described(lambda *given: pinned("spherical")(*given).damper([2.0, 2.0, 2.0]), 6)
    run = simulate(model(rate=[0, 0, 0, 0.1, 0.2, 0.3]), 1.0, 0.5)
    assert run["rate"][-1, 3:] == pytest.approx(np.array([0.1, 0.2, 0.3]) / np.e, rel=1e-5)


def test_a_closing_universal_joint_keeps_the_angle_between_its_axes():
    assert simulate(described(pinned("universal", (X, (1, 1, 0))), 6), 0.1)["position"] == pytest.approx(0, abs=1e-9)


def branching(**motion):
    """Every kind of joint in a tree that forks, with axes, offsets and tensors of no special kind."""
    mechanism, first = Mechanism(), 0
    bodies = [mechanism.world]
    for kind, parent, size, axes in [
        ("free", 0, 6, []),
        ("revolute", 1, 1, [(1, 2, 3)]),
        ("prismatic", 2, 1, [Z]),
        ("universal", 1, 2, [(X, (0, 1, 1))]),
        ("spherical", 4, 3, []),
    ]:
        at, child_at, com, turn = np.sin(first + np.arange(12) ** 2).reshape(4, 3)
        bodies.append(mechanism.body(kind, 1.0 + size, com, size * TENSOR))
        mount = bodies[parent].fixed(at, Rotation.from_rotvec(turn).as_matrix())
        own = {key: values[first : first + size] for key, values in motion.items()}
        getattr(mechanism, kind)(kind, mount, bodies[-1], *axes, child_at=child_at, **own)
        first += size
    return mechanism


def test_a_trees_forward_dynamics_undo_newton_and_euler():
    position, rate, acceleration = np.random.default_rng(1).uniform(-1, 1, (3, 13))

    def there_and_back(self):
        driven = Motion(branching(position=self.position, rate=self.rate, acceleration=acceleration))
        mechanism = branching(position=self.position, rate=self.rate)
        for name, joint in mechanism.joints.items():
            joint.actuate(driven.effort(name))
        motion = Motion(mechanism)
        return concatenate([motion.acceleration(name) for name in mechanism.joints])

    probe = Probe(described(None, 13), there_and_back)
    assert probe({"position": position, "rate": rate}) == pytest.approx(acceleration, abs=1e-10)


def test_a_chains_equations_grow_in_proportion_to_its_links():
    def describe(mechanism, q, u):
        parent = mechanism.world
        for i in range(len(q)):
            link = bar(mechanism, f"link {i}", 0.1)
            mechanism.revolute(f"joint {i}", parent, link, Y, at=[0.1, 0, 0], position=q[i], rate=u[i])
            parent = link

    short, long = (
        assemble(described(describe, n)()).routines["derivatives"].function.n_instructions() for n in (5, 10)
    )
    assert long < 2.6 * short


def test_the_start_has_the_derivatives_of_the_assembled_linkage():
    linkage = Fmu(FourBar)
    linkage.slave.setupExperiment()
    linkage.slave.enterInitializationMode()
    lengths, slave = linkage.references("lengths"), linkage.slave
    (slope,) = slave.getDirectionalDerivative(linkage.references("energy"), lengths[1:2], [1.0])
    shorter, longer = (linkage.set(lengths=[0.1, 0.35 + step, 0.25, 0.3])["energy"] for step in (-1e-6, 1e-6))
    assert slope == pytest.approx((longer - shorter) / 2e-6, rel=1e-6)


def hinged(mechanism, q, u, turn=None, mass=1.0, inertia=(1, 1, 1), com=(0, 0, 0)):
    leg = mechanism.body("leg", mass, com, inertia)
    return mechanism.revolute("hip", mechanism.world.fixed(rotation=turn), leg, Z, position=q[0], rate=u[0])


@pytest.mark.parametrize(
    ("describe", "message"),
    [
        (lambda *given: hinged(*given, mass=-1.0), "negative mass"),
        (lambda *given: hinged(*given, mass=-100.0, com=X), "negative mass"),
        (lambda *given: hinged(*given, inertia=(1, 1, -5)), "negative moment"),
        (lambda *given: hinged(*given, inertia=[[1, 2, 0], [2, 1, 0], [0, 0, 1]]), "products of inertia"),
        (lambda m, q, u: m.strut("tie", m.world, hinged(m, q, u).frame, at=X, rod=Tube(-1, 1)), "tube has a negative"),
        (lambda *given: hinged(*given, inertia=np.triu(TENSOR)), "must be symmetric"),
        (lambda *given: hinged(*given, turn=np.diag([1, 1, -1])), 'joint "hip": the columns of a rotation'),
        (lambda *given: hinged(*given).stops(0.2, -0.2, 1e3, 1.0), "low stop is above"),
        (lambda m, q, u: m.strut("tie", m.world, hinged(m, q, u).frame), 'strut "tie" starts with no length'),
    ],
)
def test_impossible_numbers_are_named_at_the_start(describe, message):
    with pytest.raises(SimulationError, match=message):
        simulate(described(describe, 1), 1.0)


class Road(Model):
    height = Output("m")

    def equations(self):
        self.height = sin(self.time)


def shaken(describe):
    class Shaken(described(None, 1)):
        lift = Input(0.0, "m")
        fuel = State(1.0, "kg")
        road = Road()

        def mechanism(self):
            mechanism = Mechanism(gravity=[0, 0, 0])
            describe(self, mechanism, {"position": self.position, "rate": self.rate})
            return mechanism

        def equations(self):
            self.move()
            self.der(self.fuel, -0.5)

    return Shaken


@pytest.mark.parametrize(
    "signal", [lambda s: s.time, lambda s: s.lift, lambda s: s.fuel, lambda s: s.road.height, lambda s: s.position[0]]
)
def test_nothing_moves_without_a_joint(signal):
    def mount(self, m, motion):
        m.prismatic("rail", m.world, m.body("load", 1.0), Z, at=[0, 0, signal(self)], **motion)

    def load(self, m, motion):
        m.revolute("hub", m.world, m.body("arm", 1.0, com=[1 + signal(self), 0, 0]), Z, **motion)

    def ground(self, m, motion):
        m.prismatic("rail", m.world, post := m.body("post", 1.0), Z, position=motion["position"])
        m.skid("foot", post, Profile(m.world, [[0, signal(self)], [1, 0]], 0.1), at=[0, 0, 0])

    for describe, cause in ((mount, "points and axes"), (load, "something moves inside"), (ground, "points and axes")):
        with pytest.raises(InputError, match=cause):
            simulate(shaken(describe), 1.0)


def test_a_rocket_that_burns_its_fuel_follows_tsiolkovsky():
    def describe(self, m, motion):
        rocket = m.body("rocket", 1 + self.fuel, com=[0, 0, -self.fuel])
        m.prismatic("rail", m.world, rocket, Z, **motion).actuate(0.5 * 2000)

    assert simulate(shaken(describe), 2.0)["rate"][-1, 0] == pytest.approx(2000 * np.log(2))
    with pytest.raises(SimulationError, match="negative mass"):
        simulate(
            shaken(lambda s, m, motion: m.revolute("hub", m.world, m.body("tank", s.fuel, X, [9] * 3), Z, **motion)),
            3.0,
        )


def unplaced(mechanism, q, u):
    mechanism.revolute("hip", mechanism.body("trunk", 1.0), mechanism.body("leg", 1.0), Z, position=q[0], rate=u[0])


def joined(*inertia, **settings):
    def describe(mechanism, q, u):
        motion = {"position": q[0], "rate": u[0]} | {name: value(q, u) for name, value in settings.items()}
        mechanism.revolute("hip", mechanism.world, mechanism.body("leg", 1.0, inertia=inertia), Z, **motion)

    return describe


@pytest.mark.parametrize(
    ("describe", "message"),
    [
        (unplaced, 'body "trunk" has no place yet'),
        (joined(1, 1, 0), 'joint "hip" is singular'),
        (joined(1, 1), "three principal moments"),
        (joined(1, 1, 1, rate=lambda q, u: None), 'joint "hip": no loop or contact decides its rate'),
        (joined(1, 1, 1, position=lambda q, u: q), 'joint "hip": position= takes 1'),
        (joined(1, 1, 1, position=lambda q, u: 2 * q[0]), 'joint "hip": position= and rate= take States'),
        (joined(1, 1, 1, angle=lambda q, u: q[0]), 'joint "hip" has no setting "angle"'),
        (joined(1, 1, 1, at=lambda q, u: [q[0], -q[0], 0]), 'joint "hip": its points and axes cannot change'),
        (lambda *given: hinged(*given, turn=[0, 0, 1.5]), "a rotation is a 3 x 3 matrix"),
        (lambda m, q, u: m.universal("pin", m.world, hinged(m, q, u).frame, (X, Y)).damper(1), "takes no effort"),
        (lambda m, q, u: m.body("rod", 1.0, inertia=rod_inertia(1.0, 0.3)), "a rod's span, .* three numbers"),
        (lambda m, q, u: m.wheel("w", m.world, m.world, 0.1, 1.0, position=q[0]), "surface is a Plane or a Profile"),
        (lambda m, q, u: m.push(hinged(m, q, u).name, X), "expected a body"),
        (lambda m, q, u: [hinged(m, q, u), Motion(m).pose(m.bodies["leg"])], 'give the body by its name, "leg"'),
        (lambda mechanism, q, u: None, "nothing in the mechanism can move"),
    ],
)
def test_a_faulty_description_names_its_line_and_its_cause(describe, message):
    with pytest.raises(InputError, match=rf"\.py:\d+: .*{message}"):
        simulate(described(describe), 1.0)


def bicycle(p, *, reduced):
    """Meijaard, Papadopoulos, Ruina and Schwab, Proc. R. Soc. A 463 (2007). Their z is down, and ours is up."""

    def tensor(body):
        xx, yy, zz, xz = (p[f"I{body}{axes}"] for axes in ("xx", "yy", "zz", "xz"))
        return [[xx, 0, -xz], [0, yy, 0], [-xz, 0, zz]]

    class Bicycle(Multibody):
        position = State(0.0, size=9)
        rate = State(0.0, size=3 if reduced else 9)

        def mechanism(self):
            mechanism, q = Mechanism(), self.position
            u = [None] * 3 + [self.rate[0], None, None, self.rate[1], self.rate[2], None] if reduced else self.rate
            ground, foot = Plane(mechanism.world), array([p["w"] + p["c"], 0, 0])
            frame = mechanism.body("frame", p["mB"], [p["xB"], 0, -p["zB"]], tensor("B"))
            fork = mechanism.body("fork", p["mH"], [p["xH"], 0, -p["zH"]], tensor("H"))
            mechanism.free("frame", mechanism.world, frame, position=q[:6], rate=u[:6])
            axis = [-sin(p["lambda"]), 0, cos(p["lambda"])]
            mechanism.revolute("steering", frame, fork, axis, at=foot, child_at=foot, position=q[6], rate=u[6])
            for i, (k, holder, x) in enumerate([("R", frame, 0), ("F", fork, p["w"])], 7):
                size, inertia = (p[f"r{k}"], p[f"m{k}"]), (p[f"I{k}xx"], p[f"I{k}yy"])
                mechanism.wheel(k, holder, ground, *size, inertia, at=[x, 0, size[0]], position=q[i], rate=u[i])
            return mechanism

    return Bicycle


@pytest.mark.parametrize("reduced", [True, False])
def test_the_whipple_bicycle_has_the_published_eigenvalues(data, reduced):
    published = json.loads((data / "multibody/whipple.json").read_text())
    p = published["parameters"]

    def state_matrix(self):
        _, states, rates = zip(*Motion(self.mechanism()).derivatives())
        return jacobian(rates, states)

    matrix = Probe(bicycle(p, reduced=reduced), state_matrix)
    for row in published["eigenvalues"]:
        v, weave = row["v"], row["weave_re"] + 1j * row["weave_im"]
        rate = [0, 0, v / p["rR"]] if reduced else [v, 0, 0, 0, 0, 0, 0, v / p["rR"], v / p["rF"]]
        found = np.linalg.eigvals(matrix({"position": np.zeros(9), "rate": rate}))
        for expected in (weave, weave.conjugate(), row["capsize"], row["castering"]):
            assert abs(found - expected).min() < 1e-8


def test_a_scene_places_any_mechanism_from_its_recorded_states():
    scene, angles = Scene(FourBar, {"lean": 0.0}), np.diff(np.angle(four_bar_centres(2.0)[1]), prepend=0.0)
    assert scene.needs == ["angle"]
    pieces = scene.pieces({"angle": [angles, angles]})
    centres = [piece.position[1] for piece in pieces if (piece.role, piece.form) == ("body", "sphere")]
    assert np.array(centres) @ [1, 1j, 0] == pytest.approx(four_bar_centres(2.0)[0])
    assert next(piece for piece in pieces if piece.name == "D").position[0] == pytest.approx([0.3, 0, 0])
    with pytest.raises(InputError, match='"angle" has no value'):
        scene.pieces({})


def test_a_scene_stands_the_rovers_wheels_on_the_slope():
    model = Rover(slope=0.3, wheel_radius=0.05)
    scene, run = Scene(model), simulate(model, 0.5, 0.1, inputs={"torque": [0.1, 0.12]})
    wheels = [piece for piece in scene.pieces({name: run[name] for name in scene.needs}) if piece.role == "disc"]
    for wheel, radius in zip(wheels, (0.05, 0.05, 0.015), strict=True):
        assert wheel.position @ [-np.sin(0.3), 0, np.cos(0.3)] == pytest.approx([radius] * 6)
        assert wheel.rotation[:, :, 2] @ [-np.sin(0.3), 0, np.cos(0.3)] == pytest.approx([0] * 6)
        assert wheel.size[:, 0] == pytest.approx([2 * radius] * 6)


def test_a_given_rate_at_its_dead_centre_is_refused():
    rocking = FourBar(drive="reduced", lengths=[0.25, 0.2, 0.2, 0.3], angle=[1.0, -1.0, -1.6], rate=[30.0, 0, 0])
    with pytest.raises(SimulationError, match='joint "[BCD]" is (at a singular position|out of place)'):
        simulate(rocking, 1.0, 0.1)


def test_rough_values_may_come_from_an_override():
    class Started(SliderCrank):
        def initialize(self):
            self.position = [1.2, -1.0, 0.0]
            super().initialize()

    assert simulate(Started, 0.01, 0.01)["travel"][0] == pytest.approx(
        0.1 * np.cos(1.2) + np.sqrt(0.09 - 0.01 * np.sin(1.2) ** 2)
    )
