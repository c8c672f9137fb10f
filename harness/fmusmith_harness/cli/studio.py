"""The command that opens the studio."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fmusmith_harness.cli.common import progress_bar
from fmusmith_harness.progress import BUILDING


def studio(
    scenario: Annotated[
        str | None,
        typer.Argument(
            metavar="[SCENARIO]", help="A .toml file, an .ssp archive or a bundled name. Else choose there."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="By default, the first free one from 8080.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, when started from a terminal.")] = True,
) -> None:
    """Watch, steer and edit a scenario in the browser."""
    from fmusmith.support.errors import InputError

    if find_spec("viser") is None:
        raise InputError('the studio needs the extra "studio"; install it with: pip install "fmusmith[studio]"')
    from fmusmith_harness.studio.app import Studio
    from fmusmith_harness.studio.folder import Folder
    from fmusmith_harness.studio.server import serving
    from fmusmith_harness.studio.setups import Setup

    folder = Folder(Path.cwd())
    with serving(port) as server:
        with progress_bar() as progress:
            setup = Setup.of(folder.admit(scenario), lambda text: progress(text, BUILDING)) if scenario else None
        page = Studio(server, folder, setup)
        typer.echo(f"The studio is at {server.url}; close its page or press Ctrl-C to end it")
        if browser and sys.stdout.isatty():
            typer.launch(server.url)
        page.serve(typer.echo)
