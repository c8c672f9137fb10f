"""What a plug-in adds to the studio for the scenarios that it recognises."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Self

import viser

from fmusmith.support.errors import explain
from fmusmith_harness import plugins
from fmusmith_harness.studio.page import Page, Panel
from fmusmith_harness.studio.session import Session
from fmusmith_harness.studio.setups import Setup
from fmusmith_harness.studio.stage import Stage


@dataclass(frozen=True)
class Workspace:
    """Where a view puts its parts. `edit` takes a changed set-up, once every view has checked it."""

    page: Page
    session: Session
    controls: viser.GuiTabGroupHandle
    results: viser.PanelHandle
    # None for a view that does not draw in 3D.
    stage: Stage | None
    edit: Callable[[Setup], None]


class View:
    """An entry point in the group fmusmith.views names a subclass. It needs only `of` and `lay_out`."""

    # HTML for the Help window.
    help = ""
    # The expressions that the table of results shows, by their headings.
    columns: Mapping[str, str] = {}
    # The parameters that its panels edit, which the general panel then leaves out.
    edited: Collection[str] = ()

    @classmethod
    def of(cls, setup: Setup) -> Self | None:
        """None for a scenario that is none of its business."""
        raise NotImplementedError

    def lay_out(self, workspace: Workspace) -> list[Panel]:
        raise NotImplementedError

    def prepare(self, setup: Setup) -> Setup:
        """The set-up that editing starts from, such as one with a draft of a file."""
        return setup

    def draws(self, setup: Setup, *, has_mechanisms: bool) -> bool:
        """Whether it wants the 3D stage."""
        return False

    def check_edit(self, before: Setup, after: Setup) -> None:
        """Refuses an edit by raising InputError."""


def views_of(setup: Setup) -> tuple[list[View], list[str]]:
    """And why any plug-in cannot say whether it has one, which must not keep the scenario from opening."""
    views, faults = [], []
    for name in plugins.names(plugins.VIEWS):
        try:
            if view := plugins.load(plugins.VIEWS, name).of(setup):
                views.append(view)
        except Exception as error:
            faults.append(f'The view "{name}" is left out: {explain(error, name)}')
    return views, faults


def checked_edit(session: Session, views: list[View], setup: Setup) -> None:
    session.require_idle()
    for view in views:
        view.check_edit(session.setup, setup)
    session.edit(setup)
