"""Measures how much of a stride's error is rounding, which no shorter stride would remove.

A state is judged against its own size. One that should stay at zero, such as the heading of a vehicle that drives
straight, is nothing but rounding, and would otherwise stop the solver.
"""

from fmusmith.stepping.solvers.explicit import Explicit
from fmusmith.stepping.solvers.stiff import GAMMA, Stiff
from fmusmith.stepping.subset import States, count, largest, maximum, minimum

# The states are shaken by this share of themselves, and rounding may be this many times what that changes.
SHAKE = 4e-15
MARGIN = 4.0
# One shake may happen to change nothing, so earlier ones count for a while.
FADING = 0.9
# Through how many integrations the rounding of one state is followed into others.
REACH = 3
# Beside the model's motion, an error this small may be rounding.
TINY = 1e-12
TINY_JUMP = 1e-18
# Rounding that is this much coarser than the step found is still far below any tolerance.
GRAIN_MARGIN = 1e3


class Rounding(Explicit, Stiff):
    is_stiff: bool
    # The steps in which rounding makes each derivative change.
    grain: States
    carried: States
    spread: States
    keeps_growing: States
    shake: States
    shaken: States
    shaken_slope: States

    def uses_stiff(self) -> bool:
        return bool(self.HAS_STIFF and self.is_stiff)

    def start_rounding(self) -> None:
        self.roughness[:] = 0.0
        self.grain[:] = 0.0
        # Multiples of the golden ratio, so that no two states are shaken alike.
        fraction = 0.3
        for i in range(self.STATES):
            fraction += 0.6180339887498949 if fraction < 0.3819660112501051 else -0.3819660112501051
            self.shake[i] = 0.5 + fraction if i % 2 == 0 else -0.5 - fraction

    def shake_states(self, share: float) -> float:
        """Fills `shaken`, and gives the time shaken too."""
        self.shaken[:] = self.x + share * self.shake * self.x
        return self.time * (1.0 + 1e-15)

    def tiny_error(self, stride: float) -> float:
        size = largest(abs(self.x) + stride * abs(self.slope))
        return TINY * size

    def may_be_rounding(self, stride: float) -> bool:
        """Whether every error that is too large is tiny. If not, the stride may have ended far from the solution."""
        worst = largest(self.error * (self.shares > 1.0))
        return worst < self.tiny_error(stride)

    def add_known_roughness(self) -> None:
        """For a system that knows of rounding in its flow which shaking does not show."""

    def measure_noise(self, stride: float) -> None:
        ends_near_solution = self.may_be_rounding(stride)
        self.flow(self.shake_states(SHAKE), self.shaken, self.shaken_slope)
        self.roughness[:] = maximum(MARGIN * abs(self.shaken_slope - self.slope), FADING * self.roughness)
        self.add_known_roughness()
        if ends_near_solution:
            self.carried[:] = SHAKE * self.shake * self.trial
            self.carry(stride)
            self.roughness[:] = maximum(self.roughness, MARGIN * abs(self.carried))
        self.carried[:] = self.shake * (self.roughness + self.grain)
        self.over_stride(stride)
        self.noise[:] = abs(self.carried) + 1e-16 * abs(self.x)
        if ends_near_solution:
            self.spread_noise(stride)
        finite = count(self.noise < 1e300)
        if finite < self.STATES:
            self.roughness[:] = 0.0
            self.noise[:] = 0.0

    def spread_noise(self, stride: float) -> None:
        """Passes noise on to the states that integrate noisy ones, unless it keeps growing: that is instability."""
        self.spread[:] = self.noise
        self.keeps_growing[:] = 1.0
        for _ in range(REACH):
            self.carry(stride)
            self.over_stride(stride)
            self.keeps_growing[:] = self.keeps_growing * (abs(self.carried) > 5.0 * self.spread)
            self.spread[:] = self.spread + abs(self.carried)
        unstable = count(self.keeps_growing > 0.0)
        if unstable == 0:
            most = self.tiny_error(stride)
            self.noise[:] = minimum(self.spread, self.noise + most)

    def carry(self, stride: float) -> None:
        """Turns `carried` from changes of the states at the end of the stride into those of their derivatives."""
        self.shaken[:] = self.trial + self.carried
        self.flow(self.time + stride, self.shaken, self.shaken_slope)
        self.carried[:] = self.shaken_slope - self.end_slope

    def over_stride(self, stride: float) -> None:
        """Turns `carried` from changes of the derivatives into those of the states. The stiff method damps them."""
        if self.uses_stiff():
            self.solve_states(self.carried)
            self.carried[:] = self.carried / GAMMA
        else:
            self.carried[:] = stride * self.carried

    def measure_grain(self, stride: float) -> None:
        """A state near zero that is added to something large acts in steps, which shaking is too gentle to show.

        Unlike a true jump, such a step is below the last digit of the model's motion, or recurs far beyond the stride.
        """
        worst = self.worst_state()
        near = self.sharpest_change(worst, 0.0, 1.0)
        if not abs(self.error[worst]) < stride * near:
            return
        motion = largest(abs(self.slope) + abs(self.x) / self.duration())
        if near < TINY_JUMP * motion or 0.25 * near <= self.sharpest_change(worst, 1e6, 1e9) <= 4.0 * near:
            self.grain[worst] = max(self.grain[worst], GRAIN_MARGIN * near)

    def sharpest_change(self, i: int, early: float, late: float) -> float:
        """A derivative's largest jump between two multiples of the stride's motion, by bisection."""
        first = self.slope_along(i, early)
        last = self.slope_along(i, late)
        for _ in range(50):
            middle = 0.5 * (early + late)
            slope = self.slope_along(i, middle)
            if abs(slope - first) > abs(last - slope):
                late = middle
                last = slope
            else:
                early = middle
                first = slope
        return abs(last - first)

    def slope_along(self, i: int, multiple: float) -> float:
        self.shaken[:] = self.x + multiple * (self.trial - self.x)
        self.flow(self.time, self.shaken, self.shaken_slope)
        return float(self.shaken_slope[i])
