"""Finds where a stride first crosses the edge of a switch, an event or a requirement.

This reads the core's gaps along the solver's path, and so stands above both.
"""

from fmusmith.stepping.core.calls import Calls
from fmusmith.stepping.core.memory import Gaps
from fmusmith.stepping.solvers.integrator import Integrator
from fmusmith.stepping.subset import States, count, largest, maximum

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
# The path inside a stride is as accurate as its ends only this near to them.
NEAR_AN_END = 3e-3
# After this many crossings at one instant, each is located less finely, so that rounding cannot hold time still.
CROSSINGS_AT_ONCE = 8.0
# A crossing that stays within the stride's error through this many halvings is one of rounding, and is taken as it is.
MOST_DOUBTS = 8.0


class Crossings(Calls, Integrator):
    # The gaps at the end of the latest attempt, and the code of a requirement that fails there.
    after: Gaps
    violation: int
    # The length that ends the next stride just past a crossing.
    aim: float
    crossings_at_once: float
    doubts: float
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
        """False while the gaps stay far from their edges, and the states move no faster than when that was shown."""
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
        """Whether the gap moves one way, or turns back only by less than its distance from the edge there."""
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
        """Remembers how the gaps moved in a resolved stride, and gives whether it crosses an edge."""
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
        """False if the stride's own error may have carried a gap past its edge, as in a decay towards it."""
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

    def resolution(self, stride: float) -> float:
        return 1e-15 * (abs(self.start) + self.elapsed + stride)

    def examine(self, stride: float, end: float) -> bool:
        """Keeps the stride up to its first crossing, or else shortens the next attempt and gives False."""
        if self.uses_stiff():
            self.stiff_path()
        else:
            self.explicit_path(stride)
        can_halve = stride > 4.0 * self.resolution(self.length)
        if not self.is_resolved(stride) and can_halve:
            self.ceiling = 0.5 * stride
            return False
        self.ceiling = min(1.5 * self.ceiling, 1e300)
        if not self.note_examination(stride):
            self.crossings_at_once = 0.0
            self.doubts = 0.0
            self.keep(stride, end)
            for i in range(self.FIRST_STEEP, self.RELATIONS):
                self.side[i] = self.sign_of(self.before[i])
            return True
        if can_halve and self.doubts < MOST_DOUBTS and not self.is_crossing_certain(stride):
            self.doubts += 1.0
            self.ceiling = 0.5 * stride
            self.forget_leeway()
            return False
        interior = 1.0 if self.was_easy else NEAR_AN_END
        margin = self.resolution(stride) * 2.0 ** min(max(self.crossings_at_once - CROSSINGS_AT_ONCE, 0.0), 12.0)
        share = self.locate(stride, margin / stride, interior)
        if interior < share < 1.0 - interior and (1.0 - share) * stride > 8.0 * margin:
            self.aim = (1.0 + 0.5 * NEAR_AN_END) * share * stride
            return False
        self.moment = 16.0 * margin
        self.crossings_at_once = self.crossings_at_once + 1.0 if share * stride < self.moment else 0.0
        time = self.time + share * stride
        if share < 1.0:
            self.move_to(share)
            self.trial[:] = self.stage
        for i in range(self.RELATIONS):
            if self.is_crossing[i] and not self.is_sliding_relation[i] and self.is_wrong(i, self.located[i], 0.0):
                self.crossed_to[i] = self.after[i] if self.side[i] == 0.0 else self.located[i]
        self.slope_known = False
        self.keep(stride, min(self.elapsed + share * stride, end) if share < 1.0 else end)
        # The very time at which the gap was seen to be past its edge, whatever the sum above rounds to.
        self.time = time
        self.forget_leeway()
        self.ceiling = max(min(self.ceiling * 2.0**self.doubts, 1e300), 1e3 * self.moment)
        self.doubts = 0.0
        # Events see a crossing before it can turn into sliding, unless the state was on that edge all along.
        arrived = largest(self.is_crossing * self.side)
        if arrived == 0.0:
            self.choose_modes()
        return True
