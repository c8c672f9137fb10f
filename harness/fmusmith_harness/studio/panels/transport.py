"""Start, pause, step and stop; the speed; the time slider; and the state of the run."""

import math
from html import escape

import viser

from fmusmith_harness.studio.page import BAD, DIM, GOOD, Page, Panel, assign, block, paragraph
from fmusmith_harness.studio.player import Phase
from fmusmith_harness.studio.session import Moment, Session

SPEEDS = {f"{speed:g} ×": speed for speed in (0.001, 0.01, 0.1, 0.25, 0.5)}
SPEEDS |= {"Real time": 1.0, "2 ×": 2.0, "5 ×": 5.0, "20 ×": 20.0, "Flat out": math.inf}


class Transport(Panel):
    period = 0.1

    def __init__(self, page: Page, session: Session) -> None:
        self.session, plan = session, session.setup.plan
        self.status = page.gui.add_html("")
        self.play = page.button("Start", self._play, icon=viser.Icon.PLAYER_PLAY)
        page.buttons("Run", {"Step": self._step, "Stop": self._stop})
        self.speed = page.gui.add_dropdown("Speed", list(SPEEDS), initial_value="Real time")
        self.speed.on_update(page.later(lambda _: self._set_speed()))
        self.slider = page.gui.add_slider(
            "Time [s]",
            plan.start,
            plan.stop,
            min(plan.step * plan.record_every, plan.stop - plan.start),
            plan.start,
            marks=(),
        )

        @self.slider.on_update
        async def _(event: viser.GuiEvent[viser.GuiSliderHandle[float]]) -> None:
            # Read at once, before the run moves the slider again.
            if event.client:
                time = self.slider.value
                page.actions.put(lambda: self._look_at(time))

    def refresh(self, moment: Moment | None) -> None:
        session, player = self.session, self.session.player
        phase = player.phase if player else None
        label = "Resume" if phase is Phase.PAUSED else "Pause" if session.is_active else "Start"
        if self.play.label != label:
            self.play.label = label
            self.play.icon = viser.Icon.PLAYER_PAUSE if label == "Pause" else viser.Icon.PLAYER_PLAY
        self.slider.disabled = moment is None
        if moment and session.cursor is None:
            self.slider.max = max(round(moment.time, 9), self.slider.min + self.slider.step)
        if session.cursor is None:
            assign(self.slider, round(moment.time, 9) if moment else self.slider.min)
        self.status.content = block(self._describe(moment), "status")

    def _describe(self, moment: Moment | None) -> str:
        session, player = self.session, self.session.player
        state = f"<b>{player.phase.value if player else 'Ready'}</b>"
        if moment:
            state += f" · t = {moment.time:.9g} s"
        if player and player.phase is Phase.FINISHED and player.verdicts:
            failed, count = sum(not verdict.passed for verdict in player.verdicts), len(player.verdicts)
            words = f"{failed} of {count} checks failed" if failed else "all checks hold"
            state += f' · <span style="color: {BAD if failed else GOOD}">{words}</span>'
        name = escape(session.setup.name) + (" · unsaved changes" if session.is_unsaved else "")
        html = f'<p style="color: {DIM}">{name}</p><p style="font-size: 1.1em">{state}</p>'
        if session.is_stale:
            html += paragraph("Edited since this run: the results are those from before.", DIM)
        if player and player.phase is not Phase.FINISHED:
            html += paragraph(player.message, BAD if player.phase is Phase.FAILED else DIM)
        return html

    def _play(self) -> None:
        player = self.session.player
        if not (player and player.is_active):
            self.session.start()
        elif player.phase is Phase.PAUSED:
            self.session.cursor = None
            player.resume()
        else:
            player.pause()

    def _step(self) -> None:
        if self.session.player and self.session.is_active:
            self.session.cursor = None
            self.session.player.step()
        else:
            self.session.start(paused=True)

    def _stop(self) -> None:
        if self.session.player:
            self.session.cursor = None
            self.session.player.stop()

    def _set_speed(self) -> None:
        self.session.speed = SPEEDS[self.speed.value]
        if self.session.player:
            self.session.player.set_speed(self.session.speed)

    def _look_at(self, time: float) -> None:
        if self.session.player:
            self.session.player.pause()
            self.session.cursor = time
