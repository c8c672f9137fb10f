"""How far the signals of two runs lie apart."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from fmusmith_harness.results.result import BaseResult


@dataclass(frozen=True)
class Difference:
    """`share` is `largest` over the signal's range in the first run."""

    name: str
    unit: str
    largest: float
    time: float
    share: float


def differences(first: BaseResult, second: BaseResult, *, skip_last: bool = False) -> list[Difference]:
    """At the first run's times, as far as the second reaches; the worst share comes first."""
    shared = [
        (column, second.names[s.name][0]) for column, s in enumerate(first.signals) if column and s.name in second
    ]
    if not shared or not second.recording.length:
        return []
    ours, theirs = map(list, zip(*shared))
    largest, when = np.zeros(len(shared)), np.zeros(len(shared))
    low, high = np.full(len(shared), np.inf), np.full(len(shared), -np.inf)
    other_times = second.time
    end = min(other_times[-1], first.time[-1] if first.recording.length else -np.inf)
    for rows in first.recording.blocks():
        rows = rows[(rows[:, 0] >= other_times[0]) & (rows[:, 0] < end if skip_last else rows[:, 0] <= end)]
        if len(rows):
            begin = max(bisect_left(other_times, rows[0, 0]) - 1, 0)
            other = second.recording.rows(begin, bisect_left(other_times, rows[-1, 0]) + 1 - begin)
            resampled = np.column_stack([np.interp(rows[:, 0], other[:, 0], other[:, column]) for column in theirs])
            gaps = np.abs(rows[:, ours] - resampled)
            when = np.where(gaps.max(0) > largest, rows[gaps.argmax(0), 0], when)
            largest = np.maximum(largest, gaps.max(0))
            low, high = np.minimum(low, rows[:, ours].min(0)), np.maximum(high, rows[:, ours].max(0))
    shares = largest / np.maximum(np.maximum(high - low, largest), 1e-300)
    found = (
        Difference(first.signals[c].name, first.signals[c].unit, *map(float, v))
        for c, *v in zip(ours, largest, when, shares)
    )
    return sorted(found, key=lambda difference: -difference.share)
