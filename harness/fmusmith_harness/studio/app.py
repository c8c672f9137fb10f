"""Lays out the page for a scenario, and runs the one loop in which everything on it happens."""

import queue
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from fmusmith.support.errors import FmusmithError
from fmusmith_harness.studio.drawings import drawings_of
from fmusmith_harness.studio.folder import Folder
from fmusmith_harness.studio.mechanisms import MechanismView
from fmusmith_harness.studio.pace import Pace
from fmusmith_harness.studio.page import DIM, STYLE, Action, Page, Panel, block, paragraph
from fmusmith_harness.studio.panels import help
from fmusmith_harness.studio.panels.files import Files
from fmusmith_harness.studio.panels.parameters import Parameters
from fmusmith_harness.studio.panels.plots import Plots
from fmusmith_harness.studio.panels.readings import Checks, Readings
from fmusmith_harness.studio.panels.transport import Transport
from fmusmith_harness.studio.server import Server
from fmusmith_harness.studio.session import Moment, Session
from fmusmith_harness.studio.setups import Setup
from fmusmith_harness.studio.stage import Stage
from fmusmith_harness.studio.views import Workspace, checked_edit, views_of

TICK = 1 / 60
CONTROLS_WIDTH, RESULTS_WIDTH, WIDE_RESULTS_WIDTH = 340, 370, 760
BRAND = (31, 102, 193)


class Studio:
    files: Files

    def __init__(self, server: Server, folder: Folder, setup: Setup | None) -> None:
        self.server, self.folder, self.page = server, folder, Page(server)
        self.session: Session | None = None
        self.is_quitting, self.pace = False, Pace(server)
        self._phase: object = None
        self._lay_out(setup)
        server.on_client_connect(self.page.later(lambda _: self._welcome()))

    def serve(self, say: Callable[[str], None]) -> None:
        """Until Quit, Ctrl-C or the closing of the last page."""
        try:
            while not (self.is_quitting or self.server.is_abandoned):
                self._attempt(self._tick)
        finally:
            try:
                if not self.is_quitting and (path := self.files.rescue()):
                    say(f"The unsaved changes are in {self.folder.name_of(path)}")
            finally:
                self._close_run()
                self._say_farewell()

    def _tick(self) -> None:
        has_acted = False
        with suppress(queue.Empty):
            action = self.page.actions.get(timeout=TICK if self.session and self.session.is_active else 4 * TICK)
            has_acted = True
            while True:
                self._attempt(action)
                action = self.page.actions.get_nowait()
        if self.session is None:
            return
        now, phase = time.monotonic(), self.session.player and self.session.player.phase
        is_news, self._phase = has_acted or phase != self._phase, phase
        if due := [panel for panel, at in self.panels.items() if is_news or (now >= at and self.pace.is_ready)]:
            moment = self.session.moment
            for panel in due:
                self.panels[panel] = now + panel.period
                self._refresh(panel, moment)
            self.pace.mark()

    def _refresh(self, panel: Panel, moment: Moment | None) -> None:
        with self.server.atomic():
            if not self._attempt(lambda: panel.refresh(moment)):
                del self.panels[panel]

    def _attempt(self, action: Action) -> bool:
        """No fault ends the studio, which would take the user's work with it. False after one of its own."""
        try:
            action()
        except (FmusmithError, OSError) as error:
            self.page.tell("Nothing was changed", str(error), is_refusal=True)
        except Exception as error:
            traceback.print_exc()
            self.page.tell("A fault in the studio", f"{error!r}; the terminal has the details", is_refusal=True)
            return False
        return True

    def _lay_out(self, setup: Setup | None) -> None:
        page, gui = self.page, self.server.gui
        self._close_run()
        gui.reset()
        self.server.scene.reset()
        # They outlast a reset, and belong to the scenario that was open before.
        self.server.scene.remove_click_callback()
        gui.configure_theme(show_logo=False, show_share_button=False, brand_color=BRAND)
        gui.set_panel_label("fmusmith studio")
        gui.main_panel.dock_right()
        gui.main_panel.set_width(CONTROLS_WIDTH)
        gui.add_html(STYLE)
        self.banner = gui.add_html("")
        self.session = None
        self.panels: dict[Panel, float] = {}
        self.stage: Stage | None = None
        self._help = help.GENERAL
        commands: dict[str, Action] = {"Help": self._show_help, "Quit": lambda: self.files.unless_unsaved(self._quit)}
        if setup:
            self._lay_out_session(setup, commands)
        else:
            self.banner.content = block(paragraph("Choose a scenario to open."))
            self.files = Files(page, self.folder, None, self._open)
            page.buttons("Studio", commands)

    def _lay_out_session(self, setup: Setup, commands: dict[str, Action]) -> None:
        page, gui = self.page, self.server.gui
        views, view_faults = views_of(setup)
        for view in views:
            setup = view.prepare(setup)
        self.session = session = Session(setup)
        edit = partial(checked_edit, session, views)
        drawings, faults = drawings_of(setup)
        self.banner.content = "".join(block(paragraph(fault, DIM)) for fault in (*view_faults, *faults))
        drawing_views = [view for view in views if view.draws(setup, has_mechanisms=bool(drawings))]
        panels: list[Panel] = [Transport(page, session)]
        self.stage = Stage(page) if drawing_views or drawings else None
        page.buttons("Studio", {"Undo": session.undo, **commands})
        controls, results = gui.add_tab_group(), gui.add_panel()
        plots, checks, table = (results.add_tab(label) for label in ("Plots", "Checks", "Table"))
        for view in views:
            stage = self.stage if view in drawing_views else None
            panels += view.lay_out(Workspace(page, session, controls, results, stage, edit))
            self._help += view.help
        if drawings and self.stage:
            panels.append(MechanismView(session, self.stage, drawings, is_alone=not drawing_views))
        edited_elsewhere = {name for view in views for name in view.edited}
        panels.append(Parameters(page, session, controls.add_tab("Parameters"), edit, edited_elsewhere))
        panels.append(Plots(page, session, plots))
        with checks:
            panels.append(Checks(page, session))
        with table:
            panels.append(Readings(page, {heading: text for view in views for heading, text in view.columns.items()}))
        with controls.add_tab("Files"):
            self.files = Files(page, self.folder, session, self._open)
        results.dock_left()
        results.set_width(RESULTS_WIDTH if self.stage else WIDE_RESULTS_WIDTH)
        self.panels = dict.fromkeys(panels, 0.0)
        for panel in panels:
            self._refresh(panel, None)
        self._welcome()

    def _welcome(self) -> None:
        if self.stage:
            self.stage.aim()

    def _open(self, name: str) -> None:
        def announce(text: str) -> None:
            self.banner.content = block(paragraph(f"Opening {name}: {text}", DIM))

        try:
            announce("reading the models")
            setup = Setup.of(self.folder.open(name), announce)
        except Exception:
            self.banner.content = ""
            raise
        # The page changes at once, so that nothing can be typed in a field that has no value yet.
        with self.server.atomic():
            self._lay_out(setup)

    def _show_help(self) -> None:
        self.page.ask("How to use the studio", self._help, {}, last="Close")

    def _quit(self) -> None:
        self.is_quitting = True

    def _close_run(self) -> None:
        if self.session and self.session.player:
            self.session.player.close()

    def _say_farewell(self) -> None:
        if self.server.get_clients():
            with self.server.gui.add_modal("The studio has ended"):
                self.server.gui.add_html(block(paragraph("You can close this page.")))
            self.server.flush()
            # viser sends from another thread, and does not say when it has.
            time.sleep(0.2)
