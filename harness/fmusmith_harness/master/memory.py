"""The numbers that the compiled loop shares with Python, and with the parent of its process."""

from pathlib import Path

import numpy as np

from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.plan import Plan

BUFFER_VALUES = 1 << 18


class SharedMemory:
    """The header, the requests, the slots and the latest rows. In a file, they outlive a crash of the engine."""

    def __init__(self, plan: Plan, path: Path | None) -> None:
        self.path = path
        width = len(plan.signals)
        self.capacity = min(max(BUFFER_VALUES // width, 16), plan.steps)
        sizes = [p.HEADER_SIZE, p.MOST_REQUESTS, p.MOST_REQUESTS, len(plan.tables.sources), self.capacity * width]
        if path:
            block = np.asarray(np.memmap(path, float, "r+" if path.exists() else "w+", shape=sum(sizes)))
        else:
            block = np.zeros(sum(sizes))
        header, keys, self.request_values, self.values, rows = np.split(block, np.cumsum(sizes[:-1]))
        self.header, self.request_keys = header.view(np.int64), keys.view(np.int64)
        self.rows = rows.reshape(self.capacity, width)

    def leave_file(self) -> None:
        """Windows cannot delete a file that is still mapped."""
        for name in ("header", "request_keys", "request_values", "values"):
            setattr(self, name, getattr(self, name).copy())
        self.rows = self.rows[:0].copy()


def blame(plan: Plan, memory: SharedMemory, cause: str, time: float | None = None) -> str:
    """Puts the time before a cause, and the component that was called last."""
    member = list(plan.members)[memory.header[p.BUSY_MEMBER]]
    return f"t = {memory.values[0] if time is None else time:.9g} s: {member}: {cause}"
