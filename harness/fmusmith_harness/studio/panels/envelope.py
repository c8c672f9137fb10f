"""A growing recording, thinned to what a plot can show without losing a spike."""

from collections.abc import Callable

import numpy as np

from fmusmith_harness.results.recording import BLOCK_VALUES, Recording
from fmusmith_harness.spec.expressions import Block

MOST_BUCKETS = 512


class Envelope:
    """Each row is read once. Full buckets are kept as their two extremes, and join in pairs as the run grows."""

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


def _extremes(points: Block, size: int) -> Block:
    """The lowest and the highest of each column in each bucket, in the order in which they came."""
    buckets = points.reshape(-1, size, points.shape[1])
    picks = np.sort(np.stack([buckets.argmin(1), buckets.argmax(1)], axis=1), axis=1)
    return np.take_along_axis(buckets, picks, 1).reshape(-1, points.shape[1])
