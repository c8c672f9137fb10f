"""The command that analyses the SIMPRO platform."""

import math
from pathlib import Path
from typing import Annotated

import typer

from fmusmith_harness.cli.common import CHECK_FAILED, VERDICT_STYLES, parse_pairs, print_table

AMPLITUDE, FREQUENCY = 10.0, 0.5


def analyse(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The report.")] = Path("simpro.html"),
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Of the platform or its cylinders, such as cabin_mass=600."),
    ] = None,
    angles: Annotated[
        tuple[float, float], typer.Option("--range", metavar="LOW HIGH", help="Of pitch and roll, in degrees.")
    ] = (-13.0, 19.0),
    amplitude: Annotated[float, typer.Option(metavar="DEGREES", help="Of the sines on both axes.")] = AMPLITUDE,
    frequency: Annotated[float, typer.Option(metavar="HZ", help="Of the sines.")] = FREQUENCY,
    motion: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Time, pitch and roll in radians, in place of the sines.")
    ] = None,
) -> None:
    """Analyse the SIMPRO platform: workspace, singularities, forces, coupling."""
    from fmusmith.support.errors import InputError
    from fmusmith_harness.scenarios.simpro.report import write_report
    from fmusmith_models.simpro.analysis import Analysis
    from fmusmith_models.simpro.motions import Manoeuvre

    if motion and (amplitude, frequency) != (AMPLITUDE, FREQUENCY):
        raise InputError(
            "--amplitude and --frequency describe the sines, which --motion replaces; give one or the other"
        )
    manoeuvre = Manoeuvre.read(motion) if motion else Manoeuvre.sine(math.radians(amplitude), frequency)
    analysis = Analysis((math.radians(angles[0]), math.radians(angles[1])), **parse_pairs(settings))
    found = write_report(analysis, output, manoeuvre)
    rows = (("pass" if finding.holds else "FAIL", finding.name, finding.detail) for finding in found)
    print_table(("", "", ""), rows, styles=VERDICT_STYLES)
    typer.echo(f"report in {output}")
    if not all(finding.holds for finding in found):
        raise typer.Exit(CHECK_FAILED)
