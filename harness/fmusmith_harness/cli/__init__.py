"""The `fmusmith` command. Each command imports what it needs when it runs, so that --help answers at once."""

import gc
import io
import sys

import typer

from fmusmith_harness.cli import fmus, maps, replays, runs, simpro, studio
from fmusmith_harness.cli.common import BAD_INPUT, INTERRUPTED, SIMULATION_FAILED, complain
from fmusmith_harness.interrupts import on_interrupt

app = typer.Typer(
    help="Build FMI 2.0 co-simulation FMUs from Python classes, and test them in closed loop.",
    epilog="Exit status: 0 all checks hold, 1 a check failed, 2 bad input, 3 the simulation failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(fmus.version_option)
app.command()(fmus.build)
app.command()(fmus.info)
app.command()(fmus.check)
app.command()(runs.run)
app.command()(runs.compare)
app.command()(runs.sweep)
app.command()(runs.ssp)
app.command("list")(runs.list_bundled)
app.command()(runs.copy)
app.command()(replays.replay)
app.command("map")(maps.write_map)
app.command("simpro")(simpro.analyse)
app.command()(studio.studio)


def _interrupt() -> None:
    raise KeyboardInterrupt


def main() -> None:
    # Searching the libraries' many objects for cycles, again and again as they are imported, slows every command.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name may hold letters that the console lacks.
    try:
        with on_interrupt(_interrupt):
            app()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        complain(
            f"{error.filename or 'a file'}: {error.strerror or error}; check the path, its rights and the free space"
        )
        sys.exit(BAD_INPUT)
    except Exception as error:
        from fmusmith.support.errors import FmusmithError, SimulationError

        if not isinstance(error, FmusmithError):
            raise
        complain(str(error))
        sys.exit(SIMULATION_FAILED if isinstance(error, SimulationError) else BAD_INPUT)
