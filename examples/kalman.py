"""A Kalman filter as an Algorithm: ordinary NumPy, compiled into an FMU that needs no Python."""

import numpy as np

from fmusmith import Algorithm, Input, Output, Parameter, State, every
from fmusmith_harness import Scenario
from fmusmith_models.blocks import Sensor, Sine


class Tracker(Algorithm):
    """Estimates position and speed from a noisy position, and ignores outliers."""

    period = Parameter(0.01, "s")
    noise = Parameter(0.05, "m", "Of the measurement", min=1e-9)
    agility = Parameter(5.0, "m/s2", "The acceleration that it expects", min=0.0)
    measured = Input(0.0, "m")
    estimate = State(0.0, size=2, output=True)
    covariance = State(np.eye(2))
    outliers = Output(type=int)

    @every(period)
    def sample(self) -> None:
        motion, push = np.array([[1.0, self.period], [0.0, 1.0]]), np.array([self.period**2 / 2, self.period])
        self.estimate = motion @ self.estimate
        self.covariance = motion @ self.covariance @ motion.T + self.agility**2 * np.outer(push, push)
        surprise, variance = self.measured - self.estimate[0], self.covariance[0, 0] + self.noise**2
        if surprise**2 > 25 * variance:
            self.outliers += 1
            return
        gain = self.covariance[:, 0] / variance
        self.estimate += gain * surprise
        self.covariance -= variance * np.outer(gain, gain)


if __name__ == "__main__":
    result = Scenario(
        stop=20,
        step=0.01,
        components={"truth": Sine(frequency=0.2), "sensor": Sensor(noise=0.05), "filter": Tracker},
        connections={"sensor.u": "truth.y", "filter.measured": "sensor.y"},
        checks=[{"expression": "filter.estimate[1] - truth.y", "measure": "rms", "after": 1, "max": 0.03}],
    ).run()
    print(result.verdicts[0].detail)
    assert result.passed
