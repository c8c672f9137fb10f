"""Switches in the equations are located, and those that hold the state on their edge slide."""

import math

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp

from fmusmith import Input, Model, Output, Parameter, SimulationError, State, every, simulate, when
from fmusmith.math import (
    atan2,
    clip,
    cos,
    exp,
    floor,
    interp,
    interp2,
    maximum,
    norm,
    sign,
    sin,
    sqrt,
    tanh,
    where,
)
from support import Fmu

STEPS = (1e-3, 0.07, 1.0, 100.0)


def ends(model, stop, names, steps=STEPS, **values):
    """The named variables at `stop`, one row for each step."""
    rows = []
    for step in steps:
        count = math.ceil(stop / step - 1e-9)
        fmu = Fmu(model).start(**values).step(stop / count, count)
        rows.append(np.hstack([fmu[name] for name in names.split()]))
    return np.array(rows)


def assert_ends(model, stop, expected, tolerance=2e-6, steps=STEPS, **values):
    found = ends(model, stop, " ".join(expected), steps, **values)
    wanted = np.broadcast_to(np.hstack(list(expected.values())), found.shape)
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


@pytest.fixture(params=["auto", "explicit", "stiff"])
def solving(request):
    return lambda model: type(model.__name__, (model,), {"solver": request.param})


class Chopper(Model):
    frequency = Input(1e4)
    phase = State(0.0)
    current = State(0.0, size=2)

    def equations(self):
        gates = [abs(self.phase % 1 - 0.5) < 0.05, cos(2 * math.pi * self.phase) < -cos(0.1 * math.pi)]
        self.der(self.phase, self.frequency)
        self.der(self.current, (np.array([48.0 * gate for gate in gates]) - 0.3 * self.current) / 1e-3)


def chopped(periods):
    return 160 * (1 - math.exp(-0.003)) * math.exp(-0.0135) * (1 - math.exp(-0.03 * periods)) / (1 - math.exp(-0.03))


def test_a_chopper_whose_phase_is_a_state_gives_its_current_at_any_step(solving):
    assert_ends(solving(Chopper), 0.02, {"current": [chopped(200)] * 2}, steps=(1e-5, 1e-4, 1e-3, 0.02))


def test_a_chopper_that_starts_after_a_long_rest_is_seen_at_once():
    fmu = Fmu(Chopper).start(frequency=0.0).step(1e-3, 500).step(1e-3, 2, frequency=1e4)
    assert fmu["current"] == pytest.approx([chopped(20)] * 2, rel=1e-6)


@pytest.mark.parametrize("periods", [1, 4, 5, 10, 12, 29, 90])
def test_no_whole_number_of_periods_in_a_step_hides_a_wave(periods):
    class Waves(Model):
        amplitude = Input(0.0)
        areas = State(0.0, size=2)

        def equations(self):
            wave = cos(2e3 * math.pi * periods * self.time)
            self.der(self.areas, 1e3 * self.amplitude * np.array([wave, 1.0 * (wave < -cos(0.1 * math.pi))]))

    areas = simulate(Waves, 0.004, 0.001, inputs={"amplitude": lambda time: float(time > 0.0025)})["areas"][-1]
    assert areas == pytest.approx([0, 0.1], abs=1e-6)


class Features(Model):
    """Each area is that of a narrow feature at about x = 50, which is passed at 20 m/s."""

    x = State(0.0)
    areas = State(0.0, size=11)

    def equations(self):
        x = self.x
        u = (x - 50.3) / 0.01
        peak = np.zeros((5, 2))
        peak[2] = 1
        features = [
            where((u > 0) & (u < 1), 1.0, 0.0),
            interp(u, [-9e3, -1, 0, 1, 9e3], [0, 0, 1, 0, 0]),
            interp2(u, x, [-9e3, -1, 0, 1, 9e3], [0, 200], peak),
            maximum(0, 1 - abs(u)),
            (abs(u + 1) + abs(u - 1)) / 2 - abs(u),
            (sign(u) - sign(u - 1)) / 2,
            floor(u) == 3,
            (round(u) == -2) * 1.0,
            exp(-(u**2)) / math.sqrt(math.pi),
            (tanh(u) - tanh(u - 1)) / 2,
            np.fmax(0, 1 - u**2) * 0.75,
        ]
        self.der(self.x, 20.0)
        self.der(self.areas, [2000 * feature for feature in features])


def test_no_narrow_feature_over_a_state_is_stepped_over():
    assert_ends(Features, 5, {"areas": np.ones(11)}, steps=(0.07, 5))


@pytest.mark.parametrize(
    "shape",
    [
        lambda u: exp(-(u**2)) / math.sqrt(math.pi),
        lambda u: 1 / (1 + exp(-u)) - 1 / (1 + exp(1 - u)),
        lambda u: 0.5 / np.cosh(u) ** 2,
        lambda u: maximum(0, 1 - abs(u)),
        lambda u: where(u * u < 0.25, 1.0, 0.0),
    ],
)
def test_a_narrow_feature_is_found_with_no_other_to_shorten_the_strides(shape):
    class Pulse(Model):
        area = State(0.0)

        def equations(self):
            self.der(self.area, 100 * shape(100 * (self.time - 5.03)))

    assert simulate(Pulse, 10, 10)["area"][-1] == pytest.approx(1, abs=5e-6)


def test_sawteeth_of_either_sign_and_a_wrapped_angle_have_their_areas():
    class Teeth(Model):
        period = Parameter(0.7)
        a = State(-3.1)
        areas = State(0.0, size=6)

        def equations(self):
            self.der(self.a, 1.0)
            self.der(self.areas, shapes(self.a, self.period))

    def shapes(a, period):
        return [
            a % period,
            a % -period,
            np.fmod(a, period),
            a // period,
            np.ceil(a),
            np.arctan2(sin(2 * a), cos(2 * a)),
        ]

    edges = sorted({*np.arange(-4, 9) * 0.7, *range(-3, 6), *(np.arange(-1, 2) + 0.5) * math.pi})
    expected = [quad(lambda a, k=k: shapes(a, 0.7)[k], -3.1, 5.9, points=edges, limit=200)[0] for k in range(6)]
    assert_ends(Teeth, 9, {"areas": expected})


def test_a_requirement_that_is_broken_inside_a_stride_stops_the_run(backend):
    class Throw(Model):
        height = State(0.0)
        speed = State(10.0)

        def equations(self):
            self.der(self.height, self.speed)
            self.der(self.speed, -9.81)
            self.require(self.height < 5.0, "hits the ceiling")

    fmu = Fmu(Throw, backend).start()
    assert f"t = {(10 - math.sqrt(1.9)) / 9.81:.9g} s: hits the ceiling" in fmu.failure(lambda: fmu.step(2.0))


def test_a_root_behind_a_guard_is_never_taken_of_a_negative_number(solving):
    class Guarded(Model):
        level = State(1.0)
        tanks = State([1.0, 0.0])
        height = State(0.1)
        speed = State(-1.0)

        def equations(self):
            head = self.tanks[0] - self.tanks[1]
            flow = where(head > 0, sqrt(head), -sqrt(-head))
            self.der(self.level, -sqrt(maximum(self.level, 0)))
            self.der(self.tanks, [-flow, flow])
            self.der(self.height, self.speed)
            self.der(self.speed, where(self.height < 0, 1e4 * (-self.height) ** 1.5, 0.0))

    assert_ends(solving(Guarded), 3, {"level": 0, "tanks": [0.5, 0.5], "speed": 1}, 1e-5)


def test_a_root_of_a_negative_number_is_still_an_error_beside_a_switch():
    class Unguarded(Model):
        x = State(1.0)
        y = State(0.0)

        def equations(self):
            self.der(self.x, -1.0)
            self.der(self.y, sqrt(maximum(self.x, -5)))

    with pytest.raises(SimulationError, match=r"t = 1 s: y diverges"):
        simulate(Unguarded, 2, 2)


class Block(Model):
    """It rests until the force reaches the friction, at pi / 6."""

    push = Input(0.0)
    amplitude = Parameter(2.0)
    x = State(0.0)
    v = State(0.0)
    friction = Output()
    sampled = Output()

    def equations(self):
        self.friction = sign(self.v)
        acceleration = self.push + self.amplitude * sin(self.time) - self.friction
        self.der(self.x, self.v)
        self.der(self.v, acceleration)
        self.require((self.time > 0.5) | (abs(acceleration) < 0.1) | (self.v != 0), "it shakes at rest")

    @every(0.25)
    def sample(self):
        self.sampled = self.friction


def test_dry_friction_sticks_and_breaks_away(solving):
    start = math.pi / 6
    speed = 2 * (math.cos(start) - math.cos(2)) - (2 - start)
    way = 2 * math.cos(start) * (2 - start) - 2 * (math.sin(2) - 0.5) - (2 - start) ** 2 / 2
    assert_ends(solving(Block), 2, {"x": way, "v": speed})


def test_friction_at_rest_shows_the_force_that_it_holds(backend):
    fmu = Fmu(Block, backend).start().step(0.3)
    assert (fmu["v"], fmu["der(v)"]) == (0, 0) and fmu["x"] == 0
    assert (fmu["friction"], fmu["sampled"]) == pytest.approx((2 * math.sin(0.3), 2 * math.sin(0.25)), abs=1e-12)


def test_a_block_that_coasts_to_rest_stays_there_and_answers_its_input(solving):
    fmu = Fmu(solving(Block)).start(amplitude=0.0, v=1.0, push=0.5).step(1e3)
    assert (fmu["x"], fmu["v"], fmu["friction"]) == (pytest.approx(1.0), 0, pytest.approx(0.5))
    assert fmu.set(push=-0.9)["friction"] == pytest.approx(-0.9)
    assert fmu.step(1.0)["v"] == 0 and fmu.step(1.0, push=-3.0)["v"] == pytest.approx(-2)
    assert fmu.step(5.0, push=0.0)["x"] == pytest.approx(-2.0)


def test_static_friction_that_the_equations_state_is_kept():
    class Stiction(Model):
        v = State(0.1)

        def equations(self):
            force = self.time
            self.der(self.v, force - where(self.v == 0, clip(force, -2, 2), sign(self.v)))

    assert_ends(Stiction, 1.9, {"v": 0})
    assert_ends(Stiction, 3, {"v": 1.5})


@pytest.mark.parametrize("nested", [False, True])
def test_a_body_that_reaches_zero_speed_meets_its_static_friction(nested):
    class Sticky(Model):
        """Each half swing is about a centre of 1, and it stops at -1.3, where the spring is under the static 1.5."""

        x = State(3.3)
        v = State(0.0)

        def equations(self):
            static = clip(-self.x, -1.5, 1.5)
            by_sides = where(self.v > 0, 1.0, where(self.v < 0, -1.0, static))
            friction = by_sides if nested else where(self.v == 0, static, sign(self.v))
            # In this order the forces cancel only to rounding.
            self.der(self.x, self.v)
            self.der(self.v, (0.1 - 0.3 * self.x - friction - 0.7 * self.x - 0.1) / 0.7)

    assert_ends(Sticky, 30, {"x": -1.3, "v": 0})


@pytest.mark.parametrize("rate", [2.0, 50.0, 1e5])
def test_a_decay_never_crosses_its_limit(rate):
    class Decay(Model):
        rate = Parameter(1.0)
        x = State([1.0, 0.0])
        crossings = State(0)

        def equations(self):
            self.der(self.x, self.rate * (np.array([0, 1]) - self.x))
            self.require((self.x[0] >= 0) & (self.x[1] <= 1), "past the limit")

        @when(lambda self: self.x[0] < 0)
        def note(self):
            self.crossings += 1

    assert_ends(Decay, 200, {"x": [0, 1], "crossings": 0}, steps=(0.01, 0.1, 1, 2, 200), rate=rate)


def test_a_deep_decay_grows_back():
    class Trough(Model):
        x = State(1.0)

        def equations(self):
            self.der(self.x, where(self.time < 1, -50, 50) * self.x)

    assert_ends(Trough, 2, {"x": 1}, 5e-5, steps=(1e-3, 0.01, 0.1, 1))


def test_stacked_blocks_slip_one_after_the_other(solving):
    class Stack(Model):
        """The lower breaks from the ground at t = 2; the upper keeps up until 2 m/s2, at t = 6."""

        v = State([0.0, 0.0])

        def equations(self):
            between = 2 * sign(self.v[0] - self.v[1])
            self.der(self.v, [self.time - 2 * sign(self.v[0]) - between, between])

    assert_ends(solving(Stack), 5, {"v": [2.25, 2.25]})
    assert_ends(solving(Stack), 8, {"v": [4 + 6, 4 + 4]})


def test_two_switches_on_one_edge_hold_together():
    class Wheel(Model):
        radius = Parameter(0.3)
        rate = State(0.5)

        def equations(self):
            self.der(self.rate, 0.5 * self.time - sign(self.rate) - sign(self.radius * self.rate))

    assert_ends(Wheel, 3.9, {"rate": 0})
    assert_ends(Wheel, 6, {"rate": 1})


def test_hundreds_of_blocks_stick_at_once():
    grips = np.linspace(1, 3, 300)

    class Blocks(Model):
        v = State(0.0, size=300)

        def equations(self):
            self.der(self.v, self.time - grips * sign(self.v))

    assert_ends(Blocks, 2, {"v": np.maximum(2 - grips, 0) ** 2 / 2}, steps=(0.1,))


def test_relays_of_other_forms_slide_too(solving):
    class Relays(Model):
        x = State([0.3, 0.0, 2.0, 2.0, 0.0])

        def equations(self):
            encoder, tracker, limited, nested, integral = self.x
            rates = [
                2.7 - floor(encoder),
                -2 * sign(tracker**3 + tracker - sin(self.time) - 1),
                0.2 + clip(-5 * sign(limited) - limited, -1, 1),
                where(nested > 1, -1.0, where(nested > 0, -2.0, maximum(1 - nested, 0.5))),
                where(integral > 1 + cos(self.time) / 2, -1.0, 1.0),
            ]
            self.der(self.x, rates)

    tracked = next(root.real for root in np.roots([1, 0, 1, -math.sin(6) - 1]) if abs(root.imag) < 1e-12)
    assert_ends(solving(Relays), 6, {"x": [3, tracked, 0, 0, 1 + math.cos(6) / 2]})


def test_a_stiff_model_slides():
    class Motor(Model):
        current = State(0.0)
        speed = State(0.0)

        def equations(self):
            self.der(self.current, 1e9 * (self.time - self.current - self.speed))
            self.der(self.speed, self.current - sign(self.speed))

    assert_ends(Motor, 3, {"speed": 1 + math.exp(-2)})


def test_a_relay_on_a_position_comes_to_rest_and_lets_go():
    class Preloaded(Model):
        force = Input(0.3)
        x = State(1.0)
        v = State(0.0)

        def equations(self):
            self.der(self.x, self.v)
            self.der(self.v, self.force - sign(self.x) - self.v)

    fmu = Fmu(Preloaded).start().step(1000.0)
    assert (fmu["x"], fmu["v"]) == pytest.approx((0, 0), abs=1e-6)
    assert fmu.step(1.0, force=2.0)["x"] == pytest.approx(math.exp(-1), abs=1e-6)


@pytest.mark.parametrize("start", [[0.0, 0.0], [0.3, 0.2]])
def test_friction_in_a_plane_holds_within_the_tolerance(start):
    class Puck(Model):
        v = State([0.0, 0.0])

        def equations(self):
            speed = norm(self.v)
            self.der(self.v, self.time * np.array([0.3, 0.4]) - where(speed > 0, self.v / speed, 0.0))

    assert_ends(Puck, 3, {"v": [0.15, 0.2]}, 5e-6, steps=(0.01, 3), v=start)


@pytest.mark.parametrize("scale", [1e-15, 1.0])
def test_controllers_that_switch_infinitely_often_reach_their_goals(scale):
    class Controlled(Model):
        """A super-twisting controller that learns a disturbance, and a time-optimal one."""

        scale = Parameter(1.0)
        x = State(0.0, size=4)

        def equations(self):
            error, learnt, position, speed = self.x / self.scale
            twisting = [learnt - 1.5 * sqrt(abs(error)) * sign(error) + 0.3 * sin(self.time), -1.1 * sign(error)]
            self.der(self.x, self.scale * np.array([*twisting, speed, -sign(position + speed * abs(speed) / 1.6)]))

    found = ends(Controlled, 3, "x", (0.01, 3), scale=scale, x=scale * np.array([1, 0, 1, 0])) / scale
    np.testing.assert_allclose(found, [[0, -0.3 * math.sin(3), 0, 0]] * 2, atol=1e-5)


def test_an_event_takes_a_state_off_the_edge_on_which_it_rests():
    class Kicked(Model):
        x = State(0.0)
        v = State(0.0)
        stops = State(0)

        def equations(self):
            self.der(self.x, self.v)
            self.der(self.v, 0.5 - sign(self.v))

        @every(3.0, offset=1.0)
        def kick(self):
            self.v = 1.0

        @when(lambda self: self.v <= 0, at_start=False)
        def count(self):
            self.stops += 1

    assert_ends(Kicked, 9.5, {"x": 3, "v": 0, "stops": 3})


def test_events_and_flags_see_a_slip_begin_and_nothing_before():
    class Clutch(Model):
        """The two shafts lock at once, and slip from t = 2."""

        speed = State([100.0, 100.1])
        slips = State(0)
        slipped_at = Output()
        is_slipping = Output(type=bool)

        def equations(self):
            grip = sign(0.3 * self.speed[0] - 0.3 * self.speed[1])
            self.der(self.speed, [self.time - grip, grip])
            self.is_slipping = 0.3 * self.speed[0] != 0.3 * self.speed[1]

        @when(lambda self: 0.3 * self.speed[0] > 0.3 * self.speed[1])
        def note(self):
            self.slips += 1
            self.slipped_at = self.time

    assert_ends(Clutch, 1.9, {"is_slipping": False})
    fmu = Fmu(Clutch).start().step(1.0)
    before = fmu["slips"]
    assert (fmu.step(9.0)["slips"] - before, fmu["slipped_at"], fmu["is_slipping"]) == (1, pytest.approx(2), True)


def test_a_heading_controller_turns_the_short_way_across_the_cut_of_atan2():
    class Heading(Model):
        angle = State(0.0)

        def equations(self):
            error = 3 * self.time - self.angle
            self.der(self.angle, 0.5 * atan2(sin(error), cos(error)))

    def slope(t, y):
        return 0.5 * ((3 * t - y + math.pi) % (2 * math.pi) - math.pi)

    expected = solve_ivp(slope, (0, 10), [0], rtol=1e-11, atol=1e-12).y[0, -1]
    assert_ends(Heading, 10, {"angle": expected}, 1e-5)


def test_rounding_in_a_gap_is_no_switch():
    class Twins(Model):
        a = State(0.1)
        b = State(0.3)
        apart = State(0.0)

        def equations(self):
            self.der(self.a, cos(self.time))
            self.der(self.b, 3 * cos(self.time))
            self.der(self.apart, abs(3 * self.a - self.b))

    assert_ends(Twins, 100, {"apart": 0}, 1e-11, steps=(0.1, 100))
