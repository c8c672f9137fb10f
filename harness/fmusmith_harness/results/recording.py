"""Rows of numbers in a nameless file, so that memory does not grow with the length of a run."""

import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from fmusmith.support.files import cache_folder
from fmusmith_harness.spec.expressions import Block

BLOCK_VALUES = 1 << 20


class Recording:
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

    def rows(self, first: int = 0, count: int | None = None) -> Block:
        """Mapped, not read."""
        count = self.length - first if count is None else min(count, self.length - first)
        if count <= 0:
            return np.empty((0, self.width))
        return np.asarray(np.memmap(self.file, float, "r", 8 * self.width * first, (count, self.width)))

    def blocks(self, first: int = 0, end: int | None = None) -> Iterator[Block]:
        """Each is unmapped before long. There is always one, if only an empty one."""
        count, end = max(BLOCK_VALUES // self.width, 1), self.length if end is None else end
        return (self.rows(start, min(count, end - start)) for start in range(first, max(end, first + 1), count))
