"""Gives errors their place in a scenario."""

from collections.abc import Iterator
from contextlib import contextmanager

from fmusmith.support.errors import InputError, MisuseError


@contextmanager
def at(place: str) -> Iterator[None]:
    """Gives a place to the errors of code that does not know it."""
    try:
        yield
    except MisuseError as error:
        raise InputError(f"{place}: {error}") from None
