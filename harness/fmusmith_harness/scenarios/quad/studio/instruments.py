"""What is used during a run: the hand on the acceleration, and the laser's readings."""

import numpy as np

from fmusmith_harness.scenarios.quad.studio.view import BEAM_CHOICES, QuadView, beam_angles
from fmusmith_harness.studio.page import DIM, Page, Panel, assign, block, paragraph, table
from fmusmith_harness.studio.panels.charts import LineChart
from fmusmith_harness.studio.panels.readings import NO_RUN
from fmusmith_harness.studio.player import Phase, Player
from fmusmith_harness.studio.session import Moment, Session

MOST_ACCELERATION = 5.0
BEAMS_WHILE_RUNNING = 13


class Throttle(Panel):
    """Each run begins with the navigator in charge, so that one left alone is the same as any other."""

    def __init__(self, page: Page, session: Session, vehicle: str) -> None:
        self.session, self.input = session, f"{vehicle}.acceleration"
        self.taken = page.gui.add_checkbox(
            "Take over", False, hint="During a run: you accelerate, the navigator steers"
        )
        self.slider = page.gui.add_slider("Acceleration [m/s²]", -MOST_ACCELERATION, MOST_ACCELERATION, 0.1, 0.0)
        for control in (self.taken, self.slider):
            control.on_update(page.later(lambda _: self._send()))
        self._player: Player | None = None

    def refresh(self, moment: Moment | None) -> None:
        if self._player is not self.session.player:
            self._player = self.session.player
            assign(self.taken, False)
            assign(self.slider, 0.0)
        self.taken.disabled = not self.session.is_active
        self.slider.disabled = not (self.session.is_active and self.taken.value)

    def _send(self) -> None:
        if player := self.session.player:
            setup = self.session.setup
            released = None if self.input in setup.plan.tables.inputs else setup.value(self.input)
            player.steer(self.input, float(self.slider.value) if self.taken.value else released)


class LaserReadings(Panel):
    def __init__(self, page: Page, session: Session, view: QuadView, laser: str) -> None:
        self.session, self.laser = session, laser
        choice = page.gui.add_dropdown("Draw beams", BEAM_CHOICES)
        choice.on_update(page.later(lambda _: setattr(view, "beams", choice.value)))
        self.chart = LineChart(page, page.gui.add_folder("Ranges [m]"), "angle [°], positive left", "m", ["range"])
        self.html = page.gui.add_html("")
        self._shown: object = ()

    def refresh(self, moment: Moment | None) -> None:
        is_running = self.session.player is not None and self.session.player.phase is Phase.RUNNING
        shown, self._shown = self._shown, moment and (id(moment.result), len(moment.rows), is_running)
        if shown == self._shown:
            return
        if moment is None:
            self.html.content = block(NO_RUN, "laser")
            return
        ranges = moment.value(f"{self.laser}.range")
        angles = np.degrees(beam_angles(moment, self.laser))
        self.chart.show(np.column_stack([angles, ranges]))
        count = min(BEAMS_WHILE_RUNNING, len(ranges)) if is_running else len(ranges)
        beams = np.linspace(0, len(ranges) - 1, count).round().astype(int)
        rows = ((str(beam + 1), f"{angles[beam]:.2f}", f"{ranges[beam]:.3f}") for beam in beams)
        nearest = f"At t = {moment.time:.9g} s the nearest is {ranges.min():.3f} m, at {angles[ranges.argmin()]:.2f}°."
        html = paragraph(nearest) + paragraph("Pause to list every beam." if is_running else "", DIM)
        self.html.content = block(html + table(["beam", "angle [°]", "range [m]"], rows, "numbers"), "laser")
