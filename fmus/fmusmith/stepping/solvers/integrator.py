"""Takes the strides: controls their length and chooses the method."""

from fmusmith.stepping.failures import DIVERGED, STALLED, STIFF
from fmusmith.stepping.solvers.creeping import WINDOW, Creeping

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


class Integrator(Creeping):
    """Solves any system that gives its `flow`. One with switches or events also overrides the last six methods."""

    looks_stiff: bool
    stride: float
    # The longest stride that the system has lately allowed.
    ceiling: float
    strides: int
    reviewed_at: float
    unmeasured: int
    struggle: float
    work_since_trial: float

    def start_integrator(self) -> None:
        self.is_stiff = not self.HAS_EXPLICIT
        self.stride = min(FIRST_STRIDE, self.MAX_STRIDE)
        self.ceiling = 1e300
        self.unmeasured = MEASURING_PERIOD
        self.start_accuracy()
        self.start_rounding()

    def attempt(self, stride: float, covers_step: bool) -> float:
        """Takes a stride without keeping it, and gives its error as a share of what is allowed."""
        self.was_easy = self.STATES == 0
        if self.STATES == 0:
            self.evaluate_trial(self.time + stride)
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
            if not self.may_go_on():
                return False
        return True

    def try_stride(self, until: float) -> bool:
        """Gives whether time has advanced."""
        remaining = until - self.elapsed
        if self.HAS_EXPLICIT and self.HAS_STIFF and self.work_since_trial > PATIENCE:
            self.try_other_method(remaining)
        stride = self.limited(min(self.stride, remaining))
        error = self.attempt(stride, stride == remaining)
        if not self.was_easy:
            self.count_work(stride, remaining)
            if self.HAS_STIFF and self.strides % 8 == 0 and self.is_futile():
                self.setbacks += 8
            error = self.reconsider(stride, error)
        error = max(error, self.unseen_error())
        if not error <= 1.0:
            self.setbacks += 1
            self.shorten(stride, error)
            return False
        # A stride that something else cut short says nothing against the longer one.
        if stride == self.stride or error > 0.5:
            self.stride = min(stride * min(5.0, 0.9 * self.growth(error + 1e-30)), self.MAX_STRIDE)
        return self.accept(stride, until if stride == remaining else self.elapsed + stride)

    def keep(self, stride: float, elapsed: float) -> None:
        self.note_sizes(stride)
        self.elapsed = elapsed
        self.time = self.start + elapsed
        self.x[:] = self.trial
        self.slope[:] = self.end_slope
        self.jacobian_known = False
        self.note_kept()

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
        """Enough work earns the other method a trial. Explicit strides count only if stability seems to limit them."""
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
        self.culprit = state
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

    def restart(self) -> bool:
        """Makes `slope` known before a stride."""
        if not self.slope_known:
            self.flow(self.time, self.x, self.slope)
            self.slope_known = True
            self.jacobian_known = False
        return True

    def limited(self, stride: float) -> float:
        """The length of the next attempt, where the error would allow this one."""
        return stride

    def unseen_error(self) -> float:
        """An error of the latest attempt that the method's own estimate misses, as a share of what is allowed."""
        return 0.0

    def accept(self, stride: float, end: float) -> bool:
        """Is given an attempt that is accurate enough, and gives whether any of it was kept."""
        self.keep(stride, end)
        return True

    def note_kept(self) -> None:
        """The state has moved to the end of a stride."""

    def may_go_on(self) -> bool:
        """Is asked after each stride that was kept."""
        return True
