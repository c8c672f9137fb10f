"""The thesis's requirements, by the numbers that docs/studio.md lists. REQ23, Quit, is in test_shutdown.py."""

import math
import re

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect
from scipy.io import loadmat

from fmusmith_harness import Result
from support import ROOT, command

# The view is about seven pixels to the metre, and an obstacle is this high.
CLICK, TOP = 0.3, 1.13
AXLE_X = "n => (o => o.up.clone().set(0, 0, -1).applyQuaternion(o.quaternion).x)(__viserMutable.nodeRefFromName[n])"


def test_req6_the_view_zooms_and_fits(yard):
    def width():
        return np.linalg.norm(yard.on_screen(40, 0) - yard.on_screen(0, 0))

    yard.look_from_above()
    fitted = width()
    for button, factor in (("+", 1.5), ("−", 1), ("−", 1 / 1.5), ("Top", 1)):
        yard.press(button)
        yard.until(lambda factor=factor: width() == pytest.approx(factor * fitted, rel=0.02))


def test_req22_help_explains_the_map(yard):
    yard.press("Help")
    expect(yard.page.get_by_role("dialog")).to_contain_text("Drag with Shift to resize")
    yard.press("Close")


def test_an_invalid_edit_is_explained_and_changes_nothing(yard):
    def refused(label, text, explanation):
        before = yard.field(label).input_value()
        yard.type({label: text})
        yard.tells(explanation)
        expect(yard.field(label)).to_have_value(before)

    yard.look_from_above()
    yard.drag((20, 10, TOP), (5, 10, TOP))
    yard.tells("is inside an obstacle")
    yard.until(lambda: yard.drawn("circles", "batched_positions")[0, 0] == 20)
    refused("Radius [m]", -1, "must be above zero")
    refused("Start x [m]", 16, "would touch an obstacle")
    refused("Border x [m]", 30, "is not inside the field")
    yard.tab("Quad")
    refused("Width [m]", "1,5", "decimal point")
    refused("Lock [°]", 90, "at most 85.94")
    refused("Spacing [°]", 7, "must divide the aperture")
    expect(yard.part("status")).not_to_contain_text("unsaved")


def test_req1_req2_req7_req8_req9_the_vehicle_its_laser_and_its_start_reach_every_component(yard):
    yard.type({"Start x [m]": 6, "Start y [m]": 20, "Heading [°]": 90, "Goal x [m]": 30})
    yard.tab("Quad")
    yard.type({"Length [m]": 2.5, "Width [m]": 1.2, "Lock [°]": 20})
    yard.type({"Initial speed [m/s]": 2, "Initial steering [°]": 10, "Steering lag [s]": 0.2})
    yard.type({"Aperture [°]": 90, "Range [m]": 15})
    expect(yard.field("Spacing [°]")).to_have_value("0.5")
    yard.press("Step")
    yard.tab("Table")
    expect(yard.part("table")).to_contain_text("heading")
    assert yard.rows("table")[0, :6].tolist() == [0, 6, 20, 90, 10, 2]
    yard.tab("Laser")
    # The beam at 45 degrees to the left meets the wall x = 0, and the one ahead is cut off at the range.
    expect(yard.part("laser").locator("tbody tr")).to_have_count(181)
    assert yard.rows("laser")[[90, 180], 1:] == pytest.approx(np.array([[0, 15], [45, 6 * math.sqrt(2)]]), abs=1e-3)

    yard.press("Stop")
    yard.says("Stopped")
    yard.type({"Spacing [°]": 0.25})
    expect(yard.field("Beams")).to_have_value("361")
    scenario, field = yard.saved()
    laser, navigator, quad = scenario.components.values()
    body = {"length": 2.5, "width": 1.2, "max_steering": math.radians(20)}
    assert body.items() <= quad.parameters.items() and body.items() <= navigator.parameters.items()
    assert laser.options == navigator.options == {"beams": 361}
    assert navigator.parameters["aperture"] == laser.parameters["aperture"] == math.pi / 2
    assert (field.start, field.goal) == ((6, 20, math.pi / 2), (30, 30))


def test_req3_req4_req7_req11_clicks_and_values_make_the_map_that_is_drawn(yard):
    yard.look_from_above()
    for tool, point in {"Adds a circle": (30, 20), "Places the start": (6, 5), "Places the goal": (34, 36)}.items():
        yard.choose("Click", tool)
        yard.click(*point)
    yard.choose("Click", "Adds a box")
    yard.click(22, 24)
    expect(yard.field("Obstacle")).to_have_value("Box 2")
    yard.type({"Box length [m]": 5, "Angle [°]": 30})
    yard.type({"Border x [m]": 45})
    _, field = yard.saved()

    assert field.border == (45, 40)
    assert (*field.start, *field.goal) == pytest.approx((6, 5, 0, 34, 36), abs=CLICK)
    assert field.circles[1][:2] + field.boxes[1][:2] == pytest.approx((30, 20, 22, 24), abs=CLICK)
    assert (field.boxes[1][2], field.boxes[1][4]) == (5, math.radians(30))
    for kind in ("circles", "boxes", "start", "goal"):
        listed = np.atleast_2d(getattr(field, kind))[:, :2]
        assert yard.drawn(kind, "batched_positions")[: len(listed), :2] == pytest.approx(listed)
    assert yard.drawn("walls", "batched_positions").max(0)[:2] == pytest.approx((45, 40), abs=0.1)


def test_req5_an_obstacle_is_dragged_resized_turned_deleted_and_brought_back(yard):
    def shows(label, value, tolerance):
        yard.until(lambda: abs(float(yard.field(label).input_value()) - value) < tolerance)

    yard.look_from_above()
    yard.drag((20, 10, TOP), (26, 15, TOP))
    shows("x [m]", 26, CLICK)
    shows("y [m]", 15, CLICK)
    yard.drag((28, 15, TOP), (30, 15, TOP), "Shift")
    shows("Radius [m]", 5, CLICK)
    yard.click(12, 30)
    expect(yard.field("Obstacle")).to_have_value("Box 1")
    yard.drag((15, 30, TOP), (17, 30, TOP), "Shift")
    shows("Box length [m]", 12, 2 * CLICK)
    yard.drag((17, 30, TOP), (17, 35, TOP), "Control")
    shows("Angle [°]", 45, 4)

    yard.press("Delete")
    yard.choose("Obstacle", "Circle 1")
    yard.press("Delete")
    yard.press("Undo")
    _, field = yard.saved()
    assert field.boxes == () and field.circles[0] == pytest.approx((26, 15, 5), abs=CLICK)


def test_req10_req15_req16_req17_req18_a_run_is_paused_taken_over_resumed_and_stopped(yard):
    yard.choose("Speed", "0.1 ×")
    yard.press("Start")
    yard.says("Running")
    yard.press("Pause")
    yard.says("Paused")
    paused = yard.time
    yard.type({"Goal x [m]": 30})
    yard.tells("press Stop first")
    yard.tab("Quad")
    yard.field("Take over").click()
    yard.type({"Acceleration [m/s²]": -0.5}, enter=False)
    assert yard.time == paused
    yard.press("Resume")
    yard.until(lambda: yard.time >= paused + 0.09)
    yard.field("Take over").click()
    yard.tab("Table")
    yard.until(lambda: yard.rows("table")[-1, 6] > 0)
    yard.press("Stop")
    yard.says("Stopped")

    result = Result.load(yard.exported())
    assert np.diff(result.time) == pytest.approx(0.05)
    taken = np.flatnonzero(result["quad.longitudinal_acceleration"] == -0.5)
    assert len(taken) and result.time[taken[0]] > paused and not result["navigator.arrived"].any()
    assert np.diff(result["quad.speed"])[taken] == pytest.approx(-0.5 * 0.05)
    assert any("quad.acceleration was set to -0.5" in note for note in result.notes)


def test_req12_req13_req14_req21_a_run_left_alone_is_the_commands_and_can_be_read_at_any_moment(yard, tmp_path):
    yard.run()
    yard.says("all checks hold")
    folder = yard.exported()
    assert command("run", yard.folder / "yard.toml", "-o", tmp_path)[0] == 0
    assert (folder / "results.csv").read_bytes() == (tmp_path / "results.csv").read_bytes()
    result = Result.load(tmp_path)
    assert np.array_equal(loadmat(folder / "results.mat", simplify_cells=True)["quad"]["pose"], result["quad.pose"])

    yard.type({"Time [s]": 2}, enter=False)
    yard.tab("Table")
    expect(yard.part("signals")).to_contain_text("At t = 2 s")
    poses = result["quad.pose"][:41]
    assert yard.rows("table")[:, 1:3] == pytest.approx(poses[-10:, :2], abs=0.005)
    yard.tab("Laser")
    assert yard.rows("laser")[:, 2] == pytest.approx(result["laser.range"][40], abs=1e-3)
    yard.until(lambda: np.allclose(yard.drawn("trail", "points")[-1, :2], poses[-1, :2]))
    trail = shapely.LineString(yard.drawn("trail", "points")[:, :2])
    assert trail.hausdorff_distance(shapely.LineString(poses[:, :2])) < 1.13 / 50
    assert yard.placed("quad")[:2] == pytest.approx(poses[-1, :2])
    assert np.linalg.norm(yard.drawn("beams", "points")[1::2], axis=1) == pytest.approx(result["laser.range"][40])
    assert yard.page.evaluate(AXLE_X, "/world/quad/front left") == pytest.approx(
        -math.sin(result["quad.wheel_steering[1]"][40])
    )
    yard.choose("Draw beams", "First and last")
    yard.until(lambda: len(yard.drawn("beams", "points")) == 4)


def test_req19_req20_a_set_up_is_saved_run_and_opened_and_never_dropped_unasked(yard):
    yard.type({"Goal y [m]": 20})
    yard.says("unsaved changes")
    yard.tab("Files")
    yard.press("Open")
    yard.press("Cancel")
    yard.press("Save")
    expect(yard.page.get_by_role("dialog")).to_contain_text("yard.toml, yard-map.toml")
    yard.press("Cancel")
    yard.says("unsaved changes")
    assert "goal = [35, 30]" in (yard.folder / "yard-map.toml").read_text()

    scenario, _ = yard.saved()
    assert math.dist(scenario.run()["quad.pose"][-1, :2], (35, 20)) < 2
    yard.open(f"saved/{scenario.source}")
    expect(yard.field("Goal y [m]")).to_have_value("20")


def test_the_manual_gives_a_control_for_each_requirement():
    listed = re.findall(r"(?m)^\| REQ(\d+) \|.+\|.+\|$", (ROOT / "docs" / "studio.md").read_text(encoding="utf-8"))
    assert list(map(int, listed)) == list(range(1, 24))
