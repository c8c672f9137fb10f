"""A value as it is typed on the command line or in the studio."""

from contextlib import suppress
from typing import Any


def parse_value(text: str) -> Any:
    """As TOML would read it; a bare word is text, and 1,2,3 is a list."""
    import tomllib

    for spelling in (text, text.lower(), f"[{text}]" if "," in text else ""):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {spelling}")["value"]
    with suppress(ValueError):
        return float(text)
    return text
