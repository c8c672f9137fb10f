"""Runs a scenario from start to end, and leaves its files."""

from collections import Counter
from collections.abc import Collection
from contextlib import nullcontext, suppress
from pathlib import Path

from fmusmith.support.errors import InputError
from fmusmith.support.files import cache_folder
from fmusmith.support.outputs import check_replaceable
from fmusmith_harness.interrupts import on_interrupt
from fmusmith_harness.master.run import require_saving
from fmusmith_harness.planning.members import MemberBuilder
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.progress import BUILDING, NOTE, Progress
from fmusmith_harness.result import Result
from fmusmith_harness.results.files import check_formats, check_space, file_names, row_bytes, run_folder
from fmusmith_harness.simulation.simulation import RunFailed, Simulation
from fmusmith_harness.simulation.snapshot import Snapshot
from fmusmith_harness.simulation.state_file import is_state_file
from fmusmith_harness.spec.input_files import input_files, noting_opened
from fmusmith_harness.spec.schema import ScenarioSpec


def run_scenario(
    scenario: ScenarioSpec,
    folder: Path | None,
    formats: tuple[str, ...],
    progress: Progress,
    other_inputs: Collection[Path] = (),
    *,
    realtime: bool = False,
    save_state: Path | None = None,
    resume: Path | None = None,
) -> Result:
    check_formats(formats)
    inputs = {*input_files(scenario), *other_inputs}
    if save_state:
        _check_state_path(save_state, folder, formats, inputs)
    resumed = Snapshot.load(resume) if resume else None
    with run_folder(folder, formats, inputs) if folder else nullcontext() as output:
        builder = MemberBuilder(progress=lambda text: progress(text, BUILDING))
        with noting_opened(inputs):
            plan = make_plan(scenario, builder, goes_on=bool(save_state))
        if resumed:
            plan = resumed.plan_for(
                plan, lambda fmus: make_plan(scenario, builder, fmus=fmus, goes_on=bool(save_state))
            )
        if save_state:
            require_saving(plan.members.values(), to_file=True)
        for note in plan.notes:
            progress(note, NOTE)
        _check_size(plan, folder, formats)
        simulation = Simulation.planned(plan, scenario, inputs, realtime=realtime)
        with on_interrupt(simulation.interrupt):
            try:
                if output:
                    output.hold()
                simulation.start()
                snapshot = _run_to_end(simulation, resumed, progress, is_saved=bool(save_state))
            finally:
                simulation.release()
            result = simulation.result()
            if output:
                progress("writing the results and the report", 1.0)
                result.publish(output, formats)
            if save_state and snapshot:
                snapshot.save(save_state)
                progress(f"the state at t = {snapshot.time:.9g} s is in {save_state}", NOTE)
    if result.failure:
        kept = f"; results up to here are in {folder / f'results.{formats[0]}'}" if folder and formats else ""
        raise RunFailed(result.failure + kept, result, was_interrupted=simulation.run.state.was_interrupted)
    return result


def _run_to_end(
    simulation: Simulation, resumed: Snapshot | None, progress: Progress, *, is_saved: bool
) -> Snapshot | None:
    """The snapshot comes before a step that the stop cuts short, which a longer run would take whole."""
    run, plan, snapshot = simulation.run, simulation.plan, None

    def advance(end: int) -> None:
        while not run.is_over and run.index < end and simulation.advance_some(end):
            progress("simulating", run.index / plan.steps)

    # The run's state holds the failure, which goes into the results.
    with suppress(RunFailed):
        if resumed and not run.state.failure:
            simulation.restore(resumed)
        if is_saved:
            advance(plan.last_common_index)
            if not run.state.failure or (run.state.was_interrupted and not run.site.host.is_lost):
                snapshot = simulation.snapshot()
        advance(plan.steps)
    return snapshot


def _check_state_path(path: Path, folder: Path | None, formats: tuple[str, ...], inputs: Collection[Path]) -> None:
    check_replaceable(path, is_state_file, inputs)
    if folder and any((folder.resolve() / name).is_relative_to(path.resolve()) for name in file_names(formats)):
        raise InputError(f"{path}: the run's results go there; give the state another name, such as run.state")


def _check_size(plan: Plan, folder: Path | None, formats: tuple[str, ...]) -> None:
    # A run with a stop condition may need far less.
    rows = 0 if plan.until else plan.steps // plan.record_every + 2
    signals = [plan.signals[column] for column in plan.recorded]
    check_formats(formats, rows * len(signals))
    needs = Counter({cache_folder(): 8 * rows * len(signals)})
    if folder:
        needs[folder] += rows * row_bytes(signals, formats)
    check_space(needs, f"{plan.source}: recording", "choose signals or an interval under [record]")
