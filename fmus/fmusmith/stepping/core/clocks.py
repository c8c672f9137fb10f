"""Initialisation, the sample schedule, and termination."""

from typing import Annotated

from fmusmith.stepping.core.events import Events
from fmusmith.stepping.failures import FIRST_CLOCK_FAILURE
from fmusmith.stepping.subset import Numbers


class Clocks(Events):
    """A method that fails leaves the reason in `failure`, and gives False if it gives a Boolean."""

    # A clock's next tick is at wait + ticks * period from the start of the step. Counting from there, and not from
    # the importer's sum of steps, keeps that sum's rounding from ever skipping or doubling a sample.
    wait: Annotated[Numbers, "CLOCKS"]
    ticks: Annotated[Numbers, "CLOCKS"]
    was_initialized: bool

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
        self.note_start()
        return True

    def take_parameters(self) -> bool:
        self.failure = self.prepare()
        self.prepared = self.failure == 0
        return self.prepared

    def begin_step(self, start: float, length: float) -> bool:
        self.set_step(start, length)
        return (self.prepared or self.take_parameters()) and self.settle()

    def run_due(self) -> float:
        """Runs the methods that are due at `elapsed`, and gives how far the states may then be integrated."""
        until = self.sample(self.length)
        if self.failure == 0 and self.settle() and self.elapsed == 0.0:
            for method in range(self.CLOCKS + self.EVENTS, self.FIRST_INITIALIZER):
                if not self.run(method, self.length) or not self.settle():
                    break
        return until

    def end_step(self) -> None:
        for clock in range(self.CLOCKS):
            self.wait[clock] += self.ticks[clock] * self.values[self.PERIOD_SLOT[clock]] - self.length
            self.ticks[clock] = 0.0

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
                self.note_sample()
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

    def note_start(self) -> None:
        """For a solver: the model has been initialised."""

    def note_sample(self) -> None:
        """For a solver: a clock is about to tick."""
