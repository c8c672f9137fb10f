"""Python values as C source."""

import math
from collections.abc import Iterable
from textwrap import fill


def number(value: float) -> str:
    if isinstance(value, int):
        return str(int(value))
    if math.isfinite(value):
        return f"({float(value)!r})" if math.copysign(1, value) < 0 else repr(float(value))
    return "NAN" if math.isnan(value) else "HUGE_VAL" if value > 0 else "(-HUGE_VAL)"


def text(value: str) -> str:
    """Octal escapes keep quotes, trigraphs and everything else that a user may write inert."""
    return (
        '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in value.encode()) + '"'
    )


def table(declaration: str, entries: Iterable[str], *, per_line: bool = False) -> str:
    """C has no empty arrays, so an empty table gets one entry of zeros."""
    rows = list(entries)
    joined = ",\n    ".join(rows) if per_line else fill(", ".join(rows), 116, subsequent_indent="    ")
    return (
        f"static const {declaration}[] = {{\n    {joined}\n}};" if rows else f"static const {declaration}[1] = {{0}};"
    )
