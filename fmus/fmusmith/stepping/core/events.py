"""Fires the @when methods."""

from abc import abstractmethod
from typing import Annotated, TypeAlias

from fmusmith.stepping.constants import Schedule
from fmusmith.stepping.core.outputs import Outputs
from fmusmith.stepping.failures import FIRST_CLOCK_FAILURE
from fmusmith.stepping.subset import Numbers, States

PerEvent: TypeAlias = Annotated[Numbers, "EVENTS"]

# An event chatters when its intervals keep shrinking to this share of the first, or when this many are too short.
ZENO_SHARE = 1e-5
MOST_HURRIED = 100


class Events(Outputs, Schedule):
    holds: PerEvent
    still_holds: PerEvent
    x_at_event: States
    held: PerEvent
    fired_at: PerEvent
    interval: PerEvent
    first_interval: PerEvent
    shrinks: PerEvent
    hurried: PerEvent

    @abstractmethod
    def conditions(self, time: float, x: States, out: PerEvent) -> None: ...

    def run(self, method: int, step: float) -> bool:
        self.refresh_averaged()
        self.failure = self.call(method, step)
        self.touch()
        self.has_run_method = True
        return self.failure == 0

    def arm_events(self) -> None:
        self.conditions(self.time, self.x, self.holds)
        for event in range(self.EVENTS):
            self.held[event] = 0.0 if self.FIRES_AT_START[event] else self.holds[event]
            self.fired_at[event] = -1e300

    def settle(self) -> bool:
        """Fires, in order, those whose condition has turned true; then those that this has made true, and so on.

        One that an earlier one has overtaken by changing a mode does not fire. Resetting a continuous state overtakes
        nothing, so that several methods can answer the same crossing.
        """
        while self.EVENTS > 0 and not self.settled:
            self.refresh_averaged()
            self.settled = True
            self.conditions(self.time, self.x, self.holds)
            self.x_at_event[:] = self.x
            for event in range(self.EVENTS):
                if self.holds[event] > self.held[event] and not self.settled:
                    self.conditions(self.time, self.x_at_event, self.still_holds)
                    self.holds[event] = self.still_holds[event]
                rose = self.holds[event] > self.held[event]
                self.held[event] = self.holds[event]
                if rose and self.chatters(event):
                    return self.fail(FIRST_CLOCK_FAILURE + self.CLOCKS + event)
                if rose and not self.run(self.CLOCKS + event, 0.0):
                    return False
        return True

    def chatters(self, event: int) -> bool:
        """A ball's last bounces are too small to resolve, and it would sink through the floor without this."""
        interval = self.time - self.fired_at[event]
        if interval < self.interval[event] and self.interval[event] < 1e299:
            self.shrinks[event] += 1.0
        else:
            self.shrinks[event] = 0.0
            self.first_interval[event] = interval
        instant = min(1e-10, 1e-7 * self.length) + 1e-13 * abs(self.time) + self.moment
        self.hurried[event] = self.hurried[event] + 1.0 if interval < instant else 0.0
        self.interval[event] = interval
        self.fired_at[event] = self.time
        accumulates = self.shrinks[event] >= 3.0 and interval < ZENO_SHARE * self.first_interval[event]
        return accumulates or bool(self.hurried[event] > MOST_HURRIED)
