"""One run, advanced chunk by chunk. Between chunks come the checks, the recording and changes of parameters."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fmusmith.support.scratch import Scratch
from fmusmith_harness.fmi.hosts import Host, Lost, ProcessHost, ThreadHost
from fmusmith_harness.master.engine import Board, Engine, Reply, blame, folder_key
from fmusmith_harness.master.library import library_path
from fmusmith_harness.master.slaves import MOST_MESSAGES
from fmusmith_harness.places import at
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.checks import Judge, Verdict
from fmusmith_harness.planning.members import find_ports, label
from fmusmith_harness.planning.plan import Plan
from fmusmith_harness.spec.expressions import Block

CHUNK_SECONDS = 0.1
# How long a chunk may take to end by itself once it has been asked to.
GRACE_SECONDS = 1.0
INTERRUPTED = "interrupted"


def extract_members(plan: Plan, folder: Path) -> None:
    for member in plan.members.values():
        if not (destination := folder / folder_key(member)).exists():
            member.fmu.require_host_binary()
            member.fmu.extract(destination)


@contextmanager
def started(plan: Plan, keep: Callable[[Block], None]) -> Iterator["Run"]:
    """A foreign FMU runs in a child process, so that its crash or its hang costs only the run."""
    with ExitStack() as stack:
        folder = stack.enter_context(Scratch())
        extract_members(plan, folder)
        library_path()
        isolated = plan.timeout is not None or any(member.fmu.backend is None for member in plan.members.values())
        host = ProcessHost(Engine) if isolated else ThreadHost(Engine())
        stack.callback(host.close)
        # The time that a process takes to start is no part of the run's timeout.
        host.call("load_loop")
        run = Run(plan, host, folder, keep, Board(plan, folder / "board" if isolated else None))
        stack.callback(run.board.leave_file)
        try:
            yield run
        finally:
            run.finish()
            if not host.is_lost:
                host.call("close")


class Run:
    """`keep` receives the recorded columns of the recorded rows. `failure` or `ended` says why a run stopped early."""

    def __init__(self, plan: Plan, host: Host, folder: Path, keep: Callable[[Block], None], board: Board) -> None:
        self.plan, self.host, self.keep = plan, host, keep
        self.board = board
        self._start = (plan, folder, board.path if isinstance(host, ProcessHost) else board)
        self.judges = [Judge(criterion) for criterion in plan.criteria]
        self.changes = list(plan.changes)
        self.log: list[tuple[str, str, str]] = []
        self.failure: str | None = None
        self.ended: str | None = None
        self.is_over = self.has_started = False
        self.index = 0
        self._chunk = 16
        self._unkept: Block | None = None
        self._interrupted_at = self._deadline = math.inf

    @property
    def time(self) -> float:
        return min(self.plan.start + self.index * self.plan.step, self.plan.stop)

    @property
    def verdicts(self) -> list[Verdict]:
        return [judge.verdict(complete=self.is_over and not self.failure) for judge in self.judges]

    @property
    def texts(self) -> dict[str, str]:
        """The latest value of each String output."""
        stored = {name: self.board.values[s : s + p.TEXT_SLOTS].tobytes() for name, s in self.plan.tables.texts.items()}
        return {name: text.partition(b"\0")[0].decode(errors="replace") for name, text in stored.items()}

    def interrupt(self) -> None:
        """May be called from a signal handler or another thread."""
        self._interrupted_at = min(self._interrupted_at, time.monotonic())

    def renew_timeout(self) -> None:
        """For a caller that pauses or paces the run, so that the timeout bounds each wait for the FMUs."""
        self._deadline = time.monotonic() + (self.plan.timeout or math.inf)

    def set(self, name: str, value: Any) -> None:
        """Changes a tunable parameter or a free input, from its component's next step."""
        with at(f'cannot set "{name}"'):
            self.changes.append(self.plan.assignment(name, value, self.index))

    def override(self, name: str, value: float | None) -> None:
        """Takes a connected input over from what drives it; None gives it back."""
        with at(f'cannot take over "{name}"'):
            for port in find_ports(self.plan.members, name):
                self._ask("override", self.plan.tables.inputs[label(port)], value)

    def advance(self, most: int | None = None) -> bool:
        """Runs for about a tenth of a second, or `most` steps; False once the run is over."""
        if not self.has_started:
            self.has_started = True
            self.renew_timeout()
            self._ask("start", *self._start)
        for change in [change for change in self.changes if change.index <= self.index]:
            self.changes.remove(change)
            self._ask("assign", change.member, change.values)
        if not (self.is_over or self.failure):
            limit = min((change.index for change in self.changes), default=self.plan.steps)
            steps = min(self._chunk, self.board.capacity, min(limit, self.plan.steps) - self.index, most or self._chunk)
            began = time.monotonic()
            self._ask("advance", steps)
            speed = steps / max(time.monotonic() - began, 1e-6)
            # With a stop condition, the steps beyond it are wasted, so chunks grow more slowly.
            self._chunk = max(1, min(int(speed * CHUNK_SECONDS), 16 + self.index // 4 if self.plan.until else 1 << 20))
            self._collect()
        if not (self.is_over or self.failure or self.ended) and self.index < self.plan.steps:
            reason = self._impatience(grace=0.0)
            self.failure = reason and f"t = {self.time:.9g} s: {reason}"
        if self.failure or self.ended or self.index >= self.plan.steps:
            self.finish()
        return not self.is_over

    def finish(self) -> None:
        """Adds the last row, and ends the FMUs. A run that has not reached its end counts as interrupted."""
        if self.is_over or not self.has_started:
            return
        if not (self.failure or self.ended) and self.index < self.plan.steps:
            self.failure = f"t = {self.time:.9g} s: {INTERRUPTED}"
        if self.board.header[p.ROW_PENDING] and np.isfinite(row := self.board.values[self.plan.tables.columns]).all():
            self._take(row[None, :])
        if self._unkept is not None:
            self.keep(self._unkept)
        self.is_over = True
        self._deadline = max(self._deadline, time.monotonic())
        self._ask("finish")

    def _impatience(self, grace: float = GRACE_SECONDS) -> str | None:
        now = time.monotonic()
        if now >= self._interrupted_at + grace:
            return INTERRUPTED + " while it was not answering" * bool(grace)
        if now >= self._deadline + grace:
            cause = "it hangs, or is slow: " * bool(grace)
            return f"{cause}the run is over its timeout of {self.plan.timeout:g} s; raise timeout if it needs longer"
        return None

    def _ask(self, method: str, *arguments: Any) -> None:
        if self.host.is_lost:
            return
        try:
            reply = self.host.call(method, *arguments, patience=self._impatience)
        except Lost as loss:
            reply = Reply(blame(self.plan, self.board, str(loss)))
        self.log += reply.log[: MOST_MESSAGES - len(self.log)]
        self.failure, self.ended = self.failure or reply.failure, self.ended or reply.ended

    def _collect(self) -> None:
        header = self.board.header
        count, header[p.ROWS] = header[p.ROWS], 0
        self._take(self.board.rows[:count])
        self.index += int(count)

    def _take(self, rows: Block) -> None:
        plan = self.plan
        if plan.until and len(hits := np.flatnonzero(plan.until(rows).all(1))):
            rows = rows[: hits[0] + 1]
            # Whatever the FMUs did after this row is no part of the run.
            self.failure, self.ended = None, f"{plan.until.text} at t = {rows[-1, 0]:.9g} s"
            self.board.header[p.ROW_PENDING] = 0
        if not len(rows):
            return
        for judge in self.judges:
            judge.add(rows)
        rows = rows[:, : len(plan.recorded)]
        self.keep(rows[-self.index % plan.stride :: plan.stride])
        self._unkept = rows[-1:].copy() if (self.index + len(rows) - 1) % plan.stride else None
