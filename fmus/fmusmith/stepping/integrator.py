"""Takes the strides: controls their length, chooses the method, and ends one at each crossing."""

from fmusmith.stepping.creeping import WINDOW, Creeping
from fmusmith.stepping.failures import DIVERGED, STALLED, STIFF
from fmusmith.stepping.subset import largest

FIRST_STRIDE = 1e-3
# Progress is reviewed after this many strides of one step, and is hopeless if the step needs the second number.
REVIEW = 100_000
HOPELESS = 1e8
# Rounding and sizes are measured again after this many strides that were not easy.
MEASURING_PERIOD = 32
# This many more rejected than accepted strides, with the latter counting a quarter, point to a grainy derivative.
STRUGGLE = 5.0
# The other method is tried after this many of its own strides' worth of work, and must be this much cheaper.
PATIENCE = 12.0
ADVANTAGE = 1.3
# The path inside a stride is as accurate as its ends only this near to them.
NEAR_AN_END = 3e-3
# After this many crossings at one instant, each is located less finely, so that rounding cannot hold time still.
CROSSINGS_AT_ONCE = 8.0
# A crossing that stays within the stride's error through this many halvings is one of rounding, and is taken as it is.
MOST_DOUBTS = 8.0


class Integrator(Creeping):
    looks_stiff: bool
    stride: float
    # The length that ends the next stride just past a crossing, and the longest that the gaps have lately allowed.
    aim: float
    ceiling: float
    crossings_at_once: float
    doubts: float
    strides: int
    reviewed_at: float
    unmeasured: int
    struggle: float
    work_since_trial: float

    def start_integrator(self) -> None:
        self.is_stiff = not self.HAS_EXPLICIT
        self.stride = min(FIRST_STRIDE, self.MAX_STRIDE)
        self.aim = 1e300
        self.ceiling = 1e300
        self.unmeasured = MEASURING_PERIOD
        self.start_accuracy()
        self.start_rounding()

    def attempt(self, stride: float, covers_step: bool) -> float:
        """Takes a stride without keeping it, and gives its error as a share of what is allowed."""
        self.was_easy = self.STATES == 0
        if self.STATES == 0:
            self.violation = self.evaluate(self.time + stride, self.trial, self.end_slope, self.after)
            return 0.0
        if self.uses_stiff() or not self.HAS_EXPLICIT:
            return self.rodas(stride)
        return self.explicit_attempt(stride, covers_step)

    def growth(self, error: float) -> float:
        """The factor on the stride that would bring this error to 1."""
        return float(1.0 / (error**0.5) ** 0.5 if self.uses_stiff() else error**-0.2)

    def integrate(self, until: float) -> bool:
        while self.elapsed < until:
            if not self.restart() or not self.count_attempt(until - self.elapsed):
                return False
            if self.creeps_left > 0:
                stride = self.creep(until - self.elapsed)
                if not self.is_trial_finite():
                    return False
                self.keep(stride, min(self.elapsed + stride, until))
            elif not self.try_stride(until):
                if self.failure != 0:
                    return False
                continue
            if not self.settle():
                return False
            if self.RELATIONS > 0 and self.moment > 0.0 and not (self.restart() and self.settle()):
                return False
            if self.broken != 0 and self.slope_known:
                return self.fail(self.broken)
        return True

    def try_stride(self, until: float) -> bool:
        """Gives whether time has advanced."""
        remaining = until - self.elapsed
        if self.HAS_EXPLICIT and self.HAS_STIFF and self.work_since_trial > PATIENCE:
            self.try_other_method(remaining)
        stride = min(self.stride, remaining)
        if self.RELATIONS > 0:
            stride = min(stride, self.aim, self.ceiling)
            self.aim = 1e300
        error = self.attempt(stride, stride == remaining)
        if not self.was_easy:
            self.count_work(stride, remaining)
            if self.HAS_STIFF and self.strides % 8 == 0 and self.is_futile():
                self.setbacks += 8
            error = self.reconsider(stride, error)
        error = max(error, self.turn_error())
        if not error <= 1.0:
            self.setbacks += 1
            self.shorten(stride, error)
            return False
        # A stride that something else cut short says nothing against the longer one.
        if stride == self.stride or error > 0.5:
            self.stride = min(stride * min(5.0, 0.9 * self.growth(error + 1e-30)), self.MAX_STRIDE)
        end = until if stride == remaining else self.elapsed + stride
        if self.RELATIONS > 0 and self.needs_examining(stride):
            return self.examine(stride, end)
        self.keep(stride, end)
        return True

    def restart(self) -> bool:
        if not self.slope_known:
            self.choose_modes()
            self.jacobian_known = False
        return self.broken == 0 or self.fail(self.broken)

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

    def keep(self, stride: float, elapsed: float) -> None:
        self.note_sizes(stride)
        self.elapsed = elapsed
        self.time = self.start + elapsed
        self.x[:] = self.trial
        self.slope[:] = self.end_slope
        self.before[:] = self.after
        self.broken = self.violation
        self.jacobian_known = False
        self.fresh = 0
        self.settled = False
        if self.is_sliding():
            self.look()
            self.stay_on_edges()

    def reconsider(self, stride: float, error: float) -> float:
        """Judges the error again where it may be rounding, or be of a state that has no size yet."""
        self.unmeasured += 1
        self.struggle = max(self.struggle + (-0.25 if error <= 1.0 else 1.0), 0.0)
        is_due = self.unmeasured >= MEASURING_PERIOD and self.was_demanding
        if (error <= 1.0 and not is_due) or not error < 1e300:
            return error
        is_struggling = self.struggle > STRUGGLE
        if not (is_due or is_struggling or self.may_be_rounding(stride) or self.is_starting()):
            return error
        self.unmeasured = 0
        if is_struggling:
            self.struggle = 1.0
            self.measure_grain(stride)
        self.foresee_sizes()
        self.measure_noise(stride)
        return self.error_share()

    def count_work(self, stride: float, remaining: float) -> None:
        """Towards a trial of the other method. Explicit strides count only while they look limited by stability."""
        if self.uses_stiff():
            self.work_since_trial += 1.0
        elif self.HAS_STIFF and stride < remaining and self.strides % 4 == 0 and not self.stiffness(stride) < 0.7:
            self.work_since_trial += 4.0 / self.STIFF_COST

    def try_other_method(self, remaining: float) -> None:
        """Changes to it if it manages one stride of the length at which it would be cheaper."""
        stride = min(self.stride, self.ceiling)
        if self.is_stiff:
            stride = min(stride, remaining) * ADVANTAGE / self.STIFF_COST
            is_better = self.dormand_prince(stride) <= 1.0 and self.stiffness(stride) < 2.0
        else:
            stride = stride * ADVANTAGE * self.STIFF_COST
            if stride > min(remaining, self.MAX_STRIDE):
                return
            is_better = self.rodas(stride) <= 1.0
        self.work_since_trial = 0.0
        if is_better:
            self.is_stiff = not self.is_stiff
            self.stride = min(stride, self.MAX_STRIDE)

    def shorten(self, stride: float, error: float) -> None:
        self.stride = stride * (max(0.1, 0.9 * self.growth(error)) if error < 1e300 else 0.1)
        shortening = self.stride / stride
        self.noise[:] = shortening * self.noise
        if self.stride > 1e-15 * self.elapsed + 1e-30:
            return
        worst = self.worst_state()
        if error < 1e300 and self.travel[worst] == 0.0:
            # Its derivative jumps, and it has no size yet against which the shortest stride could be accurate.
            self.least_size[worst] = max(self.least_size[worst], 100.0 * abs(self.error[worst]) / self.tolerance)
            self.stride = stride
            return
        if error < 1e300:
            self.consider_creeping(stride)
        if self.creeps_left > 0:
            self.stride = self.creep_stride
            return
        for i in range(self.STATES):
            if not abs(self.slope[i]) < 1e300:
                worst = i
        self.diverge(worst)

    def diverge(self, state: int) -> bool:
        self.culprit = self.FIRST_STATE + state + 1
        return self.fail(DIVERGED)

    def is_trial_finite(self) -> bool:
        for i in range(self.STATES):
            if not abs(self.trial[i]) < 1e300:
                return self.diverge(i)
        return True

    def count_attempt(self, remaining: float) -> bool:
        """Gives False if the step has stalled."""
        self.strides += 1
        if self.strides == 1:
            self.window_start = self.elapsed
            self.reviewed_at = self.elapsed
            self.setbacks = 0
        if self.strides % WINDOW == 0:
            if not self.HAS_STIFF and self.STATES > 0 and self.creeps_left == 0:
                self.looks_stiff = self.looks_stiff or self.stiffness(self.stride) > 1.5
            self.end_window()
        if self.strides % REVIEW != 0:
            return True
        progress = self.elapsed - self.reviewed_at
        self.reviewed_at = self.elapsed
        return remaining * REVIEW < progress * HOPELESS or self.fail(STIFF if self.looks_stiff else STALLED)
