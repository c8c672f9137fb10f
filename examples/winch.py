"""A model built from others, a lookup table, and a winding ten thousand times faster than the drum."""

from fmusmith import Input, Model, Parameter, State, simulate
from fmusmith.math import interp
from fmusmith_models.blocks import DcMotor


class Winch(Model):
    """A motor winds a load in; the cable's pull depends on how far the drum has turned."""

    angles = Parameter([0, 20, 40], "rad")
    pulls = Parameter([0.1, 0.3, 0.35], "N.m")
    inertia = Parameter(0.02, "kg.m2", min=1e-9)
    voltage = Input(12.0, "V")
    motor = DcMotor(inductance=1e-4, voltage=voltage)
    angle = State(0.0, "rad", output=True)
    speed = State(0.0, "rad/s", output=True)

    def equations(self) -> None:
        self.motor.speed = self.speed
        self.der(self.angle, self.speed)
        self.der(self.speed, (self.motor.torque - interp(self.angle, self.angles, self.pulls)) / self.inertia)


if __name__ == "__main__":
    torque = simulate(Winch, 15, 0.5)["motor.torque"][-1]
    print(f"at full speed the motor gives {torque:.3f} N.m")
    assert abs(torque - 0.35) < 1e-3
