"""An LQR designed from the exact linearisation of a cart-pole, and tried on the non-linear plant."""

import numpy as np
from scipy.linalg import solve_discrete_are

from fmusmith import Input, Model, Output, Parameter, State, every, linearize
from fmusmith.math import clip, cos, sin, solve
from fmusmith_harness import Scenario

PERIOD = 0.02


class CartPole(Model):
    """A point mass on a rod, upright at angle zero, on a driven cart."""

    cart_mass = Parameter(1.0, "kg", min=1e-6)
    pole_mass = Parameter(0.2, "kg", min=1e-6)
    length = Parameter(0.5, "m", min=1e-6)
    force = Input(0.0, "N")
    x = State(0.0, description="Position, angle and their rates", size=4, output=True)

    def equations(self) -> None:
        _, angle, _, rate = self.x
        arm = self.pole_mass * self.length
        inertia = [[self.cart_mass + self.pole_mass, arm * cos(angle)], [arm * cos(angle), arm * self.length]]
        self.der(self.x[:2], self.x[2:])
        self.der(self.x[2:], solve(inertia, [self.force + arm * rate**2 * sin(angle), arm * 9.81 * sin(angle)]))


class StateFeedback(Model):
    gains = Parameter(0.0, size=4)
    x = Input(0.0, size=4)
    force = Output("N")

    @every(PERIOD)
    def sample(self) -> None:
        self.force = clip(-self.gains @ self.x, -20, 20)


if __name__ == "__main__":
    plant, effort = linearize(CartPole, period=PERIOD), np.array([[0.1]])
    cost = solve_discrete_are(plant.A, plant.B, np.diag([10, 10, 1, 1]), effort)
    gains = np.linalg.solve(effort + plant.B.T @ cost @ plant.B, plant.B.T @ cost @ plant.A)
    result = Scenario(
        stop=6,
        step=PERIOD,
        components={
            "controller": {"model": StateFeedback, "parameters": {"gains": gains}},
            "plant": {"model": CartPole, "parameters": {"x[2]": 0.4}},
        },
        connections={"controller.x": "plant.x", "plant.force": "controller.force"},
        checks=[{"name": "upright", "expression": "abs(plant.x)", "after": 5, "max": 0.01}],
    ).run()
    print(f"gains {gains.round(1)}: {result.verdicts[0].detail}")
    assert result.passed
