"""A Gymnasium environment around a scenario: swing the pendulum up with a weak motor. It needs `gymnasium`."""

from typing import Any

import gymnasium
import numpy as np
from pendulum import Pendulum

from fmusmith_harness import Scenario, Simulation

MOST_TORQUE, MOST_RATE = 2.0, 100.0


class SwingUp(gymnasium.Env):
    """The action is the share of the motor's torque. The observation is the angle's cosine and sine, and its rate."""

    def __init__(self) -> None:
        self.simulation = Simulation(Scenario(stop=10, step=0.05, components={"pendulum": Pendulum}))
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,))
        bounds = np.array([1, 1, MOST_RATE], np.float32)
        self.observation_space = gymnasium.spaces.Box(-bounds, bounds)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.simulation.reset(settings={"pendulum.angle": self.np_random.uniform(-0.5, 0.5)})
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.simulation.set({"pendulum.torque": MOST_TORQUE * np.clip(action[0], -1, 1)})
        self.simulation.step()
        observation = self.observe()
        height = -float(observation[0])
        return observation, height, height > 0.95, self.simulation.is_over, {}

    def observe(self) -> np.ndarray:
        angle, rate = self.simulation["pendulum.angle"], self.simulation["pendulum.rate"]
        return np.array([np.cos(angle), np.sin(angle), rate], np.float32)

    def close(self) -> None:
        self.simulation.close()


if __name__ == "__main__":
    from gymnasium.utils.env_checker import check_env

    with SwingUp() as environment:
        check_env(environment, skip_render_check=True)
        observation, _ = environment.reset(seed=0)
        is_up = is_out_of_time = False
        # Pushing along with the motion adds energy in every swing.
        while not (is_up or is_out_of_time):
            observation, _, is_up, is_out_of_time, _ = environment.step(np.sign(observation[2:]))
        print(f"upright after {environment.simulation.time:g} s")
        assert is_up
