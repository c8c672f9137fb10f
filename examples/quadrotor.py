"""A quadrotor, noisy sensors, a sampled estimator and a controller: fmusmith sweep quadrotor.toml"""

from fmusmith import Input, Model, Output, Parameter, Seed, State, every
from fmusmith.math import array, clip, cross, normal, quaternion_rate, rotation_from_quaternion, solve

UP = array([0, 0, 1])
# From the four rotors' thrusts to the total thrust and the moments about x, y and z.
MIXER = array([[1, 1, 1, 1], [0, 0.2, 0, -0.2], [-0.2, 0, 0.2, 0], [0.02, -0.02, 0.02, -0.02]])


class Quadrotor(Model):
    """A rigid body under four rotors in a plus."""

    mass = Parameter(1.0, "kg", min=1e-3)
    inertia = Parameter([0.01, 0.01, 0.02], "kg.m2", min=1e-9)
    thrust = Input(0.0, "N", size=4)
    position = State(0.0, "m", size=3, output=True)
    velocity = State(0.0, "m/s", size=3)
    attitude = State([1, 0, 0, 0], output=True)
    body_rate = State(0.0, "rad/s", size=3, output=True)

    def equations(self) -> None:
        wrench = MIXER @ self.thrust
        self.der(self.position, self.velocity)
        self.der(self.velocity, rotation_from_quaternion(self.attitude) @ UP * wrench[0] / self.mass - 9.81 * UP)
        self.der(self.attitude, quaternion_rate(self.attitude, self.body_rate))
        self.der(self.body_rate, (wrench[1:] - cross(self.body_rate, self.inertia * self.body_rate)) / self.inertia)


class Estimator(Model):
    """Position and velocity from a noisy position fix, by an alpha-beta filter."""

    period = Parameter(0.02, "s")
    noise = Parameter(0.01, "m", min=0.0)
    seed = Seed()
    true_position = Input(0.0, "m", size=3)
    position = State(0.0, "m", size=3, output=True)
    velocity = State(0.0, "m/s", size=3, output=True)
    draws = State(0)

    def initialize(self) -> None:
        self.position = self.true_position

    @every(period)
    def sample(self) -> None:
        fix = self.true_position + self.noise * normal(self.seed, self.draws + array([0, 1, 2]))
        self.draws += 3
        self.position += self.period * self.velocity
        surprise = fix - self.position
        self.position += 0.4 * surprise
        self.velocity += 0.1 * surprise / self.period


class Pilot(Model):
    """Tilts the thrust towards the force that the position loop asks for."""

    goal = Parameter([1, 0.5, 1], "m", tunable=True)
    position = Input(0.0, "m", size=3)
    velocity = Input(0.0, "m/s", size=3)
    attitude = Input([1, 0, 0, 0])
    body_rate = Input(0.0, "rad/s", size=3)
    thrust = Output("N", size=4)

    @every(0.005)
    def sample(self) -> None:
        wanted = 3 * (self.goal - self.position) - 3 * self.velocity + 9.81 * UP
        in_body = rotation_from_quaternion(self.attitude).T @ wanted
        moments = 0.3 * cross(UP, in_body) - 0.3 * self.body_rate
        self.thrust = clip(solve(MIXER, [in_body[2], *moments]), 0, 8)
