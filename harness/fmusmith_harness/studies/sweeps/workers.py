"""Runs batches of cases, each in a child process that is replaced when it is lost. A cluster's workers run the same."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith.support.scratch import Scratch
from fmusmith_harness.fmi.hosts import Host, Lost, ProcessHost
from fmusmith_harness.fmi.patience import Patience
from fmusmith_harness.master.engine import Engine
from fmusmith_harness.master.library import library_path
from fmusmith_harness.master.memory import SharedMemory, blame
from fmusmith_harness.master.site import Site, extract_members
from fmusmith_harness.planning.plan import Plan
from fmusmith_harness.planning.protocol import CASE
from fmusmith_harness.simulation.simulation import Simulation
from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studies.sweeps.cases import Case
from fmusmith_harness.studies.sweeps.traces import Tracer, Traces

DEFAULT_TIMEOUT = 600.0
Outcome = tuple[Case, Traces | None]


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

    def load(self, plan: Plan, folder: Path, memory: Path, times: Block) -> None:
        self.plan, self.times = plan, times
        self.site = Site(Host(self.engine), folder, SharedMemory(plan, memory))

    def run_all(self, cases: list[tuple[Case, dict[str, Any]]]) -> tuple[list[Outcome], bool]:
        """Stops early, and says so, if an FMU has spoilt this process."""
        outcomes = []
        for case, values in cases:
            self.site.memory.header[CASE] = case.number
            outcomes.append(self.run(case, values))
            if any(library.is_fatal for library in self.engine.libraries.values()):
                return outcomes, True
        return outcomes, False

    def run(self, case: Case, values: dict[str, Any]) -> Outcome:
        try:
            plan = self.plan.with_values(values)
        except InputError as error:
            case.failure = str(error)
            return case, None
        tracer = Tracer(plan.drawn, self.times)
        # Most of the cost of tracing a short case is for each block, so its last row goes with the rows before it.
        blocks: list[Block] = []
        simulation = Simulation.planned(plan, site=self.site, keep=blocks.append)
        simulation.start()
        while simulation.advance_some(plan.steps):
            tracer.add(blocks.pop())
        simulation.release()
        outcome = simulation.run.outcome(blocks.append)
        if blocks:
            tracer.add(np.concatenate(blocks))
        case.verdicts, case.failure = simulation.run.verdicts(outcome), outcome.failure
        if tracer.last_row is None:
            return case, None
        case.time = float(tracer.last_row[0])
        return case, tracer.traces


class _Supervisor:
    def __init__(self, may_fork: bool) -> None:
        self.scratch = Scratch()
        self.folder = self.scratch.path
        self.host: ProcessHost | None = ProcessHost(CaseRunner, may_fork=may_fork)
        self.plan_id = ""
        self.memory_path = self.folder / "memory"
        self.busy = threading.Lock()
        self.is_stopping = False

    def run(self, batch: Batch) -> list[Outcome]:
        done: list[Outcome] = []
        waiting = batch.cases
        while waiting and not self.is_stopping:
            finished = self._attempt(batch, waiting)
            numbers = {case.number for case, _ in finished}
            done, waiting = done + finished, [entry for entry in waiting if entry[0].number not in numbers]
        return done

    def _attempt(self, batch: Batch, cases: list[tuple[Case, dict[str, Any]]]) -> list[Outcome]:
        """A lost process costs the case that it was at; those before it are run again."""
        plan = batch.plan
        is_loaded = self.host is not None and self.plan_id == batch.plan_id
        if not is_loaded:
            extract_members(plan, self.folder)
            with suppress(OSError):  # Windows keeps a file that is still mapped.
                self.memory_path.unlink()
            self.memory_path = self.folder / uuid.uuid4().hex
        memory = SharedMemory(plan, self.memory_path)
        memory.header[CASE] = timed_case = 0
        patience = Patience(plan.timeout or DEFAULT_TIMEOUT, "case", grace=0.0)

        def give_up() -> Lost | None:
            nonlocal timed_case
            if timed_case != (number := int(memory.header[CASE])):
                timed_case = number
                patience.renew()
            if self.is_stopping:
                patience.interrupt()
            return patience.while_waiting()

        self.host, self.plan_id = self.host or ProcessHost(CaseRunner), batch.plan_id
        outcomes: list[Outcome]
        try:
            if not is_loaded:
                self.host.call("load", plan, self.folder, self.memory_path, batch.times, give_up=give_up)
            outcomes, is_spoilt = self.host.call("run_all", cases, give_up=give_up)
        except Lost as loss:
            case = next((case for case, _ in cases if case.number == memory.header[CASE]), cases[0][0])
            case.failure = blame(plan, memory, str(loss))
            outcomes, is_spoilt = [] if self.is_stopping else [(case, None)], True
        if is_spoilt:
            self.drop_process()
        return outcomes

    def drop_process(self) -> None:
        if self.host:
            self.host.close()
        self.host = None

    def close(self) -> None:
        with self.busy:
            self.drop_process()
            self.scratch.remove()


_supervisors: dict[str, list[_Supervisor]] = {}


def add_supervisor(sweep: str, *, may_fork: bool = False) -> None:
    _supervisors.setdefault(sweep, []).append(_Supervisor(may_fork))


def run_batch(batch: Batch, fmus: dict[str, bytes]) -> list[Outcome]:
    """`fmus` holds the files by their digests, for a worker that shares no disk with the caller."""
    library_path()
    while not (supervisor := next((s for s in _supervisors.get(batch.sweep, ()) if s.busy.acquire(False)), None)):
        add_supervisor(batch.sweep)
    try:
        for fmu in (member.fmu for member in batch.plan.members.values() if member.fmu.digest in fmus):
            fmu.path = supervisor.folder / f"{fmu.digest}.fmu"
            if not fmu.path.exists():
                fmu.path.write_bytes(fmus[fmu.digest])
        return supervisor.run(batch)
    finally:
        supervisor.busy.release()


def stop_batches(sweep: str) -> None:
    for supervisor in _supervisors.get(sweep, ()):
        supervisor.is_stopping = True


def release(sweep: str) -> None:
    stop_batches(sweep)
    with ThreadPoolExecutor() as threads:
        list(threads.map(_Supervisor.close, _supervisors.pop(sweep, ())))
