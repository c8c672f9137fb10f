"""How large an error a stride may make in each state. Nothing here depends on a state's unit."""

from fmusmith.stepping.constants import Scales
from fmusmith.stepping.subset import States, count, largest, maximum, minimum
from fmusmith.stepping.system import System

# Each stride is held to this share of the tolerance, since the errors of many strides add up.
LOCAL_SHARE = 0.1
# A stride whose error is under this share of what is allowed was far shorter than it had to be.
EASY = 1e-3
# A state far from zero, such as a temperature in kelvin, is judged against this many times its travel instead.
TRAVELS = 16.0
# A state is as large as this share of the state that pulls it along, or of where a rejected stride took it.
FORESEEN_SHARE = 1e-3
# A decay that is over within a hundredth of the step is followed down to this share of its travel.
DEEPEST_FAST_DECAY = 1e-4
STRIDES_OF_FAST_DECAY = 2000.0
SMALLEST_SIZE = 1e-50


class Accuracy(System, Scales):
    # What an attempt leaves: the state at the end of the stride, its slope, its error, whether the cheap method
    # was enough, and whether the error mattered at all.
    trial: States
    end_slope: States
    error: States
    was_easy: bool
    was_demanding: bool
    stage: States
    k1: States
    k2: States
    k3: States
    k4: States
    k5: States
    # At a share s of the stride, the state has moved by s * (linear + s * (quadratic + s * cubic)).
    linear: States
    quadratic: States
    cubic: States

    origin: States
    # The furthest that each state has been from its origin, and its recent greatest magnitude.
    travel: States
    peak: States
    least_size: States
    nominal: States
    # How much of each derivative is rounding, and the error that rounding alone causes in a stride.
    roughness: States
    noise: States
    shares: States

    def start_accuracy(self) -> None:
        self.origin[:] = self.x
        self.peak[:] = abs(self.x)
        self.travel[:] = 0.0
        self.noise[:] = 0.0
        for i in range(self.STATES):
            self.nominal[i] = max(self.NOMINAL[i], SMALLEST_SIZE)
        self.least_size[:] = self.nominal

    def evaluate_trial(self, time: float) -> None:
        self.flow(time, self.trial, self.end_slope)

    def error_share(self) -> float:
        """The largest error as a share of what is allowed; 1e300 if a state or its slope is not finite."""
        self.allowed[:] = (LOCAL_SHARE * self.tolerance) * (
            self.least_size
            + minimum(self.peak + abs(self.trial), TRAVELS * maximum(self.travel, abs(self.trial - self.origin)))
        )
        # The product is NaN where a state or its slope is not finite.
        self.shares[:] = maximum(abs(self.error) - self.noise, 0.0) / self.allowed + 0.0 * (self.trial + self.end_slope)
        finite = count(self.shares < 1e300)
        worst = largest(self.shares)
        self.was_demanding = worst > EASY
        return worst if finite == self.STATES else 1e300

    def worst_state(self) -> int:
        worst = 0
        for i in range(self.STATES):
            if not self.shares[i] < 1e300:
                return i
            if self.shares[i] > self.shares[worst]:
                worst = i
        return worst

    def note_sizes(self, stride: float) -> None:
        """Updates the sizes after a stride. A peak shrinks along with a decay, and by half at each turning point."""
        if self.was_demanding and not self.was_easy:
            self.stage[:] = maximum(abs(self.x) - abs(self.trial), 0.0) / (abs(self.x) + 1e-300)
            self.stage[:] = 1.0 - self.stage * (abs(self.end_slope) < abs(self.slope))
            self.peak[:] = self.stage * self.peak
            self.least_size[:] = maximum(self.stage * self.least_size, self.nominal)
            self.noise[:] = self.stage * self.noise
            self.roughness[:] = self.stage * self.roughness
            self.peak[:] = self.peak * (1.0 - 0.5 * (self.slope * self.end_slope < 0.0))
            if stride * STRIDES_OF_FAST_DECAY < self.length:
                self.peak[:] = maximum(self.peak, DEEPEST_FAST_DECAY * self.travel)
        self.peak[:] = maximum(self.peak, abs(self.trial))
        self.travel[:] = maximum(self.travel, abs(self.trial - self.origin))

    def is_starting(self) -> bool:
        """Whether the worst state has yet to move, or may take its size from a neighbour."""
        return self.LINKS > 0 or bool(self.travel[self.worst_state()] == 0.0)

    def foresee_sizes(self) -> None:
        """A state that starts from rest as a high power of time has the same relative error at any stride."""
        for i in range(self.STATES):
            change = abs(self.trial[i] - self.x[i])
            if self.travel[i] == 0.0 and abs(self.error[i]) < 0.05 * change:
                self.least_size[i] = max(self.least_size[i], FORESEEN_SHARE * change)
        for link in range(self.LINKS):
            size = FORESEEN_SHARE * min(self.peak[self.LEADER[link]], self.travel[self.LEADER[link]])
            size = max(size, self.least_size[self.LEADER[link]])
            self.least_size[self.FOLLOWER[link]] = max(self.least_size[self.FOLLOWER[link]], size)
