"""Runs a scenario from start to end, and leaves its files."""

import time
from collections import Counter
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path

from fmusmith.support.errors import SimulationError
from fmusmith.support.files import cache_folder
from fmusmith_harness.interrupts import on_interrupt
from fmusmith_harness.master.run import INTERRUPTED, Run, started
from fmusmith_harness.planning.members import Workshop
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.progress import BUILDING, NOTE, Progress
from fmusmith_harness.result import Result
from fmusmith_harness.results.files import check_formats, check_space, row_bytes, run_folder
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.spec.input_files import input_files, noting_opened
from fmusmith_harness.spec.schema import ScenarioSpec


class RunFailed(SimulationError):
    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result

    @property
    def was_interrupted(self) -> bool:
        return f": {INTERRUPTED}" in str(self)


def run_scenario(
    scenario: ScenarioSpec,
    folder: Path | None,
    formats: tuple[str, ...],
    progress: Progress,
    other_inputs: Collection[Path] = (),
) -> Result:
    check_formats(formats)
    inputs = {*input_files(scenario), *other_inputs}
    with run_folder(folder, formats, inputs) if folder else nullcontext() as output:
        with noting_opened(inputs):
            plan = make_plan(scenario, Workshop(progress=lambda text: progress(text, BUILDING)))
        for note in plan.notes:
            progress(note, NOTE)
        _check_size(plan, folder, formats)
        recording = Recording(len(plan.recorded))
        with started(plan, recording.append) as run, on_interrupt(run.interrupt):
            if output:
                output.hold()
            began = time.perf_counter()
            _run_to_end(run, progress)
            result = Result.of(run, recording, scenario, time.perf_counter() - began)
            result.inputs = inputs
            if output:
                progress("writing the results and the report", 1.0)
                result.publish(output, formats)
    if result.failure:
        kept = f"; results up to here are in {folder / f'results.{formats[0]}'}" if folder and formats else ""
        raise RunFailed(result.failure + kept, result)
    return result


def _check_size(plan: Plan, folder: Path | None, formats: tuple[str, ...]) -> None:
    # A run with a stop condition may need far less.
    rows = 0 if plan.until else plan.steps // plan.stride + 2
    signals = [plan.signals[column] for column in plan.recorded]
    check_formats(formats, rows * len(signals))
    needs = Counter({cache_folder(): 8 * rows * len(signals)})
    if folder:
        needs[folder] += rows * row_bytes(signals, formats)
    check_space(needs, f"{plan.source}: recording", "choose signals or an interval under [record]")


def _run_to_end(run: Run, progress: Progress) -> None:
    try:
        while run.advance():
            progress("simulating", run.index / run.plan.steps)
    except OSError as error:
        run.failure = f"t = {run.time:.9g} s: cannot record ({error.strerror}); free disk space"
        run.keep = lambda _: None
        run.finish()
