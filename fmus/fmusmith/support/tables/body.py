"""The rows of a table, from text to numbers."""

import io
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import InputError
from fmusmith.support.tables.headings import read_headings
from fmusmith.support.tables.stamps import is_stamp
from fmusmith.support.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

MOST_CELLS, MOST_COLUMNS = 100_000_000, 100_000
COMMENT = r"^\s*#"
# A spreadsheet shows these for a number that is too wide for its column.
HASHES = r"^\s*#{2,}\s*$"
# Rows that only seem to be comments.
SPREADSHEET_ERROR = (
    r"^\s*(#(N/[ABD]|NV\b|[A-ZÄÖÜ¡¿/0]+[!?])|#{2,} *[,;|\t][\s,;|\"]*[-+.#\d]|#{3,}( +([-+]?[\d.,eE+-]*\d|#{3,}))+\s*$)"
)
WITH_COMMA = r"(?i)^[-+\u2212\d.e]*,[-+\u2212\d.,e]*$"
GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def without_stray_quotes(text: str, separator: str, line_break: str = "\n") -> str:
    """A quotation mark that encloses no cell becomes an inch sign; a line break in a cell becomes `line_break`."""
    if '"' not in text:
        return text
    end = re.escape(separator)
    # A cell may go on over several lines, but not into one that starts as a row of numbers does.
    inside = rf'(?:[^"\n]++|""|\n(?![ \t]*+[-+.\d][^\n"{end}]*+{end}))*+'
    cell = re.compile(rf'(?<![^{end}\n]) *+("{inside}") *?(?![^{end}\n])|"')
    return cell.sub(lambda match: match[1].replace("\n", line_break) if match[1] else "\u2033", text)


@dataclass
class TableBody:
    """The rows below the header, as they are read."""

    source: str
    separator: str
    is_single_column: bool
    next_line: int
    blocks: list[NDArray[np.float64]] = field(default_factory=list)
    lines: list[NDArray[np.int64]] = field(default_factory=list)
    row_widths: set[int] = field(default_factory=set)
    used: set[int] = field(default_factory=set)
    # For each column, the text of the first cell that is no number.
    odd: dict[int, str] = field(default_factory=dict)
    stamps: dict[int, list["pl.Series"]] = field(default_factory=dict)
    # The place and text of a number with a comma, and what tells whether that is a decimal comma.
    comma: str = ""
    has_point: bool = False
    all_grouped: bool = True
    # For each column, the first number such as 1.200, as long as no point in the file is surely a decimal point.
    pointed: dict[int, str] = field(default_factory=dict)
    has_decimal_point: bool = False
    with_hundreds: set[int] = field(default_factory=set)

    def add(self, text: str) -> None:
        import polars as pl

        rows, end = pl.Series([text]).str.split("\n")[0], f"\\x{ord(self.separator):02x}"
        cell = f'("[^"]*"|[^"{end}]*)'
        # Mending the quotes is slow, and most files that have any have them right.
        if '"' in text and not rows.str.contains(f"^{cell}({end}{cell})*$").all():
            rows = pl.Series([without_stray_quotes(text, self.separator)]).str.split("\n")[0]
        is_data = ~rows.str.contains(rf'{COMMENT}|^[\s,;|"]*$') | rows.str.contains(SPREADSHEET_ERROR)
        if self.is_single_column:
            is_data |= rows.str.contains(HASHES)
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
        if not self.blocks:
            self.stamps = {column: [] for column, cell in enumerate(cells.row(0)) if is_stamp((cell or "").strip())}
        for column, blocks in self.stamps.items():
            blocks.append(cells.to_series(column).fill_null("").str.strip_chars())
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
        if self.separator in ";\t" and not self.has_decimal_point:
            self._note_points(cells.str.strip_chars(), is_number, lines)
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

    def _note_points(self, cells: "pl.Series", is_number: NDArray[np.bool_], lines: NDArray[np.int64]) -> None:
        has_point = is_number & cells.str.contains(".", literal=True).to_numpy()
        self.has_decimal_point = not cells.filter(has_point).str.contains(GROUPED).all()
        if self.has_decimal_point:
            return
        by_column = has_point.reshape(-1, len(lines))
        for column in np.flatnonzero(by_column.any(1)).tolist():
            row = int(by_column[column].argmax())
            cell = cells[column * len(lines) + row]
            self.pointed.setdefault(column, f'{self.source}:{lines[row]}: the point in "{cell}"')
        is_hundreds = cells.str.contains(r"^[+-]?[1-9]\d\d$").to_numpy().reshape(-1, len(lines))
        self.with_hundreds.update(np.flatnonzero(is_hundreds.any(1)).tolist())

    def _unclear_point(self, column: int) -> str | None:
        """Semicolons come with decimal commas. Tabs come with either, so there it takes a 950 beside the 1.200."""
        is_suspect = self.separator == ";" or column in self.with_hundreds
        if self.has_decimal_point or column not in self.pointed or not is_suspect:
            return None
        return f"{self.pointed[column]} could group thousands; write plain numbers, as 1200 or 1.2"

    def table(self, above: list[str]) -> Table:
        """A column of labels, or with gaps, is at fault only if it is asked for."""
        import polars as pl

        if not self.used:
            raise InputError(f"{self.source}: found no row of numbers; expected a CSV table")
        if self.comma and (self.has_point or (self.separator != ";" and self.all_grouped)):
            is_point_unclear = self.pointed and not self.has_decimal_point
            mark = self.pointed[min(self.pointed)] if is_point_unclear else self.comma
            raise InputError(f"{mark} could group thousands; write plain numbers, as 1234.5")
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
                is_hidden = re.match(HASHES, cell)
                remedy = "widen the column and save it again" if is_hidden else "put a number there or remove the row"
                faults[position] = f"{where}: {cause}; {remedy}"
                # Where rows differ in length, a cell may have slipped into the wrong column, so none is safe to use.
                if len(self.row_widths) > 1 and is_number.any():
                    raise InputError(faults[position])
            elif unclear := self._unclear_point(int(used[position])):
                faults[position] = unclear
        headings = read_headings(above, self.separator, used.tolist(), self.source)
        stamps = {int(np.searchsorted(used, column)): pl.concat(blocks) for column, blocks in self.stamps.items()}
        return Table(self.source, headings, lines, columns.T, faults, stamps)
