"""The studio edits a size where the scenario states it."""

import math

import pytest
from playwright.sync_api import expect

from fmusmith_harness import Result


def test_the_quads_sizes_go_to_the_scenarios_parameters(studio):
    studio.open("quad-reactive")
    studio.tab("Quad")
    studio.type({"Width [m]": 1.2, "Lock [°]": 20})
    studio.type({"Spacing [°]": 0.5})
    expect(studio.field("Beams")).to_have_value("361")
    scenario, _ = studio.saved()
    assert {"width": 1.2, "max_steering": math.radians(20), "beams": 361}.items() <= scenario.parameters.items()
    assert "instead" not in scenario.file.read_text("utf-8")


def test_a_shared_parameter_reaches_every_copy_before_and_during_a_run(studio):
    studio.open("shared.toml")
    studio.type({"speed [rpm] ↻": 30})
    for moment in ("0", "0.01"):
        studio.press("Step")
        studio.says(f"Paused · t = {moment} s")
    studio.type({"speed [rpm] ↻": 120})
    studio.press("Step")
    studio.says("Paused · t = 0.02 s")
    studio.press("Step")
    studio.says("Paused · t = 0.03 s")
    result = Result.load(studio.exported())
    for name in ("first", "second"):
        turned = result[f"{name}.turned"]
        assert (turned[1], turned[3] - turned[2]) == pytest.approx((0.01 * math.pi, 0.04 * math.pi))
    studio.press("Stop")
