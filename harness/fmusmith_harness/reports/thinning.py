"""Thins a recording to what a plot can show. Each short stretch keeps its extremes, so that no spike is lost."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fmusmith_harness.reports.chart import MOST_LINES
from fmusmith_harness.results.recording import BLOCK_VALUES, Recording
from fmusmith_harness.spec.expressions import Block

# The stretches of a finished recording, and the most of a growing one.
BUCKETS, MOST_BUCKETS = 700, 512
Curves = list[tuple[Block, Block]]


def _extreme_rows(block: Block, size: int) -> NDArray[np.intp]:
    """For each column, the rows of its lowest and its highest value in each `size` rows, in the order of time."""
    buckets = np.pad(block, ((0, -len(block) % size), (0, 0)), "edge").reshape(-1, size, block.shape[1])
    rows = np.sort(np.stack([buckets.argmin(1), buckets.argmax(1)], axis=1), axis=1)
    rows += size * np.arange(len(buckets))[:, None, None]
    return rows.reshape(-1, block.shape[1])


def _extremes(points: Block, size: int) -> Block:
    return np.take_along_axis(points, _extreme_rows(points, size), 0)


def outline(recording: Recording, series: Callable[[Block], Block], first: int = 0, end: int | None = None) -> Curves:
    """The times and the values to draw for each column of `series`, from a finished recording."""
    end = recording.length if end is None else end
    size = (end - first) // BUCKETS
    times, values = [], []
    for rows in recording.blocks(first, end):
        block = series(rows)[:, :MOST_LINES]
        picks = np.broadcast_to(np.arange(len(rows))[:, None], block.shape)
        if (stretch := min(size, len(rows))) > 2:
            picks = np.concatenate([picks[:1], _extreme_rows(block, stretch), picks[-1:]])
        times.append(rows[:, 0][picks])
        values.append(np.take_along_axis(block, picks, 0))
    return list(zip(np.concatenate(times).T, np.concatenate(values).T))


class Envelope:
    """For a recording that grows. Each row is read once; the buckets that are kept join in pairs as more come."""

    def __init__(self, recording: Recording, series: Callable[[Block], Block]) -> None:
        self.recording, self.series = recording, series
        self.size, self.read = 2, 0
        self.kept = self._points(0)

    @property
    def is_behind(self) -> bool:
        return self.recording.length - self.read >= self.size

    def points(self) -> Block:
        """Time, then each line. One call reads a bounded amount, so that the page stays lively."""
        budget = max(BLOCK_VALUES // self.recording.width, self.size)
        while budget > 0 and self.is_behind:
            room = MOST_BUCKETS - len(self.kept) // 2
            count = self.size * min(room, (self.recording.length - self.read) // self.size, budget // self.size or 1)
            self.kept = np.concatenate([self.kept, _extremes(self._points(count), self.size)])
            self.read, budget = self.read + count, budget - count
            if len(self.kept) == 2 * MOST_BUCKETS:
                self.kept, self.size = _extremes(self.kept, 4), 2 * self.size
        rest = self._points(self.size)
        return np.concatenate([self.kept, _extremes(rest, len(rest)) if len(rest) > 2 else rest])

    def _points(self, count: int) -> Block:
        rows = self.recording.rows(self.read, count)
        return np.column_stack([rows[:, 0], self.series(rows)])
