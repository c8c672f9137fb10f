"""One run, advanced chunk by chunk. Between chunks come the checks, the recording and changes of parameters."""

import bisect
import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith_harness.fmi.description import Scalar
from fmusmith_harness.fmi.hosts import Lost, ProcessHost
from fmusmith_harness.fmi.instance import MOST_MESSAGES
from fmusmith_harness.fmi.patience import Interrupted, Patience
from fmusmith_harness.master.engine import Reply
from fmusmith_harness.master.memory import blame
from fmusmith_harness.master.site import Site
from fmusmith_harness.master.state import KeptState, MasterState, RunState
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.checks import Judge, Tally, Verdict
from fmusmith_harness.planning.members import Member
from fmusmith_harness.planning.plan import Assignment, Plan
from fmusmith_harness.spec.expressions import Block

CHUNK_SECONDS = 0.1
# Receives the recorded columns of the recorded rows.
Keep = Callable[[Block], None]


class Run:
    """The master. `Simulation` is what drives it."""

    def __init__(self, plan: Plan, site: Site, keep: Keep) -> None:
        self.plan, self.site, self.memory, self.keep = plan, site, site.memory, keep
        self.patience = Patience(plan.timeout, "run")
        self.state = MasterState(tallies=[Tally() for _ in plan.criteria])
        self.has_started = self.is_spoilt = False
        self._changes = sorted(plan.changes, key=_index_of)
        self._chunk = 16
        self._requested: dict[int, tuple[str, str]] = {}
        self._unused_states: list[tuple[str, int]] = []

    @property
    def index(self) -> int:
        """The number of steps taken."""
        return self.state.index + int(self.memory.header[p.ROWS])

    @property
    def time(self) -> float:
        return self.plan.clock.time_at(self.index)

    @property
    def is_over(self) -> bool:
        return bool(self.state.failure or self.state.ended) or self.index >= self.plan.steps

    @property
    def texts(self) -> dict[str, str]:
        """The latest value of each String output."""
        values = self.memory.values
        stored = {name: values[slot : slot + p.TEXT_SLOTS].tobytes() for name, slot in self.plan.tables.texts.items()}
        return {name: text.partition(b"\0")[0].decode(errors="replace") for name, text in stored.items()}

    def start(self) -> None:
        """From the beginning, whatever went before."""
        self.finish()
        self.state = MasterState(tallies=[Tally() for _ in self.plan.criteria])
        self.has_started = True
        self.patience.renew()
        memory = self.memory.path if isinstance(self.site.host, ProcessHost) else self.memory
        self.ask("start", self.plan, self.site.folder, memory)

    def finish(self) -> None:
        """Ends the FMUs. The state stays, for its outcome."""
        if self.has_started:
            self.has_started = False
            self.patience.renew()
            self.ask("finish")

    def advance(self, end: int) -> None:
        """Towards the step with this index, for about a tenth of a second at most."""
        self.collect()
        state = self.state
        self._apply_changes()
        if not self.is_over:
            steps = min(self._chunk, self.memory.capacity, min(end, self.next_change(state.index + 1)) - state.index)
            began = time.monotonic()
            self.ask("advance", steps)
            speed = steps / max(time.monotonic() - began, 1e-6)
            # With a stop condition, the steps beyond it are wasted, so chunks grow more slowly.
            most = 16 + state.index // 4 if self.plan.until else 1 << 20
            self._chunk = max(1, min(int(speed * CHUNK_SECONDS), most))
            self.collect()
        self.stop_if_due()

    def stop_if_due(self) -> None:
        if not self.is_over and (reason := self.patience.between_calls()):
            self.state.failure = f"t = {self.time:.9g} s: {reason}"
            self.state.was_interrupted = isinstance(reason, Interrupted)

    def next_change(self, index: int) -> int:
        """The first step from `index` on before which something is to be set, or else the end."""
        scheduled = self._changes[(first := bisect.bisect_left(self._changes, index, key=_index_of)) : first + 1]
        return min([self.plan.steps, *(c.index for c in (*scheduled, *self.state.pending) if c.index >= index)])

    def _apply_changes(self) -> None:
        """What the user has set comes after the scenario's changes, and the requests in memory come last."""
        state = self.state
        first, end = (find(self._changes, state.index, key=_index_of) for find in (bisect.bisect_left, bisect.bisect))
        due = [*self._changes[first:end], *(change for change in state.pending if change.index <= state.index)]
        state.pending = [change for change in state.pending if change.index > state.index]
        for change in due:
            if not self.is_over:
                self.ask("assign", change.member, change.values)

    def request_key(self, member: Member, variable: Scalar) -> int:
        """For setting a Real through the shared memory."""
        key = list(self.plan.members).index(member.name) << p.REFERENCE_BITS | variable.reference
        self._requested[key] = member.name, variable.name
        return key

    def waiting(self) -> list[Assignment]:
        """All that the user has set and the FMUs have yet to be given, the latest last."""
        return [*self.state.pending, *self._requests()]

    def _requests(self) -> list[Assignment]:
        count = self.memory.header[p.REQUESTS]
        names = (self._requested[key] for key in self.memory.request_keys[:count].tolist())
        values = self.memory.request_values[:count].tolist()
        return [Assignment(self.index, member, {name: value}) for (member, name), value in zip(names, values)]

    def take_back_requests(self) -> None:
        """Moves them from the shared memory into the state."""
        for change in self._requests():
            self.add_pending(change)
        self.memory.header[p.REQUESTS] = 0

    def add_pending(self, change: Assignment) -> None:
        """It joins what waits for the same step of the same member."""
        pending = self.state.pending
        for position, earlier in enumerate(pending):
            if (earlier.index, earlier.member) == (change.index, change.member):
                kept = {name: value for name, value in earlier.values.items() if name not in change.values}
                pending[position] = Assignment(change.index, change.member, kept | change.values)
                return
        pending.append(change)

    def ask(self, method: str, *arguments: Any) -> Any:
        """Calls the engine. What goes wrong is noted in the state, and the answer is then None."""
        host, state = self.site.host, self.state
        if host.is_lost:
            return None
        try:
            reply: Reply = host.call(method, *arguments, give_up=self.patience.while_waiting)
        except Lost as loss:
            reply = Reply(blame(self.plan, self.memory, str(loss)))
            state.was_interrupted = isinstance(loss, Interrupted)
        state.log += reply.log[: MOST_MESSAGES - len(state.log)]
        state.failure, state.ended = state.failure or reply.failure, state.ended or reply.ended
        self.is_spoilt |= reply.is_spoilt
        return reply.answer

    def collect(self) -> None:
        """Judges and records the rows that wait in the shared memory."""
        header = self.memory.header
        count, header[p.ROWS] = header[p.ROWS], 0
        if not count:
            return
        rows = self._take(self.state, self.memory.rows[:count], self.keep)
        if self.state.is_overshot:
            header[p.ROW_PENDING], self.memory.values[self.plan.tables.columns] = 0, rows[-1]

    def outcome(self, keep: Keep) -> MasterState:
        """The state as if the run ended now, with its last row, which goes to `keep`. The run itself can go on."""
        state = self.state.copy()
        row = self.memory.values[self.plan.tables.columns]
        if self.memory.header[p.ROW_PENDING] and np.isfinite(row).all():
            self._take(state, row[None, :], keep)
        if state.skipped_row is not None:
            self._record(state, state.skipped_row, keep)
        return state

    def verdicts(self, state: MasterState, *, complete: bool = True) -> list[Verdict]:
        """Without the checks that begin after the stop, which a run has only if it is to be resumed."""
        return [
            Judge(criterion, tally).verdict(complete=complete and not state.failure)
            for criterion, tally in zip(self.plan.criteria, state.tallies)
            if criterion.after <= self.plan.stop
        ]

    def _take(self, state: MasterState, rows: Block, keep: Keep) -> Block:
        """Gives the rows that belong to the run."""
        plan, first = self.plan, state.index
        state.index += len(rows)
        if plan.until and len(hits := np.flatnonzero(plan.until(rows).all(1))):
            rows = rows[: hits[0] + 1]
            # Whatever the FMUs did after this row is no part of the run.
            state.failure, state.ended = None, f"{plan.until.text} at t = {rows[-1, 0]:.9g} s"
            state.index, state.is_overshot, state.was_interrupted = first + len(rows) - 1, True, False
        for criterion, tally in zip(plan.criteria, state.tallies):
            Judge(criterion, tally).add(rows)
        recorded = rows[:, : len(plan.recorded)]
        state.skipped_row = recorded[-1:].copy() if (first + len(rows) - 1) % plan.record_every else None
        self._record(state, recorded[-first % plan.record_every :: plan.record_every], keep)
        return rows

    def _record(self, state: MasterState, rows: Block, keep: Keep) -> None:
        try:
            keep(rows)
        except OSError as error:
            state.failure = state.failure or f"t = {self.time:.9g} s: cannot record ({error.strerror}); free disk space"
            # A last row would hide the gap.
            state.skipped_row, self.memory.header[p.ROW_PENDING] = None, 0

    def save(self) -> RunState | None:
        """None if an FMU fails at it."""
        self.collect()
        self.take_back_requests()
        unused = [self._unused_states.pop() for _ in range(len(self._unused_states))]
        if (fmus := self.ask("save", unused)) is None:
            return None
        for name, handle in fmus.items():
            if isinstance(handle, int):
                fmus[name] = KeptState(handle, self._unused_states)
                weakref.finalize(fmus[name], self._unused_states.append, (name, handle))
        slots = self.plan.tables.outputs | self.plan.tables.inputs
        return RunState(
            master=self.state.copy(),
            signals=dict(zip(slots, self.memory.values[list(slots.values())].tolist())),
            texts=self.texts,
            has_open_row=bool(self.memory.header[p.ROW_PENDING]),
            fmus=fmus,
        )

    def check_restorable(self, saved: RunState) -> None:
        for name, state in saved.fmus.items():
            if isinstance(state, KeptState) and state.keeper is not self._unused_states:
                raise InputError(f"{name} cannot serialise its state, so only the simulation that saved it has it")

    def restore(self, saved: RunState) -> None:
        """Into FMUs that have started and have not failed."""
        tables, header, values = self.plan.tables, self.memory.header, self.memory.values
        overrides, self.state = self.state.overrides, saved.master.copy()
        header[: p.CASE] = 0
        header[p.STEP_INDEX], header[p.ROW_PENDING], values[0] = self.state.index, saved.has_open_row, self.time
        for name, slot in (tables.outputs | tables.inputs).items():
            values[slot] = saved.signals[name]
        for name, slot in tables.texts.items():
            size = 8 * p.TEXT_SLOTS
            values[slot : slot + p.TEXT_SLOTS] = np.frombuffer(
                saved.texts[name].encode()[: size - 1].ljust(size, b"\0")
            )
        self.ask("restore", {name: s.handle if isinstance(s, KeptState) else s for name, s in saved.fmus.items()})
        if overrides != self.state.overrides:
            self.ask("override", self.state.overrides)

    def undo_overshoot(self, before: RunState) -> None:
        """Brings the FMUs to the row that met the stop condition. `before` is from the start of the latest chunk."""
        final, columns = self.state, self.plan.tables.columns
        last_row = self.memory.values[columns]
        self.restore(before)
        if steps := final.index - before.master.index:
            self._apply_changes()
            self.ask("advance", steps)
        self.memory.header[[p.ROWS, p.ROW_PENDING]], self.memory.values[columns] = 0, last_row
        self.state, final.is_overshot = final, False


def require_saving(members: Iterable[Member], *, to_file: bool) -> None:
    flags = ("canGetAndSetFMUstate", "canSerializeFMUstate") if to_file else ("canGetAndSetFMUstate",)
    lacking = {member: flag for member in members for flag in reversed(flags) if not member.fmu.capabilities[flag]}
    if lacking:
        named = ", ".join(f"{member.name} ({member.model}: {flag} is false)" for member, flag in lacking.items())
        raise InputError(f"the state of {named} cannot be saved; export the FMU with that capability")


def _index_of(change: Assignment) -> int:
    return change.index
