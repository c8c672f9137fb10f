"""Reads a file as text, and finds its separator and where its numbers start."""

import csv
import io
import itertools
import re
import string
from collections.abc import Iterator
from pathlib import Path

from fmusmith.support.errors import InputError
from fmusmith.support.tables.body import COMMENT, HASHES, SPREADSHEET_ERROR, TableBody, without_stray_quotes
from fmusmith.support.tables.headings import is_unit, split_line, states_unit
from fmusmith.support.tables.stamps import is_stamp
from fmusmith.support.tables.table import Table

LARGEST_FILE = 1 << 30
# So many characters are parsed at a time, since cells take far more memory than their numbers.
CHUNK = 4 << 20
LINES_INSPECTED, CHARACTERS_INSPECTED = 200, 5000
SEPARATORS = ("\t", ";", "|", ",", " ")
NUMBER = re.compile(r"[+\u2212-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|true|false", re.IGNORECASE)
MISSING = re.compile(r"[+-]?(NaN|nan|NAN|[Ii]nf(inity)?|INF)|N/?A|n/a|[Nn]ull|NULL|None|#(#+|N/[ABD]|NV|\S+[!?])")
# Workbooks, and other binary files, have a control character among their first bytes.
BINARY = re.compile(r"[^\n]{0,130}[\x00-\x08]")


def read_table(path: str | Path) -> Table:
    """Separators, decimal commas, titles, comments, units, empty rows and empty columns are recognised."""
    source = str(path)
    try:
        return _read(_chunks(_text(Path(path), source), source), source)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}; check the path") from None
    except csv.Error as error:
        raise InputError(f"{source}: the header cannot be read ({error}); shorten it") from None


def _text(path: Path, source: str) -> str:
    """The file decoded by its byte-order mark, or as UTF-8, or else as Excel saves it in the West."""
    from bs4 import UnicodeDammit

    if (size := path.stat().st_size) > LARGEST_FILE:
        raise InputError(f"{source}: larger than {LARGEST_FILE >> 30} GiB; split it or thin it out")
    if not size and path.is_file():
        raise InputError(f"{source}: found no row of numbers, since the file is empty; save it again")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if BINARY.match(text):
        raise InputError(f"{source}: a workbook or other binary file, not text; save the sheet as CSV UTF-8")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def _chunks(text: str, source: str) -> Iterator[str]:
    """Each holds whole lines."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + CHUNK) + 1 or len(text)
        if end - start > 2 * CHUNK:
            raise InputError(f"{source}: a line is over {CHUNK >> 20} MiB long; give each row a line of its own")
        yield text[start:end]
        start = end


def _read(chunks: Iterator[str], source: str) -> Table:
    text = next(chunks, "")
    opening = text.split("\n", LINES_INSPECTED)[:LINES_INSPECTED]
    head = ["" if re.match(COMMENT, n) and not re.match(SPREADSHEET_ERROR, n) else _shortened(n) for n in opening]
    separator, first = _find_data(head, source)
    is_single_column = separator not in head[first]
    # A faulty first row is data to complain about, not a title to skip.
    above = [number for number in range(first) if _cells(head[number], separator)]
    while above and _is_faulty_row(_cells(head[above[-1]], separator), head[above[-2]] if len(above) > 1 else ""):
        first = above.pop()
    while is_single_column and above and re.match(HASHES, opening[first - 1]):
        first -= 1
    body = TableBody(source, separator, is_single_column, first + 1)
    for chunk in itertools.chain(text.split("\n", first)[first:], chunks):
        body.add(chunk)
    return body.table(without_stray_quotes("\n".join(opening[:first]), separator, " ").split("\n"))


def _shortened(line: str) -> str:
    """A number that is cut off stays a number."""
    is_long = len(line) > CHARACTERS_INSPECTED
    return line[:CHARACTERS_INSPECTED].rstrip(string.ascii_letters + "+-.") if is_long else line


def _cells(line: str, separator: str) -> list[str]:
    return [cell for cell in split_line(without_stray_quotes(line, separator), separator) if cell]


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or is_stamp(cell)


def _is_units(cells: list[str]) -> bool:
    """Such as "s,1", which is no row of numbers."""
    return "1" in cells and set(cells) != {"1"} and all(cell == "1" or is_unit(cell) for cell in cells)


def _is_faulty_row(cells: list[str], line_before: str) -> bool:
    numeric = [bool(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell)) for cell in cells]
    if _is_units(cells):
        return False
    if numeric[0] or not line_before:
        return numeric[0]
    # Such as "about 950" in a single column, below "speed [rpm]".
    is_remark = len(cells) == 1 and re.search(r"\s\d", cells[0]) and states_unit(line_before)
    return bool(is_stamp(cells[0]) or is_remark or 2 * sum(numeric) >= len(numeric))


def _find_data(lines: list[str], source: str) -> tuple[str, int]:
    """The separator, and the first line of numbers: the separator that gives the most such lines wins."""
    best = (0, "", 0)
    for separator in SEPARATORS:
        rows = [(number, cells) for number, line in enumerate(lines) if len(cells := _cells(line, separator)) > 1]
        wide = [number for number, cells in rows if all(map(_is_value, cells)) and any(map(NUMBER.fullmatch, cells))]
        if len(wide) > best[0]:
            best = (len(wide), separator, wide[0])
    if best[0]:
        return best[1:]
    # Otherwise it has a single column, or one of labels beside its numbers.
    for least in (2, 1):
        for number, line in enumerate(lines):
            for separator in sorted(SEPARATORS[:-1], key=line.endswith, reverse=True):
                cells = _cells(line, separator)
                if least == 1 and cells and NUMBER.fullmatch(cells[0]):
                    return separator, number
                if sum(map(_is_value, cells)) >= 2 and any(map(NUMBER.fullmatch, cells)) and not _is_units(cells):
                    return separator, number
    raise InputError(
        f"{source}: found no row of numbers; expected a CSV table that starts within {LINES_INSPECTED} lines"
    )
