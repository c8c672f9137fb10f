"""What the page shows: the set-up with its history, the run, and the moment that is looked at."""

from typing import NamedTuple

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith_harness.result import Result
from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studio.player import Player
from fmusmith_harness.studio.setups import Setup

MOST_UNDOS = 200


class Moment(NamedTuple):
    """One recorded row. `rows` ends with it."""

    result: Result
    rows: Block

    @property
    def time(self) -> float:
        return float(self.rows[-1, 0])

    def value(self, name: str) -> Block:
        return self.rows[-1, self.result.names[name]]

    def history(self, name: str, most: int) -> Block:
        """At evenly spaced rows, and at this one."""
        picks = np.append(np.arange(0, len(self.rows), 1 << (len(self.rows) // most).bit_length()), len(self.rows) - 1)
        return self.rows[picks[:, None], self.result.names[name]]


class Session:
    def __init__(self, setup: Setup) -> None:
        self.setup = self.saved = setup
        self.history: list[Setup] = []
        self.player: Player | None = None
        # Whether the set-up was edited after the run, which the 3D view can then no longer show.
        self.is_stale = False
        self.speed = 1.0
        # The time that is looked at; None follows the run.
        self.cursor: float | None = None
        # The signals that the views need, whether the scenario records them or not.
        self.drawn: list[str] = []

    @property
    def is_active(self) -> bool:
        return self.player is not None and self.player.is_active

    @property
    def is_unsaved(self) -> bool:
        return self.setup is not self.saved

    @property
    def result(self) -> Result | None:
        return self.player.result if self.player else None

    @property
    def moment(self) -> Moment | None:
        if self.result is None or not len(rows := self.result.recording.rows()):
            return None
        if self.cursor is not None and self.cursor < rows[-1, 0]:
            plan = self.setup.plan
            rows = rows[: max(round((self.cursor - plan.start) / (plan.step * plan.record_every)), 0) + 1]
        return Moment(self.result, rows)

    def start(self, *, paused: bool = False) -> None:
        self.player = Player(self.setup, self.drawn, self.speed, paused=paused)
        self.cursor, self.is_stale = None, False

    def require_idle(self) -> None:
        if self.is_active:
            raise InputError("the set-up cannot change during a run; press Stop first")

    def edit(self, setup: Setup) -> None:
        self.require_idle()
        self.retune(setup)
        self.is_stale = self.player is not None

    def retune(self, setup: Setup) -> None:
        """An edit that the run has been told of."""
        self.history = [*self.history[1 - MOST_UNDOS :], self.setup]
        self.setup = setup

    def undo(self) -> None:
        self.require_idle()
        if not self.history:
            raise InputError("there is no edit to undo")
        self.setup, self.is_stale = self.history.pop(), self.player is not None
