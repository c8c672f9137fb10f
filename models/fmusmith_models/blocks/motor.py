"""A DC motor with its gearbox."""

from fmusmith import Input, Model, Output, Parameter, State
from fmusmith.math import clip, where


class DcMotor(Model):
    """A permanent-magnet DC motor with a gearbox: voltage and the load's speed in, torque on the load out.

    The rotor's inertia, times the square of the gear ratio, belongs to the load. The defaults are a small 12 V motor.
    """

    resistance = Parameter(4.0, "Ohm", min=1e-9)
    inductance = Parameter(2e-3, "H", "With zero, the current follows at once", min=0.0)
    torque_constant = Parameter(0.01, "N.m/A", "Also the back-EMF constant, in V.s/rad", min=0.0)
    gear_ratio = Parameter(30.0, "1", "Turns of the motor for one of the load")
    efficiency = Parameter(1.0, "1", "Of the gearbox, in either direction of power", min=1e-3, max=1.0)
    friction = Parameter(0.0, "N.m.s/rad", "Viscous, at the motor's shaft", min=0.0)
    max_voltage = Parameter(12.0, "V", min=0.0)
    voltage = Input(0.0, "V")
    speed = Input(0.0, "rad/s", "Of the load")
    winding_current = State(0.0, "A")
    current = Output("A")
    torque = Output("N.m", "On the load")

    def equations(self) -> None:
        motor_speed = self.gear_ratio * self.speed
        driving = clip(self.voltage, -self.max_voltage, self.max_voltage) - self.torque_constant * motor_speed
        lags = self.inductance > 0
        self.der(
            self.winding_current, where(lags, (driving - self.resistance * self.winding_current) / self.inductance, 0.0)
        )
        self.current = where(lags, self.winding_current, driving / self.resistance)
        shaft = self.torque_constant * self.current - self.friction * motor_speed
        self.torque = self.gear_ratio * shaft * where(shaft * motor_speed >= 0, self.efficiency, 1 / self.efficiency)
