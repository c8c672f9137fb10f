"""From a wanted force to the valve."""

from typing import Any

from fmusmith import Input, Output, Parameter, every
from fmusmith.math import array, clip
from fmusmith_models.simpro.air import CylinderDesign
from fmusmith_models.simpro.cylinder import LEVEL_EXTENSION, PneumaticCylinder


class ForceController(CylinderDesign):
    """Makes one cylinder's air give a wanted force, from its measured pressures and its own copy of the parameters."""

    period = Parameter(0.001, "s", "Between samples", min=1e-6)
    bandwidth = Parameter(150.0, "1/s", "The rate at which an error in the force decays", min=0.0, tunable=True)

    reference = Input(0.0, "N", "Positive extends")
    pressure = Input([401325.0, 421325.0], "Pa", "Absolute; behind the piston, and around the rod")
    extension = Input(LEVEL_EXTENSION, "m")
    extension_rate = Input(0.0, "m/s")

    valve = Output("1", "From -1 to 1; positive extends")

    @every(period)
    def sample(self) -> None:
        self.require_a_piston()
        force_rate = self.bandwidth * (self.reference - self.piston_force(self.pressure))
        self.valve = clip(self.opening_for(force_rate, self.pressure, self.extension, self.extension_rate), -1.0, 1.0)


_SHARED: dict[str, Any] = {name: value for name, value in vars(CylinderDesign).items() if isinstance(value, Parameter)}


class PneumaticDrive(CylinderDesign):
    """The platform's two cylinders on one supply, each under its force controller, as a single FMU."""

    cylinder1, cylinder2 = PneumaticCylinder(**_SHARED), PneumaticCylinder(**_SHARED)
    servo1, servo2 = ForceController(**_SHARED), ForceController(**_SHARED)

    reference = Input([0.0, 0.0], "N", "The force wanted of each cylinder; positive extends")
    extension = Input([LEVEL_EXTENSION] * 2, "m")
    extension_rate = Input([0.0, 0.0], "m/s")

    force = Output("N", "On each rod, after friction", size=2)
    air_force = Output("N", "Before friction: what the pressures tell of each force", size=2)
    pressure = Output("Pa", "Absolute; a row for each cylinder", size=(2, 2))
    opening = Output("1", "Of each spool, from -1 to 1", size=2)
    air_used = Output("kg", "Taken from the supply")

    def equations(self) -> None:
        cylinders = (self.cylinder1, self.cylinder2)
        for i, (cylinder, servo) in enumerate(zip(cylinders, (self.servo1, self.servo2))):
            cylinder.extension = servo.extension = self.extension[i]
            cylinder.extension_rate = servo.extension_rate = self.extension_rate[i]
            servo.reference, servo.pressure = self.reference[i], cylinder.pressure
            cylinder.valve = servo.valve
        self.force = [cylinder.force for cylinder in cylinders]
        self.air_force = [cylinder.air_force for cylinder in cylinders]
        self.pressure = array([cylinder.pressure for cylinder in cylinders])
        self.opening = [cylinder.opening for cylinder in cylinders]
        self.air_used = self.cylinder1.air_used + self.cylinder2.air_used
