"""Finds what installed packages add to the harness. Each kind of addition is a group of entry points."""

from functools import cache
from importlib import metadata
from typing import Any

SCENARIOS = "fmusmith.scenarios"
COMMANDS = "fmusmith.commands"
KEYS = "fmusmith.keys"
REPORT_SECTIONS = "fmusmith.report_sections"
VIEWS = "fmusmith.views"


@cache
def installed() -> dict[str, metadata.EntryPoints]:
    everything = metadata.entry_points()
    return {group: everything.select(group=group) for group in (SCENARIOS, COMMANDS, KEYS, REPORT_SECTIONS, VIEWS)}


def names(group: str) -> list[str]:
    """No plug-in is imported for this."""
    return sorted(installed()[group].names)


def load(group: str, name: str) -> Any:
    entries = installed()[group].select(name=name)
    if len(entries) > 1:
        raise _fault(group, name, f"is added by {_packages(entries)}; rename it in one of them, or uninstall one")
    try:
        return entries[name].load()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise _fault(group, name, f"cannot be loaded ({cause}); repair or uninstall {_packages(entries)}") from error


def _packages(entries: metadata.EntryPoints) -> str:
    return " and ".join(sorted(entry.dist.name for entry in entries if entry.dist))


def _fault(group: str, name: str, problem: str) -> Exception:
    # Importing the exporter takes longer than all of --help.
    from fmusmith.support.errors import InputError

    return InputError(f'the plug-in "{name}" in {group} {problem}')
