"""simpro-tracking as one would write it by hand: NumPy inside pythonfmu slaves, with one RK4 step a millisecond."""

import numpy as np
from pythonfmu import Fmi2Causality, Fmi2Slave, Real

MASS, COM, INERTIA = 500.0, np.array([0.0, 0.0, 0.7]), np.diag([215.0, 165.0, 215.0])
ABOUT_PIVOT = INERTIA + MASS * (COM @ COM * np.eye(3) - np.outer(COM, COM))
TOPS = np.array([[0.0, 0.56, 0.0], [-0.56, 0.0, 0.0]])
FEET = TOPS - [0.0, 0.0, 0.9]
ROD_MASS, ROD_MOMENT, BARREL_MOMENT, SECOND_MOMENT = 3.0, 3.0 * 0.5 / 2, 6.0 * 0.6 / 2, (6 * 0.6**2 + 3 * 0.5**2) / 3
DAMPING, UP = 200.0, np.array([0.0, 0.0, 9.81])


def skew(v):
    """Several times quicker than numpy.cross on one pair of vectors."""
    return np.array([[0.0, -v[2], v[1]], [v[2], 0.0, -v[0]], [-v[1], v[0], 0.0]])


def dynamics(angles, rates):
    """M, h and J, such that M a + h = J' force."""
    (cp, cr), (sp, sr) = np.cos(angles), np.sin(angles)
    rotation = np.array([[cr, 0.0, sr], [sp * sr, cp, -sp * cr], [-cp * sr, sp, cp * cr]])
    axes = np.array([[1.0, 0.0], [0.0, cp], [0.0, sp]])
    spin, drift = axes @ rates, rates[0] * rates[1] * np.array([0.0, -sp, cp])
    turn, inertia = skew(spin), rotation @ ABOUT_PIVOT @ rotation.T
    mass = axes.T @ inertia @ axes
    bias = axes.T @ (inertia @ drift + turn @ inertia @ spin + MASS * skew(rotation @ COM) @ UP)
    jacobian, sweep = np.empty((2, 2)), skew(drift) + turn @ turn
    for leg, (top, foot) in enumerate(zip(TOPS @ rotation.T, FEET)):
        length = np.sqrt((top - foot) @ (top - foot))
        along, moves, acceleration = (top - foot) / length, -skew(top) @ axes, sweep @ top
        jacobian[leg] = along @ moves
        swings, stretch = (moves - np.outer(along, jacobian[leg])) / length, jacobian[leg] @ rates
        swing = swings @ rates
        bend = (acceleration - 2 * stretch * swing - along * (along @ acceleration + length * swing @ swing)) / length
        mass += moves.T @ (ROD_MASS * moves - ROD_MOMENT * swings)
        mass += swings.T @ (SECOND_MOMENT * swings - ROD_MOMENT * moves)
        bias += moves.T @ (ROD_MASS * (acceleration + UP) - ROD_MOMENT * bend) + DAMPING * stretch * jacobian[leg]
        bias += swings.T @ (SECOND_MOMENT * bend - ROD_MOMENT * (acceleration + UP) + BARREL_MOMENT * UP)
    return mass, bias, jacobian


class Slave(Fmi2Slave):
    """Its inputs come first, then its outputs."""

    sizes = (0, 0)

    def __init__(self, **settings):
        super().__init__(**settings)
        self.u, self.y = (np.zeros(size) for size in self.sizes)
        for name, values, causality in (("u", self.u, Fmi2Causality.input), ("y", self.y, Fmi2Causality.output)):
            for i in range(len(values)):
                access = {"getter": lambda v=values, i=i: float(v[i]), "setter": lambda x, v=values, i=i: v.put(i, x)}
                self.register_variable(Real(f"{name}{i}", causality=causality, **access))


class Reference(Slave):
    sizes = (0, 6)

    def do_step(self, time, step):
        t, omega, amplitude = time + step, 2 * np.pi * np.array([0.4, 0.5]), 0.174533
        s = min(t / 2, 1.0)
        fade, rising, curving = s**3 * (10 + s * (6 * s - 15)), 15 * (s * (1 - s)) ** 2, 15 * s * (1 - s) * (1 - 2 * s)
        wave, slope = amplitude * np.sin(omega * t), amplitude * omega * np.cos(omega * t)
        self.y[:2], self.y[2:4] = fade * wave, rising * wave + fade * slope
        self.y[4:] = (curving - fade * omega**2) * wave + 2 * rising * slope
        return True


class Controller(Slave):
    sizes = (10, 2)

    def do_step(self, time, step):
        position, rate, acceleration, angles, rates = self.u.reshape(5, 2)
        mass, bias, jacobian = dynamics(angles, rates)
        torque = mass @ (acceleration + 40 * (rate - rates) + 400 * (position - angles)) + bias
        self.y[:] = np.clip(np.linalg.solve(jacobian.T, torque), -4418, 4712)
        return True


class Plant(Slave):
    sizes = (2, 4)

    def slope(self, state):
        mass, bias, jacobian = dynamics(state[:2], state[2:])
        return np.concatenate([state[2:], np.linalg.solve(mass, jacobian.T @ self.u - bias)])

    def do_step(self, time, step):
        k1 = self.slope(self.y)
        k2 = self.slope(self.y + step / 2 * k1)
        k3 = self.slope(self.y + step / 2 * k2)
        self.y += step / 6 * (k1 + 2 * k2 + 2 * k3 + self.slope(self.y + step * k3))
        return True
