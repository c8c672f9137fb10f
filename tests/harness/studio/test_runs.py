"""What needs no browser: set-ups, runs, and what the views hand to viser."""

import re
import time

import numpy as np
import pytest
import shapely

from fmusmith_harness import Scenario
from fmusmith_harness.scenarios.quad.studio.roles import Roles
from fmusmith_harness.scenarios.quad.studio.view import QuadView
from fmusmith_harness.spec.schema import Plot
from fmusmith_harness.studio.drawings import drawings_of
from fmusmith_harness.studio.mechanisms import MechanismView
from fmusmith_harness.studio.page import Page
from fmusmith_harness.studio.panels.plots import PathChart
from fmusmith_harness.studio.player import Phase, Player
from fmusmith_harness.studio.server import serving
from fmusmith_harness.studio.session import Session
from fmusmith_harness.studio.setups import Setup
from fmusmith_harness.studio.stage import Stage, thinned

HANG = 2


@pytest.fixture(scope="module")
def page():
    with serving(0) as server:
        yield Page(server)


def wait(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(session):
    session.speed = np.inf
    session.start()
    wait(lambda: not session.is_active)
    return session.moment


def test_an_edited_table_keeps_its_shape():
    setup = Setup.of(Scenario.load("quad-slalom"), print)
    typed = [0, 1, 9, 1, *np.ravel(setup.value("throttle.table")[2:]) + 9]
    scenario = setup.with_values({"throttle.table": typed}).scenario
    assert scenario.changed(stop=2.0, checks=[], map="data/slalom.toml").run()["quad.speed"][-1] == pytest.approx(2)


def test_a_timeout_ends_a_hang_but_does_not_count_a_pause(vendor):
    component = {"model": vendor, "parameters": {"fault": HANG}}
    scenario = Scenario(stop=1000, step=0.1, timeout=0.3, components={"vendor": component})
    player = Player(Setup.of(scenario, print), [], np.inf, paused=True)
    try:
        wait(lambda: player.phase is not Phase.STARTING)
        time.sleep(0.3)
        player.step()
        wait(lambda: player.run.index == 2)
        player.resume()
        wait(lambda: not player.is_active)
        assert "it hangs" in player.message and "timeout of 0.3 s" in player.message
    finally:
        player.close()


def cylinders_at_the_end(page, name, stop):
    """The result, and the centres and sizes of the cylinders in the view."""
    session = Session(Setup.of(Scenario.load(name).changed(stop=stop, checks=[]), print))
    drawings, faults = drawings_of(session.setup)
    assert not faults
    view = MechanismView(session, Stage(page), drawings, is_alone=True)
    view.refresh(finished(session))
    batch = view.batches["cylinder"].handle
    return session.result, batch.position + batch.batched_positions, batch.batched_scales


def test_the_rovers_wheels_are_drawn_on_the_ramp(page):
    _, centres, sizes = cylinders_at_the_end(page, "rover-profile", 3.0)
    x, y, z = centres[np.isclose(sizes[:, 0], 2 * 0.035)].T
    assert z == pytest.approx((x - 0.5) * np.tan(np.radians(20)) + 0.035 / np.cos(np.radians(20)), abs=1e-5)
    assert sorted(y) == pytest.approx([-0.08, 0.08], abs=1e-5)


def test_the_differential_drives_wheels_are_drawn_either_side_of_its_pose(page):
    result, centres, sizes = cylinders_at_the_end(page, "diffdrive-path", 3.0)
    radius, track, slope = (result.parameters[f"robot.{name}"] for name in ("wheel_radius", "track", "slope"))
    left, right = centres[np.isclose(sizes[:, 0], 2 * radius)]
    x, y, _ = result["robot.pose"][-1]
    cosine, sine = np.cos(slope), np.sin(slope)
    assert (left + right) / 2 == pytest.approx([x * cosine - radius * sine, y, x * sine + radius * cosine], abs=1e-5)
    assert np.linalg.norm(left - right) == pytest.approx(track, abs=1e-5)


def test_the_platforms_first_cylinder_is_drawn_between_its_joints(page):
    result, centres, _ = cylinders_at_the_end(page, "simpro-tracking", 2.25)
    pitch = result["plant.pitch"][-1]
    foot, head = np.array([0, 0.56, -0.9]), 0.56 * np.array([0, np.cos(pitch), np.sin(pitch)])
    on_axis = np.linalg.norm(np.cross(centres - foot, centres - head), axis=1) < 1e-5
    between = np.sum((centres - foot) * (centres - head), axis=1) < -0.01
    assert abs(pitch) > 0.05 and np.sum(on_axis & between) == 2


def test_the_ground_grows_under_a_quad_that_has_no_border(page):
    quad = {"model": "fmusmith_models.quad:Quad", "parameters": {"initial_speed": 10.0}}
    session = Session(Setup.of(Scenario(stop=30, step=0.1, components={"quad": quad}), print))
    view = QuadView(session, Stage(page), Roles.of(session.setup.plan))
    view.refresh(finished(session))
    assert 300 < view.ground.position[0] + view.ground.scale[0] / 2 < 700


def test_each_path_is_drawn_against_its_own_x(page):
    result = Scenario.load("quad-slalom").run()
    plot = Plot(signals=["quad.pose[2]", "quad.pose[2]"], x=["quad.pose[1]", "quad.pose[1] + 50"])
    chart = PathChart(page, plot, result)
    chart.update(result)
    first, second = map(float, re.findall(r'd="M ([\d.]+) [^"]*"[^>]*stroke-width: 1.3', chart.html.content))
    assert second > first + 100
    assert " width=" not in re.search("<svg[^>]*>", chart.html.content)[0], "it would be cut off in a narrow panel"


def test_a_thinned_trail_stays_on_its_bends_and_its_cusp():
    along = np.linspace(0, 60, 1200)
    forwards = np.column_stack([along, 3 * np.sin(along / 4) * (along < 12 * np.pi)])
    backwards = forwards[-1] - np.column_stack([along, along**2 / 10])[:100]
    trail = np.concatenate([forwards[:1], forwards, backwards])
    kept = thinned(trail, 1.0)
    assert len(kept) < len(trail) / 10
    assert shapely.LineString(kept).hausdorff_distance(shapely.LineString(trail)) < 1 / 50
