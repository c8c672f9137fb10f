"""The commands about single FMUs."""

from pathlib import Path
from typing import Annotated

import typer

from fmusmith_harness.cli.common import CHECK_FAILED, VERDICT_STYLES, parse_pairs, print_table, progress_bar
from fmusmith_harness.progress import BUILDING

FmuPath = Annotated[Path, typer.Argument(metavar="FMU", help="Any FMI 2.0 co-simulation FMU.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"fmusmith {version('fmusmith')}")
        raise typer.Exit


def version_option(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def build(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="file.py:Class or package.module:Class.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where Class.fmu goes.")] = Path(),
    backend: Annotated[
        str, typer.Option(help="native, which needs nothing in the importing tool, or python.")
    ] = "native",
    target: Annotated[str, typer.Option(help="all, host, or some of linux64,win64,darwin64,aarch64-linux.")] = "all",
    option: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An Option of the class.")] = None,
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Another default.")] = None,
) -> None:
    """Build an FMU from a model class."""
    import fmusmith
    from fmusmith.support.archive import packing_list

    with progress_bar() as progress:
        path = fmusmith.build(
            model,
            output,
            backend=backend,
            target=target,
            options=parse_pairs(option),
            parameters=parse_pairs(settings),
            progress=lambda text: progress(text, BUILDING),
        )
    for line in packing_list(path):
        typer.echo(line, err=True)
    typer.echo(path)


def info(path: FmuPath) -> None:
    """Show an FMU's platforms, capabilities and variables."""
    from fmusmith_harness.fmi.description import read_fmu
    from fmusmith_harness.names import whole_name

    fmu = read_fmu(path)
    facts = {
        "model": fmu.name,
        "about": fmu.description,
        "exported by": fmu.tool + (f", {fmu.backend} back end" if fmu.backend else ""),
        "platforms": ", ".join(fmu.platforms) or "none",
        "capabilities": ", ".join(name for name, has in fmu.capabilities.items() if has),
        "GUID": fmu.guid,
    }
    print_table(("", ""), (fact for fact in facts.items() if fact[1]))
    typer.echo()
    rows = []
    for name in dict.fromkeys(whole_name(name) for name in fmu.variables if not name.startswith("der(")):
        variables = fmu.select(name)
        first, names = variables[0], {value: item for item, value in variables[0].items.items()}
        starts = [names.get(v.start) or str(v.start) for v in variables if v.start is not None]
        starts = starts[:1] if len(set(starts)) == 1 else starts
        bounds = " ".join(
            f"{sign} {bound:g}" for sign, bound in ((">=", first.min), ("<=", first.max)) if bound is not None
        )
        role = first.causality
        if first.variability == "tunable":
            role += ", tunable"
        if first.clocks is not None:
            role += ", instant"
        start = ", ".join(starts if len(starts) <= 4 else [*starts[:4], "..."])
        last = variables[-1].name
        shown = (
            f"[{first.name.rpartition('[')[2][:-1]}..".join(last.rsplit("[", 1))
            if len(variables) > 1 and "," not in last
            else last
        )
        rows.append((shown, role, first.kind, first.unit, start, bounds, first.description))
    print_table(("variable", "role", "type", "unit", "start", "bounds", "description"), rows)


def check(
    path: FmuPath,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For each behavioural test.")] = 20.0,
) -> None:
    """Validate anyone's FMU, and test how it behaves."""
    from fmusmith_harness.fmi.inspection.findings import inspect_fmu

    findings = inspect_fmu(path, timeout)
    print_table(("", "", ""), ((f.outcome, f.subject, f.detail) for f in findings), styles=VERDICT_STYLES)
    if any(finding.outcome == "FAIL" for finding in findings):
        raise typer.Exit(CHECK_FAILED)
