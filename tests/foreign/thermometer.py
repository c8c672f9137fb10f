"""A script for pythonfmu itself, with no word of fmusmith."""

from pythonfmu import Boolean, Fmi2Causality, Fmi2Slave, Fmi2Variability, Integer, Real, String


class Thermometer(Fmi2Slave):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.u = self.y = 0.0
        self.steps, self.is_hot, self.text, self.heard = 0, False, "cold", ""
        self.fail_at = 1e9
        discrete = {"causality": Fmi2Causality.output, "variability": Fmi2Variability.discrete}
        self.register_variable(Real("u", causality=Fmi2Causality.input))
        self.register_variable(String("heard", causality=Fmi2Causality.input, variability=Fmi2Variability.discrete))
        self.register_variable(Real("fail_at", causality=Fmi2Causality.parameter, variability=Fmi2Variability.fixed))
        self.register_variable(Real("y", causality=Fmi2Causality.output))
        self.register_variable(Integer("steps", **discrete))
        self.register_variable(Boolean("is_hot", **discrete))
        self.register_variable(String("text", **discrete))

    def do_step(self, current_time, step_size):
        if current_time >= self.fail_at:
            raise ValueError("the probe melted")
        self.y += step_size * self.u
        self.steps += 1
        self.is_hot = self.y > 1
        self.text = self.heard + ("hot" if self.is_hot else "cold")
        return True
