"""The unknowns of a mechanism, and what the model gives for each."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fmusmith.math import Scalar, Vector, array, directional, is_zero, substitute, symbols


@dataclass(eq=False)
class Speed:
    """`rate` is None where the constraints decide it; an `acceleration` makes the motion prescribed."""

    joint: str
    symbol: Scalar
    change: Scalar
    rate: Scalar | None
    acceleration: Scalar | None
    keeps_start: bool


@dataclass(eq=False)
class Coordinate:
    """`slope` is its derivative in the speeds. One that the model gave as a number has no symbol: it stays put."""

    joint: str
    symbol: Scalar | None
    value: Scalar
    is_prescribed: bool
    slope: Scalar = 0.0

    @property
    def stand_in(self) -> Scalar:
        return self.value if self.symbol is None else self.symbol


class Root(NamedTuple):
    """A symbol that stands for the `value` at which `miss` is zero. Both follow from the coordinates.

    Its rate comes from `miss`, at a fraction of the cost of differentiating the iterations that find the value.
    """

    symbol: Scalar
    miss: Scalar
    value: Scalar


@dataclass
class Unknowns:
    coordinates: list[Coordinate] = field(default_factory=list)
    speeds: list[Speed] = field(default_factory=list)
    roots: list[Root] = field(default_factory=list)

    @property
    def moving(self) -> list[Coordinate]:
        return [coordinate for coordinate in self.coordinates if coordinate.symbol is not None]

    @property
    def q(self) -> Vector:
        return array([coordinate.symbol for coordinate in self.moving])

    @property
    def values(self) -> Vector:
        """What the model gave for q."""
        return array([coordinate.value for coordinate in self.moving])

    @property
    def q_dot(self) -> Vector:
        return array([coordinate.slope for coordinate in self.moving])

    @property
    def u(self) -> Vector:
        return array([speed.symbol for speed in self.speeds])

    @property
    def u_dot(self) -> Vector:
        return array([speed.change for speed in self.speeds])

    def add_coordinate(self, joint: str, value: Scalar, *, is_prescribed: bool) -> Coordinate:
        stays_put = isinstance(value, Real) and not is_prescribed
        self.coordinates.append(Coordinate(joint, None if stays_put else symbols("q", 1)[0], value, is_prescribed))
        return self.coordinates[-1]

    def add_speed(self, joint: str, rate: Scalar | None, acceleration: Scalar | None, *, keeps_start: bool) -> Speed:
        symbol, change = symbols("u", 2)
        self.speeds.append(Speed(joint, symbol, change, rate, acceleration, keeps_start))
        return self.speeds[-1]

    def rate_of(self, values: Any) -> Any:
        """The time derivative of each element."""
        return directional(values, array([*self.q, *self.u]), array([*self.q_dot, *self.u_dot]))

    def drift_of(self, values: Any) -> Any:
        """The time derivative at constant speeds, of what may hold roots."""
        rates = [-self.rate_of(root.miss) / directional(root.miss, [root.symbol], [1.0]) for root in self.roots]
        unknowns = array([*self.q, *(root.symbol for root in self.roots)])
        return self.rooted(directional(values, unknowns, array([*self.q_dot, *rates])))

    def rooted(self, values: Any) -> Any:
        """With each root's value in place of its symbol."""
        if not self.roots:
            return values
        return substitute(values, [root.symbol for root in self.roots], [root.value for root in self.roots])


def vanishes(values: Any) -> bool:
    """Whether all the elements are zero whatever the signals are."""
    return all(map(is_zero, np.asarray(values, dtype=object).ravel()))
