"""What a cylinder can give at each speed."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize.elementwise import find_root

from fmusmith import Input, InputError, Probe
from fmusmith.math import array, maximum, minimum
from fmusmith_models.simpro.air import GAS_CONSTANT
from fmusmith_models.simpro.cylinder import PneumaticCylinder

SPEEDS = 200
PRESSURE_LEVELS = 9


class Capacity:
    """The steady force on the rod with the valve wide open. Takes any parameter of PneumaticCylinder."""

    class Cylinder(PneumaticCylinder):
        chambers = Input([1e5, 1e5], "Pa")
        direction = Input(1.0, "1")
        load = Input(0.0, "N")
        load_rate = Input(0.0, "N/s")

    def __init__(self, **parameters: Any) -> None:
        def probe(function: Any) -> Probe:
            return Probe(Capacity.Cylinder, function, parameters)

        def steady_speeds(self: Any) -> Any:
            """At which each chamber's flow keeps its pressure as it is."""
            volume_flow = self.inflow(self.chambers, self.direction > 0) * GAS_CONSTANT * self.temperature
            return abs(volume_flow) / (self.chambers * self.areas)

        def least_opening(self: Any) -> Any:
            """Over the pairs of pressures, between the atmosphere's and the supply's, that carry the load."""
            behind, around = self.areas * self.supply_pressure
            lowest, highest = maximum(self.load, 0.0), minimum(behind, around + self.load)
            pushes = lowest + (highest - lowest) * np.linspace(0.0, 1.0, PRESSURE_LEVELS)
            pairs = (
                self.ambient_pressure + maximum(array([push, push - self.load]), 0.0) / self.areas for push in pushes
            )
            return reduce(
                minimum,
                (abs(self.opening_for(self.load_rate, pair, self.extension, self.extension_rate)) for pair in pairs),
            )

        ambient, line, rod_side = probe(lambda self: [self.ambient_pressure, self.line_pressure, self.areas[1]])({})
        if not (line > ambient and rod_side > 0):
            raise InputError("the cylinder gives no force; raise supply_pressure, or make rod_diameter less than bore")
        self.valve_lag = 1 / (2 * np.pi * float(probe(lambda self: self.valve_bandwidth)({})))
        self._opening = probe(least_opening)
        speeds = probe(steady_speeds)
        force = probe(lambda self: self.piston_force(self.chambers) - self.friction())

        def curve(direction: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
            def excess(pressure: Any, speed: Any, chamber: Any) -> Any:
                both = speeds({"chambers": np.stack([pressure, pressure], -1), "direction": direction})
                return np.where(chamber, both[..., 1], both[..., 0]) - speed

            # Beyond this, the exhaust's pressure would pass the supply's, or the inlet's fall below the atmosphere's.
            ends = [ambient, line] if direction > 0 else [line, ambient]
            fastest = speeds({"chambers": ends, "direction": direction}).min()
            # Crowded near rest, where the friction sets in.
            rates = fastest * (1 - 1e-9) * np.linspace(0.0, 1.0, SPEEDS) ** 2
            pressures = find_root(excess, (ambient, line), args=(rates[:, None], np.arange(2))).x
            return rates, direction * force({"chambers": pressures, "extension_rate": direction * rates})

        self._push, self._pull = curve(1.0), curve(-1.0)
        self.stall_push, self.stall_pull = float(self._push[1][0]), float(self._pull[1][0])
        self.top_speed = tuple(float(np.interp(0.0, -force, rate)) for rate, force in (self._push, self._pull))
        """Without load: extending, and retracting."""

    def limits(self, speed: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The least and the greatest force. In braking, the stall force stands in as the safe bound."""
        rate = np.asarray(speed, dtype=float)
        return -np.interp(-rate, *self._pull), np.interp(rate, *self._push)

    def opening(
        self, force: ArrayLike, force_rate: ArrayLike, extension: ArrayLike, speed: ArrayLike
    ) -> NDArray[np.float64]:
        """The least opening of the valve that both follows the piston and changes the force so fast."""
        return self._opening({"load": force, "load_rate": force_rate, "extension": extension, "extension_rate": speed})

    def usage(self, force: ArrayLike, speed: ArrayLike) -> NDArray[np.float64]:
        """The larger share: of the force to be had at that speed, or of the top speed. Above 1 it cannot be done."""
        load, rate = np.asarray(force, dtype=float), np.asarray(speed, dtype=float)
        least, greatest = self.limits(rate)
        available = np.where(load > 0, greatest, -least)
        of_force = np.divide(abs(load), available, out=np.full(available.shape, np.inf), where=available > 0)
        return np.asarray(np.maximum(of_force, abs(rate) / np.where(rate > 0, *self.top_speed)))
