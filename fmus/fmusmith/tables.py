"""Tables of numbers in CSV files, as people and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.errors import InputError, suggest

LARGEST_FILE = 1 << 30
LINES_INSPECTED = 200
SEPARATORS = ("\t", ";", "|", ",", " ")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|true|false", re.IGNORECASE)
COMMENT = r"^\s*#"
SPREADSHEET_ERROR = r"^\s*#(N/A|[A-ZÄÖÜ¡¿/0]+[!?])"
GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Table:
    """`names` is empty when the file has no header; `lines` holds each row's line in the file."""

    source: str
    names: tuple[str, ...]
    _values: NDArray[np.float64]
    lines: NDArray[np.int64]
    _faults: dict[int, str]

    @property
    def width(self) -> int:
        return int(self._values.shape[1])

    @property
    def values(self) -> NDArray[np.float64]:
        """All of it, which must then be numbers."""
        for fault in self._faults.values():
            raise InputError(fault)
        return self._values

    def __getitem__(self, column: str | int) -> NDArray[np.float64]:
        """By name, in any letter case, or by position from 0."""
        if isinstance(column, int):
            if column >= self.width:
                raise InputError(f"{self.source}: needs {column + 1} columns, but has {self.width}")
            if column in self._faults:
                raise InputError(self._faults[column])
            return self._values[:, column]
        found = [i for i, name in enumerate(self.names) if name == column]
        found = found or [i for i, name in enumerate(self.names) if _plain(name) == _plain(column)]
        if len(found) > 1:
            raise InputError(f'{self.source}: two columns are named "{column}"; rename one')
        if not found:
            remedy = suggest(column, self.names) if self.names else "add a header line that names the columns"
            raise InputError(f'{self.source}: there is no column "{column}"; {remedy}')
        return self[found[0]]

    def __contains__(self, column: str) -> bool:
        return _plain(column) in map(_plain, self.names)

    def times(self, column: str | int | None = None) -> NDArray[np.float64]:
        """The column "time", or else the first, checked never to fall."""
        times = self[column if column is not None else "time" if "time" in self else 0]
        if len(falls := np.flatnonzero(np.diff(times) < 0)):
            raise InputError(f"{self.source}:{self.lines[falls[0] + 1]}: time goes back; sort the rows by time")
        return times


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    return [cell for cell in cells if cell]


def _find_data(lines: list[str], source: str) -> tuple[str, int]:
    """The separator, and the first line of numbers: the separator that gives the most such lines wins."""
    best = (0, "", 0)
    for separator in SEPARATORS:
        rows = [(number, cells) for number, line in enumerate(lines) if (cells := _cells(line, separator))]
        numeric = [(number, len(cells)) for number, cells in rows if all(map(NUMBER.fullmatch, cells))]
        wide = [number for number, width in numeric if width > 1]
        if wide and len(wide) > best[0]:
            best = (len(wide), separator, wide[0])
    if best[0]:
        return best[1:]
    # Otherwise it has a single column, or one of labels beside its numbers.
    for least in (2, 1):
        for number, line in enumerate(lines):
            for separator in SEPARATORS[:-1]:
                numeric = [bool(NUMBER.fullmatch(cell)) for cell in _cells(line, separator)]
                if sum(numeric) >= least and (least > 1 or numeric[0]):
                    return separator, number
    raise InputError(f"{source}: found no row of numbers; expected a CSV table, with or without a header")


def read_table(path: str | Path) -> Table:
    """Separators, decimal commas, titles, comments, empty rows and empty columns are recognised."""
    import polars as pl

    source = str(path)
    try:
        if Path(path).stat().st_size > LARGEST_FILE:
            raise InputError(f"{source}: larger than {LARGEST_FILE >> 30} GiB; split it or thin it out")
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{source}: not UTF-8 text; save it as CSV UTF-8") from None
    opening = [line[:100_000] for line in text.split("\n", LINES_INSPECTED)[:LINES_INSPECTED]]
    head = ["" if re.match(COMMENT, line) and not re.match(SPREADSHEET_ERROR, line) else line for line in opening]
    separator, first = _find_data(head, source)
    # A faulty first row is data to complain about, not a title to skip.
    above = [number for number in range(first) if _cells(head[number], separator)]
    while above:
        numeric = [bool(NUMBER.fullmatch(cell)) for cell in _cells(head[above[-1]], separator)]
        if not (numeric[0] or (len(above) > 1 and 2 * sum(numeric) >= len(numeric))):
            break
        first = above.pop()

    lines = pl.Series("text", text.split("\n")[first:]).to_frame().with_row_index("line", first + 1)
    has = pl.col("text").str.contains
    lines = lines.filter(~has(rf'{COMMENT}|^[\s,;|"]*$') | has(SPREADSHEET_ERROR))
    body = lines["text"].str.strip_chars().str.replace_all(" +", " ") if separator == " " else lines["text"]
    width = int(body.str.count_matches(separator, literal=True).to_numpy().max()) + 1
    try:
        cells = pl.read_csv(
            io.StringIO(body.str.join("\n").item()),
            has_header=False,
            separator=separator,
            schema={str(i): pl.String for i in range(width)},
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{source}: a quotation mark is not closed; remove it, or save the file again as CSV"
        ) from None
    cells = cells.select(pl.all().fill_null("").str.strip_chars(' \t"\u00a0').str.to_lowercase())
    used = [i for i in range(width) if (cells[str(i)] != "").any()]
    line_numbers = lines["line"].to_numpy().astype(np.int64)

    values, faults = _numbers(cells.select(map(str, used)), separator, source, line_numbers)
    # NumPy writes the header as a comment.
    headings = [head[n] for n in above] or [line.lstrip("# ") for line in opening[:first][-1:]]
    return Table(source, _header(headings, separator, used), values, line_numbers, faults)


def _numbers(
    cells: Any, separator: str, source: str, lines: NDArray[np.int64]
) -> tuple[NDArray[np.float64], dict[int, str]]:
    """A column without any number holds labels, and is at fault only if it is asked for."""
    import polars as pl

    numeric = [column.filter(column.str.contains(r"^[-+\u2212\d.,e]+$")) for column in cells]
    commas = [column.filter(column.str.contains(",")) for column in numeric]
    if any(map(len, commas)) and (
        any(column.str.contains(r"\.").any() for column in numeric)
        or (separator != ";" and all(column.str.contains(GROUPED).all() for column in commas))
    ):
        example = next(column[0] for column in commas if len(column))
        raise InputError(f'{source}: the comma in "{example}" could group thousands; write plain numbers, as 1234.5')
    plain = pl.all().str.replace(",", ".").str.replace("\u2212", "-").replace({"true": "1", "false": "0"})
    values = np.array(cells.select(plain.cast(pl.Float64, strict=False)).to_numpy())
    faults = {}
    for column, is_number in enumerate(np.isfinite(values).T):
        if not is_number.all():
            cell = cells[int(is_number.argmin()), column]
            cause = f'"{cell}" is not a number' if cell else "the cell is empty"
            where = f"{source}:{lines[is_number.argmin()]}: column {int(cells.columns[column]) + 1}"
            faults[column] = f"{where}: {cause}; put a number there or remove the row"
            if is_number.any():
                raise InputError(faults[column])
    return values, faults


def _header(lines: list[str], separator: str, used: list[int]) -> tuple[str, ...]:
    """The first of the closing lines that name every column; a line of units may follow it."""
    names: tuple[str, ...] = ()
    for line in reversed(lines):
        cells = next(
            csv.reader([line.strip() if separator == " " else line], delimiter=separator, skipinitialspace=True)
        )
        if len(cells) > used[-1] and all(cells[i].strip() for i in used):
            names = tuple(cells[i].strip() for i in used)
            if len(used) == 1 or separator == " ":
                break
        elif names:
            break
    return names
