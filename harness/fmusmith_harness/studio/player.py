"""One run, paced against the clock in a thread of its own, so that neither a build nor an FMU holds up the page."""

import enum
import math
import queue
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace

from fmusmith.support.errors import FmusmithError, InputError
from fmusmith.support.scratch import Scratch
from fmusmith_harness.fmi.patience import GRACE_SECONDS
from fmusmith_harness.master.run import Run
from fmusmith_harness.planning.checks import Verdict
from fmusmith_harness.planning.members import MemberBuilder, find_ports, label
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.result import Result
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.simulation.pacing import Pacer
from fmusmith_harness.simulation.simulation import Simulation
from fmusmith_harness.spec.input_files import input_files, noting_opened
from fmusmith_harness.spec.schema import Plot
from fmusmith_harness.studio.setups import LOADING, Setup

SHORTEST_WAIT = 0.01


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
        self.simulation: Simulation | None = None
        self.inputs = input_files(setup.scenario)
        self._pacer = Pacer(setup.plan.step, speed)
        self._is_paused, self._is_stopping = paused, False
        # The steps that the Step button has asked for.
        self._owed = int(paused)
        self._by_hand: list[str] = []
        self._stepping = threading.Lock()
        self._orders: queue.SimpleQueue[Callable[[Simulation], object]] = queue.SimpleQueue()
        self._scratch = Scratch()
        self._thread = threading.Thread(target=self._work, args=(setup, drawn), daemon=True)
        self._thread.start()

    @property
    def run(self) -> Run | None:
        return self.simulation.run if self.simulation else None

    @property
    def is_active(self) -> bool:
        return self.phase in (Phase.STARTING, Phase.RUNNING, Phase.PAUSED)

    def pause(self) -> None:
        self._order_pace(self, "_is_paused", True)

    def resume(self) -> None:
        self._order_pace(self, "_is_paused", False)

    def step(self) -> None:
        """To the next recorded row."""
        self.pause()
        self._orders.put(lambda simulation: setattr(self, "_owed", self._owed + simulation.plan.record_every))

    def set_speed(self, speed: float) -> None:
        self._order_pace(self._pacer, "speed", speed)

    def _order_pace(self, owner: object, attribute: str, value: object) -> None:
        def order(simulation: Simulation) -> None:
            self._anchor_clock(simulation)
            setattr(owner, attribute, value)

        self._orders.put(order)

    def steer(self, name: str, value: object) -> None:
        """Sets a tunable parameter or an input. A connected input is taken over, and given back by None."""

        def order(simulation: Simulation) -> None:
            if name in simulation.plan.tables.inputs:
                assert isinstance(value, float | None)
                simulation.take_over(name, value)
            elif value is not None:
                simulation.set({name: value})
            change = "given back" if value is None else f"set to {value}"
            self._by_hand.append(f"{name} was {change} in the studio at t = {simulation.time:.9g} s")

        self._orders.put(order)

    def stop(self) -> None:
        self._is_stopping = True
        self._orders.put(self._anchor_clock)
        if self.simulation:
            self.simulation.interrupt()
        elif self.is_active:
            # A build cannot be broken off; it ends unseen, and stays in the cache.
            self.phase, self.message = Phase.STOPPED, ""

    def close(self) -> None:
        self.stop()
        self._thread.join(5 * GRACE_SECONDS)
        self._scratch.remove()

    def outcome(self) -> Result:
        """What `fmusmith run` would have, up to here."""
        assert self.simulation
        if not self._stepping.acquire(timeout=5 * GRACE_SECONDS):
            raise InputError("a step has not ended yet; wait for it, or press Stop")
        try:
            result, run = self.simulation.result(), self.simulation.run
            if not run.is_over:
                result.verdicts = run.verdicts(run.state, complete=False)
        finally:
            self._stepping.release()
        recording = Recording(self._width)
        for rows in result.recording.blocks():
            recording.append(rows[:, : self._width])
        signals = result.signals[: self._width]
        return replace(result, signals=signals, recording=recording, notes=[*result.notes, *self._by_hand])

    def _work(self, setup: Setup, drawn: Sequence[str]) -> None:
        try:
            simulation = Simulation.planned(self._plan(setup, drawn), self._scenario, self.inputs)
            try:
                self.result, self.simulation, self.message = simulation.result(), simulation, ""
                self._play(simulation)
            finally:
                with self._stepping:
                    simulation.release()
            with self._stepping:
                final = simulation.result()
                # The run's own recording ends a row earlier.
                self.result.recording = final.recording
                self._judge(simulation.run)
            if self._is_stopping and (simulation.run.state.was_interrupted or not final.failure):
                self.phase = Phase.STOPPED
            else:
                self.message = final.failure or (f"Ended by {final.ended}" if final.ended else "")
                self.phase = Phase.FAILED if final.failure else Phase.FINISHED
        except Exception as error:
            if not isinstance(error, FmusmithError | OSError):
                traceback.print_exc()
            self.phase, self.message = Phase.FAILED, str(error)

    def _plan(self, setup: Setup, drawn: Sequence[str]) -> Plan:
        builder = MemberBuilder(progress=lambda text: setattr(self, "message", text))
        scenario = self._scenario = setup.to_run(self._scratch.path)
        with LOADING, noting_opened(self.inputs):
            plan = make_plan(scenario, builder)
            self._width = len(plan.recorded)
            needed = {label(port) for name in drawn for port in find_ports(plan.members, name)}
            if needed - {plan.signals[column].name for column in plan.recorded}:
                # What a last plot needs is recorded after everything else.
                extra = Plot(signals=list(map(repr, drawn)))
                plan = make_plan(scenario.changed(plots=[*scenario.plots, extra]), builder)
        return plan

    def _play(self, simulation: Simulation) -> None:
        assert self.result
        run = simulation.run
        with self._stepping:
            simulation.start()
            self.result.recording = simulation.recording
        while not (self._is_stopping or run.is_over):
            # The first step comes at once, so that there is a row to show.
            if steps := self._due(run) if run.index else 1:
                index = run.index
                with self._stepping:
                    run.patience.renew()
                    simulation.advance_some(index + steps)
                    self._judge(run)
                self._owed = max(self._owed - (run.index - index), 0)
                if not index:
                    self._anchor_clock(simulation)
                elif math.isfinite(self._pacer.speed):
                    self._pacer.note_done(index, run.index)
            if not self._is_stopping:
                self.phase = Phase.PAUSED if self._is_paused and not self._owed else Phase.RUNNING
            self._obey(simulation)
        if self._is_stopping:
            simulation.interrupt()
            run.stop_if_due()

    def _due(self, run: Run) -> int:
        if self._owed or self._is_paused:
            return self._owed
        return run.plan.steps if math.isinf(self._pacer.speed) else self._pacer.due(run.index)

    def _obey(self, simulation: Simulation) -> None:
        is_behind = self._pacer.lag(simulation.run.index + 1) > SHORTEST_WAIT
        is_busy = self._owed or (not self._is_paused and (is_behind or math.isinf(self._pacer.speed)))
        try:
            order = self._orders.get(timeout=0 if is_busy else 0.2 if self._is_paused else SHORTEST_WAIT)
            while not simulation.run.is_over:
                with self._stepping:
                    order(simulation)
                order = self._orders.get_nowait()
        except queue.Empty:
            pass

    def _anchor_clock(self, simulation: Simulation) -> None:
        self._pacer.anchor(simulation.run.index)

    def _judge(self, run: Run) -> None:
        self.verdicts = run.verdicts(replace(run.outcome(lambda _: None), failure=None))
