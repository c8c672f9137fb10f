"""Fires the @when methods, and tells the integrator where their conditions may change."""

from abc import abstractmethod
from typing import Annotated, TypeAlias

from fmusmith.stepping.failures import FIRST_CLOCK_FAILURE
from fmusmith.stepping.memory import Memory, Numbers, States

PerEvent: TypeAlias = Annotated[Numbers, "EVENTS"]
# The value of each relation (left side less right), then the rate of each.
Watched: TypeAlias = Annotated[Numbers, "WATCHED"]

# Where inside a stride the relations are probed; irrational, so that no round period hides from it.
PROBE = 0.4142135623730951
ROUNDING = 1e-14
# An event chatters when its intervals keep shrinking to this share of the first, or when this many are too short.
ZENO_SHARE = 1e-5
MOST_HURRIED = 100


class Events(Memory):
    CLOCKS: int
    EVENTS: int
    RELATIONS: int
    FIRES_AT_START: list[int]

    holds: PerEvent
    still_holds: PerEvent
    x_at_event: States
    held: PerEvent
    fired_at: PerEvent
    interval: PerEvent
    first_interval: PerEvent
    shrinks: PerEvent
    hurried: PerEvent
    before: Watched
    inside: Watched
    after: Watched

    @abstractmethod
    def conditions(self, time: float, x: States, out: PerEvent) -> None: ...

    @abstractmethod
    def watch(self, time: float, x: States, rates: States, out: Watched) -> None: ...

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
        self.hurried[event] = self.hurried[event] + 1.0 if interval < 1e-10 + 1e-13 * abs(self.time) else 0.0
        self.interval[event] = interval
        self.fired_at[event] = self.time
        accumulates = self.shrinks[event] >= 3.0 and interval < ZENO_SHARE * self.first_interval[event]
        return accumulates or bool(self.hurried[event] > MOST_HURRIED)

    def is_resolved(self, stride: float) -> bool:
        """Whether each relation is straight enough over the stride to cross zero only where its ends show it."""
        for i in range(self.RELATIONS):
            rise = self.after[i] - self.before[i]
            bend = max(
                abs(stride * self.before[self.RELATIONS + i] - rise),
                abs(stride * self.after[self.RELATIONS + i] - rise),
                4.0 * abs(self.inside[i] - self.before[i] - PROBE * rise),
            )
            clearance = 0.0 if self.changes_sign(i) else min(abs(self.before[i]), abs(self.after[i]))
            if bend > max(0.5 * abs(rise), clearance, ROUNDING):
                return False
        return True

    def changes_sign(self, i: int) -> bool:
        return bool((self.before[i] > 0.0) != (self.after[i] > 0.0) or (self.before[i] < 0.0) != (self.after[i] < 0.0))

    def crossed(self) -> bool:
        for i in range(self.RELATIONS):  # noqa: SIM110
            if self.changes_sign(i):
                return True
        return False

    def first_crossing(self) -> float:
        """Newton's estimate of the time from the end of the stride to the earliest change of sign."""
        earliest = 1e300
        for i in range(self.RELATIONS):
            shift = -self.after[i] / self.after[self.RELATIONS + i]
            if (self.changes_sign(i) or shift > 0.0) and shift < earliest:
                earliest = shift
        return earliest
