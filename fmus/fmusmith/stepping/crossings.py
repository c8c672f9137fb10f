"""Finds where a stride first crosses the edge of a switch, an event or a requirement."""

from fmusmith.stepping.memory import Gaps
from fmusmith.stepping.rounding import Rounding
from fmusmith.stepping.subset import States, count, maximum

# Where inside a stride the gaps are probed, and over how much of it their slopes are taken. Both are irrational, so
# that no round period hides from them.
PROBE = 0.4142135623730951
NUDGE = 1.4142135623730951e-3
MOST_UNEXAMINED = 64
# A gap is blurred by as much as it changes when the states change by this share.
BLURRING_SHAKE = 2e-13
# What was learnt of the paces and the swings shrinks by this at each examination.
FADING = 0.7
LOCATION_TRIES = 200
# The true error may be this many times its estimate.
ERROR_MARGIN = 10.0


class Crossings(Rounding):
    # The gaps a little along the tangents at both ends, and at the probe.
    near_start: Gaps
    near_end: Gaps
    inside: Gaps
    is_crossing: Gaps
    located: Gaps
    # How far the states and the time moved in the strides last examined, and how far the gaps then swung.
    pace: States
    time_pace: float
    swing: Gaps
    unexamined: int

    def needs_examining(self, stride: float) -> bool:
        """Not while the gaps stay far from their edges, and the states move no faster than when that was shown."""
        self.unexamined += 1
        if self.unexamined > MOST_UNEXAMINED or stride > 2.0 * self.time_pace or not self.is_far_from_edges(self.after):
            return True
        slow = count(abs(self.trial - self.x) + stride * abs(self.slope) <= 2.0 * self.pace + self.allowed + self.noise)
        return slow < self.STATES

    def move_to(self, share: float) -> None:
        """Puts the state at this share of the stride into `stage`."""
        self.stage[:] = self.x + share * (self.linear + share * (self.quadratic + share * self.cubic))

    def is_resolved(self, stride: float) -> bool:
        """Whether no gap can cross zero inside the stride unless its ends show it. Needs the path."""
        self.move_to(PROBE)
        self.evaluate(self.time + PROBE * stride, self.stage, self.shaken_slope, self.inside)
        if self.is_plainly_clear():
            return True
        self.stage[:] = self.x + NUDGE * self.linear
        self.evaluate(self.time + NUDGE * stride, self.stage, self.shaken_slope, self.near_start)
        self.stage[:] = self.trial - NUDGE * (self.linear + 2.0 * self.quadratic + 3.0 * self.cubic)
        self.evaluate(self.time + (1.0 - NUDGE) * stride, self.stage, self.shaken_slope, self.near_end)
        knows_blur = False
        for i in range(self.RELATIONS):
            if self.is_clear(i):
                continue
            if not knows_blur:
                self.measure_blur()
                knows_blur = True
            if not self.is_clear(i) and not self.is_monotonic(i):
                return False
        return True

    def is_plainly_clear(self) -> bool:
        """The slopes at the ends are not needed while the probe and both ends differ by far less than the gaps."""
        self.near_start[:] = self.before + NUDGE * (self.after - self.before)
        self.near_end[:] = self.after - NUDGE * (self.after - self.before)
        for i in range(self.RELATIONS):
            spread = max(abs(self.inside[i] - self.before[i]), abs(self.after[i] - self.before[i]))
            if not 4.0 * spread <= self.clearance(i, self.after[i]):
                return False
        return True

    def measure_blur(self) -> None:
        self.evaluate(self.shake_states(BLURRING_SHAKE), self.shaken, self.shaken_slope, self.is_crossing)
        for i in range(self.FIRST_STEEP):
            if not self.is_sliding_relation[i]:
                self.blur[i] = max(0.25 * self.blur[i], 4.0 * abs(self.is_crossing[i] - self.before[i]))

    def lean(self, i: int, change: float) -> float:
        """By how much an end's slope, times the stride, exceeds the gap's rise; `change` is that over the nudge."""
        excess = change - NUDGE * (self.after[i] - self.before[i])
        return float(excess / NUDGE) if abs(excess) > (self.blur_of(i) if i < self.FIRST_STEEP else 0.0) else 0.0

    def miss(self, i: int, first: float, last: float) -> float:
        """How far the probe is off the cubic with these leans."""
        line = self.before[i] + PROBE * (self.after[i] - self.before[i])
        return float(abs(self.inside[i] - line - PROBE * (1.0 - PROBE) * ((1.0 - PROBE) * first - PROBE * last)))

    def stray(self, i: int) -> float:
        """A generous bound on how far the gap leaves the straight line between its ends."""
        first = self.lean(i, self.near_start[i] - self.before[i])
        last = self.lean(i, self.after[i] - self.near_end[i])
        return 0.5 * max(abs(first), abs(last)) + 4.0 * self.miss(i, first, last)

    def clearance(self, i: int, gap: float) -> float:
        return float(self.side[i] * gap if self.side[i] != 0.0 else -abs(gap)) + self.blur_of(i)

    def is_clear(self, i: int) -> bool:
        return self.stray(i) <= min(self.clearance(i, self.before[i]), self.clearance(i, self.after[i]))

    def is_monotonic(self, i: int) -> bool:
        """Or near enough: it turns back only by less than its distance from the edge there."""
        rise = self.after[i] - self.before[i]
        if not abs(rise + self.inside[i] + self.near_start[i] + self.near_end[i]) < 1e300:
            return True
        size = abs(rise)
        direction = 1.0 if rise > 0.0 else -1.0
        first = self.lean(i, self.near_start[i] - self.before[i])
        last = self.lean(i, self.after[i] - self.near_end[i])
        blur = self.blur_of(i)
        for end in range(2):
            slope = size + direction * (last if end else first)
            distance = abs(self.after[i] if end else self.before[i]) + blur
            if slope < -0.1 * size - blur or (slope < 0.0 and slope * (slope / size) > distance + 1e-24 * size):
                return False
        if not -blur <= direction * (self.inside[i] - self.before[i]) <= size + blur:
            return False
        # A gap that leaves its edge as a high power of time looks the same at any stride.
        if abs(self.before[i]) + abs(rise + first) <= 0.01 * size + blur:
            return True
        return (
            bool(max(direction * first, direction * last) <= 2.0 * size)
            and self.miss(i, first, last) <= 0.1 * size + blur
        )

    def note_examination(self, stride: float) -> bool:
        """Of a resolved stride. Gives whether it crosses an edge."""
        crosses = False
        self.unexamined = 0
        self.time_pace = max(FADING * self.time_pace, stride)
        self.pace[:] = maximum(FADING * self.pace, abs(self.trial - self.x) + stride * abs(self.slope))
        for i in range(self.RELATIONS):
            self.is_crossing[i] = 1.0 if self.is_wrong(i, self.after[i], self.blur_of(i)) else 0.0
            crosses = crosses or bool(self.is_crossing[i])
            self.swing[i] = max(FADING * self.swing[i], self.stray(i) + abs(self.after[i] - self.before[i]))
            self.examined[i] = self.after[i]
            self.leeway[i] = 0.8 * self.clearance(i, self.after[i]) - 2.5 * self.swing[i]
        return crosses

    def is_crossing_certain(self, stride: float) -> bool:
        """Not if the stride's own error may have carried a gap past its edge, as in a decay towards it."""
        self.stage[:] = self.trial - self.error
        self.evaluate(self.time + stride, self.stage, self.shaken_slope, self.inside)
        for i in range(self.RELATIONS):
            is_doubtful = ERROR_MARGIN * abs(self.inside[i] - self.after[i]) > abs(self.after[i])
            if self.is_crossing[i] and self.side[i] != 0.0 and is_doubtful:
                return False
        return True

    def overshoot(self, gaps: Gaps) -> float:
        """Above zero once one of the crossing relations is past its edge."""
        furthest = -1e300
        for i in range(self.RELATIONS):
            if self.is_crossing[i]:
                past = -self.side[i] * gaps[i] if self.side[i] != 0.0 else abs(gaps[i])
                at_start = (
                    -self.side[i] * self.before[i]
                    if self.side[i] != 0.0
                    else max(abs(self.before[i]), self.rest_blur[i])
                )
                share = (past - max(at_start, 0.0)) / (abs(self.after[i] - self.before[i]) + 1e-300)
                if not abs(share) < 1e300:
                    share = 1.0 if self.is_wrong(i, gaps[i], 0.0) else -1.0
                furthest = max(furthest, share)
        return furthest

    def locate(self, stride: float, margin: float, interior: float) -> float:
        """The share of the stride just past the first crossing, to within `margin`, by the Illinois method.

        One that is further than `interior` from both ends is only located roughly, since the path is too.
        """
        early = 0.0
        late = 1.0
        below = min(self.overshoot(self.before), 0.0)
        above = max(self.overshoot(self.after), 1e-300)
        least_move = margin
        moved = 0
        self.located[:] = self.after
        for _ in range(LOCATION_TRIES):
            width = late - early
            if width <= 2.0 * margin or (interior < early and late < 1.0 - interior and width < 0.1 * interior * late):
                break
            move = min(least_move, 0.5 * width)
            chord = early + width * below / (below - above)
            share = min(max(chord, early + move), late - move)
            # Rounding may keep a gap at zero for a while.
            least_move = 8.0 * least_move if share != chord else margin
            self.move_to(share)
            self.evaluate(self.time + share * stride, self.stage, self.shaken_slope, self.inside)
            past = self.overshoot(self.inside)
            if past > 0.0:
                late = share
                self.located[:] = self.inside
                above = past
                below = 0.5 * below if moved > 0 else below
                moved = 1
            else:
                early = share
                below = past
                above = 0.5 * above if moved < 0 else above
                moved = -1
        return late
