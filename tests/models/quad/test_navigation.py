import math

import numpy as np
import pytest
import scipy.io

from fmusmith import InputError, SimulationError
from fmusmith_harness import Scenario
from fmusmith_harness.spec.bundled import bundled
from fmusmith_models.quad import Navigator, ReactiveNavigator
from fmusmith_models.quad.maps import Map, random_field
from support import Fmu

PERIOD = 0.05


@pytest.fixture
def drive(tmp_path, shapes):
    """Runs the loop of quad-field on a map, and holds it to what the navigator promises on any."""

    def run(field, settings=None, body=None, **keys):
        settings = settings or {}
        result = Scenario.load("quad-field").changed(settings, map=field.save(tmp_path / "map.toml"), **keys).run()
        clearances = shapes.clearances(field, result["quad.pose"], **body or {})
        assert clearances.min() > 0
        assert not result["referee.contact"].any()
        assert result["referee.clearance"][5:-5].min() == pytest.approx(clearances[5:-5].min(), abs=0.01)
        limit = {name: result.parameters[name] * (1 + 1e-9) for name in result.parameters if "navigator.max_" in name}
        assert abs(result["navigator.steering"]).max() <= limit["navigator.max_steering"]
        assert abs(np.diff(result["navigator.steering"])).max() <= limit["navigator.max_steering_rate"] * PERIOD
        assert abs(result["navigator.acceleration"]).max() <= limit["navigator.max_acceleration"]
        assert abs(result["quad.speed"]).max() <= limit["navigator.max_speed"] * 1.02
        return result

    return run


def has_arrived(result, field):
    return result["navigator.arrived"][-1] and math.dist(result["quad.pose"][-1, :2], field.goal) <= 1


def both(first, second, **values):
    return {f"{component}.{name}": value for component in (first, second) for name, value in values.items()}


@pytest.mark.parametrize("seed", [2000, 2001])
def test_it_crosses_a_field_and_stops_at_the_goal(drive, seed):
    field = random_field(seed).replace(start=(3, 3, seed - 2002))
    result = drive(field)
    assert has_arrived(result, field)
    assert math.dist(result["navigator.planned_path"][20, -2:], field.goal) <= 1


def test_it_copes_with_noise_a_steering_lag_and_a_master_that_delays_every_signal(drive):
    field = random_field(2002)
    assert has_arrived(drive(field, {"laser.noise": 0.03, "quad.steering_lag": 0.15}, method="jacobi"), field)


def test_it_reverses_out_of_an_alley_too_narrow_to_turn_in(drive):
    field = Map.load(bundled()["quad-dead-end"].parent / "data/dead-end.toml")
    result = drive(field)
    assert has_arrived(result, field)
    assert -np.minimum(result["quad.speed"], 0).sum() * PERIOD > 20


def test_it_stops_and_says_so_when_the_goal_is_walled_off(drive):
    result = drive(Map(border=(40, 20), start=(5, 10, 0), goal=(35, 10), boxes=[(25, 10, 0.5, 20, 0)]))
    assert result["navigator.no_way"][-1]
    assert not result["navigator.arrived"].any()
    assert abs(result["quad.speed"][-1]) < 0.01


@pytest.mark.parametrize("clear_behind", [0.0, 8.0])
def test_it_reverses_onto_unseen_ground_only_when_told_that_it_is_free(drive, clear_behind):
    garage = [(19, 15 + side, 5, 0.4, 0) for side in (-1.1, 1.1)] + [(21.5, 15, 0.4, 2.6, 0)]
    field = Map(border=(40, 30), start=(19, 15, 0), goal=(35, 15), boxes=garage)
    result = drive(field, {"navigator.clear_behind": clear_behind})
    assert has_arrived(result, field) if clear_behind else result["navigator.no_way"][-1]
    assert (result["quad.pose"][:, 0].min() < 18.9) == bool(clear_behind)


def test_it_can_always_stop_within_the_reach_of_a_short_laser(drive):
    field = Map(start=(5, 50, 0), goal=(60, 50), boxes=[(40, 50, 1, 8, 0)])
    result = drive(field, both("laser", "navigator", max_range=4.0) | {"navigator.max_speed": 10.0})
    assert has_arrived(result, field)
    bumper = (1.13 + 1.793) / 2
    assert 2 < result["quad.speed"].max() <= math.sqrt(2 * 3.0 * (4.0 - bumper))


@pytest.mark.parametrize("world", [120, 288])
def test_it_serves_a_small_robot_in_a_barn_world(drive, data, world):
    field = Map(border=(16, 20), start=(7.75, 4, 1.57), goal=(7.75, 14))
    field = field.with_table(data / "barn/cylinders.csv", (10, 1), {"world": world})
    body = {"wheelbase": 0.3, "length": 0.46, "width": 0.42}
    settings = body | {"max_steering": 0.61, "aperture": 1.5 * math.pi, "max_range": 30.0, "navigator.max_speed": 2.0}
    assert has_arrived(drive(field, settings, body, stop=100.0), field)


def test_a_goal_beyond_the_grid_is_refused_with_the_remedy():
    navigator = Fmu(Navigator).start(goal=(500, 0), cell_size=0.25)
    assert "raise cell_size or the option cells" in navigator.failure(lambda: navigator.step(PERIOD))


def test_the_reactive_navigator_steers_its_controlled_point_at_the_goal():
    navigator = Fmu(ReactiveNavigator).start(goal=(20, 4), point_offset=2.0).step(PERIOD)
    yaw_rate_per_speed = math.tan(navigator["steering"]) / 1.13
    assert 2.0 * yaw_rate_per_speed == pytest.approx(4 / (20 - 2.0))


@pytest.mark.parametrize(("distance", "swerves"), [(9.0, False), (6.0, True)])
def test_the_reactive_navigator_swerves_only_inside_its_detection_distance(distance, swerves):
    ranges = np.full(181, 50.0)
    ranges[85:110] = distance
    steering = Fmu(ReactiveNavigator).start(goal=(40, 0)).step(PERIOD, range=ranges)["steering"]
    assert steering < -0.05 if swerves else steering == 0


@pytest.mark.parametrize("name", ["quad-field", "quad-reactive", "quad-dead-end", "quad-slalom"])
def test_a_bundled_scenario_passes_its_checks(name):
    result = Scenario.load(name).run()
    assert result.verdicts
    assert result.passed


def test_a_wider_body_is_stated_once(drive):
    field = Map.load(bundled()["quad-field"].parent / "data" / "field.toml")
    result = drive(field, {"width": 1.2}, {"width": 1.2})
    assert result.passed and not result.notes
    assert {result.parameters[f"{name}.width"] for name in ("quad", "navigator", "referee")} == {1.2}


def test_a_scenario_refuses_a_start_inside_an_obstacle(tmp_path):
    (tmp_path / "bad.toml").write_text("start = [5, 5, 0]\ngoal = [9, 9]\ncircles = [[5, 5, 1]]")
    with pytest.raises(InputError, match="bad.toml: the start .* inside an obstacle"):
        Scenario.load("quad-field").changed(map=tmp_path / "bad.toml").run()


def test_a_run_that_fails_before_its_first_row_still_has_its_message_and_its_map(tmp_path):
    with pytest.raises(SimulationError, match="the laser's pose is not a number"):
        Scenario.load("quad-reactive").run(tmp_path, settings={"quad.initial_pose": [1e308, 1e308, 0]})
    assert "45 obstacles" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_report_animates_the_run_and_matlab_gets_the_thesiss_table(tmp_path, browser):
    path = random_field(3).save(tmp_path / "<img src=x>.toml")
    result = Scenario.load("quad-field").changed(map=path, stop=5.0).run(tmp_path, formats=("mat",))
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator(".map img").count() == 0
        assert page.locator(".map .swept").get_attribute("d").count("M") > 50
        page.locator(".map input").fill("80")
        first_beam = page.locator(".map .beams").get_attribute("d").split("M")[1]
        page.click(".map button")
        page.wait_for_function("document.querySelector('.map output').textContent.startsWith('5.00 s')")
    x, y, heading = result["quad.pose"][80]
    reach = result["laser.range"][80, 0]
    ends = [float(number) for number in first_beam.replace("L", ",").split(",")]
    assert ends == pytest.approx([x, y, x + reach * math.sin(heading), y - reach * math.cos(heading)], abs=0.05)
    quad = scipy.io.loadmat(tmp_path / "results.mat", simplify_cells=True)["quad"]
    for name in ("pose", "speed", "wheel_steering", "wheel_speed"):
        assert quad[name] == pytest.approx(result[f"quad.{name}"])


def test_a_margin_of_zero_is_not_taken_for_the_default():
    with pytest.raises(SimulationError, match="a margin above zero"):
        Scenario.load("quad-field").run(settings={"navigator.margin": 0})
