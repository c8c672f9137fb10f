"""One run, paced against the clock in a thread of its own, so that neither a build nor an FMU holds up the page."""

import enum
import math
import queue
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace

from fmusmith.support.errors import FmusmithError, InputError
from fmusmith.support.scratch import Scratch
from fmusmith_harness.master.run import GRACE_SECONDS, INTERRUPTED, Run, started
from fmusmith_harness.planning.checks import Verdict
from fmusmith_harness.planning.members import Workshop, find_ports, label
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.result import Result
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.spec.input_files import input_files, noting_opened
from fmusmith_harness.spec.schema import Plot
from fmusmith_harness.studio.setups import LOADING, Setup

SHORTEST_WAIT = 0.01
# A run that has fallen further behind the clock than this many seconds does not rush to catch up.
MOST_LAG = 1.0


class Phase(enum.Enum):
    STARTING = "Starting"
    RUNNING = "Running"
    PAUSED = "Paused"
    STOPPED = "Stopped"
    FINISHED = "Finished"
    FAILED = "Failed"


class Player:
    """`result` grows as the run goes. It also records the `drawn` signals, which `outcome` leaves out again."""

    def __init__(self, setup: Setup, drawn: Sequence[str], speed: float, *, paused: bool) -> None:
        self.phase, self.message = Phase.STARTING, ""
        self.result: Result | None = None
        # As they would be if the run ended now.
        self.verdicts: list[Verdict] = []
        self.run: Run | None = None
        self.inputs = input_files(setup.scenario)
        self._speed, self._is_paused, self._is_stopping = speed, paused, False
        self._owed, self._anchor = int(paused), (0.0, 0)
        self._by_hand: list[str] = []
        self._stepping = threading.Lock()
        self._orders: queue.SimpleQueue[Callable[[Run], object]] = queue.SimpleQueue()
        self._scratch = Scratch()
        self._thread = threading.Thread(target=self._work, args=(setup, drawn), daemon=True)
        self._thread.start()

    @property
    def is_active(self) -> bool:
        return self.phase in (Phase.STARTING, Phase.RUNNING, Phase.PAUSED)

    def pause(self) -> None:
        self._order_pace("_is_paused", True)

    def resume(self) -> None:
        self._order_pace("_is_paused", False)

    def step(self) -> None:
        """To the next recorded row."""
        self.pause()
        self._orders.put(lambda run: setattr(self, "_owed", self._owed + run.plan.stride))

    def set_speed(self, speed: float) -> None:
        self._order_pace("_speed", speed)

    def _order_pace(self, attribute: str, value: object) -> None:
        def order(run: Run) -> None:
            self._anchor_clock(run)
            setattr(self, attribute, value)

        self._orders.put(order)

    def steer(self, name: str, value: object) -> None:
        """Sets a tunable parameter or an input. A connected input is taken over, and given back by None."""

        def order(run: Run) -> None:
            if name in run.plan.tables.inputs:
                assert isinstance(value, float | None)
                run.override(name, value)
            elif value is not None:
                run.set(name, value)
            change = "given back" if value is None else f"set to {value}"
            self._by_hand.append(f"{name} was {change} in the studio at t = {run.time:.9g} s")

        self._orders.put(order)

    def stop(self) -> None:
        self._is_stopping = True
        self._orders.put(self._anchor_clock)
        if self.run:
            self.run.interrupt()
        elif self.is_active:
            # A build cannot be broken off; it ends unseen, and stays in the cache.
            self.phase, self.message = Phase.STOPPED, ""

    def close(self) -> None:
        self.stop()
        self._thread.join(5 * GRACE_SECONDS)
        self._scratch.remove()

    def outcome(self) -> Result:
        """What `fmusmith run` would have, up to here."""
        assert self.run and self.result
        if not self._stepping.acquire(timeout=5 * GRACE_SECONDS):
            raise InputError("a step has not ended yet; wait for it, or press Stop")
        try:
            recording = Recording(self._width)
            for rows in self.result.recording.blocks():
                recording.append(rows[:, : self._width])
            result = Result.of(self.run, recording, self._scenario, self._seconds)
        finally:
            self._stepping.release()
        return replace(result, signals=result.signals[: self._width], notes=[*result.notes, *self._by_hand])

    def _work(self, setup: Setup, drawn: Sequence[str]) -> None:
        try:
            plan = self._plan(setup, drawn)
            recording, self._seconds = Recording(len(plan.recorded)), 0.0
            with started(plan, recording.append) as run:
                self.result, self.run, self.message = Result.of(run, recording, self._scenario), run, ""
                self._play(run)
            self._judge(run)
            if self._is_stopping and INTERRUPTED in (run.failure or INTERRUPTED):
                self.phase = Phase.STOPPED
            else:
                self.message = run.failure or (f"Ended by {run.ended}" if run.ended else "")
                self.phase = Phase.FAILED if run.failure else Phase.FINISHED
        except Exception as error:
            if not isinstance(error, FmusmithError | OSError):
                traceback.print_exc()
            self.phase, self.message = Phase.FAILED, str(error)

    def _plan(self, setup: Setup, drawn: Sequence[str]) -> Plan:
        workshop = Workshop(progress=lambda text: setattr(self, "message", text))
        scenario = self._scenario = setup.to_run(self._scratch.path)
        with LOADING, noting_opened(self.inputs):
            plan = make_plan(scenario, workshop)
            self._width = len(plan.recorded)
            needed = {label(port) for name in drawn for port in find_ports(plan.members, name)}
            if needed - {plan.signals[column].name for column in plan.recorded}:
                # What a last plot needs is recorded after everything else.
                extra = Plot(signals=list(map(repr, drawn)))
                plan = make_plan(scenario.changed(plots=[*scenario.plots, extra]), workshop)
        return plan

    def _play(self, run: Run) -> None:
        while not (self._is_stopping or run.is_over):
            # Orders wait for the first step, which makes the FMUs that they concern.
            steps = self._due(run) if run.has_started else 1
            if steps:
                began, index = time.monotonic(), run.index
                run.renew_timeout()
                with self._stepping:
                    run.advance(steps)
                self._seconds += time.monotonic() - began
                self._owed = max(self._owed - (run.index - index), 0)
                if not index:
                    self._anchor_clock(run)
                self._judge(run)
            if not self._is_stopping:
                self.phase = Phase.PAUSED if self._is_paused and not self._owed else Phase.RUNNING
            self._obey(run)

    def _due(self, run: Run) -> int:
        if self._owed or self._is_paused:
            return self._owed
        if math.isinf(self._speed):
            return run.plan.steps
        rate = self._speed / run.plan.step
        steps = int((time.monotonic() - self._anchor[0]) * rate) - (run.index - self._anchor[1])
        if steps > MOST_LAG * rate + 1:
            self._anchor_clock(run)
        return max(steps, 0)

    def _obey(self, run: Run) -> None:
        is_behind = self._due(run) * run.plan.step > SHORTEST_WAIT * self._speed
        is_busy = self._owed or (not self._is_paused and (is_behind or math.isinf(self._speed)))
        try:
            order = self._orders.get(timeout=0 if is_busy else 0.2 if self._is_paused else SHORTEST_WAIT)
            while not run.is_over:
                run.renew_timeout()
                order(run)
                order = self._orders.get_nowait()
        except queue.Empty:
            pass

    def _anchor_clock(self, run: Run) -> None:
        self._anchor = (time.monotonic(), run.index)

    def _judge(self, run: Run) -> None:
        self.verdicts = [judge.verdict(complete=True) for judge in run.judges]
