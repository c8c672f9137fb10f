"""The last resort, for a state that a switch holds at a point and not along an edge.

Friction in a plane does that, and a super-twisting controller. The switch then flips infinitely often in a finite
time. Euler's method with strides that move no state by more than the tolerance passes through that: it chatters
within the tolerance, and is right on average.
"""

from fmusmith.stepping.solvers.rounding import Rounding
from fmusmith.stepping.subset import States, count, largest, maximum

# Progress is looked at after this many attempts, of which this share must have been setbacks: rejected, or
# too short to move any state by much more than its allowed error.
WINDOW = 1024
SETBACK_SHARE = 0.4
FUTILE_MOVE = 100.0
# Creeping must be this many times quicker. It goes on for this many strides, before the solver tries again.
LEAST_GAIN = 10.0
BURST = 20_000
# With strides under this share of the run, no setback is needed to tell that the solver is stuck.
HOPELESS_SHARE = 1e-11


class Creeping(Rounding):
    window_start: float
    setbacks: int
    creeps_left: int
    creep_stride: float
    steepest: States
    # Set once a state has chattered from the moment it moved, so that its travel says nothing of its size.
    chattered_from_rest: bool

    def is_futile(self) -> bool:
        move = largest((self.trial - self.x) / self.allowed)
        return self.was_demanding and move < FUTILE_MOVE

    def longest_creep(self) -> float:
        longest = self.tolerance * self.duration()
        self.steepest[:] = maximum(abs(self.slope), (1.0 - 1.0 / BURST) * self.steepest)
        sizeless = 1e3 * longest if self.chattered_from_rest else 0.0
        quickest = largest((self.travel >= sizeless * self.steepest) * self.slope / (self.travel + self.least_size))
        shortest = self.tolerance * self.length if self.chattered_from_rest else 0.0
        return min(longest, max(self.tolerance / (quickest + 1e-300), shortest))

    def consider_creeping(self, stride: float) -> None:
        """`stride` is what the solver manages."""
        if stride < HOPELESS_SHARE * self.duration():
            instant = 10.0 * HOPELESS_SHARE * self.duration()
            # One that grows without bound is quick too, but it never turns back.
            turned = count((self.travel <= instant * abs(self.slope)) & (abs(self.x - self.origin) < self.travel))
            self.chattered_from_rest = self.chattered_from_rest or turned > 0
        self.creep_stride = self.longest_creep()
        if LEAST_GAIN * stride < self.creep_stride:
            self.creeps_left = BURST

    def end_window(self) -> None:
        average = (self.elapsed - self.window_start) / WINDOW
        is_stuck = self.setbacks > SETBACK_SHARE * WINDOW or average < HOPELESS_SHARE * self.duration()
        if is_stuck and self.creeps_left == 0:
            self.consider_creeping(average)
        self.window_start = self.elapsed
        self.setbacks = 0

    def creep(self, remaining: float) -> float:
        """Puts the end of the next stride into `trial`, and gives its length."""
        self.creeps_left -= 1
        self.creep_stride = min(1.01 * self.creep_stride, self.longest_creep())
        stride = min(self.creep_stride, remaining)
        self.trial[:] = self.x + stride * self.slope
        self.end_slope[:] = self.slope
        self.was_easy = True
        self.slope_known = False
        self.note_creep()
        return stride

    def note_creep(self) -> None:
        """For a system with switches: this stride passes their edges unexamined."""
