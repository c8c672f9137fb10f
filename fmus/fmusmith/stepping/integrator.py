"""Error control and event location, for any one-step solver."""

from abc import abstractmethod

from fmusmith.stepping.events import PROBE, Events
from fmusmith.stepping.failures import DIVERGED, STALLED, STIFF
from fmusmith.stepping.memory import States

FIRST_STRIDE = 1e-3
# Each stride is held to this share of the tolerance, since the errors of many strides add up.
LOCAL_SHARE = 0.1
# Without a nominal size, a state's error is judged against its peak so far, kept between this and 1.
SMALLEST_SCALE = 1e-4
# Progress is reviewed after this many strides of one step, and is hopeless if the step needs the second number.
REVIEW = 100_000
HOPELESS = 1e8
LOCATION_TRIES = 200


class Integrator(Events):
    NOMINAL: list[float]
    MAX_STRIDE: float
    # The slot that tells the relations which interval of a table over time the strides are in, if any needs it.
    ANCHOR: int

    # Time is counted from the start of the step, where it has more digits to spare.
    start: float
    elapsed: float
    stride: float
    strides: int
    reviewed_at: float
    scale: States
    slope: States
    # What `attempt` leaves: the state at the end of the stride, its slope, its error, and a failed requirement.
    trial: States
    end_slope: States
    error: States
    violation: int
    stage: States

    @abstractmethod
    def attempt(self, stride: float, covers_step: bool) -> float:
        """Takes a stride without keeping it, and gives its error as a share of what is allowed."""

    @abstractmethod
    def growth(self, error: float) -> float:
        """The factor on the stride that would bring this error to 1."""

    @abstractmethod
    def is_stiff(self, stride: float) -> bool:
        """Whether stability, not accuracy, limited the last attempt."""

    def start_integrator(self) -> None:
        self.stride = min(FIRST_STRIDE, self.MAX_STRIDE)
        for i in range(self.STATES):
            self.scale[i] = self.NOMINAL[i] if self.NOMINAL[i] > 0.0 else SMALLEST_SCALE

    def allowed(self, i: int) -> float:
        return float(LOCAL_SHARE * self.tolerance * (self.scale[i] + max(abs(self.x[i]), abs(self.trial[i]))))

    def error_share(self) -> float:
        worst = 0.0
        for i in range(self.STATES):
            # The product turns an infinite state into NaN, which no comparison accepts.
            share = abs(self.error[i]) / self.allowed(i) + 0.0 * self.trial[i]
            if not share <= worst:
                worst = share
                self.culprit = self.FIRST_STATE + i + 1
                if share != share:
                    break
        return worst

    def integrate(self, until: float) -> bool:
        while self.elapsed < until:
            if not self.slope_known and not self.restart():
                return False
            remaining = until - self.elapsed
            stride = min(self.stride, remaining)
            error = self.attempt(stride, stride == remaining)
            self.strides += 1
            if self.strides % REVIEW == 0 and not self.review(stride, remaining):
                return False
            if not error <= 1.0:
                if not self.shorten(stride, error):
                    return False
                continue
            if self.RELATIONS > 0 and not self.probe(stride) and stride > 4.0 * self.resolution():
                self.stride = 0.5 * stride
                continue
            # A stride cut short by the end of the step says nothing against the longer one.
            if stride == self.stride or error > 0.5:
                self.stride = min(stride * min(5.0, 0.9 * self.growth(error + 1e-30)), self.MAX_STRIDE)
            if self.violation != 0 or self.crossed():
                stride = self.locate(stride)
                self.slope_known = self.ANCHOR < 0
                # The crossing may switch the derivative, and only a stride that ends just before it is then accurate.
                if not self.error_share() <= 1.0 and stride > 8.0 * self.resolution() + 8e-15 * stride:
                    self.stride = stride - (4.0 * self.resolution() + 4e-15 * stride)
                    continue
            self.keep(until if stride == remaining else self.elapsed + stride)
            if self.violation != 0:
                return self.fail(self.violation)
            if not self.settle():
                return False
        return True

    def restart(self) -> bool:
        violation = self.checked_derivatives(self.time, self.x, self.slope)
        if violation != 0:
            return self.fail(violation)
        if self.ANCHOR >= 0:
            self.values[self.ANCHOR] = self.time
        if self.RELATIONS > 0:
            self.watch(self.time, self.x, self.slope, self.before)
        self.slope_known = True
        return True

    def resolution(self) -> float:
        return 1e-15 * (abs(self.start) + self.elapsed) + 1e-15

    def shorten(self, stride: float, error: float) -> bool:
        self.stride = stride * (max(0.1, 0.9 * self.growth(error)) if error < 1e300 else 0.1)
        if self.stride > 1e-15 * self.elapsed + 1e-30:
            return True
        # A jump in the derivative of a state that has hardly moved yet cannot be resolved against so small a peak.
        worst = self.culprit - self.FIRST_STATE - 1
        if error < 1e300 and self.scale[worst] < 1.0:
            self.scale[worst] = 1.0
            return True
        for i in range(self.STATES):
            if not abs(self.slope[i]) < 1e300:
                self.culprit = self.FIRST_STATE + i + 1
        return self.fail(DIVERGED)

    def review(self, stride: float, remaining: float) -> bool:
        progress = self.elapsed - (self.reviewed_at if self.strides > REVIEW else 0.0)
        self.reviewed_at = self.elapsed
        if remaining > progress and self.is_stiff(stride):
            return self.fail(STIFF)
        return remaining * REVIEW < progress * HOPELESS or self.fail(STALLED)

    def probe(self, stride: float) -> bool:
        """Evaluates the relations at the end of the stride and, on a cubic through both ends, inside it."""
        self.watch(self.time + stride, self.trial, self.end_slope, self.after)
        bow = stride * PROBE * (1.0 - PROBE)
        self.stage[:] = (
            self.x
            + PROBE * PROBE * (3.0 - 2.0 * PROBE) * (self.trial - self.x)
            + bow * ((1.0 - PROBE) * self.slope - PROBE * self.end_slope)
        )
        self.watch(self.time + PROBE * stride, self.stage, self.slope, self.inside)
        return self.is_resolved(stride)

    def passes_event(self, stride: float) -> bool:
        self.attempt(stride, False)
        self.watch(self.time + stride, self.trial, self.end_slope, self.after)
        return self.violation != 0 or self.crossed()

    def locate(self, stride: float) -> float:
        """Shortens the stride to just past the first crossing: Newton's method inside a shrinking bracket."""
        early = 0.0
        late = stride
        tried = stride
        margin = self.resolution() + 1e-15 * stride
        for count in range(LOCATION_TRIES):
            if late - early <= 3.0 * margin:
                break
            # Aiming a little beyond the root, away from the side just seen, closes the bracket from both ends.
            guess = tried + self.first_crossing() + (-margin if tried == late else margin)
            guess = max(guess, margin) if count == 0 else guess
            tried = guess if early < guess < late and count < 12 else 0.5 * (early + late)
            if self.passes_event(tried):
                late = tried
            else:
                early = tried
        if tried != late:
            self.passes_event(late)
        return late

    def keep(self, elapsed: float) -> None:
        self.elapsed = elapsed
        self.time = self.start + elapsed
        self.x[:] = self.trial
        self.slope[:] = self.end_slope
        self.before[:] = self.after
        self.fresh = 0
        self.settled = False
        for i in range(self.STATES):
            if self.NOMINAL[i] == 0.0:
                self.scale[i] = max(self.scale[i], min(abs(self.x[i]), 1.0))
