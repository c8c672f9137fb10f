"""Explicit Runge-Kutta: Dormand and Prince's 5(4) pair, and Bogacki and Shampine's 3(2) for short steps."""

from fmusmith.stepping.solvers.accuracy import EASY, Accuracy
from fmusmith.stepping.subset import States, count, largest

# The cheap pair is tried only on strides that the other found easy, and must itself be this far within bounds.
SHORT_PAIR_SHARE = 0.2
PAUSE_AFTER_MISS = 20
# As a share of the state's travel.
DECAYED = 1e-6


class Explicit(Accuracy):
    k6: States
    easy_stride: float
    pause: int

    def explicit_attempt(self, stride: float, covers_step: bool) -> float:
        if covers_step and stride <= self.easy_stride:
            error = self.bogacki_shampine(stride)
            self.was_easy = error <= SHORT_PAIR_SHARE
            if self.was_easy:
                return error
            self.easy_stride = 0.0
            self.pause = PAUSE_AFTER_MISS
        error = self.dormand_prince(stride)
        if self.pause > 0:
            self.pause -= 1
        elif covers_step and error < EASY:
            # The cheap pair would flip the sign of what is left of a quick decay, though within the tolerance.
            decayed = count((abs(self.x) < DECAYED * self.travel) & (abs(self.x) < stride * abs(self.slope)))
            self.easy_stride = 1.01 * stride if decayed == 0 else 0.0
        return error

    def explicit_path(self, stride: float) -> None:
        """Hermite's cubic, from the slopes at both ends."""
        self.linear[:] = stride * self.slope
        self.cubic[:] = stride * (self.slope + self.end_slope) - 2.0 * (self.trial - self.x)
        self.quadratic[:] = self.trial - self.x - self.linear - self.cubic

    def stiffness(self, stride: float) -> float:
        """The stride times the largest eigenvalue, by Hairer's test on Dormand and Prince's last two stages.

        The method is stable up to about 3.3.
        """
        change = largest((self.end_slope - self.k6) / self.allowed)
        distance = largest((self.trial - self.stage) / self.allowed)
        return stride * change / (distance + 1e-300)

    def bogacki_shampine(self, h: float) -> float:
        self.stage[:] = self.x + 0.5 * h * self.slope
        self.flow(self.time + 0.5 * h, self.stage, self.k2)
        self.stage[:] = self.x + 0.75 * h * self.k2
        self.flow(self.time + 0.75 * h, self.stage, self.k3)
        self.trial[:] = self.x + h * (2 / 9 * self.slope + 1 / 3 * self.k2 + 4 / 9 * self.k3)
        self.evaluate_trial(self.time + h)
        # The pair's own estimate vanishes at a stride of one time constant; the distance to the midpoint rule does not.
        self.error[:] = (0.5 * h) * (
            abs(-5 / 72 * self.slope + 1 / 12 * self.k2 + 1 / 9 * self.k3 - 1 / 8 * self.end_slope)
            + abs(1 / 36 * self.slope - 1 / 12 * self.k2 + 1 / 18 * self.k3)
        )
        return self.error_share()

    def dormand_prince(self, h: float) -> float:
        self.stage[:] = self.x + 1 / 5 * h * self.slope
        self.flow(self.time + 1 / 5 * h, self.stage, self.k2)
        self.stage[:] = self.x + h * (3 / 40 * self.slope + 9 / 40 * self.k2)
        self.flow(self.time + 3 / 10 * h, self.stage, self.k3)
        self.stage[:] = self.x + h * (44 / 45 * self.slope - 56 / 15 * self.k2 + 32 / 9 * self.k3)
        self.flow(self.time + 4 / 5 * h, self.stage, self.k4)
        self.stage[:] = self.x + h * (
            19372 / 6561 * self.slope - 25360 / 2187 * self.k2 + 64448 / 6561 * self.k3 - 212 / 729 * self.k4
        )
        self.flow(self.time + 8 / 9 * h, self.stage, self.k5)
        self.stage[:] = self.x + h * (
            9017 / 3168 * self.slope
            - 355 / 33 * self.k2
            + 46732 / 5247 * self.k3
            + 49 / 176 * self.k4
            - 5103 / 18656 * self.k5
        )
        self.flow(self.time + h, self.stage, self.k6)
        self.trial[:] = self.x + h * (
            35 / 384 * self.slope
            + 500 / 1113 * self.k3
            + 125 / 192 * self.k4
            - 2187 / 6784 * self.k5
            + 11 / 84 * self.k6
        )
        self.evaluate_trial(self.time + h)
        self.error[:] = h * (
            71 / 57600 * self.slope
            - 71 / 16695 * self.k3
            + 71 / 1920 * self.k4
            - 17253 / 339200 * self.k5
            + 22 / 525 * self.k6
            - 1 / 40 * self.end_slope
        )
        return self.error_share()
