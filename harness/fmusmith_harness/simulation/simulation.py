"""Drives a scenario: step by step from Python, or to its end for `run`, `sweep` and the studio."""

import math
import operator
import os
import signal
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from fmusmith.support.errors import InputError, SimulationError
from fmusmith_harness.fmi.description import FmuFile
from fmusmith_harness.master.run import Keep, Run, require_saving
from fmusmith_harness.master.site import OwnSite, Site
from fmusmith_harness.places import at
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.members import find_ports
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.result import Result
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.simulation.pacing import Pacer, Timing
from fmusmith_harness.simulation.reading import reader, unseen_variables
from fmusmith_harness.simulation.setting import Setter
from fmusmith_harness.simulation.snapshot import Snapshot
from fmusmith_harness.spec.input_files import input_files, noting_opened
from fmusmith_harness.spec.scenario import BaseScenario
from fmusmith_harness.spec.schema import ScenarioSpec


class RunFailed(SimulationError):
    """`result` holds everything up to the failure."""

    def __init__(self, message: str, result: Result, *, was_interrupted: bool = False) -> None:
        super().__init__(message)
        self.result, self.was_interrupted = result, was_interrupted


class Simulation:
    """A scenario that has been initialised and waits for its steps, with its connections, units and checks in force.

    `settings` and `backend` are as in `Scenario.run`. With `realtime`, a step returns when the wall clock has reached
    its end. A step that fails raises SimulationError, whose `result` holds everything up to then.
    """

    def __init__(
        self,
        scenario: BaseScenario | str | os.PathLike[str],
        *,
        settings: Mapping[str, Any] | None = None,
        backend: str | None = None,
        realtime: bool = False,
    ) -> None:
        scenario = scenario if isinstance(scenario, BaseScenario) else BaseScenario.load(scenario)
        scenario = scenario.changed({**(settings or {}), **({"backend": backend} if backend else {})})
        with noting_opened(inputs := input_files(scenario)):
            plan = make_plan(scenario)
        self._open(plan, scenario, OwnSite(plan, direct=True), None, realtime)
        self.inputs: set[Path] = inputs
        try:
            self.reset()
        except BaseException:
            self._close_site()
            raise

    @classmethod
    def planned(
        cls,
        plan: Plan,
        scenario: ScenarioSpec | None = None,
        inputs: Collection[Path] = (),
        *,
        site: Site | None = None,
        keep: Keep | None = None,
        realtime: bool = False,
    ) -> Self:
        """For callers inside the harness, which start it with `start`. `keep` takes the rows instead of a recording."""
        simulation = cls.__new__(cls)
        simulation._open(plan, scenario, site or OwnSite(plan), keep, realtime)
        simulation.inputs = set(inputs)
        return simulation

    def _open(self, plan: Plan, scenario: ScenarioSpec | None, site: Site, keep: Keep | None, realtime: bool) -> None:
        self.scenario, self._base_plan, self._keep = scenario, plan, keep
        self.recording = Recording(len(plan.recorded))
        self._pacer = Pacer(plan.step) if realtime else None
        self._seconds = 0.0
        self._move_to(plan, site)

    def _move_to(self, plan: Plan, site: Site) -> None:
        self.run = Run(plan, site, self._keep or self.recording.append)
        self._close_site = weakref.finalize(self, _close, self.run, os.getpid())
        slow = (member for member in plan.members.values() if member.every > 1)
        self._slow = {member.name: names for member in slow if (names := unseen_variables(member))}
        self._forget_shortcuts()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self.release()

    @property
    def plan(self) -> Plan:
        return self.run.plan

    @property
    def time(self) -> float:
        """In seconds."""
        return self.run.plan.clock.time_at(self.run.state.index + self._header[p.ROWS])

    @property
    def is_over(self) -> bool:
        """Whether the run has reached its stop, has met its `until`, was ended by a component, or has failed."""
        return self._header[p.STEP_INDEX] >= self._shortcut_end and self.run.is_over

    @property
    def timing(self) -> Timing | None:
        """With `realtime`: the overruns and the worst lateness since the start."""
        return self._pacer.timing if self._pacer else None

    def _forget_shortcuts(self) -> None:
        """`set`, `step` and reading have quick ways through the shared memory, which their first calls prepare."""
        self._header: Any = self.run.memory.header.data
        self._values: Any = self.run.memory.values.data
        self._setter = Setter(self.run)
        self._slots: dict[str, int] = {}
        self._readers: dict[str, Callable[[], Any]] = {}
        # Up to this index, a step needs nothing from Python.
        self._shortcut_end = 0
        self._single_step: Any = None

    def set(self, values: Mapping[str, Any]) -> None:
        """Free inputs and tunable parameters, in their own units, from the next step on. It sets all or none."""
        if not self._setter.request(values):
            self._require_open()
            self._shortcut_end = 0
            self._setter.assign(values)

    def take_over(self, name: str, value: float | None) -> None:
        """Holds a connected input at a value, in place of what drives it. None gives it back."""
        self._require_open()
        self.run.patience.renew()
        self._setter.take_over(name, value)

    def interrupt(self) -> None:
        """Ends the run after the steps that are under way. May be called from a signal handler or another thread."""
        self.run.patience.interrupt()
        self._shortcut_end = 0

    def __getitem__(self, name: str) -> Any:
        """Any variable, array or expression, as it is now."""
        slot = self._slots.get(name)
        if slot is not None:
            return self._values[slot]
        return (self._readers.get(name) or self._prepare_reader(name))()

    def _prepare_reader(self, name: str) -> Callable[[], Any]:
        with at(f'cannot read "{name}"'):
            self._readers[name] = reader(self.run, name)
        if name in self.plan.tables.outputs:
            _, variable = find_ports(self.plan.members, name)[0]
            if variable.kind == "Real" and variable.causality not in ("input", "parameter"):
                self._slots[name] = self.plan.tables.outputs[name]
        return self._readers[name]

    def step(self, count: int = 1) -> None:
        """Takes exactly this many steps, unless `until` or a component ends the run before."""
        if count == 1 and self._header[p.STEP_INDEX] < self._shortcut_end:
            if self._single_step():
                self.run.ask("report")
                self._settle()
            return
        try:
            count = operator.index(count)
        except TypeError:
            raise InputError(f"step() takes a number of steps, not {count!r}; for a time, use advance_to()") from None
        if count < 0:
            raise InputError(f"cannot take {count} steps; to go back, restore a snapshot")
        self._advance(self.run.index + count)

    def advance_to(self, time: float) -> None:
        """To the first end of a step at or after this time, unless `until` or a component ends the run before."""
        plan = self.plan
        if math.isnan(time) or time < plan.start - 1e-6 * plan.step or plan.clock.index_at(time) < self.run.index:
            raise InputError(f"cannot go from t = {self.time:.9g} s back to {time:.9g} s; restore a snapshot, or reset")
        self._advance(plan.clock.index_at(time) if time <= plan.stop + 1e-6 * plan.step else plan.steps + 1)

    def _advance(self, end: int) -> None:
        self._require_open()
        run = self.run
        if end == run.index:
            return
        if run.state.failure or run.state.ended:
            raise InputError(f"the run is over ({run.state.failure or run.state.ended}); restore a snapshot, or reset")
        if end > self.plan.steps:
            raise InputError(
                f"this would go from t = {self.time:.9g} s beyond the scenario's stop at {self.plan.stop:g} s; "
                'give a later one, as in settings={"stop": ...}'
            )
        run.patience.renew()
        self._shortcut_end = 0
        with self._pausing_on_ctrl_c():
            for last_start, member in sorted(self._slow_starts(end - 1)):
                self._run_to(last_start)
                if run.index == last_start and not run.is_over:
                    values = run.ask("read", member, self._slow[member]) or ()
                    run.state.held[member] = last_start, dict(zip(self._slow[member], values))
            self._run_to(end)
        self._settle()

    @contextmanager
    def _pausing_on_ctrl_c(self) -> Iterator[None]:
        """KeyboardInterrupt comes between two steps, so that the simulation can go on afterwards."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        run, was_pressed = self.run, False

        def on_ctrl_c(*_: object) -> None:
            nonlocal was_pressed
            was_pressed = True
            self.interrupt()

        signal.signal(signal.SIGINT, on_ctrl_c)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if was_pressed:
            run.patience.forget_interrupt()
            if run.state.was_interrupted and not run.site.host.is_lost:
                run.state.failure, run.state.was_interrupted = None, False
            self._forget_shortcuts()
            raise KeyboardInterrupt

    def _slow_starts(self, index: int) -> list[tuple[int, str]]:
        """Where each slower member starts its step that covers this index. Its values are held from there."""
        return [(index - index % self.plan.members[name].every, name) for name in self._slow]

    def _run_to(self, end: int) -> None:
        run = self.run
        # Only our native FMUs are sure to take a step again with no effect on the world.
        can_replay = self.plan.until is not None and run.site.engine is not None and not self._slow
        while run.index < end and not run.is_over:
            before = run.save() if can_replay else None
            self.advance_some(end)
            if before and run.state.is_overshot:
                run.undo_overshoot(before)

    def _settle(self) -> None:
        """After a call that has moved the FMUs: raises their failure, or prepares the shortcut for single steps."""
        run, state = self.run, self.run.state
        if state.failure or state.ended:
            self._forget_shortcuts()
            run.collect()
            if state.failure and (result := self.result()).failure:
                raise RunFailed(result.failure, result, was_interrupted=state.was_interrupted)
        elif (engine := run.site.engine) and not (self.plan.until or self._pacer):
            self._single_step = self._single_step or engine.single_step()
            slow_starts = (start + self.plan.members[name].every for start, name in self._slow_starts(run.index - 1))
            self._shortcut_end = min(run.next_change(run.index), state.index + run.memory.capacity, *slow_starts)

    def advance_some(self, end: int) -> bool:
        """Towards the step with this index, for about a tenth of a second. False once the run is over."""
        run, pacer, first, began = self.run, self._pacer, self.run.index, time.perf_counter()
        if pacer:
            if not pacer.is_anchored:
                pacer.anchor(first)
            run.patience.renew()
            run.advance(min(end, first + max(pacer.due(first), 1)))
            pacer.note_done(first, reached := min(run.index, self.plan.clock.steps))
            pacer.wait_for(reached, lambda: run.patience.is_interrupted)
        else:
            run.advance(end)
        self._seconds += time.perf_counter() - began
        return not run.is_over

    def start(self) -> None:
        """Initialises the FMUs. A failure is left in the run's state."""
        self._forget_shortcuts()
        self._use_recording(self.recording.copy(empty=True))
        self._pacer = self._pacer and Pacer(self.plan.step)
        began = time.perf_counter()
        self.run.start()
        self._seconds = time.perf_counter() - began

    def reset(self, *, settings: Mapping[str, Any] | None = None) -> None:
        """Back to the start, as if nothing had been set. `settings` are parameters and start values for this run."""
        self._require_open()
        self._restart(self._base_plan.with_values(settings) if settings else self._base_plan)

    def _restart(self, plan: Plan) -> None:
        self.run.finish()
        if self.run.site.host.is_lost or self.run.is_spoilt or plan.tables is not self.plan.tables:
            self._replace_site(plan)
        self.run.plan = plan
        self.run.patience.forget_interrupt()
        self.start()
        self._settle()

    def _replace_site(self, plan: Plan) -> None:
        site = OwnSite(plan, direct=self.run.site.engine is not None)
        self.release()
        self._move_to(plan, site)

    def _use_recording(self, recording: Recording) -> None:
        self.recording, self.run.keep = recording, self._keep or recording.append

    def snapshot(self) -> Snapshot:
        """The whole run up to now: the FMUs' states, the rows, the checks, and what has been set."""
        self._require_open()
        require_saving(self.plan.members.values(), to_file=False)
        run = self.run
        if run.state.failure and not run.state.was_interrupted:
            raise InputError(f"a run that has failed cannot be saved ({run.state.failure}); take a snapshot before")
        self._hear()
        run.patience.renew()
        run.patience.forget_interrupt()
        self._shortcut_end = 0
        if (state := run.save()) is None:
            self._forget_shortcuts()
            raise RunFailed(f"no snapshot could be taken: {run.state.failure}", self.result())
        # An interrupted run is whole, and may be resumed.
        state.master.failure, state.master.was_interrupted = None, False
        if not run.state.failure:
            self._settle()
        return Snapshot.of(self.plan, state, self.recording.copy(), self.inputs)

    def restore(self, snapshot: Snapshot | str | os.PathLike[str]) -> None:
        """Back, or on, to a snapshot of this scenario, or to the file that one was saved in."""
        self._require_open()
        snapshot = snapshot if isinstance(snapshot, Snapshot) else Snapshot.load(snapshot)
        plan = snapshot.plan_for(self.plan, self._plan_with)
        self.run.check_restorable(snapshot.state)
        if plan is not self.plan or self.run.state.failure or self.run.state.ended:
            self._restart(plan)
            self.run.check_restorable(snapshot.state)
        self._hear()
        self._forget_shortcuts()
        self._use_recording(snapshot.recording.copy())
        if self._pacer:
            self._pacer.is_anchored = False
        self.run.patience.renew()
        self.run.patience.forget_interrupt()
        self.run.restore(snapshot.state)
        self._settle()

    def _plan_with(self, fmus: Mapping[str, FmuFile]) -> Plan:
        assert self.scenario
        return make_plan(self.scenario, fmus=fmus, goes_on=any(c.after > self.plan.stop for c in self.plan.criteria))

    def result(self) -> Result:
        """What `run()` would give if the scenario stopped now. The simulation can go on."""
        assert self.scenario
        self._hear()
        self.run.collect()
        recording = self.recording.copy()
        state = self.run.outcome(recording.append)
        result = Result.of(self.run, state, recording, self.scenario, self._seconds)
        result.inputs = self.inputs
        if state.steered:
            result.notes.append(f"set during the run: {', '.join(state.steered)}")
        if not self.run.is_over:
            result.notes.append(f"this is the run up to t = {self.time:.9g} s, of {self.plan.stop:g} s")
        if self._pacer:
            result.notes.append(str(self._pacer.timing))
            result.provenance["realtime"] = asdict(self._pacer.timing)
        return result

    def _hear(self) -> None:
        """The shortcut for single steps leaves the FMUs' messages with the engine."""
        if self._single_step:
            self.run.ask("report")

    def close(self) -> None:
        """Terminates the FMUs, and raises if one fails at it. The result can still be had."""
        had_failed = self.run.state.failure
        self.release()
        if (failure := self.run.state.failure) and not had_failed:
            raise RunFailed(failure, self.result())

    def release(self) -> None:
        """As `close`, but a failure is left in the result."""
        # These would keep the shared memory's file mapped, which Windows then cannot delete.
        for name in ("_header", "_values", "_setter"):
            vars(self).pop(name, None)
        try:
            self._close_site()
        finally:
            self._forget_shortcuts()

    def _require_open(self) -> None:
        if not self._close_site.alive:
            raise InputError("the simulation is closed; use it inside its `with` block")


def _close(run: Run, process: int) -> None:
    # A forked worker inherits the simulations of its parent, which are not its own to end.
    if os.getpid() == process:
        try:
            run.collect()
            run.finish()
        finally:
            run.site.close()
