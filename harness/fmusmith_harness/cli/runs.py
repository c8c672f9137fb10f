"""The commands about scenarios."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fmusmith_harness.cli import common
from fmusmith_harness.cli.common import (
    ScenarioName,
    Settings,
    parse_distribution,
    parse_grid,
    parse_pairs,
    print_table,
    progress_bar,
)

if TYPE_CHECKING:
    from fmusmith_harness.result import Result
    from fmusmith_harness.scenario import Scenario

Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the results and the report go.")]
Backend = Annotated[str | None, typer.Option(help="native or python, for every component that does not say.")]
MESSAGES_SHOWN = 20


def _from_here(scenario: "Scenario", name: str, value: Any) -> Any:
    """A path on the command line starts in the working folder, unless it is only in the scenario's."""
    from fmusmith_harness.spec.file_keys import file_key_names
    from fmusmith_harness.spec.schema import TypedPath, is_table

    is_file = is_table(value) or (
        isinstance(value, str) and (value.lower().endswith(".toml") or name in file_key_names())
    )
    is_theirs = is_file and scenario.path(value).is_file() and not Path(value).is_file()
    if not is_file or is_theirs:
        return value
    path = TypedPath(Path(value).absolute())
    path.typed = value
    return path


def _load(name: str, settings: list[str] | None, **keys: Any) -> "Scenario":
    from fmusmith_harness.scenario import Scenario

    # What is imported by now lasts to the exit, which need not search it for cycles.
    gc.freeze()
    scenario = Scenario.load(name)
    given = {key: _from_here(scenario, key, value) for key, value in parse_pairs(settings).items()}
    return scenario.changed(given | {key: value for key, value in keys.items() if value is not None})


def run(
    scenario: ScenarioName,
    output: Folder = Path("out"),
    settings: Settings = None,
    backend: Backend = None,
    formats: Annotated[list[str] | None, typer.Option("--format", help="Also write parquet or mat.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the verdicts as JUnit XML.")] = None,
    check_step: Annotated[bool, typer.Option("--check-step", help="Run again at half the step, and compare.")] = False,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Give up after this long.")] = None,
    realtime: Annotated[bool, typer.Option("--realtime", help="Keep to the wall clock, and count overruns.")] = False,
    save_state: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the run, for --resume.")] = None,
    resume: Annotated[Path | None, typer.Option(metavar="FILE", help="Go on from a saved run.")] = None,
) -> None:
    """Run a scenario, judge its checks, and write results.csv and report.html."""
    from fmusmith_harness.results.files import write_junit
    from fmusmith_harness.results.ownership import REPORT
    from fmusmith_harness.simulation.simulation import RunFailed

    suffixes = tuple(dict.fromkeys(("csv", *(formats or ()))))
    if junit and save_state and junit.resolve() == save_state.resolve():
        raise typer.BadParameter("it names the same file as --junit; choose another", param_hint="--save-state")
    if junit:
        _clear_junit(junit, Path(scenario), output, suffixes)
    loaded, failure = _load(scenario, settings, backend=backend, timeout=timeout), None
    try:
        with progress_bar() as progress:
            result = loaded.run(
                output, formats=suffixes, progress=progress, realtime=realtime, save_state=save_state, resume=resume
            )
    except RunFailed as error:
        result, failure = error.result, error
    if junit:
        write_junit(junit, result.name, result.verdicts, result.failure, result.provenance["seconds"])
    _print_outcome(result)
    if loaded.extracted and not result.verdicts:
        typer.echo(f"note: {loaded.source} holds no checks, so nothing was judged", err=True)
    if failure:
        common.complain(str(failure))
        raise typer.Exit(common.INTERRUPTED if failure.was_interrupted else common.SIMULATION_FAILED)
    if check_step:
        _print_step_check(loaded, result)
    typer.echo(f"{result.recording.length} rows in {output / 'results.csv'}; report in {output / REPORT}")
    if not result.passed:
        raise typer.Exit(common.CHECK_FAILED)


def _clear_junit(path: Path, scenario: Path, folder: Path, formats: tuple[str, ...]) -> None:
    """An earlier run's verdicts must not pass for those of a run that never gets as far as its own."""
    from fmusmith.support.errors import InputError
    from fmusmith.support.outputs import check_replaceable
    from fmusmith_harness.results.files import file_names
    from fmusmith_harness.results.ownership import JUNIT

    check_replaceable(path, JUNIT.is_on, [scenario])
    if any((folder.resolve() / name).is_relative_to(path.resolve()) for name in file_names(formats)):
        raise InputError(f"{path}: the run's results go there; give --junit another name, such as junit.xml")
    path.resolve().unlink(missing_ok=True)


def _print_outcome(result: "Result") -> None:
    from fmusmith_harness.simulation.pacing import Timing

    # A failure's own words follow, with their time and component.
    log = [entry for entry in result.log if not (result.failure and entry[1] in ("Error", "Fatal"))]
    for component, status, text in log[:MESSAGES_SHOWN]:
        typer.echo(f"{component}: {'' if status == 'OK' else f'{status}: '}{text}", err=True)
    if len(log) > MESSAGES_SHOWN:
        typer.echo("more messages are in the report", err=True)
    if timing := result.provenance.get("realtime"):
        typer.echo(str(Timing(**timing)))
    if result.ended:
        typer.echo(f"ended early: {result.ended}")
    if result.verdicts and not result.failure:
        rows = (("pass" if v.passed else "FAIL", v.name, v.detail) for v in result.verdicts)
        print_table(("", "", ""), rows, styles=common.VERDICT_STYLES)


def _print_step_check(scenario: "Scenario", result: "Result") -> None:
    from fmusmith_harness.studies.step_check import check_step

    typer.echo(f"\nAt half the step ({scenario.step / 2:g} s), each signal moved by at most:")
    moves = check_step(scenario, result)
    rows = ((d.name, f"{d.largest:.3g} {d.unit}", f"{100 * d.share:.3g} %", f"{d.time:g} s") for d in moves)
    print_table(("signal", "difference", "of its range", "at"), rows)
    typer.echo()


def compare(
    first: Annotated[str, typer.Argument(metavar="FIRST", help="The folder of a run, or a scenario to run now.")],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="Likewise.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("comparison.html"),
) -> None:
    """Compare two runs in one report."""
    from fmusmith.support.outputs import check_replaceable
    from fmusmith_harness.reports.report import compare
    from fmusmith_harness.result import Result
    from fmusmith_harness.results.ownership import PAGE, REPORT

    check_replaceable(output, PAGE.is_on, [path for n in (first, second) for path in (Path(n), Path(n, REPORT))])
    with progress_bar() as progress:
        one, other = (
            Result.load(n) if Path(n).is_dir() else _load(n, None).run(progress=progress) for n in (first, second)
        )
    typer.echo(compare(one, other, output, (Path(first).stem, Path(second).stem)))


def sweep(
    scenario: ScenarioName,
    output: Folder = Path("out"),
    grid: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUES", help="a,b,c or first:last:count.")] = None,
    random: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LAW", help="uniform:low,high, normal:mean,deviation, and others.")
    ] = None,
    samples: Annotated[int | None, typer.Option(help="Random draws at each point of the grid.")] = None,
    seed: Annotated[int | None, typer.Option(help="Of the random draws.")] = None,
    settings: Settings = None,
    backend: Backend = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="Processes; one for each core by default.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="For each case; 600 by default.")] = None,
) -> None:
    """Run a scenario over a grid or random draws. An interrupted sweep resumes."""
    from fmusmith_harness.studies.sweeps.sweep import sweep

    loaded = _load(scenario, settings, backend=backend, timeout=timeout)

    def from_here(name: str, values: list[Any]) -> list[Any]:
        return [_from_here(loaded, name, value) for value in values]

    points = {name: from_here(name, values) for name, values in parse_pairs(grid, parse_grid).items()}
    laws = {
        name: {law: from_here(name, values) for law, values in given.items()}
        for name, given in parse_pairs(random, parse_distribution).items()
    }
    with progress_bar() as progress:
        result = sweep(
            loaded,
            output,
            grid=points or None,
            random=laws or None,
            samples=samples,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    typer.echo(f"{result.summary}; table in {output / 'sweep.csv'}, report in {output / 'report.html'}")
    if result.was_interrupted:
        common.complain("interrupted; the same command goes on from here")
        raise typer.Exit(common.INTERRUPTED)
    if errors := [case for case in result.cases if case.failure]:
        common.complain(f"case {errors[0].number}: {errors[0].failure}")
    raise typer.Exit(common.SIMULATION_FAILED if errors else 0 if result.passed else common.CHECK_FAILED)


def ssp(
    scenario: ScenarioName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.ssp")],
    settings: Settings = None,
    target: Annotated[str, typer.Option(help="The platforms of the FMUs that are built, as for `build`.")] = "all",
) -> None:
    """Write a scenario, with its FMUs, as an SSP 1.0 archive."""
    from fmusmith_harness.planning.ssp_writer import write_ssp

    with progress_bar() as progress:
        write_ssp(_load(scenario, settings), output, target, progress)
    typer.echo(output)


def list_bundled() -> None:
    """List the bundled scenarios and models."""
    import tomllib

    from fmusmith_harness.spec.bundled import bundled, bundled_models

    about = {name: tomllib.loads(path.read_text("utf-8")).get("description", "") for name, path in bundled().items()}
    print_table(("scenario", ""), about.items())
    typer.echo()
    print_table(
        ("model", ""),
        ((name, (cls.__doc__ or "").strip().partition("\n")[0]) for name, cls in bundled_models().items()),
    )


def copy(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A bundled scenario.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the copy goes.")] = Path(),
) -> None:
    """Copy a bundled scenario, with its data files, to start your own from."""
    from fmusmith_harness.spec.bundled import copy_bundled

    for path in copy_bundled(name, output):
        typer.echo(path)
