"""Tables of numbers in CSV files, as people and spreadsheets save them."""

import csv
import io
import itertools
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np
from numpy.typing import NDArray

from fmusmith.errors import InputError, MisuseError, suggest
from fmusmith.units import base_unit

if TYPE_CHECKING:
    import polars as pl

LARGEST_FILE = 1 << 30
MOST_CELLS, MOST_COLUMNS = 100_000_000, 100_000
# So many characters are parsed at a time, since text takes far more memory than its numbers.
CHUNK = 4 << 20
LINES_INSPECTED, CHARACTERS_INSPECTED = 200, 5000
SEPARATORS = ("\t", ";", "|", ",", " ")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|true|false", re.IGNORECASE)
COMMENT = r"^\s*#"
SPREADSHEET_ERROR = r"^\s*#(N/A|[A-ZÄÖÜ¡¿/0]+[!?])"
_SYMBOL = r"(?:[nuµmckM]?(?:s|m|rad|g|N|Nm|V|A|K|Pa|bar|W|J|Hz)|sec|min|h|deg[CF]?|°[CF]?|rpm|%|1)\^?[2²]?"
UNIT = re.compile(rf"-?|{_SYMBOL}(?:[./*]{_SYMBOL})*")
NAME_AND_UNIT = re.compile(r"(.*?)(?:\s*\[(?![\d, ]+\])|\s+\()([^()\[\]]+)[\])]")
WITH_COMMA = r"(?i)^[-+\u2212\d.e]*,[-+\u2212\d.,e]*$"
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

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(_plain(name), []).append(position)
        return positions

    def _position(self, column: str | int) -> int:
        if isinstance(column, int):
            if column >= self.width:
                raise InputError(f"{self.source}: needs {column + 1} columns, but has {self.width}")
            return column
        alike = self._positions.get(_plain(column), [])
        found = [position for position in alike if self.names[position] == column] or alike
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
        return _plain(column) in self._positions

    def unit(self, column: str | int) -> str:
        """From a line of units, or from a name such as "speed [rpm]"; the numbers are not converted."""
        return self._units[self._position(column)] if self._units else ""

    def in_unit(self, column: str | int, unit: str, assumed: str = "") -> NDArray[np.float64]:
        """Converted from the unit that the file states, or else from `assumed`."""
        stated = self.unit(column) or assumed or unit
        if stated == unit:
            return self[column]
        try:
            if not (conversion := base_unit(stated).into(base_unit(unit))):
                raise MisuseError(f"cannot convert {stated} to {unit}; correct the file's unit")
        except MisuseError as error:
            raise InputError(f"{self.source}: column {self._position(column) + 1}: {error}") from None
        gain, offset = conversion
        return gain * self[column] + offset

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
    raise InputError(
        f"{source}: found no row of numbers; expected a CSV table that starts within {LINES_INSPECTED} lines"
    )


def read_table(path: str | Path) -> Table:
    """Separators, decimal commas, titles, comments, empty rows and empty columns are recognised."""
    source = str(path)
    try:
        if Path(path).stat().st_size > LARGEST_FILE:
            raise InputError(f"{source}: larger than {LARGEST_FILE >> 30} GiB; split it or thin it out")
        with Path(path).open(encoding="utf-8-sig") as stream:
            return _read(_chunks(stream, source), source)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{source}: not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{source}: the header cannot be read ({error}); shorten it") from None


def _chunks(stream: TextIO, source: str) -> Iterator[str]:
    """Each holds whole lines."""
    while text := stream.read(CHUNK):
        if len(rest := stream.readline(CHUNK)) == CHUNK:
            raise InputError(f"{source}: a line is over {CHUNK >> 20} MiB long; give each row a line of its own")
        yield text + rest


def _read(chunks: Iterator[str], source: str) -> Table:
    text = next(chunks, "")
    opening = text.split("\n", LINES_INSPECTED)[:LINES_INSPECTED]
    head = ["" if re.match(COMMENT, n) and not re.match(SPREADSHEET_ERROR, n) else _shortened(n) for n in opening]
    separator, first = _find_data(head, source)
    # A faulty first row is data to complain about, not a title to skip.
    above = [number for number in range(first) if _cells(head[number], separator)]
    while above:
        numeric = [bool(NUMBER.fullmatch(cell)) for cell in _cells(head[above[-1]], separator)]
        if not (numeric[0] or (len(above) > 1 and 2 * sum(numeric) >= len(numeric))):
            break
        first = above.pop()
    body = _Body(source, separator, first + 1)
    for chunk in itertools.chain(text.split("\n", first)[first:], chunks):
        body.add(chunk)
    # NumPy writes the header as a comment.
    return body.table([opening[n] for n in above] or [line.lstrip("# ") for line in opening[:first][-1:]])


def _shortened(line: str) -> str:
    """A number that is cut off stays a number."""
    is_long = len(line) > CHARACTERS_INSPECTED
    return line[:CHARACTERS_INSPECTED].rstrip(string.ascii_letters + "+-.") if is_long else line


@dataclass
class _Body:
    """The rows below the header, as they are read."""

    source: str
    separator: str
    next_line: int
    blocks: list[NDArray[np.float64]] = field(default_factory=list)
    lines: list[NDArray[np.int64]] = field(default_factory=list)
    row_widths: set[int] = field(default_factory=set)
    used: set[int] = field(default_factory=set)
    # For each column, the text of the first cell that is no number.
    odd: dict[int, str] = field(default_factory=dict)
    # The place and text of a number with a comma, and what tells whether that is a decimal comma.
    comma: str = ""
    has_point: bool = False
    all_grouped: bool = True

    def add(self, text: str) -> None:
        import polars as pl

        rows = pl.Series([text]).str.split("\n")[0]
        is_data = ~rows.str.contains(rf'{COMMENT}|^[\s,;|"]*$') | rows.str.contains(SPREADSHEET_ERROR)
        lines = self.next_line + np.flatnonzero(is_data.to_numpy())
        self.next_line += len(rows) - 1
        if not len(lines):
            return
        rows = rows.filter(is_data)
        rows = rows.str.strip_chars().str.replace_all(" +", " ") if self.separator == " " else rows
        self.row_widths.update((rows.str.count_matches(self.separator, literal=True) + 1).unique())
        width = max(self.row_widths)
        if width > MOST_COLUMNS or width * (len(lines) + sum(map(len, self.lines))) > MOST_CELLS:
            limits = f"{MOST_COLUMNS} columns or {MOST_CELLS // 10**6} million cells"
            raise InputError(f"{self.source}: has more than {limits}; split it or thin it out")
        try:
            cells = pl.read_csv(
                io.StringIO(rows.str.join("\n").item()),
                has_header=False,
                separator=self.separator,
                schema={str(i): pl.String for i in range(width)},
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self.source}: a quotation mark is not closed; remove it, or save the file again as CSV"
            ) from None
        if len(cells) < len(lines):
            # A cell in quotes goes on over several lines.
            quotes = rows.str.count_matches('"', literal=True).to_numpy()
            lines = np.resize(lines[(np.cumsum(quotes) - quotes) % 2 == 0], len(cells))
        self.blocks.append(self._numbers(pl.concat(cells.get_columns(), rechunk=True).fill_null(""), lines))
        self.lines.append(lines)

    def _numbers(self, cells: "pl.Series", lines: NDArray[np.int64]) -> NDArray[np.float64]:
        """`cells` holds one column after another."""
        import polars as pl

        values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
        others = np.flatnonzero(np.isnan(values))
        texts = cells.gather(others).str.strip_chars(' \t"\u00a0')
        plain = texts.str.to_lowercase().str.replace(",", ".", literal=True).str.replace("\u2212", "-", literal=True)
        values[others] = plain.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False).to_numpy()
        is_number = np.isfinite(values)
        self.has_point = self.has_point or cells.filter(is_number).str.contains(".", literal=True).any()
        with_comma = np.flatnonzero(texts.str.contains(WITH_COMMA).to_numpy())
        if len(with_comma):
            commas = texts.gather(with_comma)
            is_mixed = commas.str.contains(".", literal=True).to_numpy()
            if is_mixed.any() or not self.comma:
                worst = int(is_mixed.argmax())
                line = lines[others[with_comma[worst]] % len(lines)]
                self.comma = f'{self.source}:{line}: the comma in "{commas[worst]}"'
            self.has_point |= bool(is_mixed.any())
            self.all_grouped &= commas.str.contains(GROUPED).all()
        is_filled = np.ones(len(values), bool)
        is_filled[others] = (texts != "").to_numpy()
        self.used.update(np.flatnonzero(is_filled.reshape(-1, len(lines)).any(1)).tolist())
        by_column = is_number.reshape(-1, len(lines))
        for column in np.flatnonzero(~by_column.all(1)).tolist():
            self.odd.setdefault(column, cells[column * len(lines) + int(by_column[column].argmin())].strip())
        return values.reshape(-1, len(lines))

    def table(self, headings: list[str]) -> Table:
        """A column of labels, or with gaps, is at fault only if it is asked for."""
        if not self.used:
            raise InputError(f"{self.source}: found no row of numbers; expected a CSV table")
        if self.comma and (self.has_point or (self.separator != ";" and self.all_grouped)):
            raise InputError(f"{self.comma} could group thousands; write plain numbers, as 1234.5")
        used, lines, end = np.array(sorted(self.used)), np.concatenate(self.lines), 0
        columns = np.full((len(used), len(lines)), np.nan)
        for block in self.blocks:
            present, end = used[used < len(block)], end + block.shape[1]
            columns[: len(present), end - block.shape[1] : end] = block[present]
        faults = {}
        for position, is_number in enumerate(np.isfinite(columns)):
            if not is_number.all():
                cell = self.odd.get(int(used[position]), "")
                cause = f'"{cell[:80]}" is not a number' if cell else "the cell is empty"
                where = f"{self.source}:{lines[is_number.argmin()]}: column {used[position] + 1}"
                faults[position] = f"{where}: {cause}; put a number there or remove the row"
                # Where rows differ in length, a cell may have slipped into the wrong column, so none is safe to use.
                if len(self.row_widths) > 1 and is_number.any():
                    raise InputError(faults[position])
        names, units = _header(headings, self.separator, used.tolist())
        return Table(self.source, names, columns.T, lines, faults, units)


def _header(lines: list[str], separator: str, used: list[int]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names, from the last line that gives them, and the units, from below or beside the names."""
    rows = csv.reader(
        (line.strip() if separator == " " else line for line in lines[-2:]), delimiter=separator, skipinitialspace=True
    )
    padded = [[cells[i].strip() if i < len(cells) else "" for i in used] for cells in rows]
    # pandas leaves the name of its index empty.
    naming = [cells for cells in padded if all(cells[len(cells) > 1 :])]
    units = [cell.strip("[]()") for cell in padded[-1]] if padded else []
    if len(padded) == 2 and padded[0] in naming and 2 * sum(bool(UNIT.fullmatch(unit)) for unit in units) > len(units):
        return tuple(padded[0]), tuple("" if unit == "-" else unit for unit in units)
    parts = [
        match.groups() if (match := NAME_AND_UNIT.fullmatch(cell)) else (cell, "") for cell in (naming or [[]])[-1]
    ]
    return tuple(name for name, _ in parts), tuple("" if unit == "-" else unit for _, unit in parts)
