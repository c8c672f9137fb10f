"""The command that replays a robot's log."""

from pathlib import Path
from typing import Annotated

import typer

from fmusmith_harness.cli import common
from fmusmith_harness.cli.common import parse_pairs, progress_bar
from fmusmith_harness.cli.runs import Folder

COLUMN_HELP = (
    "For another layout, each column by number (from 1) or header; a minus reverses it, as in right=-8. "
    "Needed: time, left, right. Optional: accelerometer_x, _y, _z, gyro_x, _y, _z, x, y, heading."
)


def replay(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A CSV file; by default with the thesis's nine columns.")],
    output: Folder = Path("out"),
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A parameter, such as slope=0.0785.")
    ] = None,
    columns: Annotated[list[str] | None, typer.Option("--column", metavar="NAME=COLUMN", help=COLUMN_HELP)] = None,
    increments: Annotated[bool, typer.Option("--increments", help="The encoders give pulses per sample.")] = False,
    rollover: Annotated[int | None, typer.Option(help="The counters wrap at this, such as 65536.")] = None,
    time_unit: Annotated[str, typer.Option(help="s, ms, us or ns.")] = "s",
    gyro_unit: Annotated[str, typer.Option(help="deg/s or rad/s.")] = "deg/s",
    cutoff: Annotated[float, typer.Option(metavar="HZ", help="Of the low-pass filter; 0 for none.")] = 4.0,
    wheel_radii: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LEFT RIGHT", help="In metres, if the wheels differ.")
    ] = None,
) -> None:
    """Drive the rover's inverse dynamics with a log's encoders, and compare the IMU and the pose."""
    from fmusmith_harness.scenarios.rover import replay as replaying
    from fmusmith_models.rover.logs import Layout

    layout = Layout(parse_pairs(columns, str) or None, increments, rollover, time_unit, gyro_unit)
    parameters = {name.removeprefix("rover."): value for name, value in parse_pairs(settings).items()}
    with progress_bar() as progress:
        result = replaying.replay(
            log, layout, parameters=parameters, wheel_radii=wheel_radii, cutoff=cutoff, folder=output, progress=progress
        )
    rows = (("pass" if v.passed else "FAIL", v.name, v.detail) for v in result.verdicts)
    common.print_table(("", "", ""), rows, styles=common.VERDICT_STYLES)
    typer.echo(f"{len(result.time)} rows in {output / 'results.csv'}; report in {output / 'report.html'}")
    if not result.passed:
        raise typer.Exit(common.CHECK_FAILED)
