"""Tables of numbers in CSV files, as people and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.errors import InputError, MisuseError, suggest
from fmusmith.units import base_unit

LARGEST_FILE = 1 << 30
LINES_INSPECTED = 200
SEPARATORS = ("\t", ";", "|", ",", " ")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|true|false", re.IGNORECASE)
COMMENT = r"^\s*#"
SPREADSHEET_ERROR = r"^\s*#(N/A|[A-ZÄÖÜ¡¿/0]+[!?])"
_SYMBOL = r"(?:[nuµmckM]?(?:s|m|rad|g|N|Nm|V|A|K|Pa|bar|W|J|Hz)|sec|min|h|deg[CF]?|°[CF]?|rpm|%|1)\^?[2²]?"
UNIT = re.compile(rf"-?|{_SYMBOL}(?:[./*]{_SYMBOL})*")
NAME_AND_UNIT = re.compile(r"(.*?)(?:\s*\[(?![\d, ]+\])|\s+\()([^()\[\]]+)[\])]")
GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Table:
    """`names` is empty when the file has no header; `lines` holds each row's line in the file."""

    source: str
    names: tuple[str, ...]
    _values: NDArray[np.float64]
    lines: NDArray[np.int64]
    _faults: dict[int, str]
    _units: tuple[str, ...]

    @property
    def width(self) -> int:
        return int(self._values.shape[1])

    @property
    def values(self) -> NDArray[np.float64]:
        """All of it, which must then be numbers."""
        for fault in self._faults.values():
            raise InputError(fault)
        return self._values

    def _position(self, column: str | int) -> int:
        if isinstance(column, int):
            if column >= self.width:
                raise InputError(f"{self.source}: needs {column + 1} columns, but has {self.width}")
            return column
        found = [i for i, name in enumerate(self.names) if name == column]
        found = found or [i for i, name in enumerate(self.names) if _plain(name) == _plain(column)]
        if len(found) > 1:
            raise InputError(f'{self.source}: two columns are named "{column}"; rename one')
        if not found:
            remedy = suggest(column, self.names) if self.names else "add a header line that names the columns"
            raise InputError(f'{self.source}: there is no column "{column}"; {remedy}')
        return found[0]

    def __getitem__(self, column: str | int) -> NDArray[np.float64]:
        """By name, in any letter case, or by position from 0."""
        if fault := self._faults.get(self._position(column)):
            raise InputError(fault)
        return self._values[:, self._position(column)]

    def __contains__(self, column: str) -> bool:
        return _plain(column) in map(_plain, self.names)

    def unit(self, column: str | int) -> str:
        """From a line of units, or from a name such as "speed [rpm]"; the numbers are not converted."""
        return self._units[self._position(column)] if self._units else ""

    def in_unit(self, column: str | int, unit: str, assumed: str = "") -> NDArray[np.float64]:
        """Converted from the unit that the file states, or else from `assumed`."""
        stated = self.unit(column) or assumed or unit
        if stated == unit:
            return self[column]
        try:
            given, wanted = base_unit(stated), base_unit(unit)
            if given.exponents != wanted.exponents:
                raise MisuseError(f"cannot convert {stated} to {unit}; correct the file's unit")
        except MisuseError as error:
            raise InputError(f"{self.source}: column {self._position(column) + 1}: {error}") from None
        return (given.factor * self[column] + given.offset - wanted.offset) / wanted.factor

    def time_position(self, column: str | int | None = None) -> int:
        """Unless one is named: the column "time", or else the first that has a name."""
        if column is None:
            column = "time" if "time" in self else next((i for i, name in enumerate(self.names) if name), 0)
        return self._position(column)

    def times(self, column: str | int | None = None) -> NDArray[np.float64]:
        """In seconds, checked never to fall."""
        times = self.in_unit(self.time_position(column), "s")
        if len(falls := np.flatnonzero(np.diff(times) < 0)):
            raise InputError(f"{self.source}:{self.lines[falls[0] + 1]}: time goes back; sort the rows by time")
        return times


def _plain(name: str) -> str:
    bare = match[1] if (match := NAME_AND_UNIT.fullmatch(name)) else name
    return re.sub(r"[\s_-]+", "", bare).casefold()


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
                is_number = [bool(NUMBER.fullmatch(cell)) for cell in _cells(line, separator)]
                if sum(is_number) >= least and (least > 1 or is_number[0]):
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
    counts = body.str.count_matches(separator, literal=True).to_numpy()
    width = int(counts.max()) + 1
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
    # Where rows differ in length, a cell may have slipped into the wrong column, so no column is safe to use.
    for column, fault in faults.items() if counts.min() < counts.max() else ():
        if np.isfinite(values[:, column]).any():
            raise InputError(fault)
    # NumPy writes the header as a comment.
    headings = [head[n] for n in above] or [line.lstrip("# ") for line in opening[:first][-1:]]
    names, units = _header(headings, separator, used)
    return Table(source, names, values, line_numbers, faults, units)


def _numbers(
    cells: Any, separator: str, source: str, lines: NDArray[np.int64]
) -> tuple[NDArray[np.float64], dict[int, str]]:
    """A column of labels, or with gaps, is at fault only if it is asked for."""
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
    return values, faults


def _header(lines: list[str], separator: str, used: list[int]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names, from the last line that gives them, and the units, from below or beside the names."""
    rows = csv.reader(
        (line.strip() if separator == " " else line for line in lines[-2:]), delimiter=separator, skipinitialspace=True
    )
    padded = [[(cells + [""] * (used[-1] + 1))[i].strip() for i in used] for cells in rows]
    # pandas leaves the name of its index empty.
    naming = [cells for cells in padded if all(cells[len(cells) > 1 :])]
    units = [cell.strip("[]()") for cell in padded[-1]] if padded else []
    if len(padded) == 2 and padded[0] in naming and 2 * sum(bool(UNIT.fullmatch(unit)) for unit in units) > len(units):
        return tuple(padded[0]), tuple("" if unit == "-" else unit for unit in units)
    parts = [
        match.groups() if (match := NAME_AND_UNIT.fullmatch(cell)) else (cell, "") for cell in (naming or [[]])[-1]
    ]
    return tuple(name for name, _ in parts), tuple("" if unit == "-" else unit for _, unit in parts)
