"""Initialisation, and the communication step with its sample schedule."""

from typing import Annotated

from fmusmith.stepping.failures import FIRST_CLOCK_FAILURE
from fmusmith.stepping.integrator import Integrator
from fmusmith.stepping.subset import Numbers

DEFAULT_TOLERANCE = 1e-6
TIGHTEST_TOLERANCE = 1e-13


class Stepper(Integrator):
    """Each public method gives False on failure, and leaves the reason in `failure`."""

    # A clock's next tick is at wait + ticks * period from the start of the step. Counting from there, and not from
    # the importer's sum of steps, keeps that sum's rounding from ever skipping or doubling a sample.
    wait: Annotated[Numbers, "CLOCKS"]
    ticks: Annotated[Numbers, "CLOCKS"]
    was_initialized: bool

    def set_up(self, time: float, tolerance: float) -> None:
        self.time = time
        self.tolerance = max(tolerance, TIGHTEST_TOLERANCE) if tolerance > 0.0 else DEFAULT_TOLERANCE

    def initialize(self) -> bool:
        """Starts again from the start values, so it can be repeated while the importer changes them."""
        self.mutables[:] = self.start_values
        if self.was_initialized:
            self.reset_private()
        self.was_initialized = True
        self.start_modes()
        self.touch()
        self.prepared = False
        if not self.take_parameters():
            return False
        for method in range(self.FIRST_INITIALIZER, self.FIRST_TERMINATOR):
            if not self.run(method, 0.0):
                return False
        for clock in range(self.CLOCKS):
            self.wait[clock] = self.values[self.OFFSET_SLOT[clock]]
            if self.wait[clock] < 0.0:
                return self.fail(FIRST_CLOCK_FAILURE + clock)
        self.arm_events()
        self.start_integrator()
        return True

    def take_parameters(self) -> bool:
        self.failure = self.prepare()
        self.prepared = self.failure == 0
        return self.prepared

    def step(self, start: float, length: float) -> bool:
        self.start = start
        self.length = length
        self.time = start
        self.elapsed = 0.0
        self.strides = 0
        if not (self.prepared or self.take_parameters()) or not self.settle():
            return False
        while self.elapsed < length:
            until = self.sample(length)
            if self.failure != 0 or not self.settle():
                return False
            if self.elapsed == 0.0:
                for method in range(self.CLOCKS + self.EVENTS, self.FIRST_INITIALIZER):
                    if not self.run(method, length) or not self.settle():
                        return False
            if not self.integrate(until):
                return False
        for clock in range(self.CLOCKS):
            self.wait[clock] += self.ticks[clock] * self.values[self.PERIOD_SLOT[clock]] - length
            self.ticks[clock] = 0.0
        return True

    def sample(self, length: float) -> float:
        """Runs the samples that are due, and gives the time of the next one, or else of the end of the step."""
        until = length
        for clock in range(self.CLOCKS):
            period = self.values[self.PERIOD_SLOT[clock]]
            if not period > 1e-9 * length:
                self.fail(FIRST_CLOCK_FAILURE + clock)
                break
            rounding = 1e-8 * period + 4e-16 * (abs(self.start) + length) * max(1.0, period / length)
            slack = min(rounding, 0.25 * min(period, length))
            if self.wait[clock] + self.ticks[clock] * period <= self.elapsed + slack:
                if self.elapsed == 0.0:
                    self.wait[clock] = 0.0
                self.ticks[clock] += 1.0
                self.strides = 0
                if not self.run(clock, 0.0):
                    break
            due = self.wait[clock] + self.ticks[clock] * period
            if due < length - slack:
                until = min(until, due)
        return until

    def terminate(self) -> bool:
        if not (self.prepared or self.take_parameters()):
            return False
        for method in range(self.FIRST_TERMINATOR, self.METHODS):  # noqa: SIM110
            if not self.run(method, 0.0):
                return False
        return True
