"""Runs a scenario's cases."""

import math
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fmusmith.export.fingerprint import fingerprint, toolchain
from fmusmith.support.errors import InputError, MisuseError
from fmusmith.support.outputs import writing
from fmusmith_harness.interrupts import on_interrupt
from fmusmith_harness.places import at
from fmusmith_harness.planning.members import MemberBuilder, find_ports
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.progress import BUILDING, NOTE, Progress
from fmusmith_harness.results.files import check_space
from fmusmith_harness.results.folders import ResultFolder
from fmusmith_harness.results.ownership import JOURNAL
from fmusmith_harness.scenario import Scenario
from fmusmith_harness.spec.input_files import input_files, noting_opened
from fmusmith_harness.spec.parameters import stem
from fmusmith_harness.spec.scenario import is_settable_key
from fmusmith_harness.spec.schema import Plot, Record, is_table
from fmusmith_harness.studies.sweeps.cases import Case, list_cases
from fmusmith_harness.studies.sweeps.journal import Journal
from fmusmith_harness.studies.sweeps.outcome import FILES, SweepResult
from fmusmith_harness.studies.sweeps.pools import Pool, cluster_pool, local_pool
from fmusmith_harness.studies.sweeps.traces import LAYERS, MOST_TRACES, TRACE_POINTS
from fmusmith_harness.studies.sweeps.workers import Batch

# Sending a batch takes about a millisecond.
SHORTEST_BATCH_SECONDS = 0.005
BATCH_SECONDS = 0.25


def sweep(
    scenario: Scenario | str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    random: Mapping[str, Mapping[str, Any]] | None = None,
    cases: Sequence[Mapping[str, Any]] | None = None,
    samples: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """What to vary replaces the scenario's own [sweep]. With a folder, it writes a table and a report, and resumes."""
    scenario = scenario if isinstance(scenario, Scenario) else Scenario.load(scenario)
    progress = progress or (lambda *_: None)
    own = dict(scenario.sweep or ())
    if grid or random or cases:
        own = {"seed": own.get("seed", 0), "grid": {name: list(values) for name, values in (grid or {}).items()}}
    given = {"random": random, "cases": cases, "samples": samples, "seed": seed}
    scenario = scenario.changed(sweep=own | {key: value for key, value in given.items() if value is not None})
    assert scenario.sweep
    with at(f"{scenario.source}: sweep"):
        settings = list_cases(scenario.sweep, len(scenario.checks))
    inputs = input_files(scenario)
    with nullcontext() if folder is None else ResultFolder(Path(folder), (*FILES, JOURNAL), inputs) as output:
        with noting_opened(inputs):
            planner = _Planner(scenario, settings, lambda text: progress(text, BUILDING))
            keys = planner.keys() if output else []
        result = SweepResult(planner.base, len(settings), planner.times, inputs)
        _run_cases(planner, result, output, keys, jobs, scheduler, progress)
    return result


def _run_cases(
    planner: "_Planner",
    result: SweepResult,
    output: ResultFolder | None,
    keys: list[str],
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
) -> None:
    settings = planner.settings
    for note in planner.base.notes:
        progress(note, NOTE)
    journal = _resume(output, keys, planner, result) if output else lambda _: None

    def receive(finished: list[Any]) -> None:
        journal(finished)
        for case, traces in finished:
            result.add(case, traces)
        progress(f"{len(result.cases)} of {len(settings)} cases", len(result.cases) / len(settings))

    if result.cases:
        progress(f"resuming: {len(result.cases)} of {len(settings)} cases are done", NOTE)
    done = {case.number for case in result.cases}
    waiting = [Case(number, case) for number, case in enumerate(settings, 1) if number not in done]
    interrupted = threading.Event()
    is_native = all(member.fmu.backend == "native" for member in planner.base.members.values())
    local = local_pool(planner.name, jobs, len(waiting), may_fork=is_native)
    with on_interrupt(interrupted.set):
        with cluster_pool(planner.name, scheduler) if scheduler else local as pool:
            _dispatch(pool, planner, waiting, receive, interrupted)
        result.cases.sort(key=lambda case: case.number)
        if output:
            result.publish(output)


class _Planner:
    """A case that only sets values shares the base plan; another option, map or time needs its own."""

    def __init__(self, scenario: Scenario, settings: list[dict[str, Any]], progress: Callable[[str], None]) -> None:
        self.name = uuid.uuid4().hex
        self.settings = settings
        self.builder = MemberBuilder(progress=progress)
        full = make_plan(scenario, self.builder)
        texts = [text for plot in scenario.plots if not plot.across for text in plot.signals]
        texts += [c.check.expression for c in full.criteria if not c.expression.is_condition]
        texts += (
            [] if scenario.plots else [repr(signal.name) for signal in full.signals[1:] if signal.name not in texts][:4]
        )
        plots = [Plot(signals=[text]) for text in dict.fromkeys(texts)][:MOST_TRACES]
        self.scenario = scenario.changed(plots=plots, record=Record(signals=[]))
        self.base = self._plan({})
        ends = [case.get(key, getattr(scenario, key)) for case in settings for key in ("start", "stop")]
        ends = [end for end in ends if isinstance(end, int | float) and math.isfinite(end)]
        self.times = np.linspace(min(ends, default=0.0), max(ends, default=0.0), TRACE_POINTS)
        self._latest = (fingerprint({}), self.base)
        self._sizes: dict[str, int] = {}
        parameters = self.base.parameters
        for name, value in {name: value for case in reversed(settings) for name, value in case.items()}.items():
            with suppress(MisuseError):
                if name in parameters:
                    if stem(name) not in parameters.built_in:
                        self._sizes[name] = np.size(parameters.values.evaluate(name).content)
                elif name not in scenario.inputs:
                    parameters, _ = parameters.varied({name: value})
                    self._sizes[name] = len(find_ports(self.base.members, name))
            # An option or an input's file, or else a slip that would fail every case.
            if name not in self._sizes and not is_settable_key(name):
                self._plan({name: value})
        self.base.notes += [note for note in parameters.mismatches() if note not in self.base.notes]
        # Likewise a word where a number or an enumeration's member belongs.
        for name, word in {entry: None for case in settings for entry in case.items() if isinstance(entry[1], str)}:
            if name in self._sizes and not is_table(word):
                self.base.with_values({name: word})

    def _plan(self, structure: dict[str, Any]) -> Plan:
        plan = make_plan(self.scenario.changed(structure), self.builder)
        plan.record_every = 1
        return plan

    def split(self, case: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """What needs a plan of its own, and the rest. Polars would hang in a forked worker, so tables are read here."""
        values = {
            name: value
            for name, value in case.items()
            if name in self._sizes
            and not is_table(value)
            and (isinstance(value, int | float) or np.size(np.array(value, object)) == self._sizes[name])
        }
        return {name: value for name, value in case.items() if name not in values}, values

    def plan(self, structure: dict[str, Any]) -> tuple[str, Plan]:
        if self._latest[0] != (key := fingerprint(structure)):
            self._latest = (key, self._plan(structure))
        return self._latest

    def keys(self) -> list[str]:
        """One for each case, which changes with anything that could change its outcome."""
        common = fingerprint(toolchain(), repr(self.scenario.model_dump(exclude={"sweep", "timeout"})), self.times)
        plans: dict[str, str] = {}
        digest = cache(lambda path: path.is_file() and fingerprint(path.read_bytes()))
        keys = []
        for number, case in enumerate(self.settings):
            structure, _ = self.split(case)
            if (key := fingerprint(structure)) not in plans:
                plans[key] = self._contents(structure)
            tables = [digest(self.scenario.path(value)) for value in case.values() if is_table(value)]
            keys.append(fingerprint(common, plans[key], number, case, tables))
        return keys

    def _contents(self, structure: dict[str, Any]) -> str:
        try:
            _, plan = self.plan(structure)
        except InputError:
            return ""
        fmus = [(member.fmu.digest, member.values) for member in plan.members.values()]
        return fingerprint(fmus, plan.tables.series, plan.changes, [c.reference for c in plan.criteria])


def _resume(
    output: ResultFolder, keys: list[str], planner: _Planner, result: SweepResult
) -> Callable[[list[Any]], None]:
    output.hold()
    journal = Journal(output.path)
    with writing(output.path):
        for case, traces in journal.read(planner.settings, keys):
            result.add(case, traces)
        # Base64 takes four characters for three bytes.
        needed = (result.count - len(result.cases)) * len(LAYERS) * result.lowest.nbytes * 4 // 3
        check_space({output.path: needed}, f"{journal.path}: the journal", "take fewer cases, or fewer plots")

    def append(finished: list[Any]) -> None:
        with writing(journal.path):
            journal.append(finished, keys)

    return append


def _batches(planner: _Planner, waiting: list[Case], size: Callable[[int], int]) -> Iterator[Batch | Case]:
    """A case comes by itself when no plan can be made for it."""
    groups: dict[str, tuple[dict[str, Any], list[tuple[Case, dict[str, Any]]]]] = {}
    for case in waiting:
        structure, values = planner.split(case.settings)
        groups.setdefault(fingerprint(structure) if structure else "", (structure, []))[1].append((case, values))
    left = len(waiting)
    for structure, members in groups.values():
        try:
            plan_id, plan = planner.plan(structure)
        except InputError as error:
            yield from (Case(case.number, case.settings, failure=str(error)) for case, _ in members)
            continue
        first = 0
        while chosen := members[first : first + size(left)]:
            yield Batch(planner.name, plan_id, plan, planner.times, chosen)
            first, left = first + len(chosen), left - len(chosen)


def _dispatch(
    pool: Pool,
    planner: _Planner,
    waiting: list[Case],
    receive: Callable[[list[Any]], None],
    interrupted: threading.Event,
) -> None:
    """Keeps two batches ready for each worker. Batches grow with the speed seen, and shrink towards the end."""
    began, finished = time.monotonic(), 0

    def size(left: int) -> int:
        each_second = finished / (time.monotonic() - began) / pool.size if finished else 0.0
        share = max(left // (2 * pool.size), int(each_second * SHORTEST_BATCH_SECONDS), 1)
        return min(int(each_second * BATCH_SECONDS) + 1, share)

    batches = _batches(planner, waiting, size)
    running: set[Future[Any]] = set()
    while True:
        while not interrupted.is_set() and len(running) < 2 * pool.size and (batch := next(batches, None)):
            if isinstance(batch, Case):
                receive([(batch, None)])
            else:
                running.add(pool.submit(batch))
        if not running:
            return
        if interrupted.is_set():
            pool.stop()
        complete, running = wait(running, 0.1, FIRST_COMPLETED)
        for future in complete:
            finished += len(future.result())
            receive(future.result())
