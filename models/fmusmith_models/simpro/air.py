"""The air in a cylinder and its valve: what the plant, the force controller and the analyses share.

Chamber 1 is behind the piston and extends it; chamber 2 is around the rod. Pressures are absolute, except the supply's.
"""

from fmusmith import Model, Parameter
from fmusmith.math import Scalar, Vector, array, clip, dot, maximum, minimum, pi, sign, sqrt, where

GAS_CONSTANT = 287.1
# The standard reference atmosphere, at which volumes of air are stated.
REFERENCE_PRESSURE, REFERENCE_TEMPERATURE = 1e5, 293.15
REFERENCE_DENSITY = REFERENCE_PRESSURE / (GAS_CONSTANT * REFERENCE_TEMPERATURE)
# A catalogue's nominal flow is measured from 6 to 5 bar, gauge.
NOMINAL_INLET, NOMINAL_OUTLET = 7e5, 6e5
# The subsonic ellipse ends with an infinite slope; above this ratio a straight line replaces it.
LAMINAR_RATIO = 0.995
# N/s. At stall the valve has no effect left, and is simply held open.
LEAST_AUTHORITY = 1e-6


class CylinderDesign(Model):
    """The parameters of a double-acting cylinder and its 5/3 valve."""

    supply_pressure = Parameter(6e5, "Pa", "Gauge", min=0.0, tunable=True)
    bore = Parameter(0.1, "m", min=1e-4)
    rod_diameter = Parameter(0.025, "m", "Assumed", min=0.0)
    stroke = Parameter(0.32, "m", min=1e-6)
    dead_length = Parameter(0.015, "m", "Left in each chamber at the end of the stroke (assumed)", min=1e-6)
    polytropic_exponent = Parameter(1.2, "1", "1 is isothermal, 1.4 adiabatic (assumed)", min=1.0, max=1.67)
    nominal_flow = Parameter(2.0 / 60, "m3/s", "Of the open valve, from 6 to 5 bar: 2000 l/min (assumed)", min=1e-12)
    critical_ratio = Parameter(0.3, "1", "The b of ISO 6358, below which the flow chokes (assumed)", min=0.0, max=0.8)
    temperature = Parameter(REFERENCE_TEMPERATURE, "K", "Of the air through the valve", min=1.0)
    ambient_pressure = Parameter(101325.0, "Pa", "Absolute", min=1.0)

    @property
    def areas(self) -> Vector:
        return pi / 4 * array([self.bore**2, self.bore**2 - self.rod_diameter**2])

    @property
    def line_pressure(self) -> Scalar:
        return self.supply_pressure + self.ambient_pressure

    @property
    def conductance(self) -> Scalar:
        """The sonic conductance C of ISO 6358, in m3/(s.Pa)."""
        return self.nominal_flow / (NOMINAL_INLET * self._share_of_choked(NOMINAL_OUTLET / NOMINAL_INLET))

    def require_a_piston(self) -> None:
        self.require(self.rod_diameter < self.bore, "the rod fills the bore; make rod_diameter smaller than bore")

    def lengths(self, extension: Scalar) -> Vector:
        """Of each chamber's column of air."""
        inside = clip(extension, 0.0, self.stroke)
        return self.dead_length + array([inside, self.stroke - inside])

    def piston_force(self, pressure: Vector) -> Scalar:
        push, pull = self.areas * (pressure - self.ambient_pressure)
        return push - pull

    def orifice_flow(self, source: Scalar, sink: Scalar) -> Scalar:
        """Mass flow through one wide-open path of the valve, by ISO 6358; negative when the sink is the higher."""
        upstream = maximum(source, sink)
        density = REFERENCE_DENSITY * sqrt(REFERENCE_TEMPERATURE / self.temperature)
        share = self._share_of_choked(minimum(source, sink) / upstream)
        return sign(source - sink) * density * self.conductance * upstream * share

    def inflow(self, pressure: Vector, extends: Scalar) -> Vector:
        """Mass flow into each chamber with the valve wide open: one meets the supply, the other the atmosphere."""
        first = where(extends, self.line_pressure, self.ambient_pressure)
        second = where(extends, self.ambient_pressure, self.line_pressure)
        return array([self.orifice_flow(first, pressure[0]), self.orifice_flow(second, pressure[1])])

    def pressure_rise(self, inflow: Vector, extension: Scalar) -> Vector:
        """The rate of each pressure with the piston held."""
        volumes = self.areas * self.lengths(extension)
        return self.polytropic_exponent * GAS_CONSTANT * self.temperature * inflow / volumes

    def opening_for(self, force_rate: Scalar, pressure: Vector, extension: Scalar, speed: Scalar) -> Scalar:
        """Inverts force_rate = authority * opening - stiffness * speed, without limiting the opening."""
        stiffness = self.polytropic_exponent * dot(pressure, self.areas / self.lengths(extension))
        wanted = force_rate + stiffness * speed
        push, pull = self.areas * self.pressure_rise(self.inflow(pressure, wanted > 0), extension)
        return wanted / maximum(sign(wanted) * (push - pull), LEAST_AUTHORITY)

    def _share_of_choked(self, ratio: Scalar) -> Scalar:
        past_choking = (clip(ratio, self.critical_ratio, LAMINAR_RATIO) - self.critical_ratio) / (
            1 - self.critical_ratio
        )
        return sqrt(1 - past_choking**2) * minimum((1 - ratio) / (1 - LAMINAR_RATIO), 1.0)
