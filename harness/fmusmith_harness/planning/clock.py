"""The times of a run's steps. They come from a counter and not from a sum, so that they are round decimals."""

import math
from fractions import Fraction
from typing import NamedTuple

from fmusmith_harness.planning.members import whole_ratio


class Clock(NamedTuple):
    """A step is `numerator / denominator` long. With a shorter last step, `steps` is fractional."""

    start: float
    numerator: float
    denominator: float
    stop: float
    steps: float

    @classmethod
    def of(cls, start: float, stop: float, step: float) -> "Clock":
        ratio = Fraction(step).limit_denominator(10**9)
        numerator, denominator = ratio.as_integer_ratio() if float(ratio) == step else (step, 1.0)
        steps = whole_ratio(stop - start, step) or (stop - start) / step
        return cls(start, float(numerator), float(denominator), stop, steps)

    def time_at(self, index: int) -> float:
        """When the step with this index starts, to the last bit as the compiled loop has it."""
        return self.stop if index >= self.steps else self.start + index * self.numerator / self.denominator

    def index_at(self, time: float) -> int:
        """Of the first step that starts at or after `time`, as if the run had no stop."""
        steps = (time - self.start) * self.denominator / self.numerator
        return math.ceil(min(max(steps, 0.0), 1e18) - 1e-6)
