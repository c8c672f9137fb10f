"""What joints and struts share: a position and a rate, along which efforts act; and constraints."""

from dataclasses import dataclass, field

import numpy as np

from fmusmith.math import Scalar, Vector, array, clip, symbols, where
from fmusmith.support.errors import InputError
from fmusmith_models.multibody.frames import Load


class Element:
    """`position` and `rate` may be used in any law of force. An effort is a torque or a force, as the rate asks."""

    def __init__(self, name: str, position: Scalar | Vector, rate: Scalar | Vector) -> None:
        self.name, self.position, self.rate = name, position, rate
        self.effort: Scalar | Vector = 0.0 * rate
        self.stored: Scalar = 0.0
        self.ends_of_travel: list[tuple[Scalar, Scalar]] = []

    def actuate(self, effort: Scalar | Vector) -> None:
        """Acts on both sides: on the child, and in reaction on the parent."""
        if not np.size(self.rate):
            raise InputError(f'"{self.name}" takes no effort: it is a weld, or a universal joint that closes a loop')
        if np.shape(array(effort)) != np.shape(self.rate):
            raise InputError(f'"{self.name}" has {np.size(self.rate)} freedoms; give it one effort for each')
        self.effort = self.effort + array(effort)

    def damper(self, damping: Scalar | Vector) -> None:
        self.actuate(-array(damping) * self.rate)

    def spring(self, stiffness: Scalar | Vector, rest: Scalar | Vector = 0.0) -> None:
        stretch = self.position_near(array(rest)) - array(rest)
        self.actuate(-array(stiffness) * stretch)
        self.stored = self.stored + np.sum(array([array(stiffness) * stretch**2 / 2]))

    def stops(self, low: Scalar, high: Scalar, stiffness: Scalar, damping: Scalar) -> None:
        """Elastic ends of travel. The damper never exceeds the spring, so the effort is continuous and never pulls."""
        low, high = array(low), array(high)
        self.ends_of_travel.append((low, high))
        position = self.position_near((low + high) / 2)
        beyond = position - where(position < low, low, high)
        elastic = stiffness * abs(beyond)
        effort = -stiffness * beyond - clip(damping * self.rate, -elastic, elastic)
        self.actuate(where((position < low) | (position > high), effort, 0.0))

    def position_near(self, middle: Scalar | Vector) -> Scalar | Vector:
        """For a spring or stops that act about this middle."""
        if np.size(self.rate) not in (1, 2):
            raise InputError(f'"{self.name}" has no angle or length for a spring or a stop to act on; use a strut')
        return self.position


@dataclass(eq=False)
class Constraint:
    """One direction in which nothing may move. Its reaction is `force` times the `unit` loads.

    `error` is the distance or angle whose rate it holds at zero; rolling has none.
    """

    owner: str
    unit: list[Load]
    error: Scalar = 0.0
    is_angular: bool = False
    force: Scalar = field(default_factory=lambda: symbols("force", 1)[0])

    @property
    def rate(self) -> Scalar:
        return sum(load.power for load in self.unit)
