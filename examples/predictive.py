"""A predictive controller that calls a SciPy optimiser, and so takes the Python back end."""

import numpy as np
from scipy.optimize import lsq_linear

from fmusmith import Algorithm, Input, Option, Output, Parameter, every
from fmusmith_harness import Scenario
from fmusmith_models.blocks import StateSpace


class Predictive(Algorithm):
    """Brings a unit mass to rest at zero, with a force of at most 1 N."""

    horizon = Option(20)
    period = Parameter(0.1, "s")
    state = Input(0.0, size=2)
    force = Output("N")

    def initialize(self) -> None:
        lag = np.subtract.outer(np.arange(self.horizon), np.arange(self.horizon))
        positions = np.tril(lag + 0.5) * self.period**2
        self.cost = np.vstack([positions, 0.1 * np.eye(self.horizon)])  # Any object can be kept.

    @every(period)
    def sample(self) -> None:
        coasting = self.state[0] + self.state[1] * self.period * np.arange(1, self.horizon + 1)
        self.force = lsq_linear(self.cost, np.r_[-coasting, np.zeros(self.horizon)], bounds=(-1, 1)).x[0]


if __name__ == "__main__":
    mass = StateSpace(a=[[0, 1], [0, 0]], b=[[0], [1]], c=np.eye(2), x=[1, 0])
    result = Scenario(
        stop=5,
        step=0.1,
        components={"controller": {"model": Predictive, "backend": "python"}, "mass": mass},
        connections={"controller.state": "mass.y", "mass.u": "controller.force"},
        checks=[{"expression": "norm(mass.y)", "measure": "final", "max": 0.01}],
    ).run()
    print(result.verdicts[0].detail)
    assert result.passed
