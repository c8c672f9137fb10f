"""Runs a scenario from start to end, and leaves its files."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fmusmith.errors import SimulationError
from fmusmith.files import cache_folder
from fmusmith_harness.master.run import INTERRUPTED, started
from fmusmith_harness.planning.members import Workshop
from fmusmith_harness.planning.plan import make_plan
from fmusmith_harness.results.files import check_formats, check_space, clear_folder
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.results.result import Result
from fmusmith_harness.spec import ScenarioSpec

# Hears what is going on, and the share of it that is done; a note that should stay in view has the share NOTE.
Progress = Callable[[str, float], None]
NOTE = -1.0


class RunFailed(SimulationError):
    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result

    @property
    def was_interrupted(self) -> bool:
        return f": {INTERRUPTED}" in str(self)


@contextmanager
def on_interrupt(handler: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C only sets a flag, so that it can neither tear a file nor be swallowed inside an FMU."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: handler()) for number in numbers}
    try:
        yield
    finally:
        for number, restored in earlier.items():
            signal.signal(number, restored)


def run_scenario(scenario: ScenarioSpec, folder: Path | None, formats: tuple[str, ...], progress: Progress) -> Result:
    check_formats(formats)
    plan = make_plan(scenario, Workshop(progress=lambda text: progress(text, 0.0)))
    for note in plan.notes:
        progress(note, NOTE)
    # A run with a stop condition may need far less.
    values = 0 if plan.until else len(plan.recorded) * (plan.steps // plan.stride + 2)
    check_formats(formats, values)
    check_space(cache_folder(), 8 * values, f"{plan.source}: recording", "choose signals or an interval under [record]")
    recording = Recording(len(plan.recorded))
    with started(plan, recording.append) as run, on_interrupt(run.interrupt):
        if folder:
            clear_folder(folder)
        began = time.perf_counter()
        try:
            while run.advance():
                progress("simulating", run.index / plan.steps)
        except OSError as error:
            run.failure, run.keep = (
                f"t = {run.time:.9g} s: cannot record ({error.strerror}); free disk space",
                lambda _: None,
            )
            run.finish()
        result = Result.of(run, recording, scenario, time.perf_counter() - began)
        if folder:
            progress("writing the results and the report", 1.0)
            result.save(folder, formats)
    if result.failure:
        kept = f"; results up to here are in {folder / f'results.{formats[0]}'}" if folder and formats else ""
        raise RunFailed(result.failure + kept, result)
    return result
