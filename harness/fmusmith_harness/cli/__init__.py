"""The `fmusmith` command. Each command imports what it needs when it runs, so that --help answers at once."""

import gc


def main() -> None:
    # Searching the libraries' many objects for cycles, again and again as they are imported, slows every command.
    gc.set_threshold(50_000)
    from fmusmith_harness.cli.application import run_command

    run_command()
