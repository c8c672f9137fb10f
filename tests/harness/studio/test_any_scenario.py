import math
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from fmusmith_harness import Result

CHARTS = """() => Object.values(__viserTestpoints.uplots).map(({chart}) =>
    ({unit: chart.axes[1].label, end: chart.scales.x.max, top: chart.scales.y.max, last: chart.data[1].at(-1)}))"""


def test_a_users_mechanism_is_drawn_from_a_state_that_the_results_leave_out(arm):
    def bob_is_at(expected):
        arm.until(
            lambda: np.allclose(
                arm.placed("mechanism sphere") + arm.drawn("mechanism sphere", "batched_positions"), expected
            )
        )

    arm.type({"length [m] ≥\xa00.1 ≤\xa05": 2})
    bob_is_at([0, 0, -2])
    arm.run()
    bob_is_at([-2 * math.sin(100), 0, -2 * math.cos(100)])
    arm.type({"Time [s]": 1}, enter=False)
    bob_is_at([-2 * math.sin(1), 0, -2 * math.cos(1)])
    assert (arm.exported() / "results.csv").read_text().startswith("time,arm.turned\n")

    arm.tab("Checks")
    expect(arm.part("checks")).to_contain_text("turns far: pass")
    expect(arm.part("checks")).to_contain_text("stays <i>near</i>: FAIL")
    arm.says("1 of 2 checks failed")

    arm.tab("Plots")
    arm.type({"Expression": "degrees(arm.turnt)"})
    arm.tells('did you mean "arm.turned"')
    arm.type({"Expression": "degrees(arm.turned)"})
    arm.until(lambda: [chart["end"] for chart in arm.page.evaluate(CHARTS)] == [100, 100])
    given, added = arm.page.evaluate(CHARTS)
    assert (given["unit"], added["unit"]) == ("rad", "deg") and given["top"] >= 100
    assert (given["last"], added["last"]) == pytest.approx((100, math.degrees(100)))


def test_the_view_fits_the_whole_circle_of_a_pendulum_with_x_to_the_right(arm):
    def fits():
        left, right, top, bottom = (arm.on_screen(x, 0, z) for x, z in ((-1, 0), (1, 0), (0, 1), (0, -1)))
        view = arm.page.evaluate("__viserMutable.canvas.getBoundingClientRect().toJSON()")
        return view["left"] < left[0] < right[0] < view["right"] and view["top"] < top[1] < bottom[1] < view["bottom"]

    arm.press("Fit")
    arm.until(fits)


def test_steps_go_row_by_row_only_tunables_change_in_a_run_and_a_failure_has_its_message(arm):
    arm.type({"length [m] ≥\xa00.1 ≤\xa05": 9})
    arm.tells("length must be at most 5, not 9")
    for moment in ("0", "0.01", "0.02"):
        arm.press("Step")
        arm.says(f"Paused · t = {moment} s")
    expect(arm.field("length [m] ≥\xa00.1 ≤\xa05")).to_be_disabled()
    arm.type({"rate [rad/s] ↻": 10})
    arm.choose("Speed", "Flat out")
    arm.press("Resume")
    # It has turned 0.03 rad when the rate changes, at 0.03 s.
    arm.says(f"t = {0.03 + (500 - 0.03) / 10:g} s: arm: the <b>cable</b> is wound up")
    arm.says("Failed")


def test_a_vendors_fmu_is_never_ahead_of_the_clock_and_its_crash_costs_only_the_run(studio):
    studio.open("vendor.toml")
    studio.choose("Speed", "2 ×")
    began = time.monotonic()
    studio.press("Start")
    studio.says("Running")
    studio.until(lambda: studio.time >= 1)
    assert studio.time <= 2 * (time.monotonic() - began)
    studio.press("Stop")
    studio.says("Stopped")
    result = Result.load(studio.exported())
    assert result["vendor.y"] == pytest.approx(2 * result.time)

    studio.tab("Parameters")
    studio.type({"fault": 1})
    studio.press("Start")
    studio.says("vendor: it crashed")
