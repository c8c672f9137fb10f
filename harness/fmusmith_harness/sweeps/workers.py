"""Runs batches of cases, each in a child process that is replaced when it is lost. A cluster's workers run the same."""

import math
import shutil
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.errors import InputError
from fmusmith_harness.expressions import Block
from fmusmith_harness.master.engine import Board, Engine, blame
from fmusmith_harness.master.hosts import Host, Lost, ProcessHost
from fmusmith_harness.master.library import library_path
from fmusmith_harness.master.run import Run, extract_members
from fmusmith_harness.planning.plan import Plan
from fmusmith_harness.sweeps.cases import Case

DEFAULT_TIMEOUT = 600.0
TRACE_POINTS = 200
MOST_TRACES = 12
# One row for each drawn signal, at TRACE_POINTS even times; NaN after the case has ended.
Traces = NDArray[np.float32]


@dataclass
class Batch:
    """Cases that differ from the plan only in `values`, which need no new one."""

    sweep: str
    plan_id: str
    plan: Plan
    times: Block
    cases: list[tuple[Case, dict[str, Any]]]


class CaseRunner:
    """Lives in the child process."""

    def __init__(self) -> None:
        self.engine = Engine()

    def load(self, plan: Plan, folder: Path, board: Path, times: Block) -> None:
        self.plan, self.folder, self.times = plan, folder, times
        self.board = Board(plan, board)

    def run(self, case: Case, values: dict[str, Any]) -> tuple[Case, Traces | None, bool]:
        """The last is whether an FMU has spoilt this process."""
        try:
            plan = self.plan.with_values(values)
        except InputError as error:
            case.failure = str(error)
            return case, None, False
        kept: list[Block] = []
        run = Run(plan, Host(self.engine), self.folder, lambda rows: kept.append(rows.copy()), self.board)
        while run.advance():
            pass
        case.verdicts, case.failure, traces = run.verdicts, run.failure, None
        if kept and len(rows := np.concatenate(kept)):
            case.time = float(rows[-1, 0])
            columns = [column for expression in plan.drawn for column in expression(rows).T][:MOST_TRACES]
            with np.errstate(all="ignore"):
                traces = np.array([np.interp(self.times, rows[:, 0], c, right=math.nan) for c in columns], np.float32)
        return case, traces, any(library.is_fatal for library in self.engine.libraries.values())


class _Supervisor:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="fmusmith-"))
        self.host: ProcessHost | None = None
        self.plan_id = ""
        self.board = self.folder / "board"
        self.busy = threading.Lock()
        self.is_stopping = False

    def run(self, batch: Batch, case: Case, values: dict[str, Any]) -> tuple[Case, Traces | None]:
        plan = batch.plan
        deadline, timeout = math.inf, plan.timeout or DEFAULT_TIMEOUT

        def patience() -> str | None:
            late = f"it hangs, or is slow: the case is over its timeout of {timeout:g} s; raise it if it needs longer"
            return "interrupted" if self.is_stopping else late if time.monotonic() > deadline else None

        try:
            if self.host is None or self.plan_id != batch.plan_id:
                self.host, self.plan_id = self.host or ProcessHost(CaseRunner), batch.plan_id
                extract_members(plan, self.folder)
                previous, self.board = self.board, self.folder / uuid.uuid4().hex
                self.host.call("load", plan, self.folder, self.board, batch.times, patience=patience)
                with suppress(OSError):  # Windows keeps a file that is still mapped.
                    previous.unlink()
            deadline = time.monotonic() + timeout
            case, traces, is_spoilt = self.host.call("run", case, values, patience=patience)
        except Lost as loss:
            case.failure, traces, is_spoilt = blame(plan, Board(plan, self.board), str(loss)), None, True
        if is_spoilt:
            self.drop_process()
        return case, traces

    def drop_process(self) -> None:
        if self.host:
            self.host.close()
        self.host = None


_supervisors: dict[tuple[str, int], _Supervisor] = {}


def run_batch(batch: Batch, fmus: dict[str, bytes]) -> list[tuple[Case, Traces | None]]:
    """`fmus` holds the files by their digests, for a worker that shares no disk with the caller."""
    key = (batch.sweep, threading.get_ident())
    supervisor = _supervisors[key] = _supervisors.get(key) or _Supervisor()
    done = []
    with supervisor.busy:
        library_path()
        for fmu in (member.fmu for member in batch.plan.members.values() if member.fmu.digest in fmus):
            fmu.path = supervisor.folder / f"{fmu.digest}.fmu"
            if not fmu.path.exists():
                fmu.path.write_bytes(fmus[fmu.digest])
        for case, values in batch.cases:
            if not supervisor.is_stopping:
                outcome = supervisor.run(batch, case, values)
                done += [] if supervisor.is_stopping else [outcome]
    return done


def stop_batches(sweep: str) -> None:
    """Those under way give back the cases that they have finished."""
    for (owner, _), supervisor in list(_supervisors.items()):
        supervisor.is_stopping |= owner == sweep


def release(sweep: str) -> None:
    stop_batches(sweep)
    for key in [key for key in _supervisors if key[0] == sweep]:
        supervisor = _supervisors.pop(key)
        with supervisor.busy:
            supervisor.drop_process()
            shutil.rmtree(supervisor.folder, ignore_errors=True)
