"""A table's columns, by name or position, and in the units that are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import InputError, suggest
from fmusmith.support.tables.headings import Heading, plain, split_unit
from fmusmith.support.tables.stamps import seconds_of
from fmusmith.support.tables.stated import stated
from fmusmith.support.units import base_unit

if TYPE_CHECKING:
    import polars as pl

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Table:
    """`lines` holds each row's line in the file.

    `table[column]` and `values` are the file's own numbers, which a variable that is given them converts to its unit.
    """

    source: str
    headings: tuple[Heading, ...]
    lines: NDArray[np.int64]
    _values: Numbers
    # By position: why a column cannot be used as numbers, and the text of each that holds dates or times of day.
    _faults: dict[int, str]
    _stamps: dict[int, "pl.Series"]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Empty when the file has no header."""
        names = tuple(heading.name for heading in self.headings)
        return names if any(names) else ()

    @property
    def width(self) -> int:
        return len(self.headings)

    @property
    def values(self) -> Numbers:
        """All of it, which must then be numbers."""
        return self._stated(list(range(self.width)))

    def __getitem__(self, column: str | int) -> Numbers:
        """A column by name, in any letter case, or by position from 0."""
        return self._stated([self.position(column)])[:, 0]

    def __contains__(self, column: str) -> bool:
        return bool(self._named(column))

    def _stated(self, positions: list[int]) -> Numbers:
        numbers = np.column_stack([self._numbers(position) for position in positions])
        headings = [self.headings[position] for position in positions]
        if not any(heading.unit or heading.implied[1] for heading in headings):
            return numbers
        with_headings: Numbers = stated(numbers, np.tile(np.array(headings), (len(numbers), 1)))
        return with_headings

    def _numbers(self, position: int) -> Numbers:
        if fault := self._faults.get(position):
            raise InputError(fault)
        return self._values[:, position]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(plain(name), []).append(position)
        return positions

    def _named(self, column: str) -> list[int]:
        """The closest matches: "force (left)" is not "force (right)"."""
        alike = self._positions.get(plain(column)) or self._positions.get(plain(split_unit(column)[0]), [])
        return (
            [position for position in alike if self.headings[position].text == column]
            or [position for position in alike if plain(self.headings[position].text) == plain(column)]
            or [position for position in alike if self.headings[position].name == column]
            or [position for position in alike if plain(self.headings[position].name) == plain(column)]
            or [position for position in alike if self.headings[position].unit == split_unit(column)[1]]
        )

    def position(self, column: str | int) -> int:
        if not isinstance(column, str):
            if not -self.width <= column < self.width:
                raise InputError(f"{self.source}: needs {max(column + 1, -column)} columns, but has {self.width}")
            return column % self.width
        if len(found := self._named(column)) > 1:
            raise InputError(f'{self.source}: two columns are named "{column}"; rename one')
        if not found:
            remedy = suggest(column, self.names) if self.names else "add a header line that names the columns"
            raise InputError(f'{self.source}: there is no column "{column}"; {remedy}')
        return found[0]

    def heading(self, column: str | int) -> Heading:
        return self.headings[self.position(column)]

    def unit(self, column: str | int) -> str:
        """The unit as the file writes it, in a line of units or in a name such as "speed [rpm]"."""
        return self.heading(column).unit

    def in_unit(self, column: str | int, unit: str, assumed: str = "") -> Numbers:
        """Converted from the unit that the file states, or else from `assumed`; as it stands if `unit` is empty."""
        position = self.position(column)
        if position in self._stamps and unit and (line := base_unit("s").into(base_unit(unit))):
            return line[0] * self._seconds(position)
        numbers = self._numbers(position)
        gain, offset = self.headings[position].conversion(unit, assumed)
        return numbers if (gain, offset) == (1, 0) else gain * numbers + offset

    @property
    def _dates(self) -> list[int]:
        """The columns that hold a date and no time of day."""
        return [position for position, texts in self._stamps.items() if ":" not in texts[0]]

    def _seconds(self, position: int) -> Numbers:
        """A date and a time of day may each have a column."""
        dates = self._dates
        clocks = [p for p, texts in self._stamps.items() if ":" in texts[0][:3]]
        stamps = self._stamps[position]
        if len(dates) == len(clocks) == 1 and position in (*dates, *clocks):
            stamps = self._stamps[dates[0]] + " " + self._stamps[clocks[0]]
        if 1 == stamps.n_unique() < len(stamps) or 2 * stamps.n_unique() < len(stamps):
            raise InputError(
                f"{self.headings[position].place}: most rows repeat the time before them, so it is too coarse; "
                "save the times with their seconds and fractions of a second"
            )
        return seconds_of(stamps, self.unit(position), lambda row: f"{self.source}:{self.lines[row]}")

    def _counts_rows(self, position: int) -> bool:
        heading, numbers = self.headings[position], self._values[:, position]
        is_named_so = heading.is_row_number or bool(self.names and not heading.text)
        return (
            is_named_so
            and position not in self._faults
            and bool((numbers % 1 == 0).all() and (np.diff(numbers) > 0).all())
        )

    def _falls(self, position: int) -> bool:
        return bool((np.diff(self._values[:, position]) < 0).any())

    def _is_text(self, position: int) -> bool:
        return position in self._faults and bool(np.isnan(self._values[:, position]).all())

    def time_position(self, column: str | int | None = None) -> int:
        """Unless one is named: the column whose name or contents say that it is the time, or else the first."""
        if column is not None or "time" in self:
            return self.position("time" if column is None else column)
        usable = [p for p in range(self.width) if p in self._stamps or not self._is_text(p)] or [0]
        first = next((p for p in usable if self.headings[p].text), usable[0])
        lasting = [p for p in usable if p not in self._stamps and self.headings[p].measures(base_unit("s"))]
        # A small t may also be a temperature.
        is_plain_t = {p: self.headings[p].name == "t" and (first in lasting or self._falls(p)) for p in usable}
        if named := [p for p in usable if self.headings[p].is_time and (p == first or not is_plain_t[p])]:
            return named[0]
        # A date alone tells the least.
        timed = sorted({*lasting, *self._stamps}, key=lambda p: (p in self._dates, p))
        is_something_else = self._counts_rows(first) or self.headings[first].unit or first in self._dates
        if timed and (is_something_else or (np.diff(self._values[:, first]) == 1).all()):
            return timed[0]
        if self._stamps and first not in lasting:
            return next(p for p in timed if p in self._stamps)
        if self._counts_rows(first):
            raise InputError(
                f'{self.source}: "{self.headings[first].text}" numbers the rows, and no column is named "time"; '
                "give that name to the one that holds the time"
            )
        return first

    def times(self, column: str | int | None = None) -> Numbers:
        """The times in seconds, checked never to fall. Dates and times of day count from the first."""
        times = self.in_unit(self.time_position(column), "s")
        if len(falls := np.flatnonzero(np.diff(times) < 0)):
            raise InputError(f"{self.source}:{self.lines[falls[0] + 1]}: time goes back; sort the rows by time")
        return times

    def data_positions(self, wanted: int, time: int | None = None) -> list[int]:
        """The columns but the time and an index before it. If they are more than `wanted`, labels are left out too."""
        positions = [p for p in range(self.width) if p != time and not (p < (time or 0) and self._counts_rows(p))]
        if len(positions) <= wanted:
            return positions
        # A column that was meant to hold numbers must be complained about, not passed over for another.
        kept = [p for p in positions if not self._counts_rows(p) and (not self._is_text(p) or self.headings[p].unit)]
        return kept if len(kept) == wanted else positions

    def array(self, columns: Sequence[str] = ()) -> Numbers:
        """For an array with these columns: by name if the file has them all, or else in the file's order."""
        if not columns:
            is_indexed = self.width > 1 and not self.headings[0].text and self._counts_rows(0)
            numbers = self._stated(list(range(is_indexed, self.width)))
            return numbers[:, 0] if numbers.shape[1] == 1 else numbers
        time = self.time_position() if columns[0] == "time" else None
        others = columns if time is None else columns[1:]
        is_named = all(name in self for name in others)
        positions = [*map(self.position, others)] if is_named else self.data_positions(len(others), time)
        if len(positions) != len(others):
            raise InputError(
                f"{self.source}: has {self.width} columns for {', '.join(columns)}; give those columns these names"
            )
        numbers = self._stated(positions)
        return numbers if time is None else np.column_stack([self.times(time), numbers])
