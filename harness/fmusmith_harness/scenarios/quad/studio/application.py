"""Puts the quad's view and panels on the page."""

from typing import Self

from fmusmith_harness.scenarios.quad.studio.drafts import KEY, map_of, with_map_draft
from fmusmith_harness.scenarios.quad.studio.editor import MapEditor
from fmusmith_harness.scenarios.quad.studio.instruments import LaserReadings, Throttle
from fmusmith_harness.scenarios.quad.studio.roles import VEHICLE_SIGNALS, Roles
from fmusmith_harness.scenarios.quad.studio.rules import check_edit
from fmusmith_harness.scenarios.quad.studio.settings import QuadSettings
from fmusmith_harness.scenarios.quad.studio.view import QuadView
from fmusmith_harness.studio.page import Panel
from fmusmith_harness.studio.setups import Setup
from fmusmith_harness.studio.views import View, Workspace
from fmusmith_models.quad.maps import Map

COLUMNS = {
    "x [m]": "'{}.pose[1]'",
    "y [m]": "'{}.pose[2]'",
    "heading [°]": "degrees('{}.pose[3]')",
    "steering [°]": "degrees('{}.steering_angle')",
    "speed [m/s]": "'{}.speed'",
    "accel. [m/s²]": "'{}.longitudinal_acceleration'",
}
HELP = """
<h4>The quad's map</h4>
<p>Under <b>Map</b>, choose what a <b>Click</b> on the field does: select, add a circle or a box, or place the start or
the goal. Drag an obstacle, the start or the goal to move it. Drag with Shift to resize, and with Ctrl (⌘ on a Mac) to
turn. The fields take exact values.</p>
<h4>The quad</h4>
<p><b>Quad</b> has the vehicle, its laser and how it starts. During a run, <b>Take over</b> gives you the acceleration
while the navigator steers. <b>Laser</b> lists the readings at the moment shown.</p>
"""


class QuadApplication(View):
    help = HELP

    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self.columns = {heading: text.format(roles.vehicle.replace("'", r"\'")) for heading, text in COLUMNS.items()}

    @classmethod
    def of(cls, setup: Setup) -> Self | None:
        return cls(roles) if (roles := Roles.of(setup.plan)) else None

    def prepare(self, setup: Setup) -> Setup:
        return with_map_draft(setup, self.roles)

    def draws(self, setup: Setup, *, has_mechanisms: bool) -> bool:
        # Without a field, a quad beside a mechanism only gives it something to follow, as in motion cueing.
        return bool(self.roles.map_holder or self.roles.laser or map_of(setup) or not has_mechanisms)

    def lay_out(self, workspace: Workspace) -> list[Panel]:
        page, session, roles = workspace.page, workspace.session, self.roles

        def edit_map(field: Map) -> None:
            workspace.edit(session.setup.with_draft(KEY, field))

        session.drawn += [f"{roles.vehicle}.{name}" for name in VEHICLE_SIGNALS]
        view = workspace.stage and QuadView(session, workspace.stage, roles)
        panels: list[Panel] = [view] if view else []
        edited: set[str] = set()
        if view and map_of(session.setup):
            edited = roles.mapped(session.setup.plan)
            with workspace.controls.add_tab("Map"):
                panels.append(MapEditor(page, session, view, edit_map))
        with workspace.controls.add_tab("Quad"):
            panels.append(Throttle(page, session, roles.vehicle))
            panels.append(settings := QuadSettings(page, session, roles, workspace.edit))
        self.edited = edited | settings.edited
        if view and roles.laser:
            with workspace.results.add_tab("Laser"):
                panels.append(LaserReadings(page, session, view, roles.laser))
        return panels

    def check_edit(self, before: Setup, after: Setup) -> None:
        check_edit(self.roles, before, after)
