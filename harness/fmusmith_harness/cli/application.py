"""Gathers the harness's commands and those of plug-ins, runs one, and turns its errors into an exit status."""

import gc
import io
import sys
from collections.abc import Callable

import typer

from fmusmith_harness.cli import fmus, runs, studio
from fmusmith_harness.cli.common import BAD_INPUT, INTERRUPTED, SIMULATION_FAILED, complain
from fmusmith_harness.interrupts import on_interrupt

Command = Callable[..., None]
COMMANDS: dict[str, Command] = {
    "build": fmus.build,
    "info": fmus.info,
    "check": fmus.check,
    "run": runs.run,
    "compare": runs.compare,
    "sweep": runs.sweep,
    "ssp": runs.ssp,
    "list": runs.list_bundled,
    "copy": runs.copy,
    "studio": studio.studio,
}


def application(wanted: str = "") -> typer.Typer:
    app = typer.Typer(
        help="Build FMI 2.0 co-simulation FMUs from Python classes, and test them in closed loop.",
        epilog="Exit status: 0 all checks hold, 1 a check failed, 2 bad input, 3 the simulation failed.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(fmus.version_option)
    for name, command in _commands(wanted).items():
        app.command(name)(command)
    return app


def _commands(wanted: str) -> dict[str, Command]:
    """Only the wanted one if there is such a command, so that no other plug-in can slow it down or break it."""
    if wanted in COMMANDS:
        return {wanted: COMMANDS[wanted]}
    from fmusmith_harness import plugins

    added = [name for name in plugins.names(plugins.COMMANDS) if name not in COMMANDS]
    if wanted in added:
        return {wanted: plugins.load(plugins.COMMANDS, wanted)}
    commands = dict(COMMANDS)
    for name in added:
        try:
            commands[name] = plugins.load(plugins.COMMANDS, name)
        except Exception as error:
            complain(str(error))
    return commands


def _interrupt() -> None:
    raise KeyboardInterrupt


def run_command() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name may hold letters that the console lacks.
    try:
        with on_interrupt(_interrupt):
            app = application(sys.argv[1] if len(sys.argv) > 1 else "")
            # What is imported by now lasts to the exit, which need not search it for cycles.
            gc.freeze()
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
