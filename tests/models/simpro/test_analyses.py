"""Against the geometry in closed form: length^2 = h^2 + 2 a^2 (1 - cos q) + 2 a h sin(q) c, with c = 1 for
cylinder 1 (q is pitch) and c = cos(pitch) for cylinder 2 (q is roll)."""

import numpy as np
import pytest
from scipy.optimize import brentq
from typer.testing import CliRunner

from fmusmith import InputError
from fmusmith_harness.cli.application import application
from fmusmith_harness.scenarios.simpro.report import findings, thesis_table
from fmusmith_models.simpro import PneumaticCylinder
from fmusmith_models.simpro.analysis import Analysis
from fmusmith_models.simpro.motions import Manoeuvre
from support import Fmu, command

A, H = 0.56, 0.9
LOW, HIGH = np.radians([-13, 19])


def length(angle, pitch=0.0):
    return np.sqrt(H**2 + 2 * A**2 * (1 - np.cos(angle)) + 2 * A * H * np.sin(angle) * np.cos(pitch))


def lever(angle, pitch=0.0):
    return A * (A * np.sin(angle) + H * np.cos(angle) * np.cos(pitch)) / length(angle, pitch)


@pytest.fixture(scope="module")
def analysis():
    return Analysis()


@pytest.fixture(scope="module")
def bare():
    return Analysis(barrel_mass=0.0, rod_mass=0.0, damping=0.0)


def test_the_range_uses_309_mm_and_the_stops_lie_just_outside_it(analysis):
    assert analysis.stroke_used == pytest.approx(length(HIGH) - length(LOW))
    assert analysis.stroke_used == pytest.approx(0.309, abs=5e-4)
    assert length(analysis.reach) - H + 0.132 == pytest.approx(np.array([[0, 0.32]] * 2), abs=1e-9)


def test_a_singularity_is_a_cylinder_pointing_at_its_axis(analysis):
    pitch, roll = analysis.singularities.T
    assert lever(pitch) * lever(roll, pitch) == pytest.approx(0, abs=1e-9)
    assert np.hypot(*analysis.nearest_singularity) == pytest.approx(np.arctan(H / A))


def test_conditioning_and_coupling_follow_from_the_jacobian(analysis):
    pitch, roll = np.moveaxis(analysis.poses, -1, 0)
    cross = -A * H * np.sin(roll) * np.sin(pitch) / length(roll, pitch)
    jacobian = np.moveaxis([[lever(pitch), 0 * pitch], [cross, lever(roll, pitch)]], (0, 1), (2, 3))
    assert np.allclose(analysis.condition, np.linalg.cond(jacobian))
    assert np.allclose(analysis.coupling.kinematic, -cross / lever(roll, pitch))
    reached = brentq(lambda angle: length(angle, HIGH) - length(HIGH), 0, 1)
    assert analysis.coupling.drift[-1, -1] == pytest.approx(reached - HIGH)


def test_the_shared_inertia_comes_from_the_jacobian_alone(bare):
    roll, inverse = HIGH, np.linalg.inv(bare.kinematics.jacobian([HIGH, HIGH]))
    inertia = np.diag([215 + 245 * np.cos(roll) ** 2, 165 + 245])
    felt = inverse.T @ inertia @ inverse
    assert bare.coupling.inertial[-1, -1] == pytest.approx(felt[0, 1] / np.sqrt(felt[0, 0] * felt[1, 1]))


def test_static_forces_balance_the_weights_moment(bare):
    pitch, roll = np.moveaxis(bare.poses, -1, 0)
    moment = -500 * 9.81 * 0.7 * np.cos(pitch) * np.sin(roll)
    assert np.allclose(bare.static_force[..., 1], moment / lever(roll, pitch))


def test_a_small_sine_takes_the_linear_force_and_speed(bare):
    demand = bare.demand(Manoeuvre.sine(1e-5, 1.0))
    moments = np.array([460, 410]) * (2 * np.pi) ** 2 + 500 * 9.81 * 0.7
    assert demand.force.max(axis=0) == pytest.approx(1e-5 * moments / A, rel=1e-4)
    assert demand.speed.max() == pytest.approx(1e-5 * 2 * np.pi * A, rel=1e-4)


@pytest.mark.parametrize("speed", [0.4, 0.9, -0.6])
def test_the_envelope_is_what_a_simulated_cylinder_settles_at(analysis, speed):
    direction = 1 if speed > 0 else -1
    cylinder = Fmu(PneumaticCylinder).start(
        tolerance=1e-10, stroke=100.0, extension=0.0 if direction > 0 else 100.0, dead_length=1e-3
    )
    # The chamber ahead of the piston settles only as the stroke runs out.
    cylinder.step(99.999 / abs(speed), valve=direction, extension_rate=speed)
    assert analysis.capacity.limits(speed)[direction > 0] == pytest.approx(cylinder["force"], rel=2e-3)


def test_a_slow_valve_must_be_driven_harder_by_its_lags_gain():
    quick, slow = (Analysis(valve_bandwidth=hertz).demand(Manoeuvre.sine(1e-6, 4.0)) for hertz in (1e6, 3.0))
    assert slow.valve.max() / quick.valve.max() == pytest.approx(np.hypot(1, 4 / 3), rel=0.01)


def test_at_rest_the_envelope_is_the_stall_force(analysis):
    assert analysis.capacity.limits(0.0) == pytest.approx((-4417.9, 4712.4), abs=0.1)


def test_a_motion_from_a_file_asks_what_its_formula_asks(analysis, tmp_path):
    sine = Manoeuvre.sine()
    rows = np.column_stack([sine.time, sine.angles])
    np.savetxt(tmp_path / "motion.csv", rows, delimiter=";", header="Time;Pitch;Roll", comments="")
    assert np.allclose(analysis.demand(Manoeuvre.read(tmp_path / "motion.csv")).force, analysis.demand().force, atol=1)


def test_a_poor_design_fails_its_findings_and_the_table_says_what_was_changed():
    poor = Analysis((-1.1, 0.4), supply_pressure=2e5, cabin_mass=700)
    assert not any(finding.holds for finding in findings(poor, poor.demand(Manoeuvre.sine(0.4, 2.0))))
    assert thesis_table(poor)[0][1:] == ("500 kg", "700 kg", "Set otherwise for this analysis.")


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: Analysis(cabin_mas=1), "cabin_mass"),
        (lambda: Analysis(supply_pressure=0), "supply_pressure"),
        (lambda: Analysis(initial_force=100), "no parameter"),
        (lambda: Analysis(stroke=0.1), "level_extension"),
        (lambda: Analysis((0.1, 0.2)), "negative angle"),
        (lambda: Manoeuvre.sine(0.1, 0), "frequency"),
        (lambda: Manoeuvre.through(range(4), [[10, 0]] * 4), "radians"),
        (lambda: Manoeuvre.through([0, 1, 1, 2], np.zeros((4, 2))), "must rise"),
    ],
)
def test_bad_input_is_named(action, words):
    with pytest.raises(InputError, match=words):
        action()


def test_the_command_writes_the_report_and_fails_a_motion_that_is_too_fast(tmp_path):
    outcome = CliRunner().invoke(application(), ["simpro", "-o", str(tmp_path / "a.html"), "--frequency", "1"])
    assert outcome.exit_code == 1 and "FAIL  the cylinders can give the motion" in outcome.output
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "309 mm used of 320 mm" in page and page.count("<svg") == 15


def test_the_command_takes_sines_or_a_motion_but_not_both(tmp_path):
    status, printed = command("simpro", "-o", tmp_path / "a.html", "--motion", "drive.csv", "--frequency", "1")
    assert status == 2 and "give one or the other" in printed
