"""The actuator."""

from fmusmith import Input, Output, Parameter, State, each_step
from fmusmith.math import Scalar, Vector, array, clip, pi, tanh, where
from fmusmith_models.simpro.air import CylinderDesign

# The platform's, so that an importer which starts its FMUs unconnected still starts them in agreement.
LEVEL_EXTENSION = 0.132


class PneumaticCylinder(CylinderDesign):
    """A double-acting pneumatic cylinder with a 5/3 proportional valve. Its mass and stops belong to the mechanism."""

    valve_bandwidth = Parameter(70.0, "Hz", "Of the spool, a first-order lag (assumed)", min=1e-6)
    seal_friction = Parameter(100.0, "N", "While sliding; it vanishes at rest (assumed)", min=0.0)
    friction_speed = Parameter(0.01, "m/s", "At which the friction reaches 76 % (assumed)", min=1e-9)
    initial_force = Parameter(0.0, "N", "The load that the air carries at the start")
    overtravel = Parameter(0.005, "m", "How far the mechanism's stops may give; further out, the run stops", min=0.0)

    valve = Input(0.0, "1", "From -1 to 1; positive extends")
    extension = Input(LEVEL_EXTENSION, "m", "From fully retracted")
    extension_rate = Input(0.0, "m/s")

    # Motion alone leaves p V^n as it is, so with that as the state a shut valve loses no air to the integrator.
    charge = State(0.0, "Pa", "Each chamber's pressure if it were as long as the stroke", size=2, nominal=1e5)
    piston = State(0.0, "m", "The extension, carried through the step at its rate")
    opening = State(0.0, "1", "Of the spool, from -1 to 1", output=True)
    air_used = State(0.0, "kg", "Taken from the supply", output=True)

    force = Output("N", "On the rod, after friction; positive extends")
    air_force = Output("N", "Before friction: what the two pressures tell of the force")
    pressure = Output("Pa", "Absolute; behind the piston, and around the rod", size=2)
    mass_flow = Output("kg/s", "Into each chamber", size=2)

    def initialize(self) -> None:
        # Half the supply behind the piston, and on the rod's side what balances it; a load shifts both equally.
        gauge = (self.areas[0] * self.supply_pressure + array([1.0, -1.0]) * self.initial_force) / (2 * self.areas)
        self.require(
            gauge > -self.ambient_pressure, "initial_force is more than the air carries; raise supply_pressure"
        )
        self.piston = self.extension
        self.charge = (gauge + self.ambient_pressure) * self.expansion()

    @each_step
    def follow(self, step: Scalar) -> None:
        """An extension held through the step would lag by half of it, and the gas spring would feed oscillations."""
        # Not in the equations, which an importer may evaluate before it has given `extension` a value.
        self.require(
            (self.extension >= -self.overtravel) & (self.extension <= self.stroke + self.overtravel),
            "the cylinder is driven past an end of its stroke; give it and the mechanism's stops the same stroke",
        )
        self.piston = self.extension

    def equations(self) -> None:
        self.require_a_piston()
        expansion, extends = self.expansion(), self.opening > 0
        self.pressure = self.charge / expansion
        self.mass_flow = abs(self.opening) * self.inflow(self.pressure, extends)
        self.air_force = self.piston_force(self.pressure)
        self.force = self.air_force - self.friction()

        self.der(self.charge, expansion * self.pressure_rise(self.mass_flow, self.piston))
        self.der(self.piston, self.extension_rate)
        self.der(self.opening, 2 * pi * self.valve_bandwidth * (clip(self.valve, -1.0, 1.0) - self.opening))
        self.der(self.air_used, where(extends, self.mass_flow[0], self.mass_flow[1]))

    def friction(self) -> Scalar:
        return self.seal_friction * tanh(self.extension_rate / self.friction_speed)

    def expansion(self) -> Vector:
        return (self.lengths(self.piston) / self.stroke) ** self.polytropic_exponent
