"""A sampled sensor."""

from fmusmith import Input, Model, Option, Output, Parameter, Seed, State, every
from fmusmith.math import concatenate, normal, round, where


class Sensor(Model):
    """Samples a signal, delays it, adds a bias and seeded noise, and rounds it to its resolution."""

    max_delay = Option(32, "In samples")
    period = Parameter(0.01, "s", min=1e-9)
    delay = Parameter(0.0, "s", "A whole number of periods", min=0.0)
    bias = Parameter(0.0, tunable=True)
    noise = Parameter(0.0, description="Standard deviation", min=0.0, tunable=True)
    seed = Seed()
    resolution = Parameter(0.0, description="Zero for no rounding", min=0.0)
    u = Input(0.0)
    history = State(0.0, size=max_delay, hidden=True)
    draws = State(0, hidden=True)
    y = Output()

    def initialize(self) -> None:
        periods = self.delay / self.period
        self.require(abs(periods - round(periods)) < 1e-6, "the delay must be a whole number of periods")
        self.require(round(periods) <= self.max_delay, "the delay is over max_delay samples; raise that option")
        self.history = self.u
        self.y = self.u + self.bias

    @every(period)
    def sample(self) -> None:
        samples = concatenate((self.u, self.history))
        age = round(self.delay / self.period)
        delayed = sum(where(age == index, sample, 0.0) for index, sample in enumerate(samples))
        reading = delayed + self.bias + self.noise * normal(self.seed, self.draws)
        self.y = where(self.resolution > 0, self.resolution * round(reading / self.resolution), reading)
        self.history = samples[:-1]
        self.draws += 1
