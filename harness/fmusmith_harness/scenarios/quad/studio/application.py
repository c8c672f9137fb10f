"""Puts the quad's view and panels on the page."""

import viser

from fmusmith_harness.scenarios.quad.studio.crew import VEHICLE_SIGNALS, Crew
from fmusmith_harness.scenarios.quad.studio.editor import MapEditor
from fmusmith_harness.scenarios.quad.studio.instruments import LaserReadings, Throttle
from fmusmith_harness.scenarios.quad.studio.rules import check_edit
from fmusmith_harness.scenarios.quad.studio.settings import QuadSettings
from fmusmith_harness.scenarios.quad.studio.view import QuadView
from fmusmith_harness.studio.page import Page, Panel
from fmusmith_harness.studio.session import Session
from fmusmith_harness.studio.setups import Setup
from fmusmith_harness.studio.stage import Stage

COLUMNS = {
    "x [m]": "'{}.pose[1]'",
    "y [m]": "'{}.pose[2]'",
    "heading [°]": "degrees('{}.pose[3]')",
    "steering [°]": "degrees('{}.steering_angle')",
    "speed [m/s]": "'{}.speed'",
    "accel. [m/s²]": "'{}.longitudinal_acceleration'",
}


class QuadApplication:
    """`edited` names the parameters that its panels look after, and `columns` those of the table of results."""

    def __init__(
        self,
        page: Page,
        session: Session,
        stage: Stage | None,
        crew: Crew,
        controls: viser.GuiTabGroupHandle,
        results: viser.PanelHandle,
    ) -> None:
        self.page, self.session, self.crew = page, session, crew
        self.columns = {heading: text.format(crew.vehicle.replace("'", r"\'")) for heading, text in COLUMNS.items()}
        session.drawn += [f"{crew.vehicle}.{name}" for name in VEHICLE_SIGNALS]
        view = stage and QuadView(session, stage, crew)
        self.panels: list[Panel] = [view] if view else []
        self.edited: set[str] = set()
        if view and session.setup.field:
            self.edited |= crew.mapped(session.setup.plan)
            with controls.add_tab("Map"):
                self.panels.append(MapEditor(page, session, view, self.edit))
        with controls.add_tab("Quad"):
            self.panels.append(Throttle(page, session, crew.vehicle))
            self.panels.append(settings := QuadSettings(page, session, crew, self.edit))
        self.edited |= settings.edited
        if view and crew.laser:
            with results.add_tab("Laser"):
                self.panels.append(LaserReadings(page, session, view, crew.laser))

    def edit(self, setup: Setup) -> None:
        self.session.require_idle()
        check_edit(self.crew, self.session.setup, setup)
        self.session.edit(setup)
