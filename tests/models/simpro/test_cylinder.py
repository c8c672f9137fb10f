"""The cylinder against closed forms. The figures below are the catalogue's and the standard's, not the model's."""

import numpy as np
import pytest

from fmusmith_models.simpro import ForceController, PneumaticCylinder
from support import Fmu

AREAS = np.pi / 4 * np.array([0.1**2, 0.1**2 - 0.025**2])
AMBIENT, LINE, N, B = 101325.0, 701325.0, 1.2, 0.3
# 2000 l/min from 7 to 6 bar, absolute.
CONDUCTANCE = (2 / 60) / (7e5 * np.sqrt(1 - ((6 / 7 - B) / (1 - B)) ** 2))
VOLUMES = AREAS * 0.175
# With rho R T = 1e5 Pa, a choked flow from p changes a chamber's pressure at p / TIME.
TIME = VOLUMES / (N * 1e5 * CONDUCTANCE)


def mid_stroke(**values):
    return Fmu(PneumaticCylinder).start(tolerance=1e-10, extension=0.16, **values)


@pytest.mark.parametrize(("valve", "supply", "force"), [(1, 6e5, 4712.4), (-1, 6e5, -4417.9), (7, 3e5, 2356.2)])
def test_stall_force_is_the_supply_on_the_piston(valve, supply, force):
    assert mid_stroke(supply_pressure=supply).step(5.0, valve=valve)["force"] == pytest.approx(force, abs=0.1)


@pytest.mark.parametrize("load", [0.0, 1500.0, -1500.0])
def test_it_starts_at_mid_pressure_carrying_its_load(load):
    cylinder = mid_stroke(initial_force=load)
    assert cylinder["force"] == pytest.approx(load, abs=1e-9)
    assert cylinder["pressure"][0] == pytest.approx(AMBIENT + 3e5 + load / 2 / AREAS[0])


def test_filling_is_linear_while_choked_and_then_follows_a_sine():
    cylinder = mid_stroke(valve_bandwidth=1e4).step(5.0, valve=-1)
    cylinder.set(valve=1)
    # A lag from -1 to 1 passes zero, and then acts as a delay of one time constant.
    delay = (np.log(2) + 1) / (2 * np.pi * 1e4)
    times = 0.01 * np.arange(1, 29)
    ratios = [cylinder.step(0.01)["pressure"][0] / LINE for _ in times]
    past_choking = (times - delay) / TIME[0] - (B - AMBIENT / LINE)
    expected = B + np.where(past_choking < 0, past_choking, (1 - B) * np.sin(past_choking / (1 - B)))
    holds = past_choking < 1.4 * (1 - B)
    assert (past_choking < 0).sum() >= 2 and holds.sum() >= 15
    assert np.array(ratios)[holds] == pytest.approx(expected[holds], rel=1e-6)


def test_emptying_is_exponential_while_choked_and_then_follows_the_ellipse():
    cylinder = mid_stroke(valve_bandwidth=1e4).step(5.0, valve=-1)
    cylinder.set(valve=1)
    times = 0.01 * np.arange(1, 31)
    ratios = AMBIENT / np.array([cylinder.step(0.01)["pressure"][1] for _ in times])

    def subsonic(r):
        """The integral of 1 / (r sqrt(1 - ((r - B) / (1 - B))^2))."""
        root = np.sqrt(1 - 2 * B)
        return -(1 - B) / root * np.log((root**2 + B * r + root * np.sqrt(root**2 + 2 * B * r - r**2)) / r)

    choked = np.log(np.minimum(ratios, B) * LINE / AMBIENT)
    expected = TIME[1] * (choked + subsonic(np.maximum(ratios, B)) - subsonic(B))
    assert (ratios < B).sum() > 5 and 0.85 < ratios[-1] < 0.995
    assert times - (np.log(2) + 1) / (2 * np.pi * 1e4) == pytest.approx(expected, rel=1e-5)


def test_the_spool_lags_by_its_bandwidth():
    assert mid_stroke().step(1 / (2 * np.pi * 70), valve=0.5)["opening"] == pytest.approx(0.5 * (1 - np.exp(-1)))


@pytest.mark.parametrize("extension", [0.02, 0.16, 0.3])
def test_shut_it_is_a_gas_spring(extension):
    cylinder = Fmu(PneumaticCylinder).start(extension=extension)
    stiffness = N * np.sum(cylinder["pressure"] * AREAS / (0.015 + np.array([extension, 0.32 - extension])))
    shorter, longer = (cylinder.step(1e-3, extension=extension + shift)["force"] for shift in (-1e-5, 1e-5))
    assert (shorter - longer) / 2e-5 == pytest.approx(stiffness, rel=1e-6)


@pytest.mark.parametrize("exponent", [1.0, 1.2])
def test_shut_it_keeps_its_air_through_any_motion(exponent):
    cylinder = mid_stroke(polytropic_exponent=exponent)
    first = cylinder["pressure"]
    for extension, rate in np.random.default_rng(0).uniform([0.01, -1], [0.31, 1], (300, 2)):
        cylinder.step(0.01, extension=extension, extension_rate=rate)
        end = extension + 0.01 * rate
        # Density goes as p^(1/n), so this is each chamber's mass over its first.
        masses = (cylinder["pressure"] / first) ** (1 / exponent) * (0.015 + np.array([end, 0.32 - end])) / 0.175
        assert masses == pytest.approx(1, rel=1e-12)
    assert cylinder["air_used"] == 0


def test_the_air_used_is_what_the_chamber_gained():
    cylinder = mid_stroke(polytropic_exponent=1.0).step(2.0, valve=1)
    assert cylinder["air_used"] == pytest.approx(3e5 * VOLUMES[0] / (287.1 * 293.15), rel=1e-6)


@pytest.mark.parametrize(("rate", "friction"), [(0.0, 0.0), (0.3, 100.0), (-0.3, -100.0)])
def test_the_seals_resist_motion_only(rate, friction):
    cylinder = mid_stroke().step(1e-3, extension_rate=rate)
    assert cylinder["air_force"] - cylinder["force"] == pytest.approx(friction)


def test_an_extension_into_the_stops_or_no_supply_gives_finite_values():
    cylinder = mid_stroke(supply_pressure=0.0)
    for extension in (-0.003, 0.323):
        assert abs(cylinder.step(3.0, extension=extension, valve=1)["force"]) < 1e-3


@pytest.mark.parametrize("extension", [-0.006, 0.326])
def test_a_cylinder_that_is_driven_past_its_stroke_stops_the_run(extension):
    cylinder = mid_stroke()
    assert "past an end of its stroke" in cylinder.failure(lambda: cylinder.step(1e-3, extension=extension))


@pytest.mark.parametrize(("name", "value"), [("rod_diameter", 0.2), ("initial_force", 1e5)])
def test_an_impossible_cylinder_is_refused_by_name(name, value):
    cylinder = Fmu(PneumaticCylinder)
    assert name in cylinder.failure(lambda: cylinder.start(**{name: value}).step(1e-3))


@pytest.mark.parametrize(("extension", "wanted"), [(0.03, 20.0), (0.16, -20.0), (0.3, 20.0)])
def test_the_force_controller_has_its_bandwidth_anywhere_in_the_stroke(extension, wanted):
    cylinder = Fmu(PneumaticCylinder).start(extension=extension, valve_bandwidth=1e5)
    servo = Fmu(ForceController).start(extension=extension, reference=wanted)
    for _ in range(10):
        cylinder.step(1e-3, valve=servo.step(1e-3, pressure=cylinder["pressure"])["valve"])
    assert cylinder["force"] == pytest.approx(wanted * (1 - (1 - 150 * 1e-3) ** 10), rel=2e-3)
