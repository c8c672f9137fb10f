"""What the commands share: exit statuses, NAME=VALUE options, tables and the progress bar."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from fmusmith_harness.progress import BUILDING, NOTE, Progress
from fmusmith_harness.spec.literals import parse_value

CHECK_FAILED, BAD_INPUT, SIMULATION_FAILED, INTERRUPTED = 1, 2, 3, 130
MOST_FOLDED_ROWS = 1000

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A .toml file, an .ssp archive or a bundled name.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Another value, such as plant.mass=550 or stop=5."),
]


def complain(message: str) -> None:
    typer.secho(message, err=True, fg="red")


def _parse_values(text: str) -> list[Any]:
    values = parse_value(f"[{text}]")
    return values if isinstance(values, list) else [parse_value(part.strip()) for part in text.split(",")]


def parse_grid(text: str) -> list[Any]:
    """a,b,c or first:last:count. Whole ends a whole number of steps apart give whole numbers."""
    from decimal import Decimal

    from fmusmith.support.errors import InputError
    from fmusmith_harness.studies.sweeps.cases import MOST_CASES

    ends = [parse_value(part.strip()) for part in text.split(":")]
    if len(ends) == 1 or not all(isinstance(end, int | float) and abs(end) < 1e308 for end in ends):
        return _parse_values(text)
    if len(ends) != 3 or ends[2] % 1 or not 2 <= ends[2] <= MOST_CASES:
        raise InputError(f'"{text}" is no range; write first:last:count, with a count from 2 to {MOST_CASES}')
    # In decimals, so that 0.1:0.5:5 holds 0.3 as one would type it.
    first, last, gaps = Decimal(repr(float(ends[0]))), Decimal(repr(float(ends[1]))), int(ends[2]) - 1
    is_whole = isinstance(ends[0], int) and isinstance(ends[1], int) and (ends[1] - ends[0]) % gaps == 0
    return [(int if is_whole else float)((first * (gaps - i) + last * i) / gaps) for i in range(gaps + 1)]


def parse_distribution(text: str) -> dict[str, list[Any]]:
    """law:a,b or law(a,b)."""
    name, _, arguments = text[:-1].partition("(") if text.endswith(")") else text.partition(":")
    return {name.strip().lower(): _parse_values(arguments)}


def parse_pairs(pairs: Iterable[str] | None, parse: Callable[[str], Any] = parse_value) -> dict[str, Any]:
    from fmusmith.support.errors import InputError

    parsed = {}
    for pair in pairs or ():
        name, sign, value = pair.partition("=")
        if not sign or not name.strip():
            raise InputError(f'"{pair}" sets nothing; write NAME=VALUE, with no spaces')
        parsed[name.strip()] = parse(value.strip())
    return parsed


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, styles: dict[str, str] | None = None
) -> None:
    """`styles` colours the cells that hold exactly these words."""
    cells = list(rows)
    # Rich folds long cells to fit a terminal, but takes a millisecond for each row.
    if not sys.stdout.isatty() or len(cells) > MOST_FOLDED_ROWS:
        if any(headings):
            cells.insert(0, headings)
        widths = [max(map(len, column)) for column in zip(*cells)]
        typer.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))
        return
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False, show_header=any(headings)
    )
    for row in cells:
        table.add_row(*(Text(cell, (styles or {}).get(cell, "")) for cell in row))
    console = Console()
    with console.capture() as captured:
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


VERDICT_STYLES = {"pass": "green", "FAIL": "bold red", "note": "yellow"}


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Notes stay on the screen. Without a terminal, only they and the builds are announced."""
    if not sys.stderr.isatty():

        def announce(text: str, share: float) -> None:
            if share in (BUILDING, NOTE):
                typer.echo(f"note: {text}" if share == NOTE else text, err=True)

        yield announce
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    # It is redrawn with each update, since a thread of its own would keep a sweep from forking its workers.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("reading the models", total=None)

        def update(text: str, share: float) -> None:
            if share == NOTE:
                bar.console.print(f"note: {text}", style="yellow", markup=False, highlight=False)
                return
            # Once the terminal is closed, the results must still be written.
            with suppress(OSError):
                bar.update(
                    task, description=text, completed=min(share, 0.999), total=1 if share else None, refresh=True
                )

        yield update
