"""Rows of numbers in a nameless file, so that memory does not grow with the length of a run."""

import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from fmusmith.support.files import cache_folder
from fmusmith_harness.spec.expressions import Block

BLOCK_VALUES = 1 << 20


class _RowFile:
    """It only grows, so that rows which a result or a snapshot holds never change."""

    def __init__(self, width: int) -> None:
        self.width, self.length = width, 0
        # The system's temporary folder is often held in memory.
        self.file = tempfile.TemporaryFile(dir=cache_folder(), buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, rows: Block) -> None:
        self.file.seek(8 * self.width * self.length)
        remaining = np.ascontiguousarray(rows).reshape(-1).view(np.uint8)
        while len(remaining):
            remaining = remaining[self.file.write(remaining.data) :]
        self.length += len(rows)

    def rows(self, first: int, count: int) -> Block:
        return np.asarray(np.memmap(self.file, float, "r", 8 * self.width * first, (count, self.width)))


class Recording:
    """Its copies share its file, in which each has its own stretches of rows."""

    def __init__(self, width: int) -> None:
        self.width, self.length = width, 0
        self._file: _RowFile | None = None
        self._stretches: list[range] = []

    def copy(self, *, empty: bool = False) -> "Recording":
        """It copies no row. What either is given afterwards does not show in the other."""
        copy = Recording(self.width)
        copy._file = self._file
        if not empty:
            copy.length, copy._stretches = self.length, self._stretches.copy()
        return copy

    def append(self, rows: Block) -> None:
        if not len(rows):
            return
        # Going back again and again leaves rows in the file that nothing may need any more.
        if self._file is None or (self._file.length - 2 * self.length) * self.width > BLOCK_VALUES:
            self._move_to_own_file()
        assert self._file
        first = self._file.length
        self._file.append(rows)
        if self._stretches and self._stretches[-1].stop == first:
            self._stretches[-1] = range(self._stretches[-1].start, self._file.length)
        else:
            self._stretches.append(range(first, self._file.length))
        self.length += len(rows)

    def rows(self, first: int = 0, count: int | None = None) -> Block:
        """Mapped, not read."""
        count = self.length - first if count is None else min(count, self.length - first)
        if count <= 0:
            return np.empty((0, self.width))
        if len(self._stretches) > 1:
            self._move_to_own_file()
        assert self._file
        return self._file.rows(self._stretches[0].start + first, count)

    def blocks(self, first: int = 0, end: int | None = None) -> Iterator[Block]:
        """Each is unmapped before long. There is always one, if only an empty one."""
        count, end = max(BLOCK_VALUES // self.width, 1), self.length if end is None else end
        return (self.rows(start, min(count, end - start)) for start in range(first, max(end, first + 1), count))

    def _move_to_own_file(self) -> None:
        file, count = _RowFile(self.width), max(BLOCK_VALUES // self.width, 1)
        for stretch in self._stretches:
            assert self._file
            for first in stretch[::count]:
                file.append(self._file.rows(first, min(count, stretch.stop - first)))
        self._file, self._stretches = file, [range(file.length)] if file.length else []
