"""Keeps a run to the wall clock, and counts the steps that miss it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

# A run that has fallen further behind the clock than this many seconds does not rush to catch up.
MOST_LAG = 1.0
LONGEST_SLEEP = 0.05


@dataclass
class Timing:
    """An overrun is a step that was done after the time at which it ends. Its lateness is in seconds."""

    steps: int = 0
    overruns: int = 0
    worst_lateness: float = 0.0

    def __str__(self) -> str:
        lateness = f"the worst lateness was {1000 * self.worst_lateness:.4g} ms"
        return f"real time: {self.overruns} overruns in {self.steps} steps; {lateness}"


class Pacer:
    """Every deadline counts from one anchor, so that a late step or a long sleep does not add up to a drift."""

    def __init__(self, step: float, speed: float = 1.0) -> None:
        self.step, self.speed = step, speed
        self.timing = Timing()
        self.is_anchored = False
        self._anchor_time, self._anchor_index, self._given_up = 0.0, 0, 0.0

    def anchor(self, index: int) -> None:
        """The step with this index starts now."""
        self._anchor_time, self._anchor_index, self._given_up = time.perf_counter(), index, 0.0
        self.is_anchored = True

    def lag(self, index: float) -> float:
        """By how many seconds the clock has passed the start of this step."""
        return time.perf_counter() - self._anchor_time - (index - self._anchor_index) * self.step / self.speed

    def due(self, index: int) -> int:
        """How many steps from this one on should be over by now. Only one, if it is hopeless to catch up."""
        return 1 if self._is_hopeless(index) else max(math.floor(self.lag(index) * self.speed / self.step), 0)

    def _is_hopeless(self, index: float) -> bool:
        return self.lag(index + 1) > MOST_LAG

    def note_done(self, first: int, end: float) -> None:
        """The steps from `first` up to `end`, of which the last may be a short one, have just been taken."""
        count, length = math.ceil(end - first), self.step / self.speed
        self.timing.steps += count
        if count > 0 and (lateness := self.lag(min(first + 1, end))) > 0:
            self.timing.overruns += min(math.ceil(lateness / length), count)
            self.timing.worst_lateness = max(self.timing.worst_lateness, lateness + self._given_up)
        if self._is_hopeless(end):
            lag = self.lag(end)
            self._anchor_time += lag
            self._given_up += lag

    def wait_for(self, index: float, is_interrupted: Callable[[], bool]) -> None:
        while (lag := self.lag(index)) < 0 and not is_interrupted():
            time.sleep(min(-lag, LONGEST_SLEEP))
